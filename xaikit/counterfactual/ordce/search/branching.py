"""Branch and bound over boxes of plans: first on which moves to make, then on how far, and in which order."""

from xaikit.arrays import FloatArray, IntArray
from xaikit.compiled import entry_point, kernel
from xaikit.counterfactual.ordce.problem import Problem
from xaikit.counterfactual.ordce.search.cost_bound import bound_costs
from xaikit.counterfactual.ordce.search.knapsack import afford, narrow
from xaikit.counterfactual.ordce.search.layer_bound import bound_layers
from xaikit.counterfactual.ordce.search.limits import keeps_rules, narrow_to_limits
from xaikit.counterfactual.ordce.search.ordering import plan_cost, swaps_freely
from xaikit.counterfactual.ordce.search.state import HALVING_DEPTH, HUGE, Best, Stack, Tables
from xaikit.counterfactual.ordce.search.tree_bound import bound_trees


@entry_point
def advance(problem: Problem, stack: Stack, tables: Tables, best: Best, boxes: int) -> None:
    """Judge up to this many boxes, depth first. The caller keeps the clock, and can be interrupted between calls."""
    _advance(problem, stack, tables, best, boxes)


@entry_point
def price_plans(problem: Problem, tables: Tables, plans: IntArray, costs: FloatArray) -> None:
    for row in range(len(plans)):
        length = 0
        while length < plans.shape[1] and plans[row, length] >= 0:
            tables.corner[length] = plans[row, length]
            length += 1
        costs[row] = plan_cost(problem.candidates, problem.prices, tables, length, 0, HUGE, False)
        for i in range(length):
            plans[row, i] = tables.corner[tables.orders[2, i]]


@kernel
def _advance(problem: Problem, stack: Stack, tables: Tables, best: Best, boxes: int) -> None:
    level, stop = best.counts[0], best.counts[1] + boxes
    while level >= 0 and best.counts[1] < stop:
        box = stack.boxes[level]
        if box["bound"] > best.cap[0]:
            level -= 1
        elif box["cursor"]:
            level += _branch_on_order(problem, stack, level)
        elif box["judged_at"] != best.cap[0]:
            best.counts[1] += 1
            level += _judge(problem, stack, level, tables, best)
        else:
            _branch_on_move(problem, stack, level, best.cap[0])
            level += 1
    best.counts[0] = level


@kernel
def _judge(problem: Problem, stack: Stack, level: int, tables: Tables, best: Best) -> int:
    """Narrow the box, try its corner, and branch. Returns the step in level: -1 if it is closed."""
    candidates, prices, box, cap = problem.candidates, problem.prices, stack.boxes[level], best.cap[0]
    moves, low, chosen = stack.moves[level], stack.low[level], box["chosen"]
    slots = min(problem.limits.max_changes, box["count"]) - chosen
    if not narrow_to_limits(candidates, problem.limits, stack, level, slots):
        return -1
    before = _volume(stack, level)
    rising = bound_costs(candidates, prices, stack, level, tables, slots, cap)
    # The bound of the box that this one came from still holds, and is much quicker to try than a new one.
    if box["source"] >= 0 and len(problem.layers.widths) != 1 and not narrow(stack, level, tables, slots, cap):
        return -1
    alive, least = afford(stack, level, tables, slots, cap)
    if not alive:
        return -1
    spare = min(cap - least + 1e-12, HUGE / 2) if rising else HUGE / 2
    reaches = chosen > 0
    for rival in range(len(problem.need)):
        if len(problem.leaves.tree):
            constant = lead = bound_trees(candidates, problem.leaves, stack, level, tables, slots, spare, rival)
        else:
            lead, constant = bound_layers(problem.layers, stack, level, tables, slots, spare, rival)
        if not rival:
            for i in range(chosen):
                tables.corner[i] = low[moves[i]]
        reaches &= lead >= problem.need[rival]
        box["source"], box["need"] = level, problem.need[rival] - constant
        if not narrow(stack, level, tables, slots, cap):
            return -1
        for i in range(chosen):  # a later rival would be judged at another corner
            reaches &= rival + 1 == len(problem.need) or tables.corner[i] == low[moves[i]]
    if reaches and _try_corner(problem, tables, chosen, box["placed"], best):
        return 0
    if box["count"] > chosen:
        if _too_wide_to_extend(problem, stack, level, cap):
            _split(stack, level, tables)
            box["judged_at"] = -1.0
            return 1
        box["judged_at"] = cap
        return 0
    volume, moved = _volume(stack, level), False
    for i in range(chosen):
        moved |= tables.corner[i] != low[moves[i]]
    if volume == 1:
        return 0 if moved else -1
    if volume < 0.25 * before:
        return 0
    if _order_matters(problem, stack, level, tables, cap):
        box["cursor"] = 1
        return 0
    _split(stack, level, tables)
    return 1


@kernel
def _volume(stack: Stack, level: int) -> float:
    volume = 1.0
    for i in range(stack.boxes[level]["chosen"]):
        volume *= stack.high[level, stack.moves[level, i]] - stack.low[level, stack.moves[level, i]] + 1
    return volume


@kernel
def _try_corner(problem: Problem, tables: Tables, length: int, placed: int, best: Best) -> bool:
    """Keep the corner, which reaches the target, if it keeps the rules and beats the best plan so far."""
    candidates, corner = problem.candidates, tables.corner
    if not keeps_rules(candidates, problem.limits, corner, length):
        return False
    cost = plan_cost(candidates, problem.prices, tables, length, placed, best.cap[0], False)
    if cost >= best.cap[0]:
        return False
    for i in range(length):
        best.steps[i] = corner[tables.orders[2, i]]
    best.steps[length], best.cap[0] = -1, cost * (1 - 1e-10) - 1e-300
    return True


@kernel
def _too_wide_to_extend(problem: Problem, stack: Stack, level: int, cap: float) -> bool:
    """Whether to split a chosen move before adding others: a bent model is bounded poorly over a wide range."""
    box, linear = stack.boxes[level], len(problem.layers.widths) == 1
    if linear or problem.prices.columns.shape[1] or box["count"] - box["chosen"] <= 4 or level >= HALVING_DEPTH:
        return False
    widest = 0.0
    for m in stack.moves[level, : box["chosen"]]:
        widest = max(widest, problem.extent[stack.high[level, m]] - problem.extent[stack.low[level, m]])
    return widest > (0.15 if len(problem.leaves.tree) else 0.4) * cap  # for trees, each split also drops leaves


@kernel
def _order_matters(problem: Problem, stack: Stack, level: int, tables: Tables, cap: float) -> bool:
    """Whether the relaxation's favourite plan looks affordable only because its order is still open."""
    box, moves, feature, linked = stack.boxes[level], stack.moves[level], problem.candidates.feature, False
    for i in range(box["placed"], box["chosen"]):
        for k in range(box["placed"], box["chosen"]):
            linked |= problem.prices.effects[feature[moves[i]], feature[moves[k]]] != 0
    if not linked:
        return False
    relaxed = 0.0
    for i in range(box["chosen"]):
        m = moves[i]
        tables.corner[i] = min(max(stack.guess[level, m], stack.low[level, m]), stack.high[level, m])
        relaxed += tables.cost[tables.corner[i]]
    limit = relaxed + (cap - box["bound"])
    return plan_cost(problem.candidates, problem.prices, tables, box["chosen"], box["placed"], limit, True) >= limit


@kernel
def _push(stack: Stack, level: int) -> None:
    """Copy the box to the next level."""
    stack.boxes[level + 1] = stack.boxes[level]
    stack.boxes[level + 1]["judged_at"], stack.boxes[level + 1]["cursor"] = -1.0, 0
    for m in range(stack.moves.shape[1]):
        stack.moves[level + 1, m], stack.guess[level + 1, m] = stack.moves[level, m], stack.guess[level, m]
        stack.low[level + 1, m], stack.high[level + 1, m] = stack.low[level, m], stack.high[level, m]
    for i in range(stack.boxes[level]["leaves"]):
        stack.leaves[level + 1, i] = stack.leaves[level, i]
    for rival in range(stack.settled.shape[1]):
        stack.settled[level + 1, rival] = stack.settled[level, rival]


@kernel
def _next_move(problem: Problem, stack: Stack, level: int, cap: float) -> tuple[int, int]:
    """The place of the free move to branch on, and the first of its candidates that the child gets.

    The far part of a wide move goes first. It leaves the child little to spend, and this box with tighter bounds.
    """
    box, moves, low, high = stack.boxes[level], stack.moves[level], stack.low[level], stack.high[level]
    extent, at, widest = problem.extent, box["chosen"], box["chosen"]
    for i in range(box["chosen"], box["count"]):
        at = i if stack.appeal[level, moves[i]] < stack.appeal[level, moves[at]] else at
        widest = i if extent[high[moves[i]]] > extent[high[moves[widest]]] else widest
    if box["chosen"] + 1 == problem.limits.max_changes:
        return at, low[moves[at]]
    # In a network, one wide move loosens the bound of all the others.
    if len(problem.layers.widths) > 1 and extent[high[moves[widest]]] > max(0.3 * cap, 2.5 * extent[high[moves[at]]]):
        at = widest
    cut, far = low[moves[at]], extent[high[moves[at]]]
    while far > 0.3 * cap and extent[cut] < 0.4 * far:
        cut += 1
    return at, cut


@kernel
def _branch_on_move(problem: Problem, stack: Stack, level: int, cap: float) -> None:
    """The child makes a free move, or its far part, and this box goes on without that."""
    box, moves, feature = stack.boxes[level], stack.moves[level], problem.candidates.feature
    at, cut = _next_move(problem, stack, level, cap)
    chosen, move, last_slot = box["chosen"], moves[at], box["chosen"] + 1 == problem.limits.max_changes
    _push(stack, level)
    stack.low[level + 1, move] = cut
    child, kept = stack.moves[level + 1], chosen + 1
    child[chosen] = move
    for i in range(chosen, box["count"]):
        if feature[moves[i]] != feature[move] and not last_slot:
            child[kept] = moves[i]
            kept += 1
        elif i != at:
            stack.high[level + 1, moves[i]] = -1
    stack.boxes[level + 1]["chosen"], stack.boxes[level + 1]["count"] = chosen + 1, kept
    if cut > stack.low[level, move]:
        stack.high[level, move], box["judged_at"] = cut - 1, -1.0
        return
    box["count"] -= 1
    for i in range(at, box["count"]):
        moves[i] = moves[i + 1]
    stack.high[level, move] = -1
    # With one slot, the other free moves don't gain from this one, so their bounds stand.
    if not last_slot or box["count"] == chosen:
        box["judged_at"] = -1.0


@kernel
def _branch_on_order(problem: Problem, stack: Stack, level: int) -> int:
    """The child takes the next untried move as its next step."""
    box, moves, feature = stack.boxes[level], stack.moves[level], problem.candidates.feature
    placed, at = box["placed"], box["placed"] + box["cursor"] - 1
    if at == box["chosen"]:
        return -1
    box["cursor"] += 1
    if placed and swaps_freely(problem.prices, feature[moves[placed - 1]], feature[moves[at]]):
        return 0
    _push(stack, level)
    stack.moves[level + 1, placed], stack.moves[level + 1, at] = moves[at], moves[placed]
    stack.boxes[level + 1]["placed"] += 1
    return 1


@kernel
def _split(stack: Stack, level: int, tables: Tables) -> None:
    """Cut the range of the move that leaves most open. The child gets the side with the relaxation's favourite."""
    box, low, high, gain = stack.boxes[level], stack.low[level], stack.high[level], stack.gain[level]
    move, widest = -1, -1.0
    for i in range(box["chosen"]):
        m = stack.moves[level, i]
        width = box["rate"] * abs(gain[high[m]] - gain[low[m]]) + abs(tables.cost[high[m]] - tables.cost[low[m]])
        if low[m] < high[m] and width > widest:
            move, widest = m, width
    cut, half = (low[move] + high[move] + 1) // 2, (gain[high[move]] - gain[low[move]]) / 2
    if half > 0 and level < HALVING_DEPTH:
        cut = low[move] + 1
        while cut < high[move] and gain[cut] - gain[low[move]] < half:
            cut += 1
    _push(stack, level)
    far = stack.guess[level, move] >= cut
    stack.low[level + far, move], stack.high[level + 1 - far, move] = cut, cut - 1

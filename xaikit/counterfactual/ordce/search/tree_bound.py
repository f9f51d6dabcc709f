"""The most that the plans of a box can gain from a tree ensemble, as one term per move."""

from xaikit.arrays import FloatArray, IntArray
from xaikit.compiled import kernel
from xaikit.counterfactual.ordce.candidates import Candidates
from xaikit.counterfactual.ordce.problem import Leaves
from xaikit.counterfactual.ordce.search.state import HUGE, Stack, Tables


@kernel
def bound_trees(
    candidates: Candidates,
    leaves: Leaves,
    stack: Stack,
    level: int,
    tables: Tables,
    slots: int,
    spare: float,
    rival: int,
) -> float:
    """Fill `stack.gain`, and return the lead at the box's corner; -HUGE if even that costs too much.

    A leaf's gain over the corner's leaf is shared equally by the moves that it needs, and per tree a move is credited
    with its best share so far out. A plan that reaches a leaf makes all those moves, so it gets at least that gain.
    """
    box, moves, low, high = stack.boxes[level], stack.moves[level], stack.low[level], stack.high[level]
    gain, cost, taken, listed = stack.gain[level], tables.cost, tables.taken, stack.leaves[level]
    at, needs, share = tables.entries[0], tables.entries[1], tables.shares
    for i in range(box["count"]):
        for c in range(low[moves[i]], high[moves[i]] + 1):
            gain[c] = 0.0
    for i in range(box["chosen"]):
        taken[candidates.feature[moves[i]]] = moves[i]

    lead, read, kept, count = stack.settled[level, rival], 0, 0, box["leaves"]
    while read < count:
        tree, kept_before, entries, corner = leaves.tree[listed[read]], kept, 0, -1
        while read < count and leaves.tree[listed[read]] == tree:
            leaf, mark, needed, outside, extra = listed[read], entries, 0, 0, 0.0
            read += 1
            for k in range(leaves.conditions[leaf], leaves.conditions[leaf + 1]):
                m, cheapest = taken[leaves.feature[k]], HUGE
                if m >= 0:
                    for span in range(leaves.spans[k], leaves.spans[k + 1]):
                        if leaves.last[span] >= low[m] and leaves.first[span] <= high[m]:
                            cheapest = 0.0
                            if leaves.first[span] > low[m]:
                                at[entries], cheapest = leaves.first[span], cost[leaves.first[span]] - cost[low[m]]
                                entries, needed = entries + 1, needed + 1
                            break
                elif leaves.home[k]:
                    continue
                elif outside < slots:
                    outside, needed = outside + 1, needed + 1
                    for span in range(leaves.spans[k], leaves.spans[k + 1]):
                        m = candidates.move[leaves.first[span]]
                        if max(leaves.first[span], low[m]) <= min(leaves.last[span], high[m]):
                            at[entries] = max(leaves.first[span], low[m])
                            cheapest = min(cheapest, cost[at[entries]])
                            entries += 1
                extra += cheapest
                if extra > spare:
                    break
            if extra > spare:
                entries = mark
                continue
            listed[kept] = leaf
            kept += 1
            corner = corner if needed else leaf
            for entry in range(mark, entries):
                share[entry], needs[entry] = leaves.lead[leaf, rival], needed
        if corner < 0:
            lead = -HUGE
            break
        lead += leaves.lead[corner, rival]
        if kept == kept_before + 1:
            kept -= 1
            for other in range(leaves.lead.shape[1]):
                stack.settled[level, other] += leaves.lead[corner, other]
        else:
            _credit(candidates, tables, gain, entries, leaves.lead[corner, rival])
    box["leaves"] = kept

    for i in range(box["count"]):
        taken[candidates.feature[moves[i]]] = -1
        for c in range(low[moves[i]] + 1, high[moves[i]] + 1):
            gain[c] += gain[c - 1]
    return lead


@kernel
def _credit(candidates: Candidates, tables: Tables, gain: FloatArray, entries: int, at_corner: float) -> None:
    """Add to `gain` the rise of each move's best share, at the candidate where it rises."""
    at, needs, share = tables.entries[0], tables.entries[1], tables.shares
    count = 0
    for entry in range(entries):
        if share[entry] > at_corner:
            at[count], share[count] = at[entry], (share[entry] - at_corner) / needs[entry]
            count += 1
    _sort_by_candidate(at, share, count)
    move, most = -1, 0.0
    for entry in range(count):
        if candidates.move[at[entry]] != move:
            move, most = candidates.move[at[entry]], 0.0
        if share[entry] > most:
            gain[at[entry]] += share[entry] - most
            most = share[entry]


@kernel
def _sort_by_candidate(at: IntArray, share: FloatArray, count: int) -> None:
    """Shell's sort, in place. Most trees have a handful of entries, but one over many levels has up to millions."""
    stride = count
    while stride > 1:
        stride = 1 if stride < 16 else (stride // 3) | 1
        for entry in range(stride, count):
            c, value, place = at[entry], share[entry], entry
            while place >= stride and at[place - stride] > c:
                at[place], share[place] = at[place - stride], share[place - stride]
                place -= stride
            at[place], share[place] = c, value

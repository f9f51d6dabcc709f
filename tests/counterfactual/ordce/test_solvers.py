"""Search = MILP = brute force, where the brute force knows only the definitions and the native model."""

import itertools

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.stats import gaussian_kde
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import xaikit as xk
from xaikit.counterfactual.ordce import search

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FAMILIES = {
    "logistic": lambda seed: LogisticRegression(),
    "tree": lambda seed: DecisionTreeClassifier(max_depth=5, random_state=seed),
    "tied_forest": lambda seed: ensemble.RandomForestClassifier(4, random_state=seed),
    "extra": lambda seed: ensemble.ExtraTreesClassifier(5, max_depth=4, random_state=seed),
    "boosting": lambda seed: ensemble.GradientBoostingClassifier(n_estimators=6, learning_rate=0.5, random_state=seed),
    "histogram": lambda seed: ensemble.HistGradientBoostingClassifier(max_iter=5, learning_rate=0.5),
    "xgboost": lambda seed: xgboost.XGBClassifier(n_estimators=5, max_depth=3, n_jobs=1),
    "lightgbm": lambda seed: lightgbm.LGBMClassifier(n_estimators=5, learning_rate=0.5, verbose=-1, n_jobs=1),
    "network": lambda seed: MLPClassifier((8,), solver="lbfgs", max_iter=25, random_state=seed),
    "deep": lambda seed: MLPClassifier((6, 5, 4), solver="lbfgs", max_iter=25, random_state=seed),
}
NUMBERS, GRADES, KINDS = ["a", "b", "c", "d"], ["low", "mid", "high"], ["p", "q", "r"]
ORDERED = [*NUMBERS, "grade"]


class Case:
    """A random model, costs, constraints and query, on a space small enough to list."""

    def __init__(self, family, seed):
        random = np.random.default_rng([seed, list(FAMILIES).index(family)])
        pick = lambda *options: options[random.integers(len(options))]  # noqa: E731
        n, classes = 200, pick(2, 2, 3)
        ranks = pd.DataFrame(random.integers(0, [7, 5, 4, 4, 3], (n, 5)), columns=ORDERED)
        ranks["b"] = ((ranks["b"] + ranks["a"]) // 2).clip(0, 4)
        kind = random.integers(0, 3, n)
        X = ranks.assign(grade=np.array(GRADES)[ranks["grade"]], kind=np.array(KINDS)[kind])
        score = ranks @ random.normal(size=5) + random.normal(size=3)[kind] + np.sin(ranks["a"] * ranks["c"])
        y = np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))
        steps = make_column_transformer((StandardScaler(), NUMBERS), (OneHotEncoder(), ["grade", "kind"]))
        estimator = make_pipeline(steps, FAMILIES[family](seed)).fit(X, y)

        schema = xk.Schema.infer(X, ordinal={"grade": GRADES})
        self.changes = {name: pick("any", "any", "any", "increase", "decrease", "fixed") for name in ORDERED}
        for name, change in self.changes.items():
            schema = schema.replace(name, change=change)
        self.bounds, self.rule = pick((0, 6), (2, 4)), pick(None, None, "a <= b + c", "c + d == 3")
        schema = schema.replace("a", bounds=self.bounds).require(*filter(None, [self.rule]))
        self.model = xk.Model(estimator, X, schema, threshold=pick(None, 0.3) if classes == 2 else None)

        self.cost, self.weights = pick("tlps", "tlps", "standard", "range", "dace", "scm"), pick("standard", "uniform")
        causal_order = random.permutation(5)
        self.direct = np.tril(random.normal(size=(5, 5)) * (random.random((5, 5)) < 0.6), -1)
        self.direct = self.direct[np.ix_(causal_order, causal_order)]
        M = xk.interaction_matrix(direct_effects=pd.DataFrame(self.direct, ORDERED, ORDERED))
        if self.cost != "scm" and pick(True, False, False):
            M = xk.interaction_matrix(ranks, method="correlation")
        self.effects, self.ranks, self.x = M.loc[ORDERED, ORDERED].to_numpy(), ranks, X.iloc[seed % n]
        self.ordce = xk.OrdCE(self.model, M, self.cost, self.weights)
        margin = pick(0, 0, 0.1) if classes == 2 or family in ("tree", "tied_forest", "extra") else 0
        self.settings = {"max_changes": pick(1, 2, 3, 4), "margin": margin}
        self.gamma = pick(0, 0.3, 1, 5)
        self.valid = self._valid_rows(estimator, classes, margin)

    def _valid_rows(self, estimator, classes, margin):
        levels = [*(range(self.ranks[name].max() + 1) for name in ORDERED), KINDS]
        rows = pd.DataFrame(itertools.product(*levels), columns=[*ORDERED, "kind"])
        start = self.x.replace({"low": 0, "mid": 1, "high": 2})
        moved, shift = rows != start, rows[ORDERED] - start[ORDERED].astype(int)
        keep = moved.sum(axis=1).between(1, self.settings["max_changes"])
        keep &= ~moved["a"] | rows["a"].between(*self.bounds)
        for name, change in self.changes.items():
            keep &= {"any": True, "increase": shift[name] >= 0, "decrease": shift[name] <= 0}.get(change, ~moved[name])
        if self.rule == "a <= b + c":
            keep &= rows.eval("a - b - c") <= max(0, start.a - start.b - start.c)
        elif self.rule:
            keep &= rows.eval("c + d").between(*sorted([3, start.c + start.d]))
        table = rows.assign(grade=np.array(GRADES)[rows["grade"]])
        p, threshold = estimator.predict_proba(table), self.model.threshold
        predicted = estimator.predict(table) if threshold is None else p[:, 1] >= threshold
        lead = np.diff(np.sort(p)[:, -2:])[:, 0] / 2 if threshold is None else np.abs(p[:, 1] - threshold)
        keep &= (predicted != predicted[~moved.any(axis=1)][0]) & (lead >= margin)
        self.moved = moved[keep]
        return shift[keep].to_numpy(float)

    def costs(self):
        """The distance and the least ordering cost of every valid plan."""
        shift, std, category = self.valid, self.ranks.std(ddof=0).to_numpy(), self.moved["kind"].to_numpy()
        if self.cost == "tlps":
            distance = 0
            for j, name in enumerate(ORDERED):
                p = gaussian_kde(self.ranks[name])(np.arange(self.ranks[name].max() + 1))
                above = 1 - (1e-6 + p.cumsum()) / (p.sum() + 2e-6)
                if name == "grade":  # the step to an ordinal's top costs 1
                    above[-1] = above[-2] / 2
                start = GRADES.index(self.x[name]) if name == "grade" else self.x[name]
                distance = distance + np.abs(np.log2(above[start + shift[:, j].astype(int)] / above[start]))
        else:
            values, vectors = np.linalg.eigh(np.linalg.inv(self.ranks.cov()))
            rows = {
                "standard": np.diag(1 / std),
                "range": np.diag(1 / np.ptp(self.ranks.to_numpy(), axis=0)),
                "dace": np.sqrt(values)[:, None] * vectors.T,
                "scm": (np.eye(5) - self.direct) / std[:, None],
            }[self.cost]
            distance = np.abs(shift @ rows.T).sum(axis=1)
        weights, ordering = 1 / std if self.weights == "standard" else np.ones(5), np.full(len(shift), np.inf)
        for order in itertools.permutations(range(5)):
            efforts = np.zeros_like(shift)
            for j in order:
                efforts[:, j] = np.where(shift[:, j] != 0, shift[:, j] - efforts @ self.effects[j], 0)
            ordering = np.minimum(ordering, np.abs(efforts) @ weights)
        return distance + category, ordering + category

    def objectives(self, gamma):
        distance, ordering = self.costs()
        return distance + gamma * ordering


def assert_solvers_agree(family, seed, solvers):
    case = Case(family, seed)
    expected = case.objectives(case.gamma).min(initial=np.inf)
    for solver in solvers:
        result = case.ordce.explain(case.x, gamma=case.gamma, solver=solver, **case.settings)
        assert result.status == ("optimal" if np.isfinite(expected) else "infeasible"), (seed, solver)
        if result.found:
            assert result.objective == pytest.approx(expected, abs=1e-6), (seed, solver)
            assert result.lower_bound == result.objective
            assert xk.verify(result)


@pytest.mark.parametrize("family", FAMILIES)
def test_search_milp_and_brute_force_agree(family):
    for seed in range(4):
        assert_solvers_agree(family, seed, ["search", "milp"])


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_they_agree_on_many_more_problems(family):
    for seed in range(4, 80):
        assert_solvers_agree(family, seed, ["search", "milp"] if seed < 20 else ["search"])


@pytest.mark.parametrize("family", ["logistic", "extra", "network", "deep"])
def test_they_agree_when_the_search_pauses_at_once(family, monkeypatch):
    monkeypatch.setattr(search, "_DIVE", 1)
    monkeypatch.setattr(search, "_FIRST_PAUSE", 2)
    for seed in range(80, 86):
        assert_solvers_agree(family, seed, ["search"])


@pytest.mark.parametrize("seed", [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 60))])
def test_long_moves_with_dense_effects_on_columns_of_unlike_scales(seed):
    """Enough moves and values that ranges are cut, and enough effects that steps help and hinder each other."""
    random, width, values = np.random.default_rng(seed), 7, 9
    scales = random.choice([1, 1, 3, 20], width)
    X = pd.DataFrame(random.integers(0, values, (300, width))).add_prefix("x")
    score = X @ random.normal(size=width) + 3 * np.sin(X.x0 * X.x1 / 9)
    steps = make_column_transformer((StandardScaler(with_mean=False), list(X)))
    steps.fit(X).transformers_[0][1].scale_ = 5 / scales
    network = MLPClassifier((30,), solver="lbfgs", max_iter=30, random_state=seed)
    estimator = Pipeline([("steps", steps), ("network", network.fit(steps.transform(X), score > score.quantile(0.8)))])
    M = random.normal(size=(width, width)) * random.choice([0.15, 0.4, 0.8]) * (1 - np.eye(width))
    M = [M, np.tril(M), np.tril(M) + np.tril(M).T][seed % 3]
    x, gamma = X.iloc[estimator.predict_proba(X)[:, 1].argmin()], random.choice([0.5, 2, 10])

    expected, others = np.inf, np.array(list(itertools.product(range(1, values), repeat=4)))
    for size in range(1, 5):
        for features in map(list, itertools.combinations(range(width), size)):
            Z = np.tile(x, ((values - 1) ** size, 1))
            Z[:, features] = (Z[:, features] + others[: len(Z), -size:]) % values
            shift = (Z - x.to_numpy())[estimator.predict(pd.DataFrame(Z, columns=X.columns))].astype(float)
            for order in itertools.permutations(features):
                efforts = np.zeros_like(shift)
                for j in order:
                    efforts[:, j] = shift[:, j] - efforts @ M[j]
                expected = (np.abs(shift).sum(axis=1) + gamma * np.abs(efforts).sum(axis=1)).min(initial=expected)

    ordce = xk.OrdCE(xk.Model(estimator, X), pd.DataFrame(M, X.columns, X.columns), "uniform", "uniform")
    result = ordce.explain(x, gamma=gamma, solver="search")
    assert result.status == "optimal"
    assert result.objective == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("family", ["logistic", "extra", "network"])
def test_the_path_is_optimal_at_every_gamma(family):
    lengths = []
    for seed in range(10, 18):
        case = Case(family, seed)
        path, (distance, ordering) = case.ordce.gamma_path(case.x, **case.settings), case.costs()
        lengths.append(len(path.plans))
        for gamma in [0, *np.geomspace(0.001, 100, 30), *path.breaks]:
            plan = path.at(gamma)
            assert plan.status == ("optimal" if len(distance) else "infeasible")
            assert not plan.found or plan.objective == pytest.approx((distance + gamma * ordering).min(), abs=1e-6)
    assert max(lengths) > 1


@pytest.mark.parametrize(("family", "solver"), [("logistic", "search"), ("extra", "search"), ("logistic", "milp")])
def test_each_alternative_is_the_cheapest_that_avoids_the_earlier_ones(family, solver):
    counts = []
    for seed in range(10, 13):
        case = Case(family, seed)
        objectives = case.objectives(case.gamma)
        plans = case.ordce.alternatives(case.x, 3, gamma=case.gamma, solver=solver, **case.settings)
        for plan in (plan for plan in plans if plan.found):
            assert plan.objective == pytest.approx(objectives.min(), abs=1e-6)
            objectives[case.moved[list(plan.order)].all(axis=1)] = np.inf
        assert len(plans) == 3 or np.isinf(objectives).all()
        counts.append(len(plans))
    assert max(counts) == 3


@pytest.mark.parametrize("labels_only", [False, True])
def test_the_black_box_search_is_valid_and_near_the_optimum(labels_only):
    ratios = []
    for seed in range(8):
        case = Case("network", seed)
        if labels_only and (case.settings["margin"] or case.model.threshold):
            continue
        estimator, best = case.model.estimator, case.objectives(case.gamma).min(initial=np.inf)
        function = estimator.predict if labels_only else estimator.predict_proba
        model = xk.Model(function, case.model.reference, case.model.schema, threshold=case.model.threshold)
        ordce = xk.OrdCE(model, case.ordce.interactions, case.cost, case.weights)
        result = ordce.explain(case.x, gamma=case.gamma, **case.settings)
        assert result.status == ("feasible" if np.isfinite(best) else "not_found")
        assert xk.verify(result)
        ratios += [result.objective / best] if result.found else []
    assert 1 - 1e-9 <= min(ratios) <= max(ratios) < 1.1

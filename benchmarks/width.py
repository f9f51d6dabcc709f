"""Each method beside its fastest peer, as the data grow: python benchmarks/width.py [CASE ...] [--quick]

A CASE is any part of a case's name. Unless the name says otherwise: 10,000 reference rows, 20 features, a forest.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from common import peers
from common.measuring import measured, seconds
from common.synthetic import BlackBox, fitted, table
from common.tables import print_table
from threadpoolctl import threadpool_limits

import xaikit as xk

BATCH, PEER_BATCH, SINGLES, REPEATS, MILP_SECONDS = 100, 5, 5, 3, 3
SIZES = [1000, 10_000, 100_000, 1_000_000]
CASES: dict[str, dict[str, Any]] = {
    **{f"{family}, {n:,} rows": {"rows": n, "family": family} for family in ("forest", "logistic") for n in SIZES},
    **{
        f"{family}, 1,000,000 x 200 distinct": {"rows": SIZES[-1], "family": family, "features": 200, "decimals": 12}
        for family in ("forest", "logistic")
    },
    "logistic, 1,000,000 rows in C order": {"rows": SIZES[-1], "family": "logistic", "by_rows": True},
    "5 features": {"features": 5},
    "200 features": {"features": 200},
    "200 levels": {"levels": 200},
    "10 classes": {"classes": 10},
    "black box": {"family": "black box"},
}
Setup = Callable[[], peers.Method]


def methods(estimator: Any, X: np.ndarray, y: np.ndarray, categories: list[int]) -> dict[str, tuple[Setup, Setup]]:
    """Per method, our set-up and the peer's. Both start from the bare estimator."""

    def model() -> xk.Model:
        return xk.Model(estimator, X, xk.Schema.infer(X, categorical=[f"x{j}" for j in categories]))

    nice = partial(peers.nice_package, estimator.predict_proba, X, y, categories)

    def milp() -> peers.Method:
        return partial(xk.OrdCE(model()).explain_many, solver="milp", time_limit=MILP_SECONDS)

    found = {
        "Scores, 50 draws / the published loop": (
            lambda: partial(xk.necessity_sufficiency, model(), n_perturbations=peers.DRAWS),
            partial(peers.published_loop, estimator, X),
        ),
        "Exact scores / the same loop": (
            lambda: partial(xk.necessity_sufficiency, model()),
            partial(peers.published_loop, estimator, X),
        ),
        "LIME / lime": (
            lambda: partial(xk.lime_attributions, model()),
            partial(peers.lime_package, estimator, X, categories),
        ),
        "SHAP / shap": (lambda: partial(xk.shap_attributions, model()), partial(peers.shap_package, estimator, X)),
        "PertCF / NICE": (lambda: xk.PertCF(model()).explain_many, nice),
    }
    if isinstance(estimator, BlackBox):  # no other tool orders the plan of a black box
        found["PertCF, uniform weights and 20 predictions / NICE"] = (
            lambda: partial(xk.PertCF(model(), "uniform").explain_many, max_predictions=20),
            nice,
        )
        found["OrdCE / NICE"] = (lambda: xk.OrdCE(model()).explain_many, nice)
        found["OrdCE, 40 predictions / NICE"] = (
            lambda: partial(xk.OrdCE(model()).explain_many, max_predictions=40),
            nice,
        )
    else:
        found["OrdCE / the MILP"] = (lambda: xk.OrdCE(model()).explain_many, milp)
    return found


def costs(estimator: Any, setup: Setup, X: np.ndarray, batch: int) -> tuple[np.ndarray, float]:
    """The cost of the set-up with a first row, of a second and a later row, and per row of a batch; peak memory."""

    def cost(call: Callable[[], Any]) -> float:
        if not isinstance(estimator, BlackBox):
            return 1000 * seconds(call)
        estimator.asked = 0
        call()
        return estimator.asked

    def run() -> list[float]:
        ready: list[peers.Method] = []
        first = cost(lambda: (ready.append(setup()), ready[0](X[:1])))
        second, *later = (cost(partial(ready[0], X[i : i + 1])) for i in range(1, 2 + min(batch, SINGLES)))
        return [first, second, np.median(later), cost(partial(ready[0], X[10 : 10 + batch])) / batch]

    # Memory is watched from a thread, which disturbs short timings. So a quick case is timed again without it.
    watched = measured(run)
    runs = [run() for _ in range(REPEATS)] if watched.seconds < 2 else [watched.result]
    return np.median(runs, axis=0), watched.megabytes


def compare(
    batch: int, rows: int = 10_000, family: str = "forest", levels: int = 0, by_rows: bool = False, **shape: int
) -> Iterator[dict[str, Any]]:
    frame, y = table(rows, levels=levels, **shape)
    X = np.ascontiguousarray(frame) if by_rows else frame.to_numpy()
    estimator = fitted(X, y, family, bool(levels))
    estimator = BlackBox(estimator) if family == "black box" else estimator
    for name, (ours, theirs) in methods(estimator, X, y, [X.shape[1] - 1] * bool(levels)).items():
        own, memory = costs(estimator, ours, X, batch)
        other, _ = costs(estimator, theirs, X, min(batch, 1 if "MILP" in name else PEER_BATCH))
        cells = [f"{a:,.{2 * (a < 10)}f} ({ratio(b / a)}x)" for a, b in zip(own, other, strict=True)]
        columns = ["Method / peer", "First row", "Second row", "Later row", "Batch", "Peak MB"]
        yield dict(zip(columns, [name, *cells, f"{memory:.0f}"], strict=True))


def ratio(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--quick", action="store_true", help="a smoke run")
    options = parser.parse_args()
    wanted = options.cases or (["logistic, 1,000 rows", "black box"] if options.quick else [""])
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for family in ("forest", "logistic"):  # loads the libraries and the compiled kernels, theirs too
            list(compare(1, 300, family, features=12))
        print_table(
            "Milliseconds per row, or for the black box rows predicted; in brackets, the peer's over ours. The first "
            f"row includes all set-up. A batch has {BATCH} rows, and a peer's {PEER_BATCH}. The MILP gets one row, and "
            f"stops after {MILP_SECONDS} s.",
            (
                {"Case": name} | cells
                for name, case in CASES.items()
                if any(part in name for part in wanted)
                for cells in compare(2 if options.quick else BATCH, **case)
            ),
        )


if __name__ == "__main__":
    main()

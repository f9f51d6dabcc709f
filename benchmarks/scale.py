"""Start-up and workers: python benchmarks/scale.py [start] [workers] [--quick]"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common.measuring import measured, seconds
from common.synthetic import fitted, table
from common.tables import print_table
from threadpoolctl import threadpool_limits

import xaikit as xk

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "installed"))
from read_only import read_only

Rows = Iterator[dict[str, Any]]
FIRST_PLAN = """
import xaikit as xk
model, _, test = xk.prepare("wine_quality", "logistic")
assert xk.OrdCE(model).explain(test.X.iloc[0]).found
"""


def start(quick: bool) -> Rows:
    """A new process, with the kernels cached. The median of several."""
    with tempfile.TemporaryDirectory() as folder:
        for name, run, target in [
            ("`import xaikit`", partial(python, "import xaikit"), 1),
            ("and use `Model`", partial(python, "import xaikit; xaikit.Model"), 1),
            ("load data, fit, and a first OrdCE plan", partial(python, FIRST_PLAN), 3),
            ("the same, installed read-only", partial(read_only(Path(folder)), FIRST_PLAN), 3),
        ][: 3 if quick else None]:
            yield {"Step": name, "Seconds": f"{seconds(run, 2 if quick else 5):.2f}", "Target": target}


def python(code: str) -> None:
    subprocess.run([sys.executable, "-c", code], check=True)


def workers(quick: bool) -> Rows:
    """Long batches against 5,000 reference rows, on 1 and on 2 workers, which have been started. Medians of 3."""
    X, y = table(1_000_000)
    model = xk.Model(fitted(X, y), X[:5000])
    ordce, pertcf = xk.OrdCE(model, xk.interaction_matrix(model, "correlation")), xk.PertCF(model)
    for name, rows, call in [
        ("OrdCE", 600, lambda rows, n: ordce.explain_many(rows, n).to_frame()),
        ("PertCF", 3000, lambda rows, n: pertcf.explain_many(rows, n_jobs=n).to_frame()),
        ("SHAP", 40_000, lambda rows, n: xk.shap_attributions(model, rows, n_jobs=n).values),
        ("Exact scores", 1_000_000, lambda rows, n: xk.necessity_sufficiency(model, rows, n_jobs=n).sufficiency),
        ("Sampled scores", 8000, lambda rows, n: xk.necessity_sufficiency(model, rows, None, 50, n_jobs=n).sufficiency),
        ("LIME", 20_000, lambda rows, n: xk.lime_attributions(model, rows, n_jobs=n).values),
    ]:
        batch = X[: rows // 20 if quick else rows]
        call(batch[: len(batch) // 4], 2), call(batch[:10], 1)
        runs = [[measured(partial(call, batch, n)) for n in (1, 2)] for _ in range(1 if quick else 3)]
        (one, *_), (two, *_) = runs[0]
        alone, shared = np.median([[run.seconds for run in pair] for pair in runs], axis=0)
        yield {
            "Method": name,
            "Rows": f"{len(batch):,}",
            "ms per row, 1 worker": f"{1000 * alone / len(batch):.2f}",
            "Speed-up": f"{alone / shared:.2f}x",
            "Identical": one.equals(two),
        }


def main() -> None:
    sections = {section.__name__: section for section in (start, workers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION")
    parser.add_argument("--quick", action="store_true", help="a smoke run")
    options = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in options.sections or sections:
            print_table(f"## {name}\n\n{sections[name].__doc__}", sections[name](options.quick))


if __name__ == "__main__":
    main()

"""Every public function, on a small and a large input: python benchmarks/functions.py [SECTION ...] [--quick]

The sections are calls, figures, sliders and commands.
The four methods meet their peers in width.py. Here a baseline is the library call that does the core of the same job.
Where there is none, the small input is the baseline of the large one, which has 100 times the cells.
"""

import argparse
import contextlib
import inspect
import itertools
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import joblib
import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pandas as pd
import psutil
from causallearn.search.FCMBased.lingam import DirectLiNGAM
from common.measuring import measured
from common.synthetic import fitted, table
from common.tables import print_table
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

import xaikit as xk

ROOT = Path(__file__).resolve().parents[1]
Rows = Iterator[dict[str, Any]]
Call = Callable[[], Any]


class Inputs:
    """A table with a forest, saved and loaded, and what each function needs, made when it is first asked for."""

    def __init__(self, rows: int, features: int, queries: int, folder: Path) -> None:
        self.X, self.y = table(rows, features)
        self.estimator, self.folder, self.queries = fitted(self.X, self.y), folder, self.X[:queries]
        self.model, self.csv = xk.Model(self.estimator, self.X), folder / "table.csv"
        folder.mkdir()
        self.X.assign(y=self.y).to_csv(self.csv, index=False)
        joblib.dump(self.estimator, folder / "model.joblib")
        xk.save_schema(self.model.schema, folder / "schema.yaml")
        self.data = xk.load_dataset(self.csv, "y")
        self.lime, self.shap = (f(self.model, self.queries) for f in (xk.lime_attributions, xk.shap_attributions))
        self.both = {"LIME": self.lime, "SHAP": self.shap}
        self.disagreement = xk.disagreement(self.lime, self.shap)
        self.scores = xk.necessity_sufficiency(self.model, self.queries)
        self.robustness = xk.robustness(self.scores, self.both)
        self.floor = xk.noise_floor(self.model, self.queries)
        self.pertcf = xk.PertCF(self.model)
        self.ordce = xk.OrdCE(self.model, xk.interaction_matrix(self.model, "correlation"))
        self.x, self.few = self.X.iloc[0], self.queries[:10]
        self.answers, self.plan = self.pertcf.explain_many(self.queries), self.ordce.explain(self.x)
        self.one_way = [answer for answer in self.answers if answer.target == 1]
        self.methods = {"PertCF": self.pertcf.explain_many, "OrdCE": self.ordce.explain_many}
        xk.save_results(self.answers, folder / "plans.json")

    @cached_property
    def audit(self) -> tuple[Any, ...]:
        subject = xk.prepare_audit(self.csv, self.folder / "model.joblib", target="y")
        return subject, xk.model_quality(subject), self.robustness, self.floor, xk.denied_plans(subject)


def in_run(folder: Path, save: Callable[..., Any], *given: Any) -> None:
    """Outside a batch run nothing is written."""
    with tempfile.TemporaryDirectory(dir=folder) as run, patch.dict(os.environ, XAIKIT_RUN_DIR=run):
        save(*given)


def calls_on(i: Inputs) -> dict[str, Call | tuple[Call, str, Call]]:
    """Per function, a call; or a call, the name of its baseline, and that."""
    model, X, rows, folder, metrics = i.model, i.X, i.queries, i.folder, xk.metrics
    read, predict = ("pd.read_csv", partial(pd.read_csv, i.csv)), ("predict", partial(i.estimator.predict, X))
    forest, train, causal = {"n_estimators": 10, "max_depth": 4}, i.data.split(0.5)[0], X.iloc[:5000, :10]
    fit = "fit", partial(RandomForestClassifier(**forest).fit, train.X, train.y)
    subject, *_, denied = i.audit
    return {
        "Schema.infer": partial(xk.Schema.infer, X),
        "Model": (partial(xk.Model, i.estimator, X), *predict),
        "Model.predict": (partial(model.predict, X), *predict),
        "read_table": (partial(xk.read_table, i.csv), *read),
        "load_dataset": (partial(xk.load_dataset, i.csv, "y"), *read),
        "fit_model": (partial(xk.fit_model, "random_forest", train, **forest), *fit),
        "prepare": (
            partial(xk.prepare, i.csv, "random_forest", target="y", hyperparameters=forest, test_size=0.5),
            *fit,
        ),
        "load_estimator": (
            partial(xk.load_estimator, folder / "model.joblib"),
            "joblib.load",
            partial(joblib.load, folder / "model.joblib"),
        ),
        "save_schema": partial(xk.save_schema, model.schema, folder / "schema.yaml"),
        "load_schema": partial(xk.load_schema, folder / "schema.yaml", X),
        "save_results": partial(xk.save_results, i.answers, folder / "plans.json"),
        "load_plans": partial(xk.load_plans, folder / "plans.json", model),
        "save_table": (
            partial(in_run, folder, xk.save_table, X[:5000], "table"),
            "to_csv",
            partial(X[:5000].to_csv, folder / "t.csv"),
        ),
        "lime_attributions": partial(xk.lime_attributions, model, rows),
        "shap_attributions": partial(xk.shap_attributions, model, rows),
        "shap_importance": partial(xk.shap_importance, model),
        "as_attributions": partial(xk.as_attributions, X),
        "aligned": partial(xk.aligned, {"a": X, "b": X[::-1]}),
        "necessity_sufficiency": partial(xk.necessity_sufficiency, model, rows),
        "top_features": partial(xk.top_features, X, 3),
        "robustness": partial(xk.robustness, i.scores, i.both),
        "disagreement": partial(xk.disagreement, X, X.round(1)),
        "disagreement_matrix": partial(xk.disagreement_matrix, {"a": X, "b": X.round(1), "c": X.round()}),
        "noise_floor": partial(xk.noise_floor, model, rows),
        "select_rows": (partial(xk.select_rows, X, "x0 > 0"), "query", partial(X.query, "x0 > 0")),
        "textbook_cases": xk.textbook_cases,
        "score_response": partial(xk.score_response, i.shap),
        "score_sensitivity": partial(xk.score_sensitivity, i.floor),
        "PertCF": partial(xk.PertCF, model),
        "PertCF.explain": partial(i.pertcf.explain, i.x),
        "PertCF.explain_many": partial(i.pertcf.explain_many, rows),
        "PertCF.explain_diverse": partial(i.pertcf.explain_diverse, i.x),
        "cf_shap_counterfactuals": partial(xk.cf_shap_counterfactuals, model, i.few),
        "dice_counterfactuals": partial(xk.dice_counterfactuals, model, i.few[:2]),
        "interaction_matrix": (
            partial(xk.interaction_matrix, causal),
            "DirectLiNGAM",
            partial(DirectLiNGAM().fit, causal),
        ),
        "OrdCE": partial(xk.OrdCE, model),
        "OrdCE.explain": partial(i.ordce.explain, i.x),
        "OrdCE.explain_many": partial(i.ordce.explain_many, i.few),
        "OrdCE.alternatives": partial(i.ordce.alternatives, i.x),
        "OrdCE.gamma_path": partial(i.ordce.gamma_path, i.x),
        "verify": (partial(xk.verify, i.answers), "predict", partial(i.estimator.predict, rows)),
        "recourse": partial(xk.recourse, i.one_way),
        "benchmark": partial(xk.benchmark, i.pertcf, rows),
        "metrics.evaluate": partial(metrics.evaluate, model, rows, i.answers),
        "metrics.compare": partial(metrics.compare, model, i.few, i.methods),
        "metrics.sweep": partial(metrics.sweep, i.pertcf, i.few, {"coef": [2, 5], "num_iter": [2, 5]}),
        "prepare_audit": (partial(xk.prepare_audit, i.csv, folder / "model.joblib", target="y"), *read),
        "model_quality": (partial(xk.model_quality, subject), *predict),
        "denied_plans": partial(xk.denied_plans, subject),
        "audit_findings": partial(xk.audit_findings, *i.audit),
        "save_plans_and_schema": partial(in_run, folder, xk.save_plans_and_schema, subject, denied),
    }


def figures_of(i: Inputs) -> dict[str, Call | tuple[Call, str, Call]]:
    plans = pd.concat(
        {
            ("forest", "tlps", method): i.ordce.explain_many(i.few, greedy=method == "greedy").to_frame()
            for method in ("OrdCE", "greedy")
        },
        names=["model", "cost", "method"],
    )
    arguments = {
        "global_scores quadrants": [i.scores],
        "score_by_rank explainers_by_rank top_k_scores robustness_table verdict": [i.robustness],
        "agreement_scatter attribution_histograms difference_against_mean feature_disagreement": [i.disagreement],
        "agreement_cases": [xk.textbook_cases()],
        "disagreement_matrix": [xk.disagreement_matrix(i.both)],
        "noise_floor": [i.floor],
        "score_response": [xk.score_response(i.shap)],
        "score_sensitivity": [xk.score_sensitivity(i.floor)],
        "pertcf_path": [i.pertcf, i.answers[0]],
        "pertcf_weights": [i.pertcf],
        "changed_features": [i.answers],
        "metric_sweep": [xk.metrics.sweep(i.pertcf, i.few, {"coef": [2, 5], "num_iter": [2, 5]}), "dissimilarity"],
        "method_comparison": [xk.metrics.compare(i.model, i.few[:3], i.methods), "dissimilarity"],
        "plan_steps plan_order": [i.plan],
        "interactions": [i.ordce],
        "gamma_tradeoff": [i.ordce.gamma_path(i.x)],
        "greedy_comparison": [plans, "ordering_cost"],
        "recourse_costs recourse_features": [xk.recourse(i.one_way)],
        "panels": [],
    }

    def drawn(draw: Callable[..., Any], *given: Any) -> None:
        np.ravel(draw(*given))[0].figure.canvas.draw()
        plt.close("all")

    blank = "empty Axes", partial(drawn, lambda: plt.subplots(layout="constrained")[1])
    found: dict[str, Any] = {
        f"plot.{name}": (partial(drawn, getattr(xk.plot, name), *given), *blank)
        for names, given in arguments.items()
        for name in names.split()
    }
    return found | {"save_figure": lambda: in_run(i.folder, xk.save_figure, xk.plot.global_scores(i.scores), "figure")}


def moves_of(i: Inputs) -> dict[str, Call | tuple[Call, str, Call]]:
    """Each call moves a control to a value that it has not had."""

    def moving(explorer: xk.Explorer, control: str, values: Any) -> Call:
        upcoming = iter(values)
        return lambda: explorer.move(**{control: next(upcoming)})

    controls = {"b": xk.choice(0, [0, 1]), "c": xk.choices([0], [0, 1]), "d": xk.text_box()}
    ordce = xk.explore_ordce(i.ordce, i.queries)
    return {
        "explore, slider, choice, choices, text_box": moving(
            xk.explore(lambda **values: str(values), a=xk.slider(0, 0, 9), **controls), "a", range(1, 9)
        ),
        "explore_ordce, gamma": moving(ordce, "gamma", [0.01, 0.1, 10.0, 100.0]),
        "explore_ordce, max_changes": moving(ordce, "max_changes", [1, 2, 3, 5]),
        "explore_pertcf, coef": moving(xk.explore_pertcf(i.pertcf, i.queries), "coef", [2.0, 3.0, 7.0, 10.0]),
        "explore_robustness, top_k": moving(xk.explore_robustness(i.robustness), "top_k", [1, 2, 3, 4]),
        "explore_disagreement, weight": moving(
            xk.explore_disagreement(i.model, i.queries, attributions=i.both), "weight", [0.1, 0.2, 0.3, 0.4]
        ),
    }


def timed(calls: Callable[[Inputs], dict[str, Any]], inputs: list[Inputs]) -> Rows:
    def median(call: Call) -> tuple[float, float]:
        """A slow call runs once. The first of a quick one may load a library, so it doesn't count."""
        runs = [measured(call)]
        while len(runs) < 4 and (len(runs) < 2 or runs[-1].seconds < 1) and runs[0].seconds < 5:
            runs.append(measured(call))
        return 1000 * float(np.median([run.seconds for run in runs[1:] or runs])), max(run.megabytes for run in runs)

    small, large = map(calls, inputs)
    for name in small:
        entries = [entry if isinstance(entry, tuple) else (entry, "", None) for entry in (small[name], large[name])]
        (few, _), (many, memory) = (median(entry[0]) for entry in entries)
        others = ", ".join(f"{median(entry[2])[0]:,.0f}" for entry in entries if entry[2])
        yield {
            "Function": f"`{name}`",
            "Small, ms": f"{few:,.0f}",
            "Large, ms": f"{many:,.0f}",
            "Peak MB": f"{memory:.0f}",
            "Baseline: small, large": others and f"{entries[0][1]}: {others}",
        }


def commands(inputs: list[Inputs], quick: bool) -> Rows:
    """Each in a new process. A notebook has the small parameters of the tests; `make reproduce` is its large input."""
    folder, outputs = inputs[0].folder, itertools.count()
    cells = [nbformat.v4.new_code_cell("seed = 0", metadata={"tags": ["parameters"]})]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), folder / "empty.ipynb")
    lines: dict[str, list[Any]] = {"--help": ["--help"], "init": ["init", folder / "study"]}
    lines["run, an empty notebook"] = ["run", folder / "empty.ipynb"]
    for params in sorted((ROOT / "tests" / "small_params").glob("*.yaml"))[: 1 if quick else None]:
        lines[f"run {params.stem}"] = ["run", params.stem, "--params", params]
    for i in inputs[: 1 if quick else None]:
        lines["audit, {:,} x {}".format(*i.X.shape)] = ["audit", i.csv, "--target", "y"]
    for name, line in lines.items():
        output = ["--output", folder / f"run {next(outputs)}"] * (line[0] in ("run", "audit"))
        command, started, peak = [sys.executable, "-m", "xaikit.workbench", *line, *output], time.perf_counter(), 0
        process = psutil.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(part.memory_info().rss for part in [process, *process.children(True)]))
            time.sleep(0.05)
        if process.returncode:
            raise RuntimeError(f"xaikit {name} failed.")
        yield {"xaikit": f"`{name}`", "Seconds": f"{time.perf_counter() - started:.1f}", "Peak MB": f"{peak / 1e6:.0f}"}


def main() -> None:
    sections = {"calls": calls_on, "figures": figures_of, "sliders": moves_of}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION")
    parser.add_argument("--quick", action="store_true", help="a smoke run")
    options, seen = parser.parse_args(), set()
    sizes = [(300, 5, 20), (400, 6, 20)] if options.quick else [(4000, 5, 40), (50_000, 40, 500)]
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    plt.switch_backend("agg")
    with tempfile.TemporaryDirectory() as home, contextlib.chdir(home), threadpool_limits(1):
        warnings.simplefilter("ignore")
        inputs = [Inputs(*size, Path(home, str(n))) for n, size in enumerate(sizes)]
        text = "Small: {:,} rows x {} features, {} explained. Large: {:,} x {}, {} explained.".format(
            *sizes[0], *sizes[1]
        )
        for name in options.sections or [*sections, "commands"]:
            if name == "commands":
                print_table(f"## commands\n\n{commands.__doc__}", commands(inputs, options.quick))
                continue
            rows = list(timed(sections[name], inputs))
            print_table(f"## {name}\n\n{text}", rows)
            seen |= {word for row in rows for word in row["Function"].strip("`").split(", ")}
    public = [name for name in xk.__all__ if inspect.isfunction(getattr(xk, name))]
    if not options.sections and (missing := {*public, *(f"plot.{name}" for name in xk.plot.__all__)} - seen):
        sys.exit(f"Not timed: {', '.join(sorted(missing))}")


if __name__ == "__main__":
    main()

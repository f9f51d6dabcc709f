import inspect
import subprocess
import sys
from pathlib import Path

import xaikit as xk


def test_every_public_name_loads_and_is_in_the_manual():
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
    for owner in (xk, xk.plot):
        for name in owner.__all__:
            assert getattr(owner, name) is not None
            assert f"`{name}`" in page


def test_every_public_signature_can_be_shown():
    public = [getattr(owner, name) for owner in (xk, xk.plot, xk.metrics) for name in owner.__all__]
    methods = [method for kind in filter(inspect.isclass, public) for method in vars(kind).values()]
    for function in filter(inspect.isfunction, public + methods):
        assert "->" in str(inspect.signature(function)) or function.__name__.startswith("_")


def test_heavy_libraries_wait_until_they_are_used():
    code = (
        "import sys, xaikit as xk; xk.Model, xk.OrdCE, xk.PertCF, xk.robustness, xk.disagreement; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"shap", "lime", "pulp", "numba", "matplotlib", "seaborn", "ipywidgets", "sklearn"} & set(loaded)

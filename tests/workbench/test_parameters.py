import pytest
from nbformat.v4 import new_code_cell, new_notebook

from xaikit.workbench.parameters import checked, declared, read_params

CELL = """
gamma = 1.0  # a = b
rows = 10
name = "x"
refine = True
anything = None
limit: int | None = 5
label: str | None = None
gammas: list[float] = [0.1]
"""


def parameters(cell=CELL):
    return declared(new_notebook(cells=[new_code_cell(cell, metadata={"tags": ["parameters"]})]))


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("gamma", "1e-3", 0.001),
        ("gamma", "2", 2.0),
        ("name", "2020", "2020"),
        ("name", "null", "null"),
        ("name", "[a] > 1", "[a] > 1"),
        ("refine", "false", False),
        ("limit", "null", None),
        ("label", "1", "1"),
        ("gammas", "[1e-2, 3]", [0.01, 3]),
        ("anything", "no", "no"),
        ("anything", "010", "010"),
        ("anything", "2020-01-01", "2020-01-01"),
        ("anything", "ratio: net", "ratio: net"),
        ("anything", "# of loans", "# of loans"),
        ("anything", "{0: 1, 1: 5}", {0: 1, 1: 5}),
    ],
)
def test_a_word_on_the_command_line_takes_its_parameters_type(name, text, value):
    found = checked(parameters(), {}, [(name, text)])[name]
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"gama": 1.0}, "Did you mean 'gamma'"),
        ({"gamma": "high"}, "gamma must be a number, not 'high'"),
        ({"gamma": True}, "must be a number"),
        ({"rows": 1.5}, "must be a whole number"),
        ({"rows": None}, "must be a whole number"),
        ({"refine": "no"}, "must be true or false"),
        ({"limit": "all"}, "a whole number or null"),
        ({"gammas": 0.1}, "must be a list"),
        ({"gammas": [{1, 2}]}, "gammas may hold numbers"),
        ({"gammas": [0.1, "high"]}, "Each item of the parameter gammas must be a number"),
    ],
)
def test_a_wrong_name_or_type_is_refused(values, message):
    with pytest.raises(ValueError, match=message):
        checked(parameters(), values)


@pytest.mark.parametrize("cell", ["rows = len(X)", "import os", "a = b = 1", "rows ="])
def test_the_parameters_cell_holds_only_literals(cell):
    with pytest.raises(ValueError, match="parameters cell"):
        parameters(cell)


def test_quick_overrides_apply_on_request(tmp_path):
    file = tmp_path / "a.yaml"
    file.write_text("gamma: 1e-3\nrows: 100\nquick:\n  rows: 5\n")
    assert read_params(file) == {"gamma": 0.001, "rows": 100}
    assert read_params(file, quick=True) == {"gamma": 0.001, "rows": 5}


@pytest.mark.parametrize("text", ["a: [1", "- a", "quick: 3", "a: 1\na: 2", "a: !!python/name:len"])
def test_a_broken_params_file_is_named(tmp_path, text):
    (file := tmp_path / "broken.yaml").write_text(text)
    with pytest.raises(ValueError, match=r"broken\.yaml"):
        read_params(file)

"""A notebook's parameters, and the check of given values against them. papermill itself only warns."""

import ast
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from xaikit.checks import one_of
from xaikit.storage.yaml_rules import Dumper, ParamsLoader
from xaikit.workbench.folder import RECORD, read_record

_TYPES: dict[str, type] = {kind.__name__: kind for kind in (bool, int, float, str, list, dict)}
_TYPES |= {"tuple": list, "None": type(None)}
_WORDS = {
    bool: "true or false", int: "a whole number", float: "a number", str: "text",
    list: "a list", dict: "a mapping", type(None): "null",
}  # fmt: skip


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Any
    types: tuple[type, ...]  # empty if anything goes
    item_types: tuple[type, ...] = ()  # of a list annotated as list[...]

    def check(self, value: Any) -> Any:
        try:
            json.dumps(value)
        except TypeError:
            raise ValueError(
                f"The parameter {self.name} may hold numbers, text, lists and mappings of those, not {value!r}."
            ) from None
        if isinstance(value, list):
            value = [_typed(f"Each item of the parameter {self.name}", item, self.item_types) for item in value]
        return _typed(f"The parameter {self.name}", value, self.types)

    def parse(self, text: str) -> Any:
        """The value of a word on the command line. It stays text unless it spells a value of another allowed type."""
        try:
            value = yaml.load(text, ParamsLoader)
        except yaml.YAMLError:
            return text
        bare_collection = isinstance(value, list | dict) and not text.lstrip().startswith(("[", "{"))
        if isinstance(value, str) or bare_collection or not text.strip() or ("#" in text and text[0] not in "[{"):
            return text
        allowed = type(value) in self.types or (type(value) is int and float in self.types)
        return text if str in self.types and not allowed else value


def _typed(what: str, value: Any, types: tuple[type, ...]) -> Any:
    if not types or type(value) in types:
        return value
    if type(value) is int and float in types:
        return float(value)
    raise ValueError(f"{what} must be {' or '.join(_WORDS[kind] for kind in types)}, not {value!r}.")


def declared(notebook: Any) -> dict[str, Parameter]:
    """The assignments in the cell tagged `parameters`."""
    cells = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
    if len(cells) > 1:
        raise ValueError(f"A notebook may have one cell tagged 'parameters', not {len(cells)}.")
    try:
        statements = ast.parse(cells[0].source).body if cells else []
    except SyntaxError as error:
        raise ValueError(f"Line {error.lineno} of the parameters cell is not Python: {error.msg}.") from None
    return {parameter.name: parameter for parameter in map(_parameter, statements)}


def _parameter(statement: ast.stmt) -> Parameter:
    try:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                default = ast.literal_eval(value)
                return Parameter(name, default, () if default is None else _types(ast.Name(type(default).__name__)))
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value, annotation=annotation):
                return Parameter(name, ast.literal_eval(value), _types(annotation), _item_types(annotation))
    except ValueError:
        pass
    raise ValueError(f"The parameters cell may hold only `name = literal`, not `{ast.unparse(statement)}`.")


def _types(annotation: ast.expr) -> tuple[type, ...]:
    match annotation:
        case ast.BinOp(left=left, right=right):
            return (*_types(left), *_types(right)) if _types(left) and _types(right) else ()
        case ast.Subscript(value=container):
            return _types(container)
    name = ast.unparse(annotation)
    return (_TYPES[name],) if name in _TYPES else ()


def _item_types(annotation: ast.expr) -> tuple[type, ...]:
    match annotation:
        case ast.BinOp(left=left, right=right):
            return (*_item_types(left), *_item_types(right))
        case ast.Subscript(value=ast.Name(id="list"), slice=item):
            return _types(item)
    return ()


def replayed_record(path: Path) -> dict[str, Any] | None:
    """The record of an earlier run, if that is what `path` holds in place of params."""
    return read_record(path.parent) if path.name == RECORD else None


def in_yaml(values: Mapping[str, Any]) -> dict[str, str]:
    """The values that JSON would change: it turns the keys of class_weight: {0: 1, 1: 5} into text."""
    changed = {name: value for name, value in values.items() if json.loads(json.dumps(value)) != value}
    return {name: yaml.dump(value, Dumper=Dumper, sort_keys=False) for name, value in changed.items()}


def read_params(path: Path, *, quick: bool = False) -> dict[str, Any]:
    """The values in a params file or a run.json; with `quick`, under the overrides of its `quick:` mapping."""
    if record := replayed_record(path):
        exact = {name: yaml.load(text, ParamsLoader) for name, text in record.get("parameters_in_yaml", {}).items()}
        return record["parameters"] | exact
    try:
        values = yaml.load(path.read_bytes(), ParamsLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    values = {} if values is None else values
    if not isinstance(values, dict) or not isinstance(overrides := values.pop("quick", None) or {}, dict):
        raise ValueError(f"{path} must hold `name: value` lines, and so must its `quick:` section.")
    return values | overrides if quick else values


def checked(
    parameters: Mapping[str, Parameter], values: Mapping[str, Any], words: Iterable[tuple[str, str]] = ()
) -> dict[str, Any]:
    """`values`, then the (name, text) pairs of the command line, each checked against its parameter."""
    texts = dict(words)
    for name in [*values, *texts]:
        if not parameters:
            raise ValueError(f"The notebook has no cell tagged 'parameters', so {name!r} can't be set.")
        one_of("parameter", name, parameters)
    given = {**values, **{name: parameters[name].parse(text) for name, text in texts.items()}}
    return {name: parameters[name].check(value) for name, value in given.items()}

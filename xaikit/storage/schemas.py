"""A schema as a short YAML file, whole or as changes to an inferred one."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import yaml

from xaikit.checks import listing, one_of, plain, unknown
from xaikit.files import PathLike, check_version, existing_file, write_text
from xaikit.schema import Feature, Schema
from xaikit.storage.yaml_rules import Dumper, Loader

VERSION = 1


def save_schema(schema: Schema, path: PathLike) -> None:
    """Write `schema` as YAML. A name or level that YAML has no type for, such as an interval, is written as text."""
    options: dict[str, Any] = {"Dumper": Dumper, "sort_keys": False, "allow_unicode": True, "width": 120}
    features = {_scalar(feature.name): _settings(feature) for feature in schema}
    rules = {"inferred_rules": False, "rules": [rule.text for rule in schema.rules]}
    text = yaml.dump({"version": VERSION, "features": features}, default_flow_style=None, **options)
    write_text(text + yaml.dump(rules, **options), path)


def load_schema(path: PathLike, X: pd.DataFrame | None = None) -> Schema:
    """Read a schema file. With `X`, the file need only say what differs from the schema inferred from `X`."""
    file = SchemaFile.read(path)
    if X is None:
        return file.whole()
    X = X.drop(columns=[by_text("column", name, X.columns) for name in file.ignore])
    return file.apply(Schema.infer(X), X)


def by_text(what: str, value: Any, known: Iterable[Any]) -> Any:
    """The one of `known` that `value` stands for: itself, else the same text, else the only one in another case.

    A file can't tell the name 2020 from the name "2020".
    """
    known = list(known)
    if same := [o for o in known if o == value] or [o for o in known if str(o) == str(value)]:
        return same[0]
    if len(alike := [o for o in known if str(o).casefold() == str(value).casefold()]) == 1:
        return alike[0]
    raise unknown(what, value, known)


@dataclass(frozen=True)
class SchemaFile:
    """What a schema file says."""

    name: str
    features: dict[Hashable, dict[str, Any]]
    rules: tuple[str, ...]
    inferred_rules: bool
    ignore: tuple[str, ...]

    @classmethod
    def read(cls, path: PathLike) -> SchemaFile:
        path = existing_file(path, "schema file")
        try:
            content = _typed("The file", yaml.load(path.read_bytes(), Loader), dict)
            if not content:
                raise ValueError("It is empty, so it would constrain nothing.")
            check_version(content.get("version", VERSION), VERSION)
            for key in content:
                one_of("section", key, ("version", "features", "rules", "inferred_rules", "ignore"))
            features = _typed("features", content.get("features"), dict)
            return cls(
                path.name,
                {name: _checked_settings(name, settings) for name, settings in features.items()},
                tuple(map(str, _typed("rules", content.get("rules"), list))),
                _typed("inferred_rules", content.get("inferred_rules", True), bool),
                tuple(map(str, _typed("ignore", content.get("ignore"), list))),
            )
        except (yaml.YAMLError, ValueError) as error:
            raise ValueError(f"Can't read the schema file {path.name}: {' '.join(str(error).split())}") from None

    @property
    def columns(self) -> list[str]:
        """The columns that the file describes."""
        return [str(column) for name, given in self.features.items() for column in given.get("columns") or [name]]

    @property
    def levelled(self) -> list[str]:
        """The columns that the file declares to be categories or ordinals."""
        return [str(name) for name, given in self.features.items() if given.get("kind") in ("categorical", "ordinal")]

    def whole(self) -> Schema:
        partial = [name for name, settings in self.features.items() if "kind" not in settings]
        if partial or not self.features:
            raise ValueError(
                f"{self.name} gives no kind for {listing(partial) or 'any feature'}. "
                "Pass the data as well, load_schema(path, X), to infer what the file leaves out."
            )
        return Schema(tuple(Feature(name, **settings) for name, settings in self.features.items())).require(*self.rules)

    def apply(self, inferred: Schema, X: pd.DataFrame) -> Schema:
        """`inferred`, the schema of `X`, with the file's changes."""
        features = {feature.name: feature for feature in inferred}
        position = {column: i for i, column in enumerate(X.columns)}
        for name, settings in self.features.items():
            if settings.get("columns"):
                columns = [by_text(f"column in {self.name}:", column, X.columns) for column in settings["columns"]]
                group = Schema.infer(X[columns], one_hot={name: columns})[name]
                features = {key: feature for key, feature in features.items() if key not in columns}
                if name in features:
                    raise ValueError(f"The one-hot group {name!r} has the name of another column.")
                features[name] = _changed(group, settings, group.levels)
            else:
                name = by_text(f"feature in {self.name}:", name, features)
                numeric = settings.get("kind", features[name].kind) in ("continuous", "integer")
                seen = () if numeric else Schema.infer(X[[name]], categorical=[name])[name].levels
                features[name] = _changed(features[name], settings, seen)
        ordered = sorted(features.values(), key=lambda f: min(position[c] for c in f.columns or (f.name,)))
        numbers = {f.name for f in ordered if f.numeric or f.levels == (False, True)}
        # A declared one-hot group replaces the rule that was inferred for its columns.
        kept = [rule.text for rule in inferred.rules if self.inferred_rules and numbers.issuperset(rule.features)]
        return Schema(tuple(ordered)).require(*dict.fromkeys([*kept, *self.rules]))


def _changed(old: Feature, settings: dict[str, Any], seen: tuple[Any, ...]) -> Feature:
    fields = {key: value for key, value in settings.items() if key != "columns"}
    fields["observed"] = "bounds" not in fields and (old.observed or old.bounds is None)
    kind = fields.get("kind", old.kind)
    if kind in ("continuous", "integer"):
        fields.setdefault("levels", ())
        return replace(old, **fields)
    known = old.levels or seen
    if "levels" in fields:
        spelled, own = {str(level): level for level in known}, set(known)
        levels = [level if level in own else spelled.get(str(level), level) for level in fields["levels"]]
        given = set(levels)
        if lacking := [level for level in seen if level not in given]:
            raise ValueError(f"The levels given for {old.name!r} lack {listing(lacking)}, which the data has.")
    elif kind == "ordinal" and old.kind == "categorical":
        raise ValueError(f"Feature {old.name!r} is ordinal, so list its levels from low to high: {listing(known)}.")
    else:
        levels = list(known)
    bounds = fields.get("bounds", old.bounds if kind == old.kind else None)
    if bounds is not None and kind == "ordinal":
        bounds = tuple(by_text(f"level of {old.name!r}:", level, levels) for level in bounds)
    fields.update(levels=levels, bounds=bounds)
    return replace(old, **fields)


def _typed(what: str, value: Any, kind: type) -> Any:
    if value is None:
        return kind()
    if not isinstance(value, kind):
        wanted = {dict: "a mapping of the form name: value", list: "a list", bool: "true or false"}[kind]
        raise ValueError(f"{what} must be {wanted}, not {value!r}.")
    return value


def _checked_settings(name: Hashable, settings: Any) -> dict[str, Any]:
    settings = _typed(f"The settings of {name!r}", settings, dict)
    for key, value in settings.items():
        one_of(f"setting of {name!r}:", key, ("kind", "change", "bounds", "levels", "columns"))
        if key in ("bounds", "levels", "columns"):
            values = _typed(f"The {key} of {name!r}", value, list)
            if any(item is None or isinstance(item, dict | list) for item in values):
                raise ValueError(f"The {key} of {name!r} must be numbers or text, not {value!r}.")
    return {key: value for key, value in settings.items() if value is not None or key == "bounds"}


def _scalar(value: Any) -> Any:
    value = plain(value)
    return value if type(value) in (str, int, float, bool) else str(value)


def _settings(feature: Feature) -> dict[str, Any]:
    settings: dict[str, Any] = {"kind": feature.kind, "change": feature.change}
    if feature.numeric:
        settings["bounds"] = None  # unbounded, where leaving it out would mean "as in the data"
    for key in ("bounds", "levels", "columns"):
        if values := getattr(feature, key):
            settings[key] = [_scalar(value) for value in values]
    return settings

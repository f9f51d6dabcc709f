"""YAML in which no, on, 010 and 1:30 are the text that they look like, and 1e6 is a number, unlike in PyYAML's own."""

import re
from collections.abc import Hashable
from typing import Any, ClassVar

import yaml


class Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            keys = [self.construct_object(key) for key, _ in node.value]
            repeated = next(key for key in keys if keys.count(key) > 1)
            raise yaml.MarkedYAMLError(problem=f"{repeated!r} is listed twice", problem_mark=node.start_mark)
        return mapping


class ParamsLoader(Loader):
    """Also reads None and 1_000, as the notebook's own cell spells them. In a schema they may be levels."""


class Dumper(yaml.SafeDumper):
    """Quotes the text that any of these rules, or PyYAML's, would read as something else."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        # Outside double quotes, PyYAML writes these line breaks in a way that it reads as spaces.
        return super().represent_scalar(tag, value, '"' if re.search("[\x85\u2028\u2029]", value) else style)


def _read_as(kind: str, pattern: str, *classes: Any) -> None:
    for each in classes:
        each.add_implicit_resolver(f"tag:yaml.org,2002:{kind}", re.compile(rf"(?:{pattern})\Z"), None)


_read_as("null", r"~|null|", Loader, Dumper)
_read_as("bool", r"true|True|TRUE|false|False|FALSE", Loader, Dumper)
_read_as("int", r"[-+]?(0|[1-9][0-9]*)", Loader, Dumper)
_read_as("float", r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+|\.inf)", Loader, Dumper)
_read_as("null", r"None", ParamsLoader, Dumper)
_read_as("int", r"[-+]?[1-9][0-9_]*", ParamsLoader, Dumper)

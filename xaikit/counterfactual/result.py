"""The answer to "what would have to change?", for one row and for many."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from decimal import Decimal
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, overload

import numpy as np
import pandas as pd

from xaikit.arrays import FloatArray, row_blocks
from xaikit.batch import gather, map_rows
from xaikit.display import before_and_after, numbered, paragraph, show, table
from xaikit.model import Model

Status = Literal["optimal", "feasible", "infeasible", "not_found"]

_BLOCK_CELLS = 200_000
_ASSURANCE = {"optimal": "No cheaper plan exists.", "feasible": "The model confirms this; a cheaper way may exist."}
LOADED = "This is as it was saved, and today's model may differ. xk.verify checks a plan against it."


@dataclass(frozen=True, eq=False, repr=False)
class Counterfactual:
    """A row, and the changed row that the model predicts as `target`, if one was found.

    `status` is "optimal" (proved cheapest over the candidate values), "feasible" (valid, not proved cheapest),
    "infeasible" (proved that there is none) or "not_found". `order` names the changed features, in the order to act
    if the method gives one. `objective` is `distance + gamma * ordering_cost`, and no plan is cheaper than
    `lower_bound`. The probabilities are those of the target class. A figure that doesn't apply is NaN.
    """

    model: Model
    label: Hashable  # the row's index label
    encoded_original: FloatArray
    encoded_values: FloatArray | None
    predicted: Any
    target: Any
    status: Status
    method: str
    order: tuple[Hashable, ...] = ()
    distance: float = np.nan
    ordering_cost: float = np.nan
    objective: float = np.nan
    lower_bound: float = np.nan
    gamma: float = np.nan
    probability_before: float = np.nan
    probability_after: float = np.nan
    efforts: tuple[float, ...] = ()  # per step of an ordered plan, the change net of what earlier steps caused
    precedence: tuple[tuple[Hashable, Hashable], ...] = ()  # the pairs (earlier, later) whose order matters
    encoded_path: FloatArray | None = None  # the points that a search tried, in turn
    relaxation: str | None = None  # if infeasible, the one change of constraints that would give a plan
    note: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    seconds: float = np.nan
    loaded: bool = False  # from a file, so that `model` may be a later one

    @property
    def found(self) -> bool:
        return self.encoded_values is not None

    @cached_property
    def original(self) -> pd.Series:
        return self._series(self.encoded_original)

    @cached_property
    def values(self) -> pd.Series | None:
        return None if self.encoded_values is None else self._series(self.encoded_values)

    @property
    def row(self) -> pd.DataFrame | None:
        """`values` as one row in the reference dtypes, ready for the estimator."""
        if self.encoded_values is None:
            return None
        return self.model.encoding.decode(self.encoded_values[None], pd.Index([self.label]))

    @property
    def path(self) -> pd.DataFrame | None:
        return None if self.encoded_path is None else self.model.encoding.decode(self.encoded_path)

    def to_frame(self) -> pd.DataFrame:
        """A row per changed feature, in order: its value before and after, and the difference of a number."""
        rows = [(before, after, change) for _, before, after, change in self._changes()]
        frame = pd.DataFrame(
            rows, index=pd.Index(self.order, name="feature"), columns=["before", "after", "change"], dtype=object
        )
        return frame.astype({"change": float})

    def steps(self) -> pd.DataFrame:
        """The plan step by step: each change, its own effort, what earlier steps caused, and the probability after."""
        frame = self.to_frame()
        positions = [self.model.schema.position(name) for name in self.order]
        states = np.tile(self.encoded_original, (len(positions), 1))
        if self.encoded_values is not None:
            for step, j in enumerate(positions):
                states[step:, j] = self.encoded_values[j]
            if self.efforts:
                moves = (self.encoded_values - self.encoded_original)[positions]
                frame["effort"] = self.efforts
                frame["caused"] = np.where(self.model.encoding.categorical[positions], 0.0, moves - self.efforts)
        if self.target is not None:
            frame["probability"] = self.model.probabilities(states)[:, self.model.position(self.target)]
        return frame

    def _series(self, z: FloatArray) -> pd.Series:
        row = self.model.encoding.decode(z[None])
        # A common dtype would turn whole numbers into floats.
        return (row if row.dtypes.nunique() == 1 else row.astype(object)).iloc[0].rename(self.label)

    def _changes(self) -> Iterator[tuple[Hashable, Any, Any, float]]:
        encoding, x, z = self.model.encoding, self.encoded_original, self.encoded_values
        if z is None:
            return
        for name in self.order:
            j = self.model.schema.position(name)
            before, after = encoding.value(j, x[j]), encoding.value(j, z[j])
            # Of the values as they are shown: in floats, 13.2 - 14.3 is not -1.1.
            change = float(Decimal(str(after)) - Decimal(str(before))) if encoding.numeric[j] else np.nan
            yield name, before, after, change

    def _name(self, label: Any) -> str:
        return "another class" if label is None else str(self.model.class_names[self.model.position(label)])

    def _lines(self) -> list[str]:
        return [
            f"{name}: {show(before)} -> {show(after)}" + ("" if np.isnan(change) else f" ({change:+.12g})")
            for name, before, after, change in self._changes()
        ]

    @property
    def sentence(self) -> str:
        """The answer in words for the person whom it concerns."""
        goal = f"{self.model.outcome} from {self._name(self.predicted)} to {self._name(self.target)}"
        if self.status == "infeasible":
            most = self.settings.get("max_changes", np.inf)
            short = f" of up to {most} change{'s' * (most > 1)}" if most < len(self.model.schema) else ""
            return f"No plan{short} exists under the constraints that takes {goal}."
        if not self.found:
            return f"No way was found to change {goal}."
        if not self.order:
            return f"No change is needed: the model already predicts {self._name(self.target)}."
        parts = [
            f"{'raise' if change > 0 else 'lower' if change < 0 else 'change'} {name} "
            f"from {show(before)} to {show(after)}"
            for name, before, after, change in self._changes()
        ]
        return f"To change {goal}, {(', then ' if self.gamma > 0 else ' and ').join(parts)}."

    def _costs(self) -> str:
        if np.isnan(self.gamma):
            costs = f"Distance = {self.distance:.4f}"
        else:
            costs = (
                f"Gamma = {self.gamma}, Obj. = {self.distance:.4f} + {self.gamma} * {self.ordering_cost:.4f} "
                f"= {self.objective:.4f}"
            )
        bound = f", lower bound {self.lower_bound:.4f}" if self.status == "feasible" and self.lower_bound > 0 else ""
        return f"{costs}, {self.status}{bound}"

    def _notes(self) -> list[str]:
        return [note for note in (self.note, LOADED * self.loaded) if note]

    def __repr__(self) -> str:
        note = [f"\t* {note}" for note in self._notes()]
        if not self.order:
            return "\n".join([f"* {self.sentence} ({self.status})", *note])
        kind = "Counterfactual" if np.isnan(self.gamma) else "Ordered Action" if self.gamma else "Non-Ordered Action"
        lines = [f"{i}. {line}" if self.gamma > 0 else line for i, line in enumerate(self._lines(), 1)]
        head = f"* {kind} ({self.model.outcome}: {self._name(self.predicted)} -> {self._name(self.target)})"
        return "\n".join([head, *(f"\t* {line}" for line in lines), f"\t* ({self._costs()})", *note])

    def _repr_html_(self) -> str:
        html = paragraph(self.sentence)
        if self.order and self.encoded_values is not None:
            assurance = "" if self.loaded else _ASSURANCE[self.status]
            html += numbered(self._lines()) + paragraph(f"{self._costs()}. {assurance}")
            value, rows = self.model.encoding.value, zip(self.encoded_original, self.encoded_values, strict=True)
            names = self.model.schema.names
            html += before_and_after((names[j], value(j, x), value(j, z)) for j, (x, z) in enumerate(rows))
        return html + "".join(map(paragraph, self._notes()))


@dataclass(frozen=True, eq=False, repr=False)
class Counterfactuals(Sequence[Counterfactual]):
    """Several answers, in the order of their queries."""

    results: tuple[Counterfactual, ...]
    index_names: tuple[Hashable, ...] = ()  # of the queries' row labels

    @overload
    def __getitem__(self, index: int) -> Counterfactual: ...
    @overload
    def __getitem__(self, index: slice) -> Counterfactuals: ...
    def __getitem__(self, index: int | slice) -> Counterfactual | Counterfactuals:
        return replace(self, results=self.results[index]) if isinstance(index, slice) else self.results[index]

    def __len__(self) -> int:
        return len(self.results)

    @property
    def labels(self) -> pd.Index:
        return self._index(self)

    @property
    def rows(self) -> pd.DataFrame:
        """The changed rows that were found, in the reference dtypes, under their queries' labels."""
        if not self.results:
            return pd.DataFrame()
        found = [result for result in self if result.found]
        model = self.results[0].model
        Z = np.array([result.encoded_values for result in found]).reshape(len(found), len(model.schema))
        return model.encoding.decode(Z, self._index(found))

    def to_frame(self) -> pd.DataFrame:
        """A row per query, found or not."""
        names = ["predicted", "target", "status", "found", "distance", "ordering_cost", "objective", "lower_bound"]
        names += ["probability_before", "probability_after"]
        rows = [[*(getattr(r, name) for name in names), len(r.order), "; ".join(r._lines())] for r in self]
        frame = pd.DataFrame(rows, index=self.labels, columns=[*names, "n_changes", "changes"])
        return frame.astype({"found": bool, "n_changes": int} | dict.fromkeys(names[4:], float))  # also with no rows

    def _index(self, results: Sequence[Counterfactual]) -> pd.Index:
        index = pd.Index([result.label for result in results])
        return index.set_names(self.index_names) if index.nlevels == len(self.index_names) else index

    def __repr__(self) -> str:
        return repr(with_class_names(self))

    def _repr_html_(self) -> str:
        return table(with_class_names(self).dropna(axis=1, how="all"))


def with_class_names(plans: Counterfactuals) -> pd.DataFrame:
    """`to_frame` for a reader, since the model's own labels may be 0, 1, ..."""
    frame = plans.to_frame()
    for column in ("predicted", "target"):
        labels = [(plan.model, getattr(plan, column)) for plan in plans]
        frame[column] = [None if label is None else model.class_names[model.position(label)] for model, label in labels]
    return frame


def in_blocks(results: Iterable[Counterfactual]) -> Iterator[tuple[Model, list[Counterfactual]]]:
    """Runs of answers about one model, short enough to decode together."""
    for model, run in groupby(results, lambda result: result.model):
        own = list(run)
        yield from ((model, own[block]) for block in row_blocks((len(own), len(model.encoding.columns)), _BLOCK_CELLS))


def answer_rows(
    model: Model,
    answer: Callable[[slice], list[Counterfactual]],
    index: pd.Index,
    chunk: int,
    n_jobs: int | None,
    method: str,
) -> Counterfactuals:
    """`answer` on each chunk of rows. The answers travel without their model, which a worker would send back whole."""

    def work(rows: slice) -> list[dict[str, Any]]:
        names = [field.name for field in fields(Counterfactual) if field.name != "model"]
        return [{name: getattr(result, name) for name in names} for result in answer(rows)]

    def join(parts: list[list[dict[str, Any]]]) -> Counterfactuals:
        results = tuple(Counterfactual(model, **values) for part in parts for values in part)
        return Counterfactuals(results, tuple(index.names))

    return gather(map_rows(work, len(index), chunk, n_jobs=n_jobs, description=method), join)

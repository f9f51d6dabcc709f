"""A classifier with its reference data: the only caller of a user's estimator."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from xaikit.arrays import FloatArray, IntArray, row_blocks, sample_of, sorted_present
from xaikit.batch import on_threads
from xaikit.checks import listing, number, plain, unknown
from xaikit.encoding import Encoding
from xaikit.known_values import keeping_none, known_values
from xaikit.labels import clash
from xaikit.predictors import (
    CutOff,
    Predictor,
    Trial,
    has_own_steps,
    learned_objects,
    marks_of,
    own_cut_off,
    predictor_for,
)
from xaikit.round_trip import refuse_changed_answers, telling_rows
from xaikit.schema import Schema, as_table

if TYPE_CHECKING:
    from xaikit.structure import Structure

# Values per call of the estimator, which bounds the memory that it needs.
_CHUNK_CELLS = 4_000_000
# From so many reference values on, the structure saves more time than it takes to read it.
_MANY_CELLS = 1_000_000
# Reference rows that show the shape of a column well enough to lay a grid over it.
_SAMPLED_ROWS = 20_000
_TRIAL_ROWS = 200


class Model:
    """A fitted classifier, the rows that it is explained against, and their schema.

    `estimator` is scikit-learn style (Pipelines too), a native booster, a PyTorch or Keras network, a function from
    a DataFrame to probabilities or labels, or a pair of functions (labels, probabilities). `X` is the reference data:
    it gives ranges, backgrounds and neighbours. `class_names` are shown in place of the estimator's labels, and are
    the labels if it has none, or if one class's name is another's label. `threshold` is the probability from which a
    binary model predicts its second class. `outcome` names what is predicted.

    `predict` and `predict_proba` take the user's rows. The methods work on encoded rows (see `Encoding`) and class
    positions, through `rows`, `classify` and `probabilities`.
    """

    def __init__(
        self,
        estimator: Any,
        X: Any,
        schema: Schema | None = None,
        class_names: Sequence[Any] | Mapping[Any, Any] | None = None,
        threshold: float | None = None,
        outcome: str = "class",
    ) -> None:
        if isinstance(estimator, type):
            raise TypeError(f"Pass a fitted {estimator.__name__}, not the class itself.")
        self.estimator = estimator
        self.outcome = outcome
        self._prepared: dict[Callable[..., Any], tuple[Any, Any]] = {}
        self.from_array = not isinstance(X, pd.DataFrame)
        table = as_table(X)
        if self.from_array and schema is not None and len(schema.columns) == table.shape[1]:
            table.columns = list(schema.columns)
        self.schema = Schema.infer(table) if schema is None else schema
        known = known_values(estimator, table, self.from_array)
        table = keeping_none(table, X, known)
        self.encoding = Encoding(self.schema, table, known)
        self.encoded_reference, self.reference_range = self.encoding.encode_by_column(table)
        self.encoded_reference.flags.writeable = False
        self.reference_index = table.index
        # Numbers that are stored as objects or text don't decode to the cells that they came from.
        numbers = [column for f in self.schema if f.numeric or f.columns for column in f.columns or (f.name,)]
        texts = [column for column in numbers if self.encoding.dtypes[column].kind == "O"]
        self._texts = {column: table[column].copy() for column in texts}
        self._learned = learned_objects(estimator)
        # Whether any change is refused, so that what was predicted still holds. Of others, only training shows.
        self.notices_refit = bool(self._learned)
        self._own_steps = has_own_steps(estimator, self._learned)
        self.threshold = None if threshold is None else number("threshold", threshold, 0, 1)

        self.classes, self.class_names, self._returned = self._naming_missing(
            lambda: self._find_classes(class_names), self.encoded_reference, self.reference_index
        )
        if len(self.classes) < 2:
            raise ValueError(
                f"The model has only the class {listing(self.classes)}, and an explanation needs two. "
                "If it is a function, list all its labels in class_names."
            )
        if self.threshold is not None and (len(self.classes) != 2 or not self.has_probabilities):
            raise ValueError("threshold needs a model with two classes that gives probabilities.")
        self._cut_off = self._read_cut_off()
        # Try the estimator now, on rows with every column's missing values, so that a mismatch shows at once.
        tried = np.unique([np.isnan(column).argmax() for column in self.encoded_reference.T])
        # Unless it is a function, it gets a longer trial, by which a refit is noticed and its structure is checked.
        self._marks = marks_of(estimator, self._learned)
        self._trial = self._run_trial(*tried) if self._marks else None
        if self._trial is None:
            self._checked(self.encoded_reference[tried], self.reference_index[tried])
        if self._own_steps or not self.encoding.keeps_cells:
            self._check_round_trip(table, telling_rows(table, tried))

    @cached_property
    def reference(self) -> pd.DataFrame:
        """The reference rows as a table. No method needs it, so it is made on request."""
        return self._table(slice(None))

    @cached_property
    def predictor(self) -> Predictor:
        return predictor_for(self.estimator, partial(self._tables, self.encoded_reference), self.from_array)

    @property
    def has_probabilities(self) -> bool:
        return self.predictor.probabilities is not None

    @property
    def cut_off(self) -> float | None:
        """The probability from which the second class is predicted: `threshold`, or the estimator's own if it shows."""
        if (own := self._cut_off) is None:
            return None
        return own.probability if own.position else 1 - own.probability

    @cached_property
    def reference_classes(self) -> IntArray:
        """The position of the class that the model predicts for each reference row."""
        return self._classes_of(self.encoded_reference, quick="structure" in vars(self) and self._decides)

    @cached_property
    def sampled(self) -> IntArray:
        """The positions of all reference rows, or of a large random sample."""
        return sample_of(len(self.reference_index), _SAMPLED_ROWS, 0)

    @cached_property
    def sampled_columns(self) -> list[FloatArray]:
        """Each feature's values in the sampled rows, sorted and without missing ones; all, if it is mostly missing."""
        samples = [(column, sorted_present(column[self.sampled])) for column in self.encoded_reference.T]
        return [some if 20 * len(some) > len(self.sampled) else sorted_present(whole) for whole, some in samples]

    @cached_property
    def structure(self) -> "Structure | None":
        """The estimator as plain arrays over the raw features, or None for a black box."""
        from xaikit.structure import Reference, read_structure

        reference = Reference(self.encoding, self.encoded_reference, self.reference_range, self.from_array)
        return read_structure(self.estimator, reference, lambda: self._trial or self._run_trial(), self.cut_off)

    @cached_property
    def _of_trees(self) -> bool:
        from xaikit.structure import may_be_trees

        return may_be_trees(self.estimator) and self.structure is not None and self.structure.of_trees

    @property
    def _decides(self) -> bool:
        """Whether the structure can tell any row's class. Other sums may round by more than its tolerance."""
        return self._of_trees or (self._exact is not None and self.cut_off not in (0, 1))

    @property
    def _exact(self) -> "Structure | None":
        """The structure, if it gave the estimator's probabilities in double precision."""
        return self.structure if self.structure and self.structure.link and self.structure.tolerance < 1e-8 else None

    def with_schema(self, schema: Schema) -> Model:
        """The same model under other constraints."""
        if not self.schema.describes_alike(schema) or self._was_refitted():
            return self._remade(self._table(slice(None)), schema)
        other = copy(self)  # shares the reference rows, which are read-only
        other.schema, other.encoding = schema, self.encoding.with_constraints(schema)
        if not self.notices_refit:  # a network or a function may have changed since these were read from it
            for name in ("structure", "_of_trees", "reference_classes"):
                vars(other).pop(name, None)
        return other

    def with_rows(self, positions: IntArray) -> Model:
        """The same model against the reference rows at `positions`."""
        return self._remade(self._table(positions), self.schema)

    def with_floats(self, *columns: Hashable) -> Model:
        """The same model with these columns stored as floats."""
        return self._remade(self._table(slice(None)).astype(dict.fromkeys(columns, float)), self.schema)

    def predict(self, X: Any) -> np.ndarray:
        X = self.encoding.align(X)
        return pd.Index(self.classes).to_numpy()[self._checked(self.encoding.encode(X), X.index)]

    def predict_proba(self, X: Any) -> FloatArray:
        X = self.encoding.align(X)
        Z = self.encoding.encode(X)
        return self._naming_missing(lambda: self.probabilities(Z), Z, X.index)

    def rows(self, X: Any, *, quick: bool = False, n_jobs: int | None = None) -> tuple[pd.Index, FloatArray, IntArray]:
        """The labels, encoded values and predicted class positions of the user's rows.

        `quick` takes the classes from the structure if that leaves no doubt. It is for methods that take less time than
        one call of the estimator.
        """
        if self._was_refitted():
            raise ValueError(
                "The estimator or a step was changed or fitted again after this Model was made. Make a new Model."
            )
        X = self.encoding.align(X)
        Z = self.encoding.encode(X)
        return X.index, Z, self._naming_missing(partial(self._classes_of, Z, quick, n_jobs), Z, X.index)

    def position(self, label: Any) -> int:
        """The position of a class, given its label or its name."""
        for known in (self.classes, self.class_names):
            if isinstance(label, Hashable) and label in known:
                return known.index(label)
        raise unknown("class", label, dict.fromkeys([*self.classes, *self.class_names]))

    def classify(self, Z: FloatArray) -> IntArray:
        """The position of the predicted class of each encoded row."""
        if self.threshold is not None or self.predictor.labels is None:
            return self.decide(self.probabilities(Z))
        if not len(Z):
            return np.empty(0, dtype=np.int64)
        output = self._call(self.predictor.labels, Z)
        if output.size != len(Z):
            raise ValueError("The model predicts several outputs per row, and xaikit explains one.")
        return self._positions_of(output.ravel())

    def _positions_of(self, returned: np.ndarray) -> IntArray:
        codes, labels = pd.factorize(returned, use_na_sentinel=False)
        if strays := [label for label in labels if label not in self._returned]:
            raise ValueError(
                f"The model predicted {listing(strays)}, but its classes are {listing(self.classes)}. "
                "List all its labels in class_names; return probabilities as one column per class."
            )
        return np.array([self._returned.index(label) for label in labels], dtype=np.int64)[codes]

    def probabilities(self, Z: FloatArray, structure: "Structure | None" = None) -> FloatArray:
        """Encoded rows x classes. A model that only gives labels has probability 1 for the predicted class.

        A `structure` answers in place of the estimator for the rows that it can read.
        """
        if structure is not None:
            probabilities = structure.probabilities(Z)
            if (unread := np.isnan(probabilities[:, 0])).any():
                probabilities[unread] = self.probabilities(Z[unread])
            return probabilities
        if self.predictor.probabilities is None or not len(Z):
            return np.eye(len(self.classes))[self.classify(Z) if len(Z) else []]
        return _as_probabilities(self._call(self.predictor.probabilities, Z), len(self.classes))

    def quick_probabilities(self, Z: FloatArray) -> FloatArray:
        """From the structure where it is exact, since one call of a forest can take longer than a whole explanation."""
        return self.probabilities(Z, self._exact)

    def quick_classes(self, Z: FloatArray) -> IntArray:
        """`classify`, by our own walk down trees wherever that leaves no doubt."""
        return self._classes_of(Z, quick=len(Z) > 0 and self._of_trees)

    def prepared[Prepared](self, prepare: Callable[..., Prepared], *settings: Hashable) -> Prepared:
        """`prepare(self, *settings)`, kept for the next call, since it takes a pass over the reference rows."""
        kept = self._prepared.get(prepare)
        if kept is None or kept[0] != settings:
            kept = self._prepared[prepare] = settings, prepare(self, *settings)
        return kept[1]

    def decide(self, probabilities: FloatArray) -> IntArray:
        """The class by probability and cut-off. Only `classify` is final: an estimator may have its own rule."""
        if self._cut_off is None:
            return probabilities.argmax(axis=1)
        position, least = self._cut_off
        return np.where(probabilities[:, position] >= least, position, 1 - position)

    def _read_cut_off(self) -> CutOff | None:
        return own_cut_off(self.estimator) if self.threshold is None else CutOff(1, self.threshold)

    def _table(self, rows: IntArray | slice) -> pd.DataFrame:
        Z, index = self.encoded_reference[rows], self.reference_index[rows]
        if self.encoding.changes_nothing:
            return pd.DataFrame(Z, index, self.encoding.columns, copy=False)
        table = self.encoding.decode(Z, index)
        for column, cells in self._texts.items():
            table[column] = cells.iloc[rows]
        return table

    def _remade(self, table: pd.DataFrame, schema: Schema) -> Model:
        X = table.to_numpy() if self.from_array else table
        return Model(self.estimator, X, schema, self.class_names, self.threshold, self.outcome)

    def _classes_of(self, Z: FloatArray, quick: bool = False, n_jobs: int | None = None) -> IntArray:
        """`classify`, by way of the structure if `quick` or if that saves time."""
        if not quick and not (Z.size >= _MANY_CELLS and self._decides):
            return self.classify(Z)
        classes = np.concatenate(on_threads(lambda rows: self._clear_classes(Z[rows]), row_blocks(Z.shape), n_jobs))
        doubtful = np.flatnonzero(classes < 0)  # may be most rows, if values are missing
        step = 1 + _CHUNK_CELLS // Z.shape[1]
        for rows in (doubtful[start : start + step] for start in range(0, len(doubtful), step)):
            classes[rows] = self.classify(Z[rows])
        return classes

    def _clear_classes(self, Z: FloatArray) -> IntArray:
        """The classes that the structure leaves in no doubt, else -1. The estimator gets to refuse a missing value."""
        if self.structure is None:
            return np.full(len(Z), -1)
        scores = np.ascontiguousarray(self.structure.scores(Z).T)
        leaders = scores >= scores.max(axis=0) - self.structure.tolerance
        clear = leaders.sum(axis=0) == 1
        if np.isnan(Z.min(initial=0)):
            clear &= ~np.isnan(Z).any(axis=1)
        return np.where(clear, np.arange(len(scores)) @ leaders, -1)

    def _was_refitted(self) -> bool:
        """Whether the estimator has changed, so that what was read from it is stale. Most calls predict nothing."""
        if self._trial is None:
            return False
        learned = learned_objects(self.estimator)
        if (marks := marks_of(self.estimator, learned)) != self._marks:
            if self._read_cut_off() != self._cut_off:
                return True
            rows, classes, probabilities, n_classes = self._trial
            before = np.eye(n_classes)[classes] if probabilities is None else probabilities
            now = self.probabilities(rows)
            # One that answers at random, as with dropout, can't be checked.
            if np.abs(now - before).max() > 1e-5 and np.abs(now - self.probabilities(rows)).max() <= 1e-5:
                return True
            self._learned, self._marks = learned, marks
        return False

    def _run_trial(self, *positions: int) -> Trial:
        """On these and other reference rows; on mixtures too, as all fully grown trees agree on training rows."""

        def ask(Z: FloatArray) -> Trial:
            classes = self.classify(Z) if self.threshold is None and self.predictor.labels else None
            return Trial(Z, classes, self.probabilities(Z) if self.has_probabilities else None, len(self.classes))

        at = np.unique([*positions, *sample_of(len(self.reference_index), _TRIAL_ROWS, 0)])
        rows = self.encoded_reference[at]
        try:
            with np.errstate(all="ignore"):
                return ask(np.vstack([rows, np.random.default_rng(0).permuted(rows, axis=0)]))
        except ValueError, TypeError:  # a step such as log(income - debt) may refuse a mixture
            return self._naming_missing(partial(ask, rows), rows, self.reference_index[at])

    def _check_round_trip(self, table: pd.DataFrame, at: IntArray) -> None:
        def answer(X: pd.DataFrame) -> FloatArray:
            if self.predictor.probabilities is not None:
                return _as_probabilities(np.atleast_1d(self.predictor.probabilities(X)))
            assert self.predictor.labels is not None
            return np.eye(len(self.classes))[self._positions_of(np.ravel(self.predictor.labels(X)))]

        Z, own = self.encoded_reference[at], table.iloc[at]
        if table.index.has_duplicates or table.index.equals(pd.RangeIndex(len(table))):
            own = own.reset_index(drop=True)  # such labels name no row, and a step may count on getting 0, 1, ...
        refuse_changed_answers(
            lambda X: self._naming_missing(partial(answer, X), Z, self.reference_index[at]),
            own,
            self.encoding.decode(Z),
            self._own_steps,
        )

    def _tables(self, Z: FloatArray, size: int) -> Iterator[pd.DataFrame]:
        return (self.encoding.decode(Z[start : start + size]) for start in range(0, len(Z), size))

    @cached_property
    def _rows_per_call(self) -> int:
        """Dummies, the table's own or an encoder's, make a row far wider than its features. They may be sparse."""
        inputs = [getattr(part, "n_features_in_", 0) for part in learned_objects(self.estimator)]
        widest = max(count for count in [len(self.encoding.columns), *inputs] if isinstance(count, int))
        return max(1, min(_CHUNK_CELLS // len(self.schema), max(2000, 5 * _CHUNK_CELLS // widest)))

    def _call(self, predict: Callable[[pd.DataFrame], Any], Z: FloatArray) -> np.ndarray:
        # One row's gap changes a column's dtype for all, which matters to the user's code and to float32's rounding.
        if (self._own_steps or self.encoding.single.any()) and len(groups := self.encoding.by_dtypes(Z)) > 1:
            return np.concatenate([self._call(predict, Z[rows]) for rows in groups])[np.concatenate(groups).argsort()]
        parts = [np.atleast_1d(predict(X)) for X in self._tables(Z, self._rows_per_call)]
        output = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if len(output) != len(Z):
            raise ValueError(f"The model must return one result per row, but gave {len(output)} for {len(Z)} rows.")
        return output

    def _checked(self, Z: FloatArray, index: pd.Index) -> IntArray:
        return self._naming_missing(lambda: self.classify(Z), Z, index)

    def _naming_missing[Answer](self, call: Callable[[], Answer], Z: FloatArray, index: pd.Index) -> Answer:
        """Run `call`. If the estimator refuses a missing value, say where it is."""
        try:
            return call()
        except (ValueError, TypeError) as error:
            missing = np.isnan(Z)
            if not missing.any() or not any(word in str(error).lower() for word in ("nan", "missing", "natype")):
                raise
            i, j = np.argwhere(missing)[0]
            raise ValueError(
                f"Column {self.schema.names[j]!r} is missing in row {plain(index[i])!r}, and the model refuses "
                "missing values. Fill or drop them, or put an imputer in the pipeline."
            ) from error

    def _find_classes(self, names: Any) -> tuple[tuple[Any, ...], tuple[Any, ...], tuple[Any, ...]]:
        """The labels, their names, and what the estimator's predict returns for each."""
        own = self.predictor.classes
        returned = tuple(map(plain, self._unnamed_classes(names) if own is None else own))
        if isinstance(names, Mapping):
            names = [names.get(label, label) for label in returned]
        names = returned if names is None else tuple(map(plain, names))
        if len(names) != len(returned) or len(set(names)) != len(names):
            raise ValueError(f"class_names must give the {len(returned)} classes a name each, not {listing(names)}.")
        if own is not None and names != returned and set(names) == set(returned):
            raise ValueError(f"class_names are the labels {listing(returned)} in another order. Give them other names.")
        return names if own is None or clash(returned, names) else returned, names, returned

    def _unnamed_classes(self, names: Any) -> tuple[Any, ...]:
        """The labels that a function returns, from what it predicts for the reference rows and the given names."""
        (predict, predict_proba, _), Z = self.predictor, self.encoded_reference
        count = None if predict_proba is None else _as_probabilities(self._call(predict_proba, Z[:2])).shape[1]
        labels = np.zeros(0) if predict is None else self._call(predict, Z).ravel()
        seen = [plain(label) for label in pd.unique(labels)]
        if seen and names is not None and set(seen) <= set(names) and count in (None, len(names)):
            return tuple(names)
        if seen and all(isinstance(label, bool) for label in seen):
            return False, True
        size = count or (len(names) if names is not None else max(2, len(seen)))
        positions = set(seen) <= set(range(size))
        if predict_proba is not None and 0 < len(seen) < size:  # labels 1 and 2 of three may also count from 1
            likeliest = _as_probabilities(self._call(predict_proba, Z[:200])).argmax(axis=1)
            if not positions or (0 not in seen and (likeliest == labels[:200]).mean() < 0.5):
                raise ValueError(
                    f"The model has {size} classes, but predicts only {listing(seen)} for the reference rows. "
                    "List all its labels in class_names, in the order of its probabilities."
                )
        return tuple(range(size)) if positions else tuple(sorted(seen))

    def __getstate__(self) -> dict[str, Any]:
        # The predictor is made of closures, which pickle can't store. It and the caches are rebuilt on first use.
        caches = "predictor", "reference", "sampled_columns"
        state = {name: value for name, value in vars(self).items() if name not in caches}
        return state | {"_prepared": {}, "_learned": [], "_marks": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.encoded_reference.flags.writeable = False

    def __repr__(self) -> str:
        estimator = getattr(self.estimator, "__name__", type(self.estimator).__name__)
        cut_off = "" if self.threshold is None else f", threshold {self.threshold:g}"
        return (
            f"Model({estimator}: {len(self.schema)} features, {len(self.reference_index):,} reference rows, "
            f"classes {listing(self.class_names)}{cut_off})"
        )


def _as_probabilities(output: np.ndarray, classes: int | None = None) -> FloatArray:
    values = np.asarray(output, dtype=float).reshape(len(output), -1)
    if values.shape[1] == 1:
        values = np.hstack([1 - values, values])
    if classes is not None and values.shape[1] != classes:
        raise ValueError(f"The model has {classes} classes, but gave {values.shape[1]} probabilities per row.")
    if np.isnan(values).any():
        raise ValueError("The model gave NaN for a probability.")
    if values.min() < -1e-6 or np.abs(values @ np.ones(values.shape[1]) - 1).max() > 1e-3:
        raise ValueError(
            "The model's outputs are not probabilities: they must lie in [0, 1] and sum to 1 per row. "
            "Pass a function that makes them so, or one that returns labels."
        )
    return values

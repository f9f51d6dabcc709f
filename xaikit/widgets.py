"""Sliders in JupyterLab, and one direct call in a batch run."""

import functools
import gc
import io
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from typing import Any

from xaikit import checks
from xaikit.batch import in_batch_run
from xaikit.rendering import Output, as_html, error_output, outputs_of

_CACHED_VIEWS = 64
_ROUND_NUMBERS = (1, 1.5, 2, 3, 5, 7)


@dataclass(frozen=True)
class Control:
    """A keyword of a view: its first value, and the widget that changes it.

    With `options`, the widget holds positions in them, so that any object can be an option.
    """

    value: Any
    widget: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    options: tuple[Any, ...] | None = None

    def to_widget(self, value: Any) -> Any:
        if self.options is None:
            return value
        if self.widget == "SelectMultiple":
            return tuple(_position(each, self.options) for each in value)
        return _position(value, self.options)

    def from_widget(self, held: Any) -> Any:
        if self.options is None:
            return held
        return [self.options[at] for at in sorted(held)] if isinstance(held, tuple) else self.options[held]


def slider(value: float, low: float, high: float, *, step: float | None = None, log: bool = False) -> Control:
    """A number from `low` to `high`, widened to hold `value`. It gives ints if all three are ints."""
    value, low, high = map(checks.plain, (value, low, high))
    for name, number in {"value": value, "low end": low, "high end": high}.items():
        checks.number(f"A slider's {name}", number, -math.inf)
    if low > high or (log and low <= 0):
        raise ValueError(f"A slider needs low <= high, and 0 < low on a log scale, not {low!r} and {high!r}.")
    whole = all(isinstance(number, int) for number in (value, low, high, step or 1))
    kind = int if whole else float
    if log:
        # Round stops repeat, so the cache serves them, and `value` can be one of them even if it is 0.
        ends = [end for end in (value, low, high) if end > 0]
        powers = range(math.floor(math.log10(min(ends))), math.ceil(math.log10(max(ends))) + 1)
        rounds = [float(f"{digits}e{power}") for power in powers for digits in _ROUND_NUMBERS]
        stops = sorted(
            {kind(stop) for stop in [value, *ends, *rounds] if stop == value or min(ends) <= stop <= max(ends)}
        )
        return _among("SelectionSlider", kind(value), [(f"{stop:g}", stop) for stop in stops], continuous_update=False)
    low, high = min(low, value), max(high, value)
    settings = {"min": low, "max": high, "continuous_update": False}
    if whole:
        return Control(value, "IntSlider", {**settings, "step": step or 1})
    step = step or 10.0 ** math.floor(math.log10((high - low) or 1) - 1.5)
    return Control(float(value), "FloatSlider", {**settings, "step": step, "readout_format": ".4g"})


def choice(value: Any, options: Iterable[Any] | Mapping[str, Any]) -> Control:
    """One of `options`: values, or a mapping from label to value."""
    return _among("Dropdown", value, _labelled(options))


def choices(selected: Iterable[Any], options: Iterable[Any] | Mapping[str, Any]) -> Control:
    """A list of any number of `options`."""
    labelled = _labelled(options)
    return _among("SelectMultiple", list(selected), labelled, rows=min(len(labelled), 6))


def text_box(value: str = "", *, placeholder: str = "") -> Control:
    """A line of text, which counts once Enter is pressed."""
    return Control(value, "Text", {"placeholder": placeholder, "continuous_update": False})


def _labelled(options: Iterable[Any] | Mapping[str, Any]) -> list[tuple[str, Any]]:
    pairs = options.items() if isinstance(options, Mapping) else ((option, option) for option in options)
    return [(str(label), checks.plain(option)) for label, option in pairs]


def _among(widget: str, value: Any, labelled: list[tuple[str, Any]], **settings: Any) -> Control:
    positions = [(label, at) for at, (label, _) in enumerate(labelled)]
    control = Control(value, widget, {"options": positions, **settings}, tuple(option for _, option in labelled))
    control.to_widget(value)  # A value that is no option is refused in a batch run too.
    return control


def _position(value: Any, options: tuple[Any, ...]) -> int:
    checks.one_of("option", value, options)
    return options.index(value)


class Explorer:
    """A view under its controls. `result` is what the view last returned, and `outputs` what is on show."""

    def __init__(self, view: Callable[..., Any], controls: Mapping[str, Control]) -> None:
        self._view, self._controls = view, controls
        self._cached = functools.lru_cache(_CACHED_VIEWS)(self._compute)
        self.widgets: dict[str, Any] = {}
        self._panel = None
        first = tuple(control.to_widget(control.value) for control in controls.values())
        # Outside any widget callback, so an error stops the notebook.
        self.result, self.outputs = self._cached(first)
        if not in_batch_run():
            self._build(first)

    def move(self, **values: Any) -> Explorer:
        """Set controls as a hand would. Unlike a hand, it gets the view's error raised."""
        for name, value in values.items():
            checks.one_of("control", name, self.widgets)
            held = self._controls[name].to_widget(value)
            self.widgets[name].value = held
            if self.widgets[name].value != held:
                raise ValueError(f"{value!r} is outside the range of the {name} slider.")
        self._cached(self._held())
        return self

    def _held(self) -> tuple[Any, ...]:
        return tuple(widget.value for widget in self.widgets.values())

    def _compute(self, held: tuple[Any, ...]) -> tuple[Any, tuple[Output, ...]]:
        controls = self._controls.items()
        values = {name: control.from_widget(each) for (name, control), each in zip(controls, held, strict=True)}
        # JupyterLab sends what a callback prints to its log, where nobody looks.
        with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
            result, outputs = outputs_of(lambda: self._view(**values))
        return result, (*([{"text/plain": printed.getvalue()}] if printed.getvalue() else []), *outputs)

    def _build(self, first: tuple[Any, ...]) -> None:
        import ipywidgets

        for (name, control), held in zip(self._controls.items(), first, strict=True):
            self.widgets[name] = getattr(ipywidgets, control.widget)(
                value=held, description=name, style={"description_width": "7.5em"}, **control.settings
            )
            self.widgets[name].layout.width = "28em"
            self.widgets[name].observe(self._refresh, "value")
        self._busy = ipywidgets.Label("Working…", layout={"visibility": "hidden"}).add_class("xaikit-busy")
        self._screen = ipywidgets.HTML(as_html(self.outputs)).add_class("xaikit-view")
        row = ipywidgets.Box([*self.widgets.values(), self._busy], layout={"flex_flow": "row wrap"})
        self._panel = ipywidgets.VBox([row, self._screen]).add_class("xaikit-explorer")

    def _refresh(self, _change: Any) -> None:
        self._busy.layout.visibility = "visible"
        gc.freeze()  # Else every few moves wait for a collection of all the kernel's objects, as long as a drawing.
        try:
            self.result, self.outputs = self._cached(self._held())
        except (Exception, KeyboardInterrupt) as error:
            self.result, self.outputs = None, (error_output(error),)
        self._screen.value = as_html(self.outputs)
        self._busy.layout.visibility = "hidden"
        gc.unfreeze()

    def _ipython_display_(self) -> None:
        from IPython.display import display

        if self._panel is not None:
            display(self._panel)
        else:
            for output in self.outputs:
                display(output, raw=True)


def explore(view: Callable[..., Any], /, **controls: Control) -> Explorer:
    """Show `view(**values)` under one control per keyword, and again whenever a control changes.

    `view` returns what to show: a result, an Axes, text, or a list of them. End a cell with this call.
    In a batch run there are no widgets: the view is called once, and its error fails the run.
    """
    for name, control in controls.items():
        if not isinstance(control, Control):
            raise TypeError(f"{name} must come from slider, choice, choices or text_box, not be {control!r}.")
    return Explorer(view, controls)

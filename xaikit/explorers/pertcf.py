"""PertCF under sliders."""

from functools import partial
from typing import Any

import numpy as np

from xaikit import plot
from xaikit.counterfactual.pertcf import PertCF
from xaikit.counterfactual.result import Counterfactual
from xaikit.explorers.menus import row_menu
from xaikit.model import Model
from xaikit.rendering import Backdrop
from xaikit.widgets import Explorer, choice, explore, slider

_PICTURES = 256


def explore_pertcf(
    model: Model | PertCF,
    X: Any,
    *,
    row: int = 0,
    target: Any = None,
    coef: float = 5,
    num_iter: int = 10,
    **settings: Any,
) -> Explorer:
    """The refined and the published answer for a row of `X`, and the paths that led to them.

    Pass a `PertCF` in place of the model to keep its weights and similarities. `row` is a position in `X`; the menu
    lists it and the first 1,000 rows. Other `settings` of `PertCF.explain`, such as `margin`, stay fixed.
    """
    explainer = model if isinstance(model, PertCF) else PertCF(model)
    model = explainer.model
    X = model.encoding.align(X)
    targets = {"nearest other class": None} | dict(zip(map(str, model.class_names), model.classes, strict=True))

    pictures: dict[tuple[Any, ...], Any] = {}
    backdrops: dict[tuple[Any, ...], Backdrop] = {}

    def draw(*results: Counterfactual) -> Any:
        """Answers that are alike in these respects have the same labels."""
        kind = tuple((each.target, each.found, bool(each.note), bool(each.order)) for each in results)
        return backdrops.setdefault(kind, Backdrop()).picture(partial(plot.pertcf_path, explainer, *results))

    def picture(row: int, *results: Counterfactual) -> Any:
        """Nearby settings often take the same paths, and drawing takes longer than searching."""
        paths = [(each.target, np.asarray(each.encoded_path, float).tobytes(), each.distance) for each in results]
        if (key := (row, *paths)) not in pictures:
            if len(pictures) == _PICTURES:
                del pictures[next(iter(pictures))]
            pictures[key] = draw(*results)
        return pictures[key]

    def view(coef: float, num_iter: int, row: int, target: Any) -> list[Any]:
        x = X.iloc[[row]]
        refined = explainer.explain(x, target, coef, num_iter, **settings)
        as_published: dict[str, Any] = settings | {"refine": False, "max_predictions": None}
        published = explainer.explain(x, refined.target, coef, num_iter, **as_published)
        return ["Refined answer", refined, picture(row, published, refined), "Published algorithm's answer", published]

    return explore(
        view,
        coef=slider(float(coef), 1, 100, log=True),
        num_iter=slider(num_iter, 1, 20),
        row=row_menu(model, X, row),
        target=choice(None if target is None else model.classes[model.position(target)], targets),
    )

"""Results and figures as notebook outputs, which can be kept and shown again without drawing them again."""

import base64
import io
import struct
from collections.abc import Callable, Iterable
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Output = dict[str, str]  # MIME type -> content


def figure_of(drawn: Any) -> "Figure | None":
    """The figure behind an Axes, an array or list of one figure's Axes, or a seaborn grid. None for anything else."""
    from matplotlib.figure import FigureBase

    if isinstance(drawn, list | tuple | np.ndarray):
        figures = {figure_of(part) for part in (drawn.flat if isinstance(drawn, np.ndarray) else drawn)}
        return figures.pop() if len(figures) == 1 else None
    figure = getattr(drawn, "figure", None)
    return figure.get_figure(root=True) if isinstance(figure, FigureBase) else None


def outputs_of(view: Callable[[], Any]) -> tuple[Any, list[Output]]:
    """What `view` returns, and its outputs. Figures that it opens are shown even if not returned, and closed."""
    import matplotlib.pyplot as plt

    before = set(plt.get_fignums())
    try:
        result = view()
    finally:
        opened = [plt.figure(number) for number in plt.get_fignums() if number not in before]
        for figure in opened:
            plt.close(figure)
    outputs, drawn = [], []
    for part in [*(result if isinstance(result, list | tuple) else [result]), *opened]:
        if picture := figure_of(part):
            if picture not in drawn:
                drawn.append(picture)
                outputs.append(_picture(picture))
        elif part is not None:
            outputs.append(_formatted(part))
    return result, outputs


def drawn_once(draw: Callable[[], Any]) -> Any:
    """The figure as a piece of HTML, which can be shown many times."""
    return _piece(outputs_of(draw)[1])


class Backdrop:
    """For pictures that differ only in their lines and x axis. All else is painted once, as its text is slow."""

    def __init__(self) -> None:
        self._ax: Any = None
        self._pixels: Any = None

    def picture(self, draw: Callable[..., Any]) -> Any:
        """`draw(ax=...)` as a piece of HTML."""
        import matplotlib.pyplot as plt
        from matplotlib.backends.backend_agg import FigureCanvasAgg

        if self._pixels is None:
            self._ax = ax = draw(ax=None)
            plt.close(ax.figure)
            canvas = FigureCanvasAgg(ax.figure)
            ax.figure.get_layout_engine().execute(ax.figure)
            ax.figure.set_layout_engine("none")
            for part in (ax.xaxis, *ax.get_lines(), *ax.texts):
                part.set_animated(True)  # which leaves it out
            canvas.draw()
            self._pixels = canvas.copy_from_bbox(ax.figure.bbox)
        else:
            for part in (*(ax := self._ax).get_lines(), *ax.texts):
                part.remove()
            ax.relim()
            draw(ax=ax)
            ax.figure.canvas.restore_region(self._pixels)
        for part in sorted([ax.xaxis, *ax.get_lines(), *ax.texts], key=lambda part: part.zorder):
            ax.draw_artist(part)
        return _piece([_painted(ax.figure)])


def _piece(outputs: list[Output]) -> Any:
    from IPython.display import HTML

    return HTML(as_html(outputs).replace("jp-RenderedHTMLCommon", ""))  # the view around it has that class already


def error_output(error: BaseException) -> Output:
    text = f"{type(error).__name__}: {error}"
    style = "padding: 0.5em; background: var(--jp-rendermime-error-background)"
    return {"text/plain": text, "text/html": f'<p role="alert" style="{style}">{escape(text)}</p>'}


def as_html(outputs: Iterable[Output]) -> str:
    """One piece of HTML in JupyterLab's theme. A browser shows it in half the time that an Output widget takes."""
    parts = []
    for output in outputs:
        if png := output.get("image/png"):
            # With the size from the PNG's header, the page doesn't jump while the picture is decoded.
            width, height = struct.unpack(">II", base64.b64decode(png[:32])[16:])
            parts.append(f'<img alt="Figure" width="{width}" height="{height}" src="data:image/png;base64,{png}">')
        else:
            parts.append(output.get("text/html") or f'<pre style="margin: 0">{escape(output["text/plain"])}</pre>')
    blocks = "".join(f'<div style="margin-top: 0.6em; overflow-x: auto">{part}</div>' for part in parts)
    return f'<div class="jp-RenderedHTMLCommon" style="line-height: 1.5">{blocks}</div>'


def _formatted(result: Any) -> Output:
    # IPython's own formatter would swallow an error in _repr_html_, and the run would pass.
    html = result._repr_html_() if hasattr(result, "_repr_html_") else None
    return {"text/plain": result if isinstance(result, str) else repr(result)} | ({"text/html": html} if html else {})


def _picture(figure: "Figure") -> Output:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    if figure.get_layout_engine() is None:
        figure.set_layout_engine("tight")
    FigureCanvasAgg(figure).draw()
    return _painted(figure)


def _painted(figure: Any) -> Output:
    from matplotlib.image import imsave

    png = io.BytesIO()
    # savefig would draw the figure twice more, and compress hard a picture that only crosses the loopback.
    imsave(png, figure.canvas.buffer_rgba(), format="png", dpi=figure.dpi, pil_kwargs={"compress_level": 1})
    return {"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": repr(figure)}

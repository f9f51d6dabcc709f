"""What a notebook writes into its run. Outside a batch run nothing is written."""

import json
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xaikit.batch import in_batch_run

if TYPE_CHECKING:
    import pandas as pd

KERNEL_NOTES = "kernel.json"
_saved: list[str] = []


def save_figure(drawn: Any, name: str) -> None:
    """Write the figure of an Axes, of several Axes or a Figure as figures/<name>.png and .pdf."""
    import matplotlib

    from xaikit.rendering import figure_of

    figure = figure_of(drawn)
    if figure is None:
        raise TypeError(f"save_figure needs a Figure, or the Axes of one figure, not a {type(drawn).__name__}.")
    png, pdf = claim_file("figures", name, "png"), claim_file("figures", name, "pdf")
    if png is None or pdf is None:
        return
    # Layout is half the cost of saving, so both files share one.
    figure.draw_without_rendering()
    box, engine = figure.get_tightbbox().padded(0.1), figure.get_layout_engine()
    figure.set_layout_engine(None)
    figure.savefig(png, dpi=200, bbox_inches=box)
    # TrueType, since publishers refuse Type 3 fonts; no date, so that two runs give the same bytes.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(pdf, dpi=200, bbox_inches=box, metadata={"CreationDate": None})
    figure.set_layout_engine(engine)


def save_table[Table: ("pd.DataFrame", "pd.Series")](table: Table, name: str) -> Table:
    """Write tables/<name>.csv. Returns the table, so that the call can end a cell."""
    import pandas as pd

    from xaikit.storage import write_csv

    if not isinstance(table, pd.DataFrame | pd.Series):
        raise TypeError(f"save_table needs a DataFrame or a Series, not a {type(table).__name__}. Try its to_frame().")
    if path := claim_file("tables", name, "csv"):
        only_counts = table.index.names == [None] and table.index.equals(pd.RangeIndex(len(table)))
        write_csv(table, path, index=not only_counts)
    return table


def claim_file(folder: str, name: str, suffix: str) -> Path | None:
    """Where the run keeps this file; None outside a batch run."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w .+=-]*", name):
        raise ValueError(f"{name!r} can't name a file. Use letters, digits, spaces and _ . + = -, with no folder.")
    if not in_batch_run():
        return None
    relative = f"{folder}/{name}.{suffix}"
    path = Path(os.environ["XAIKIT_RUN_DIR"], relative)
    if path.exists():
        raise ValueError(f"This run has already saved {relative}. Give each one its own name.")
    path.parent.mkdir(exist_ok=True)
    _saved.append(relative)
    return path


def write_kernel_notes() -> None:
    """The last step in a run's kernel: hand the runner what only the kernel knows."""
    datasets = sys.modules.get("xaikit.datasets")
    notes = {"data": datasets.LOADED if datasets else {}, "files": _saved}
    Path(os.environ["XAIKIT_RUN_DIR"], KERNEL_NOTES).write_text(json.dumps(notes), encoding="utf-8")

"""The HTML pages: a run's report, and the index of all runs. Neither needs a kernel, a script or the network."""

import re
from collections.abc import Mapping
from html import escape, unescape
from itertools import groupby
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import tostring

import jinja2
from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from xaikit.files import write_text
from xaikit.workbench.folder import RECORD, read_record

_INDEX_MARK = '<meta name="generator" content="xaikit">'


def _mathml(latex: str, options: dict[str, Any]) -> str:
    try:
        element = convert_to_element(latex, display="block" if options["display_mode"] else "inline")
    except Exception:  # The converter's errors share no base class, and a formula is not worth a run.
        return f"<code>{escape(latex)}</code>"
    # Its own serialiser unescapes all the text, which would let \text{<b>} through as markup.
    for node in element.iter():
        node.text = node.text and unescape(node.text)
    return tostring(element, encoding="unicode")


def plain_text(text: str) -> str:
    """Without a terminal's colour codes."""
    return re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", text)


_MARKDOWN = MarkdownIt("js-default").use(
    dollarmath_plugin, renderer=_mathml, double_inline=True, allow_space=False, allow_digits=False
)
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("xaikit.workbench"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters |= {
    "markdown": lambda text: Markup(_MARKDOWN.render(text)),
    "python": lambda code: Markup(highlight(code, PythonLexer(), HtmlFormatter(cssclass="code"))),
    "plain_text": plain_text,
}


def title(notebook: Any) -> str | None:
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    heading = re.search(r"^# +(.+)", prose, re.MULTILINE)
    return heading[1] if heading else None


def report(notebook: Any, title: str, parameters: Mapping[str, Any]) -> str:
    light, dark = (HtmlFormatter(style=style).get_token_style_defs(".code") for style in ("default", "github-dark"))
    show_code = not any("report-without-code" in cell.metadata.get("tags", ()) for cell in notebook.cells)
    return _TEMPLATES.get_template("report.html").render(
        cells=notebook.cells, title=title, parameters=parameters, show_code=show_code, light=light, dark=dark
    )


def write_index(root: Path) -> Path:
    """Write root/index.html, which shows every root/<notebook>/<variant>."""
    index = root / "index.html"
    if index.exists() and _INDEX_MARK.encode() not in index.read_bytes():
        raise ValueError(f"{index} exists and xaikit did not write it. Move it, or choose another folder.")
    # Looking again after writing makes a lock needless: whichever run writes last has seen all the others.
    shown = None
    while (runs := _runs(root)) != shown:
        notebooks = [(name, list(group)) for name, group in groupby(runs, key=lambda run: run["group"])]
        write_text(_TEMPLATES.get_template("index.html").render(notebooks=notebooks), index)
        shown = runs
    return index


def _runs(root: Path) -> list[dict[str, Any]]:
    folders = sorted(path.parent for path in root.glob(f"*/*/{RECORD}"))
    return [
        {**record, "group": folder.parent.name, "variant": folder.name}
        for folder in folders
        if (record := read_record(folder))
    ]

"""A project folder: notebooks/<name>.ipynb, params/<name>/<variant>.yaml and outputs/<name>/<variant>/."""

import shutil
from pathlib import Path

from xaikit.checks import one_of
from xaikit.files import existing_file
from xaikit.workbench.provenance import PACKAGE

# The wheel carries the notebooks and params inside the package; a checkout has them beside it.
SHIPPED = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parent


def find_notebook(name: str) -> Path:
    """A file, a notebook of the project in the current directory, or one that comes with xaikit."""
    if name.endswith(".ipynb"):
        return existing_file(name, "notebook")
    known = {path.stem: path for root in (SHIPPED, Path()) for path in sorted(root.glob("notebooks/*.ipynb"))}
    one_of("notebook", name, known)
    return known[name]


def outputs_root(*, quick: bool) -> Path:
    return Path("outputs-quick" if quick else "outputs")


def variants() -> list[Path]:
    found = sorted(Path().glob("params/*/*.yaml"))
    if not found:
        raise ValueError("There is no params/<notebook>/<variant>.yaml here. `xaikit init DIR` lays out a project.")
    return found


def init(folder: Path) -> tuple[list[Path], list[Path]]:
    """Copy the notebooks and params into `folder`. Returns the files written, and those there already and kept."""
    written: list[Path] = []
    kept: list[Path] = []
    for source in sorted([*SHIPPED.glob("notebooks/*.ipynb"), *SHIPPED.glob("params/*/*.*")]):
        copy = folder / source.relative_to(SHIPPED)
        if copy.exists():
            kept.append(copy)
        else:
            copy.parent.mkdir(parents=True, exist_ok=True)
            written.append(Path(shutil.copyfile(source, copy)))
    return written, kept

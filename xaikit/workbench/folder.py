"""A run's folder. Results enter it only when complete, and only files listed in its run.json ever leave it."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

RECORD = "run.json"
FORMAT, VERSION = "xaikit-run", 1
_PARTIAL = ".xaikit-partial-"


def read_record(folder: Path) -> dict[str, Any] | None:
    """The folder's run.json, if xaikit wrote it."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        return None
    if record.get("format_version") != VERSION:
        raise ValueError(f"{folder / RECORD} comes from another version of xaikit. Move it, or choose another folder.")
    return record


def _own_files(folder: Path) -> set[str]:
    record = read_record(folder)
    if record is None:
        return set()
    return {RECORD, *(name for name in record["files"] if (folder / name).resolve().is_relative_to(folder.resolve()))}


def check_free(folder: Path, names: Iterable[str]) -> None:
    """Refuse to write `names` over files that xaikit did not write."""
    own = _own_files(folder)
    for name in names:
        path = folder / name
        for place in (folder, path.parent):
            if place.exists() and not place.is_dir():
                raise ValueError(f"{place} is a file, and the run needs a folder there. Choose another --output.")
        if name not in own and os.path.lexists(path):
            raise ValueError(f"{path} exists and xaikit did not write it. Move it, or choose another --output.")


@contextmanager
def partial_folder(folder: Path) -> Iterator[Path]:
    """An empty folder to run in. It lies inside `folder`, since a rename can't cross file systems."""
    is_new = not folder.exists()
    for left in folder.glob(f"{_PARTIAL}*"):
        owner = left.name.removeprefix(_PARTIAL)
        if owner.isdigit() and (int(owner) == os.getpid() or not psutil.pid_exists(int(owner))):
            shutil.rmtree(left)
    partial = folder.absolute() / f"{_PARTIAL}{os.getpid()}"
    partial.mkdir(parents=True)
    try:
        yield partial
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        if is_new:
            with suppress(OSError):  # It holds a result.
                folder.rmdir()


def publish(partial: Path, folder: Path, record: dict[str, Any]) -> None:
    """Rename the files of `record` into `folder`, and run.json last: make takes it as the sign of a finished run."""
    text = json.dumps({"format": FORMAT, "format_version": VERSION, **record}, indent=2, ensure_ascii=False)
    (partial / RECORD).write_text(text + "\n", encoding="utf-8")
    names = [*record["files"], RECORD]
    check_free(folder, names)
    outdated = _own_files(folder).difference(names)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (partial / name).replace(folder / name)
    for name in outdated:
        (folder / name).unlink(missing_ok=True)

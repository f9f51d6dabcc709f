"""Finding and hashing files, and writing them whole or not at all."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch file that becomes `path` if the block succeeds. No reader or second writer sees half a file."""
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        if path.is_file():  # a private file stays private
            partial.touch(0o600)
            partial.chmod(path.stat().st_mode & 0o777 | 0o200)
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(text: str, path: PathLike) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def existing_file(path: PathLike, what: str) -> Path:
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no {what} at {str(path.absolute())!r}.")
    return path


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_version(version: Any, newest: int) -> None:
    if not isinstance(version, int | float) or version < 1:
        raise ValueError(f"Its version must be a number such as {newest}, without quotes, not {version!r}.")
    if version not in range(1, newest + 1):
        raise ValueError(f"Its format version is {version!r}, and this xaikit reads up to {newest}. Upgrade xaikit.")

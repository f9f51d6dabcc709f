"""What a second person needs to replay a run: the code, the packages and the input files."""

import hashlib
import json
import os
import platform
import shutil
import subprocess
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from xaikit.files import sha256

PACKAGE = Path(__file__).parents[1]


def environment() -> dict[str, Any]:
    # Of two copies of a package, Python imports the first.
    found = reversed([package.metadata for package in metadata.distributions()])
    packages = {package["Name"]: package["Version"] for package in found if "Name" in package}
    return {
        "commit": _commit(),
        "python": platform.python_version(),
        "platform": platform.platform(),
        "packages": {name: packages[name] for name in sorted(packages, key=str.lower)},
    }


def _commit() -> str | None:
    """Of xaikit's checkout, ending in -dirty if it has changes, or of the git URL that it was installed from."""
    if not ((PACKAGE.parent / ".git").exists() and shutil.which("git")):
        origin = json.loads(metadata.distribution("xaikit").read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id")
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    lines = subprocess.run(command, cwd=PACKAGE, capture_output=True, text=True).stdout.splitlines()
    if not lines:
        return None
    return lines[0].split()[-1] + ("" if all(line.startswith("#") for line in lines) else "-dirty")


def named_files(values: Mapping[str, Any]) -> dict[str, str]:
    """The hash of each file that a parameter names, such as a table, a model or a schema."""
    texts = [value for value in values.values() if isinstance(value, str)]
    return {text: sha256(Path(text).expanduser()) for text in texts if os.path.isfile(os.path.expanduser(text))}


def fingerprint(notebook: Path, values: Mapping[str, Any], files: Mapping[str, str]) -> str:
    """Changes whenever a run would have to be made again."""
    sources = [sha256(path) for path in sorted(PACKAGE.rglob("*")) if path.suffix in (".py", ".html", ".csv")]
    return hashlib.sha256(repr([sha256(notebook), values, files, sources]).encode()).hexdigest()


def data_settings() -> dict[str, str]:
    """The environment variables that say where data sets are."""
    return {name: value for name, value in os.environ.items() if name.startswith("XAIKIT_")}

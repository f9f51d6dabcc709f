"""One run: a notebook and checked parameters in, a folder of results out."""

import json
import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import nbformat
from nbformat.v4 import upgrade

from xaikit.checks import listing
from xaikit.files import sha256
from xaikit.workbench import kernel, pages, provenance
from xaikit.workbench.folder import RECORD, check_free, partial_folder, publish, read_record
from xaikit.workbench.parameters import checked, declared, in_yaml
from xaikit.workbench.saving import KERNEL_NOTES

REPORTS = ["report.ipynb", "report.html"]
SKIPPED = "skipped.txt"


def read_notebook(path: Path) -> Any:
    try:
        return upgrade(nbformat.read(path, as_version=4))  # gives ids to the cells of an old notebook
    except ValueError, AttributeError, TypeError, nbformat.ValidationError:
        raise ValueError(f"{path} is not a Jupyter notebook.") from None


@dataclass(frozen=True)
class Run:
    """A notebook with checked values. Make one with `Run.of`."""

    path: Path
    notebook: Any
    given: dict[str, Any]
    parameters: dict[str, Any]  # the given values over the defaults
    output: Path
    expected: dict[str, str] = field(default_factory=dict)  # the hashes that a replay's inputs must have

    @classmethod
    def of(cls, path: Path, output: Path, values: Mapping[str, Any], words: Iterable[tuple[str, str]] = ()) -> Run:
        notebook = read_notebook(path)
        parameters = declared(notebook)
        given = checked(parameters, values, words)
        check_free(output, [RECORD, *REPORTS])
        return cls(path, notebook, given, {name: each.default for name, each in parameters.items()} | given, output)

    def replaying(self, record: Mapping[str, Any], overridden: Iterable[str]) -> Run:
        """This run, held to the inputs in `record`, apart from those that the `overridden` parameters name."""
        free = [record["parameters"].get(name) for name in overridden]
        hashes = record.get("data", {}) | record["input_files"]
        return replace(self, expected={name: digest for name, digest in hashes.items() if name not in free})

    def is_current(self) -> bool:
        """Whether the output folder already holds the outcome of this very run."""
        record = read_record(self.output)
        return (
            record is not None
            and record["fingerprint"] == self._inputs()["fingerprint"]
            and all((self.output / name).exists() for name in record["files"])
            and (record["status"] != "skipped" or record["data_settings"] == provenance.data_settings())
        )

    def execute(self, *, skip_unavailable: bool = False) -> dict[str, Any]:
        """Run, publish and return the record. A failure raises, and leaves the output folder as it was."""
        start = time.perf_counter()
        record = {"started": datetime.now(UTC).isoformat(timespec="seconds"), **self._inputs()}
        self._refuse_changed(record["input_files"])
        with partial_folder(self.output) as partial:
            try:
                outcome = self._execute_in(partial)
            except kernel.CellError as error:
                if not (skip_unavailable and error.kind == "DataUnavailable"):
                    raise
                (partial / SKIPPED).write_text(f"{error}\n", encoding="utf-8")
                settings = provenance.data_settings()
                outcome = {"status": "skipped", "reason": str(error), "data_settings": settings, "files": [SKIPPED]}
            record |= {**outcome, **provenance.environment(), "seconds": round(time.perf_counter() - start, 2)}
            earlier = read_record(self.output)
            if record["status"] == "finished" or earlier is None or earlier["status"] == "skipped":
                publish(partial, self.output, record)
        return record

    def _refuse_changed(self, hashes: Mapping[str, str]) -> None:
        if changed := [name for name, digest in hashes.items() if self.expected.get(name, digest) != digest]:
            raise ValueError(
                f"The content of {listing(changed)} has changed since the recorded run, so this would be no replay. "
                "Restore it, or name it again with -p NAME VALUE to run on it as it is now."
            )

    def _inputs(self) -> dict[str, Any]:
        files = provenance.named_files(self.parameters)
        return {
            "notebook": self.path.stem,
            "notebook_sha256": sha256(self.path),
            "parameters": self.parameters,
            "parameters_in_yaml": in_yaml(self.parameters),
            "seeds": {name: value for name, value in self.parameters.items() if "seed" in name},
            "input_files": files,
            "fingerprint": provenance.fingerprint(self.path, self.parameters, files),
        }

    def _execute_in(self, partial: Path) -> dict[str, Any]:
        executed = kernel.execute(
            self.notebook, self.given, partial, progress=str(self.output) if sys.stderr.isatty() else None
        )
        notes = json.loads((partial / KERNEL_NOTES).read_bytes())
        (partial / KERNEL_NOTES).unlink()
        self._refuse_changed(notes["data"])  # only the kernel knows what a data set's name stands for
        title = pages.title(executed) or self.path.stem
        nbformat.write(executed, partial / "report.ipynb")
        (partial / "report.html").write_text(pages.report(executed, title, self.parameters), encoding="utf-8")
        written = sorted(path.relative_to(partial).as_posix() for path in partial.rglob("*") if path.is_file())
        return {
            "status": "finished",
            "title": title,
            "data": notes["data"],
            "files": list(dict.fromkeys([*notes["files"], *written])),  # figures in the order of the notebook
            "cell_seconds": {
                cell.id: round(cell.metadata.papermill.duration, 2)
                for cell in executed.cells
                if cell.cell_type == "code"
            },
        }

"""Long work over many rows: in chunks, on several workers, with a progress bar."""

import os
import pickle
import sys
import threading
import uuid
import warnings
from collections.abc import Callable, Iterator
from itertools import starmap
from typing import Any

import numpy as np

from xaikit.checks import whole_number

Task = tuple[Any, ...]  # the arguments of one call

_SHARED_BYTES = 1_000_000  # from which joblib maps an array into its workers
# In a worker: the work that it last unpacked.
_unpacked = threading.local()


def map_rows[Part](
    work: Callable[..., Part],
    n_rows: int,
    chunk: int,
    *per_row: np.ndarray,
    n_jobs: int | None = None,
    description: str = "",
) -> Iterator[Part]:
    """`work` on the slice of each chunk of rows, in order. Neither the chunks nor the results depend on `n_jobs`.

    `work` also gets its chunk of each array in `per_row`. Unlike what it holds itself, that goes to one worker alone.
    """
    _check_jobs(n_jobs)
    slices = [slice(start, min(start + chunk, n_rows)) for start in range(0, n_rows, chunk)]
    tasks = ((rows, *(array[rows] for array in per_row)) for rows in slices)
    if len(slices) <= 1:
        yield from starmap(work, tasks)
        return
    from joblib import effective_n_jobs

    with warnings.catch_warnings(action="ignore"):  # tqdm warns on import where it finds no widgets
        from tqdm.auto import tqdm

    parts = starmap(work, tasks) if effective_n_jobs(n_jobs) == 1 else _on_workers(work, tasks, n_jobs)
    with tqdm(total=n_rows, desc=description, unit="row", delay=2, leave=False, disable=not watched()) as bar:
        for rows, part in zip(slices, parts, strict=True):
            yield part
            bar.update(rows.stop - rows.start)


def on_threads[Part](work: Callable[[slice], Part], slices: list[slice], n_jobs: int | None) -> list[Part]:
    """For compiled work that takes less time than sending its rows to a worker."""
    _check_jobs(n_jobs)
    if n_jobs is None or len(slices) <= 1:
        return list(map(work, slices))
    from joblib.parallel import Parallel, delayed

    return list(Parallel(n_jobs, backend="threading")(map(delayed(work), slices)))


def _check_jobs(n_jobs: int | None) -> None:
    if n_jobs is not None and not (isinstance(n_jobs, int) and n_jobs < 0):  # -1 is all cores, -2 all but one
        whole_number("n_jobs", n_jobs)


def gather[Part, Result](parts: Iterator[Part], join: Callable[[list[Part]], Result]) -> Result:
    """Join the parts. An interrupt carries the result for the rows that were done, as `finished`."""
    done: list[Part] = []
    try:
        done.extend(parts)
    except KeyboardInterrupt as interrupt:
        # The interrupt goes on, so that no later step mistakes part of the rows for all of them.
        interrupt.finished = join(done) if done else None  # type: ignore[attr-defined]
        raise
    return join(done)


def _on_workers(work: Callable[..., Any], tasks: Iterator[Task], n_jobs: int | None) -> Any:
    """`work` holds the model and its reference rows, so it is packed once, and each worker unpacks it once."""
    import cloudpickle
    from joblib.parallel import Parallel, delayed, get_active_backend

    backend = get_active_backend()[0]
    parallel = Parallel(n_jobs=n_jobs, return_as="generator" if backend.supports_return_generator else "list")
    if getattr(backend, "supports_sharedmem", False):  # threads, for a model that can't be pickled
        return parallel(starmap(delayed(work), tasks))
    # As arrays, since joblib and Dask send a large one only once. joblib's workers then share the read-only ones.
    name, shared = uuid.uuid4(), []

    def inline(buffer: pickle.PickleBuffer) -> bool:
        if apart := buffer.raw().readonly and buffer.raw().nbytes > _SHARED_BYTES:
            shared.append(np.frombuffer(buffer.raw(), dtype=np.uint8))
        return not apart

    packed = np.frombuffer(cloudpickle.dumps(work, protocol=5, buffer_callback=inline), dtype=np.uint8)
    return parallel(delayed(_unpack_and_do)(name, task, packed, *shared) for task in tasks)


def _unpack_and_do(name: uuid.UUID, task: Task, packed: Any, *shared: Any) -> Any:
    if getattr(_unpacked, "name", None) != name:
        _unpacked.work, _unpacked.name = pickle.loads(packed, buffers=map(_remapped, shared)), name
    return _unpacked.work(*task)


def _remapped(array: Any) -> Any:
    """At the end joblib waits a second for the maps that it made to be dropped, so keep a map of our own."""
    file = getattr(array, "filename", None)
    return array if file is None else np.memmap(file, array.dtype, "r", array.offset, array.shape)


def in_batch_run() -> bool:
    """Whether `xaikit run` is executing this notebook, with nobody at the sliders."""
    return "XAIKIT_RUN_DIR" in os.environ


def watched() -> bool:
    return not in_batch_run() and ("ipykernel" in sys.modules or sys.stderr.isatty())

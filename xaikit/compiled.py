"""How the inner loops are compiled and cached."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from numba import boolean, njit
from numba.core import event
from numba.extending import intrinsic

from xaikit.batch import watched


def compiled[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compiled on first use, and cached beside the package or else in the user's cache folder."""
    try:
        return cast(Function, njit(cache=True, nogil=True, **options)(function))
    except RuntimeError:  # neither can be written, so each process compiles anew
        return cast(Function, njit(nogil=True, **options)(function))


def inner_loop[Function: Callable[..., Any]](function: Function) -> Function:
    """For loops that neither allocate nor return an array. Otherwise numba counts references at every step."""
    return compiled(function, _nrt=False)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """An inner loop that only compiled code calls. It meets no NaN, and its sums may be taken in any order."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(
        Function, njit(error_model="numpy", fastmath={"reassoc", "contract", "nnan", "nsz"}, **options)(function)
    )


def entry_point[Function: Callable[..., Any]](function: Function) -> Function:
    """A cached function that calls kernels in other files of its folder.

    numba notices only edits to the function's own file. It files its cache by name, so the name tells of the others.
    """
    sources = sorted(Path(function.__code__.co_filename).parent.glob("*.py"))
    function.__qualname__ += "_" + hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:8]
    return compiled(function)


def _lowest_bit(typing_context: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, _, given: builder.cttz(given[0], context.get_constant(boolean, False))


# The position of the lowest bit that is set in an integer, in one instruction.
lowest_bit = cast(Callable[[int], int], intrinsic(_lowest_bit))


class _Announcer(event.Listener):
    """Says why the first call is slow. numba sends the event only when its cache has no answer."""

    announced = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.announced and compilation.data["dispatcher"].py_func.__module__.startswith("xaikit") and watched():
            self.announced = True
            logging.getLogger("xaikit").warning("xaikit is compiling its kernels. This happens once per installation.")

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())

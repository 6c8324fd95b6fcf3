"""The one place that sets Numba's options."""

import logging
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

log = logging.getLogger(__name__)

# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
# A compiled loop is fastest in whole steps of so many floats.
LANES = 32


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial function that releases the GIL, and keep it on disk.

    A cache that cannot be used, for any reason, only costs a compilation. Its machine code becomes part of any kernel
    that calls it: a call would reach one build in the run that compiles and another later, and those round differently.
    """
    options: Any = {"nogil": True, "fastmath": FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**options, forceinline=True)(function)
    try:
        from gwsel.kernels.entries import SharedCache, compile_once_for_constants

        compile_once_for_constants(dispatcher)
        dispatcher._cache = SharedCache(dispatcher)
    except Exception as error:
        log.debug("%s is not cached: %r", dispatcher, error)
    return dispatcher


def borrowing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """One that makes no array, and so need not count the references of its views, each of which locks the bus."""
    dispatcher: Any = kernel(function)
    dispatcher.targetoptions["_nrt"] = False
    return dispatcher


def is_cached(dispatcher: Any) -> bool:
    """Whether a kernel is on disk for this CPU."""
    try:
        return any(dispatcher._cache.entries())
    except Exception:
        return False


@numba.njit(inline="always")
def inner(one: np.ndarray, other: np.ndarray) -> float:
    """Inside a kernel, where `np.dot` would need SciPy's BLAS."""
    total = 0.0
    for j in range(len(one)):
        total += one[j] * other[j]
    return total


@intrinsic
def _byte_pointer(typing_context: Any, address: Any) -> Any:
    pointer = types.CPointer(types.uint8)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(address), generate


@numba.njit(inline="always")
def row_at(address: int, size: int) -> np.ndarray:
    """Inside a kernel: the `size` bytes at an address from `Block.addresses`, as a uint8 array."""
    return numba.carray(_byte_pointer(address), size)  # type: ignore[call-arg]

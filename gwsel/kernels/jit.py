"""The one place that sets Numba's options."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from gwsel.kernels.cache import cached

# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial function that releases the GIL, cached on disk where a folder is writable."""
    return cached(numba.njit(nogil=True, fastmath=FAST_MATH, error_model="numpy")(function))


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

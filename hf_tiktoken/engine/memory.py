"""Tables that are read at random are quicker on huge pages, which NumPy asks for only for large arrays."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

HUGE_PAGE, CACHE_LINE = 2**21, 64
Arrays = TypeVar("Arrays", bound=tuple)


def _map_arrays(value: Any, change: Callable[[np.ndarray], Any]) -> Any:
    if isinstance(value, np.ndarray):
        return change(value)
    return value._make(_map_arrays(item, change) for item in value) if hasattr(value, "_make") else value


def in_one_block(arrays: Arrays) -> Arrays:
    """A copy of nested named tuples in which the arrays lie together, each at the start of a cache line."""
    sizes: list[int] = []
    _map_arrays(arrays, lambda array: sizes.append(array.nbytes + -array.nbytes % CACHE_LINE))
    block = np.empty(sum(sizes) + 2 * HUGE_PAGE, np.uint8)
    starts = iter(np.cumsum([-block.ctypes.data % HUGE_PAGE, *sizes]))

    def place(array: np.ndarray) -> np.ndarray:
        placed = block[next(starts) :][: array.nbytes].view(array.dtype).reshape(array.shape)
        placed[...] = array
        return placed

    return _map_arrays(arrays, place)

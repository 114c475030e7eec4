"""Between flat arrays and Python lists. Making objects is the real cost, so ready-made ones are shared."""

import functools
import struct
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

MAX_SHARED_INT = 2**18
SHARED_STARTS, SHARED_WIDTHS = 4096, 16
WORTH_SHARING = 2000
"""Smaller arrays do not justify building a table."""

_ints = np.array([*range(1024), None], object)


def as_objects(values: np.ndarray) -> np.ndarray:
    """Integers as Python objects, with None for -1."""
    global _ints
    table = _ints
    if values.dtype != np.int8 and (top := int(values.max(initial=0))) >= len(table) - 1:
        if top >= MAX_SHARED_INT or len(values) < WORTH_SHARING:
            return np.where(values < 0, None, values)  # type: ignore[call-overload]
        table = _ints = np.array([*range(2 ** top.bit_length()), None], object)
    return table.take(values)


def _tuples(offsets: np.ndarray) -> np.ndarray:
    return np.fromiter(zip(*offsets.T.tolist(), strict=True), object, len(offsets))


@functools.cache
def _shared_offsets() -> np.ndarray:
    starts, widths = np.divmod(np.arange(SHARED_STARTS * SHARED_WIDTHS), SHARED_WIDTHS)
    return _tuples(as_objects(np.stack([starts, starts + widths], axis=1)))


def offset_objects(offsets: np.ndarray) -> np.ndarray:
    """(start, end) tuples."""
    if len(offsets) < WORTH_SHARING:
        return _tuples(offsets)
    starts, widths = offsets[:, 0], offsets[:, 1] - offsets[:, 0]
    others = np.flatnonzero((starts >= SHARED_STARTS) | (widths.view(np.uint32) >= SHARED_WIDTHS))
    objects = _shared_offsets().take(starts * SHARED_WIDTHS + widths, mode="clip")
    objects[others] = _tuples(as_objects(offsets[others]))
    return objects


def split_rows(values: Any, row_starts: np.ndarray) -> list[list[Any]]:
    """A list or an array as one list for each row."""
    spans = pairwise(row_starts.tolist())
    if isinstance(values, list):
        return [values[start:stop] for start, stop in spans]
    return [values[start:stop].tolist() for start, stop in spans]


def join_rows(rows: Sequence[Sequence[int]], code: str) -> np.ndarray:
    """Lists of integers as one array of a `struct` type. Raises `struct.error` for anything else."""
    return np.frombuffer(bytearray().join([struct.pack(f"{len(row)}{code}", *row) for row in rows]), code)

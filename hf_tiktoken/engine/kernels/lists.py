"""Step 6: ids and offsets as Python lists of ready-made objects, in one pass where NumPy takes three."""

import functools
from contextlib import suppress
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from hf_tiktoken.engine.kernels.jit import (
    i64,
    inlined,
    intrinsic,
    kernel_with_gil,
    prefetch,
    prefetch_address,
    u64,
)

N_SHARED_INTS = 2**18
AHEAD = 12
SHARED_STARTS, SHARED_WIDTHS = 4096, 16


def _python_api(name: str, n_arguments: int) -> Any:
    """A function of CPython's stable interface. Objects are passed by address."""

    @intrinsic
    def call(_: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            word = ir.IntType(64)
            function = cgutils.get_or_insert_function(
                builder.module, ir.FunctionType(word, [word] * n_arguments), name
            )
            return builder.call(function, cgutils.unpack_tuple(builder, values[0]))

        return types.int64(types.UniTuple(types.int64, n_arguments)), generate

    return call


# Each that makes an object gives 0 if memory has run out. Setting an item hands its reference over.
_new_list, _set_item = _python_api("PyList_New", 1), _python_api("PyList_SetItem", 3)
_new_tuple, _set_member = _python_api("PyTuple_New", 1), _python_api("PyTuple_SetItem", 3)
_new_int, _new_reference = _python_api("PyLong_FromSsize_t", 1), _python_api("Py_NewRef", 1)
_get_item = _python_api("PyList_GetItem", 2)
_hide_from_collector = _python_api("PyObject_GC_UnTrack", 1)


@inlined
def _int(value: int, ints: np.ndarray) -> int:
    return _new_reference((ints[u64(value)],)) if u64(value) < u64(len(ints)) else _new_int((i64(value),))


@inlined
def _span(start: int, end: int, ints: np.ndarray, spans: np.ndarray) -> int:
    if u64(start) < u64(SHARED_STARTS) and u64(end - start) < u64(SHARED_WIDTHS):
        return _new_reference((spans[u64(start * SHARED_WIDTHS + end - start)],))
    span, first, second = _new_tuple((i64(2),)), _int(start, ints), _int(end, ints)
    if not (span and first and second):
        return 0
    _set_member((span, i64(0), first))
    _set_member((span, i64(1), second))
    _hide_from_collector((span,))  # as the collector itself does with a tuple of ints
    return span


@kernel_with_gil
def _fill_lists(
    rows: int, values: np.ndarray, row_starts: np.ndarray, ints: np.ndarray, spans: np.ndarray
) -> bool:
    """`values` has one column for ids or two for offsets. Returns False if memory ran out."""
    # All lists are made first: that may run the garbage collector, which is quick while they are empty.
    for row in range(len(row_starts) - 1):
        items = _new_list((row_starts[row + 1] - row_starts[row],))
        if not items:
            return False
        _set_item((rows, row, items))
    for row in range(len(row_starts) - 1):
        first, items = row_starts[row], _get_item((rows, row))
        for index in range(row_starts[row + 1] - first):
            if first + index + 2 * AHEAD < len(values):
                prefetch(ints, values[u64(first + index + 2 * AHEAD), 0])
                prefetch_address(ints[u64(values[u64(first + index + AHEAD), 0] & N_SHARED_INTS - 1)])
            value = values[u64(first + index), 0]
            item = (
                _span(value, values[u64(first + index), 1], ints, spans)
                if values.shape[1] == 2
                else _int(value, ints)
            )
            if not item:
                return False
            _set_item((items, index, item))
    return True


def _addresses(objects: list[Any]) -> tuple[list[Any], np.ndarray]:
    """The list keeps alive the objects whose addresses the array holds."""
    return objects, np.fromiter(map(id, objects), np.int64, len(objects))


@functools.cache
def _shared() -> tuple[tuple[list[Any], np.ndarray], tuple[list[Any], np.ndarray]]:
    ints = list(range(N_SHARED_INTS))
    spans = [(start, end) for start in ints[:SHARED_STARTS] for end in ints[start : start + SHARED_WIDTHS]]
    return _addresses(ints), _addresses(spans)


def as_lists(values: np.ndarray, row_starts: np.ndarray) -> list[list[Any]]:
    """Rows of ints from ids, or of (start, end) tuples from offsets."""
    rows: list[Any] = [None] * (len(row_starts) - 1)
    ints, spans = _shared()
    table = np.ascontiguousarray(values, np.int32).reshape(len(values), values.ndim)
    # CPython reports a MemoryError that is set under a kernel as a SystemError.
    with suppress(SystemError):
        if _fill_lists(id(rows), table, row_starts, ints[1], spans[1]):
            return rows
    rows.clear()  # they have holes
    raise MemoryError

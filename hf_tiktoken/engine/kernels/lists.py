"""Step 6: ids and offsets in rows and as Python lists, each in one pass where NumPy takes three.

Lists share their items, so most cost only a reference count. For example, the ids [7, 7, 9] with rows that
start at [0, 2, 3] become [[7, 7], [9]], and both sevens are the same object.
"""

import numpy as np

from hf_tiktoken.engine.kernels import cpython
from hf_tiktoken.engine.kernels.machine import (
    copy_bytes,
    i64,
    inlined,
    kernel,
    kernel_with_gil,
    prefetch,
    prefetch_address,
    u64,
)
from hf_tiktoken.engine.kernels.structures import (
    I32,
    I64,
    SHARED_INTS,
    SHARED_STARTS,
    SHARED_WIDTHS,
    I32Table,
    I64Table,
    Object,
    SharedObjects,
)
from hf_tiktoken.engine.kernels.windows import LENGTH, SHIFT

AHEAD = 12


@kernel
def gather_cells(runs: I64Table, of_tokens: I32, of_slots: I32, width: int, cells: I32) -> None:
    """Fill each of the runs that `windows.fill_runs` found. A token, a slot and a cell have `width` items."""
    position = 0
    for run in range(runs.shape[1]):
        n, source = width * runs[LENGTH, run], position + width * min(runs[SHIFT, run], 2**60)
        if source < len(of_tokens):
            copy_bytes(of_tokens, source, source + n, cells, position)
        else:  # a special token, or padding, which is the last slot
            slot = min(source - len(of_tokens), len(of_slots) - width)
            for index in range(n):
                cells[u64(position + index)] = of_slots[u64(slot + (index & width - 1))]
        position += n


@inlined
def shared_int(value: int, ints: np.ndarray) -> int:
    """A new reference to an int; 0 if memory has run out."""
    if u64(value) >= u64(SHARED_INTS):
        return cpython.new_int((i64(value),))
    if not ints[u64(value)]:
        ints[u64(value)] = cpython.new_int((i64(value),))
        if not ints[u64(value)]:
            return 0
    return cpython.new_reference(ints[u64(value)])


@inlined
def shared_span(start: int, end: int, shared: SharedObjects) -> int:
    """A new reference to a (start, end) tuple; 0 if memory has run out."""
    is_shared = u64(start) < u64(SHARED_STARTS) and u64(end - start) < u64(SHARED_WIDTHS)
    place = u64(start * SHARED_WIDTHS + end - start)
    if is_shared and shared.spans[place]:
        return cpython.new_reference(shared.spans[place])
    span, first, second = (
        cpython.new_tuple((i64(2),)),
        shared_int(start, shared.ints),
        shared_int(end, shared.ints),
    )
    if not (span and first and second):
        return 0
    cpython.set_tuple_item((span, i64(0), first))
    cpython.set_tuple_item((span, i64(1), second))
    cpython.hide_from_collector((span,))  # as the collector itself does with a tuple of ints
    if is_shared:
        shared.spans[place] = cpython.new_reference(span)
    return span


@inlined
def _span_place(spans: np.ndarray, at: np.uint64) -> np.uint64:
    """Where a span is if it is shared, and otherwise any place."""
    return u64(spans[at, 0] * (SHARED_WIDTHS - 1) + spans[at, 1] & SHARED_STARTS * SHARED_WIDTHS - 1)


@inlined
def _fill_rows(rows: np.ndarray, values: np.ndarray, row_starts: np.ndarray, shared: SharedObjects) -> bool:
    # All lists are made first: that may run the garbage collector, which is quick while they are empty.
    for row in range(len(rows)):
        rows[row] = cpython.new_list((row_starts[row + 1] - row_starts[row],))
        if not rows[row]:
            return False
    ints, is_spans = shared.ints, values.shape[1] == 2
    for row in range(len(rows)):
        first, items = row_starts[row], cpython.items_of(rows[row])
        for index in range(len(items)):
            at = u64(first + index)
            if is_spans:
                if first + index + 2 * AHEAD < len(values):
                    prefetch(shared.spans, _span_place(values, at + u64(2 * AHEAD)))
                    prefetch_address(shared.spans[_span_place(values, at + u64(AHEAD))])
                item = shared_span(values[at, 0], values[at, 1], shared)
            else:
                if first + index + 2 * AHEAD < len(values):
                    prefetch(ints, values[at + u64(2 * AHEAD), 0])
                    prefetch_address(ints[u64(values[at + u64(AHEAD), 0] & SHARED_INTS - 1)])
                item = shared_int(values[at, 0], ints)
            if not item:
                return False
            items[u64(index)] = item
    return True


@kernel_with_gil
def as_lists(values: I32Table, row_starts: I64, shared: SharedObjects) -> Object:
    """A list for each row: of ints if `values` has one column, or of tuples if it has two."""
    rows = cpython.new_list((len(row_starts) - 1,))
    if rows and not _fill_rows(cpython.items_of(rows), values, row_starts, shared):
        cpython.release((rows,))
        rows = 0
    return rows

"""Between Arrow columns and NumPy arrays, with no Python object for a document or a token.

Arrays are built from their buffers, because `pyarrow.array` and `to_numpy` import pandas where it is
installed, and that takes as long as encoding 50 MB.
"""

import os
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hf_tiktoken._support.extras import require
from hf_tiktoken._support.tokens import lengths_of
from hf_tiktoken.corpus.rows import LABELS, OFFSETS, POSITIONS, TokenRows

if TYPE_CHECKING:
    import pyarrow

Texts: TypeAlias = "list[str] | pyarrow.Array | pyarrow.ChunkedArray"
"""A batch of documents, as an encoder takes it. An Arrow array holds valid strings and no null."""

IDS = "input_ids"
CHAT_LENGTHS = "seq_lengths"
"""The lengths of the chats in a packed row. TRL's collator reads these, and not the positions."""


class NotTextRow(Exception):
    """The first row of a column that holds something other than text, counted from 0."""

    def __init__(self, row: int, value: object) -> None:
        self.row, self.value = row, value


def prefer_system_allocator() -> None:
    """For a command to call before pyarrow is imported. Arrow's own allocator keeps 40 to 100 MB more."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def as_strings(values: "pyarrow.Array | pyarrow.ChunkedArray") -> "pyarrow.Array | pyarrow.ChunkedArray":
    """The column as `string` or `large_string`, whichever way its text was stored. Raises NotTextRow."""
    pa = require("pyarrow", "arrow")
    plain_types = (pa.string(), pa.large_string())
    stored_type = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    if len(values) and stored_type not in (*plain_types, pa.string_view()):
        raise NotTextRow(0, values[0].as_py())
    if values.type not in plain_types:
        values = values.cast(pa.large_string()) if len(values) else pa.array([], pa.string())
    if values.null_count:
        raise NotTextRow(values.is_null().to_pylist().index(True), None)
    return values


def string_array(content: bytes, starts: NDArray[np.int64]) -> "pyarrow.Array":
    """String `i` is `content[starts[i] : starts[i + 1]]`."""
    pa = require("pyarrow", "arrow")
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.large_string(), len(starts) - 1, buffers)


def lengths_in_bytes(strings: "pyarrow.Array") -> NDArray[np.int64]:
    if not len(strings):
        return np.zeros(0, np.int64)
    starts = _first_buffer(strings, "int32" if strings.type == "string" else "int64", len(strings) + 1)
    return lengths_of(starts).astype(np.int64)


def to_numpy(integers: "pyarrow.Array") -> NDArray[np.integer]:
    """A view of an array of integers that has no null."""
    return _first_buffer(integers, str(integers.type), len(integers))


def _first_buffer(array: "pyarrow.Array", dtype: str, count: int) -> NDArray[np.integer]:
    if not count:
        return np.zeros(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, count, array.offset * np.dtype(dtype).itemsize)


def to_columns(rows: TokenRows, *, lengths: bool = False) -> dict[str, "pyarrow.Array"]:
    """The columns that `rows` has, and `length` on request."""
    pa = require("pyarrow", "arrow")

    def numbers(values: NDArray[np.integer], dtype: str = "int32") -> "pyarrow.Array":
        buffer = pa.py_buffer(np.ascontiguousarray(values.ravel(), dtype))
        return pa.Array.from_buffers(pa.type_for_alias(dtype), values.size, [None, buffer])

    row_starts = numbers(rows.row_starts)
    columns = {}
    for name, values in {IDS: rows.ids, **rows.extras}.items():
        if name == OFFSETS:
            # The type that `datasets` gives the stock tokenizer's offsets, so that the two can be joined.
            pair_starts = numbers(np.arange(0, values.size + 1, 2))
            entries = pa.ListArray.from_arrays(pair_starts, numbers(values, "int64"))
        else:
            entries = numbers(values)
        columns[name] = pa.ListArray.from_arrays(row_starts, entries)
    if LABELS in rows.extras and POSITIONS in rows.extras:
        chat_starts = np.append(np.flatnonzero(rows.extras[POSITIONS] == 0), len(rows.ids))
        first_chats = numbers(chat_starts.searchsorted(rows.row_starts))
        columns[CHAT_LENGTHS] = pa.ListArray.from_arrays(first_chats, numbers(lengths_of(chat_starts)))
    if lengths:
        columns["length"] = numbers(lengths_of(rows.row_starts))
    return columns

"""Rows that stand in for `tokenizers.Encoding`, and build nothing until they are read."""

import json
import operator
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike
from tokenizers import Encoding

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken._support.tokens import starts_of
from hf_tiktoken.engine.tokens import column_of

_FEW = 500
"""From this many indices on, it pays to make each distinct int only once."""


def _with_nones(values: np.ndarray) -> np.ndarray:
    """Indices as Python objects, with None for -1."""
    if len(values) < _FEW:
        objects = values.astype(object)
        objects[values < 0] = None
        return objects
    return np.array([*range(values.max() + 1), None], object).take(values)


def _as_tuples(offsets: np.ndarray) -> list[tuple[int, int]]:
    return list(zip(*offsets.T.tolist(), strict=True))


def split_rows(values: list[Any] | np.ndarray, row_starts: np.ndarray) -> list[list[Any]]:
    """A list or an array as one list for each row."""
    spans = pairwise(row_starts.tolist())
    if isinstance(values, list):
        return [values[start:stop] for start, stop in spans]
    return [values[start:stop].tolist() for start, stop in spans]


class Cells:
    """Every cell of a batch, padding included, in flat arrays: row `i` is `row_starts[i]:row_starts[i + 1]`.

    `word_ids` and `sequence_ids` hold -1 for none.
    """

    row_starts: Any

    def column(self, name: str, dtype: DTypeLike | None = None) -> np.ndarray:
        """The field of `tokenizers.Encoding` with this name, for every cell.

        With a `dtype` the result is a new array. Without one it may be shared, and must not be changed.
        """
        raise NotImplementedError

    def n_sequences(self, row: int) -> int:
        raise NotImplementedError

    def overflowing(self, row: int) -> tuple["Cells", range]:
        """Where to find the rows that truncation cut from this one."""
        raise NotImplementedError

    ids = lazy(lambda self: self.column("ids"))
    tokens = lazy(lambda self: self.column("tokens"))
    offsets = lazy(lambda self: self.column("offsets"))
    word_ids = lazy(lambda self: self.column("word_ids"))
    sequence_ids = lazy(lambda self: self.column("sequence_ids"))
    type_ids = lazy(lambda self: self.column("type_ids"))
    attention_mask = lazy(lambda self: self.column("attention_mask"))
    special_tokens_mask = lazy(lambda self: self.column("special_tokens_mask"))
    word_id_objects = lazy(lambda self: _with_nones(self.word_ids))
    sequence_id_objects = lazy(lambda self: _with_nones(self.sequence_ids))
    edges = lazy(lambda self: self.row_starts.tolist())


class EncodedCells(Cells):
    """The cells of real encodings."""

    def __init__(self, encodings: Sequence[Encoding]) -> None:
        self._encodings = encodings

    row_starts = lazy(lambda self: starts_of(list(map(len, self._encodings))))

    def column(self, name: str, dtype: DTypeLike | None = None) -> np.ndarray:
        return column_of(self._encodings, name, dtype or (np.int8 if name == "sequence_ids" else np.int32))

    def n_sequences(self, row: int) -> int:
        return self._encodings[row].n_sequences

    def overflowing(self, row: int) -> tuple[Cells, range]:
        rest = self._encodings[row].overflowing
        return EncodedCells(rest), range(len(rest))


def _encoding_from(state: bytes) -> Encoding:
    encoding = Encoding()
    encoding.__setstate__(state)
    return encoding


class _Search:
    """Finds tokens by character or by word in one sequence, without reading all of it each time.

    The sequence is the tokens `first:stop` of a row, and that row starts at the cell `base`.
    """

    def __init__(self, cells: Cells, base: int, first: int, stop: int) -> None:
        self._cells, self._span, self.first, self.stop = cells, slice(base + first, base + stop), first, stop

    @lazy
    def _bounds(self) -> tuple[memoryview, memoryview, memoryview]:
        """For each token: its start, the furthest end up to it, and the earliest start from it on.

        Unlike the offsets themselves, the last two are always in order, and so can be searched.
        """
        starts, ends = self._cells.offsets[self._span].T
        return starts.data, np.maximum.accumulate(ends).data, np.minimum.accumulate(starts[::-1])[::-1].data

    def token_at(self, position: int) -> int | None:
        starts, reach, earliest = self._bounds
        token = bisect_right(reach, position)
        if token == len(reach) or earliest[token] > position:
            return None
        if starts[token] <= position:
            return self.first + token
        later = self._cells.offsets[self._span][token:]
        found = ((later[:, 0] <= position) & (position < later[:, 1])).nonzero()[0]
        return self.first + token + found.item(0) if len(found) else None

    @lazy
    def _word_ids(self) -> memoryview | None:
        """None unless they are in order, as they are within one sequence."""
        words = self._cells.word_ids[self._span]
        return words.data if (words[1:] >= words[:-1]).all() else None

    def tokens_of_word(self, word: int) -> tuple[int, int] | None:
        if self._word_ids is None:
            found = (self._cells.word_ids[self._span] == word).nonzero()[0]
            start, stop = (found.item(0), found.item(-1) + 1) if len(found) else (0, 0)
        else:
            start, stop = bisect_left(self._word_ids, word), bisect_right(self._word_ids, word)
        return (self.first + start, self.first + stop) if start < stop and word >= 0 else None


class Row:
    """One row of a batch, with the fields and methods of `tokenizers.Encoding`."""

    __slots__ = ("_cells", "_index", "_searches", "_span")

    def __init__(self, cells: Cells, index: int) -> None:
        self._cells, self._index = cells, index
        self._searches: dict[int, _Search] = {}
        self._span = slice(cells.edges[index], cells.edges[index + 1])

    ids = property(lambda self: self._cells.ids[self._span].tolist())
    tokens = property(lambda self: self._cells.tokens[self._span].tolist())
    offsets = property(lambda self: _as_tuples(self._cells.offsets[self._span]))
    word_ids = property(lambda self: self._cells.word_id_objects[self._span].tolist())
    words = word_ids
    sequence_ids = property(lambda self: self._cells.sequence_id_objects[self._span].tolist())
    type_ids = property(lambda self: self._cells.type_ids[self._span].tolist())
    attention_mask = property(lambda self: self._cells.attention_mask[self._span].tolist())
    special_tokens_mask = property(lambda self: self._cells.special_tokens_mask[self._span].tolist())
    n_sequences = property(lambda self: self._cells.n_sequences(self._index))

    @property
    def overflowing(self) -> list["Row"]:
        cells, rows = self._cells.overflowing(self._index)
        return [Row(cells, row) for row in rows]

    def __len__(self) -> int:
        return self._span.stop - self._span.start

    def __repr__(self) -> str:
        return f"Row(num_tokens={len(self)})"

    def _search(self, sequence_index: int) -> _Search:
        """As in `tokenizers`, a sequence that the row does not have stands for the whole row."""
        search = self._searches.get(sequence_index)
        if search is None:
            first, stop = 0, len(self)
            if sequence_index < self.n_sequences:
                found = (self._cells.sequence_ids[self._span] == sequence_index).nonzero()[0]
                first, stop = (found.item(0), found.item(-1) + 1) if len(found) else (0, 0)
            search = self._searches[sequence_index] = _Search(self._cells, self._span.start, first, stop)
        return search

    def token_to_sequence(self, token_index: int) -> int | None:
        if not 0 <= token_index < len(self):
            return None
        sequence = self._cells.sequence_ids.item(self._span.start + token_index)
        return None if sequence < 0 else sequence

    def token_to_chars(self, token_index: int) -> tuple[int, int] | None:
        if self.token_to_sequence(token_index) is None:
            return None
        start, end = self._cells.offsets[self._span.start + token_index].tolist()
        return start, end

    def token_to_word(self, token_index: int) -> int | None:
        if self.token_to_sequence(token_index) is None:
            return None
        return int(self._cells.word_ids[self._span.start + token_index])

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> tuple[int, int] | None:
        return self._search(sequence_index).tokens_of_word(word_index)

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> tuple[int, int] | None:
        tokens, offsets = self.word_to_tokens(word_index, sequence_index), self._cells.offsets[self._span]
        return tokens and (int(offsets[tokens[0], 0]), int(offsets[tokens[1] - 1, 1]))

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        return self._search(sequence_index).token_at(char_pos)

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.token_to_word(token)

    def _state(self) -> dict[str, object]:
        """As `tokenizers.Encoding` pickles itself."""
        searches = enumerate(map(self._search, range(self.n_sequences)))
        ranges = {sequence: {"start": search.first, "end": search.stop} for sequence, search in searches}
        names = ("ids", "type_ids", "tokens", "words", "offsets", "special_tokens_mask", "attention_mask")
        overflowing = [row._state() for row in self.overflowing]
        return {name: getattr(self, name) for name in names} | {
            "overflowing": overflowing,
            "sequence_ranges": ranges,
        }

    def to_encoding(self) -> Encoding:
        """A real `tokenizers.Encoding`, for functions that accept nothing else.

        Example:
            >>> from hf_tiktoken import load
            >>> load("gpt2")("Hello world")[0].to_encoding().tokens
            ['Hello', 'Ġworld']
        """
        return _encoding_from(json.dumps(self._state()).encode())

    def __reduce__(self) -> tuple[object, ...]:
        return Encoding, (), json.dumps(self._state()).encode()

    def _edit(self, method: str, *args: object, **kwargs: object) -> None:
        encoding = self.to_encoding()
        getattr(encoding, method)(*args, **kwargs)
        self._cells, self._index, self._span = EncodedCells([encoding]), 0, slice(0, len(encoding))
        self._searches.clear()

    def pad(self, *args: object, **kwargs: object) -> None:
        self._edit("pad", *args, **kwargs)

    def truncate(self, *args: object, **kwargs: object) -> None:
        self._edit("truncate", *args, **kwargs)

    def set_sequence_id(self, sequence_id: int) -> None:
        self._edit("set_sequence_id", sequence_id)


class Rows(Sequence[Row]):
    """What a batch has as its `encodings`. Each Row is made when it is first asked for."""

    def __init__(self, cells: Cells, n_rows: int) -> None:
        self.cells, self._n_rows = cells, n_rows
        self._made: dict[int, Row] = {}

    def __len__(self) -> int:
        return self._n_rows

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        if isinstance(index, slice):
            return [self[row] for row in range(self._n_rows)[index]]
        chosen = operator.index(index) + (self._n_rows if index < 0 else 0)
        if not 0 <= chosen < self._n_rows:
            raise IndexError("list index out of range")
        row = self._made.get(chosen)
        return self._made.setdefault(chosen, Row(self.cells, chosen)) if row is None else row

    def __add__(self, others: Sequence[object]) -> list[object]:
        return [*self, *others]

    def __radd__(self, others: Sequence[object]) -> list[object]:
        return [*others, *self]

    def _is_unedited(self) -> bool:
        return all(row._cells is self.cells for row in self._made.values())

    def __reduce__(self) -> tuple[object, ...]:
        return (Rows, (self.cells, self._n_rows)) if self._is_unedited() else (list, (self[:],))


def cells(batch: Any) -> Cells:
    """The cells of a `BatchEncoding` from any fast tokenizer."""
    rows = batch.encodings
    if rows is None:
        raise ValueError("This batch has no encodings. Use the batch that a fast tokenizer's call returned.")
    return rows.cells if isinstance(rows, Rows) and rows._is_unedited() else EncodedCells(rows)

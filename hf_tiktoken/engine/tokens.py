"""The tokens found in some texts. Ids are at hand; everything else is worked out when it is first read."""

from collections.abc import Callable, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken._support.tokens import FlatTokens, starts_of
from hf_tiktoken.engine.library import SHARED, find_library

Allowed = frozenset[str] | None
"""The special tokens that a text may spell; None for all. The others are read as plain text."""
ShortCall = Callable[[str], Any]
"""Gives the ids of a short string as a list, or their number, and None for whatever it cannot encode."""
WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
"""White space as Unicode and `tokenizers` define it. Python's `isspace` takes four more characters."""
_TRIMMED = "\u0120" + WHITE_SPACE  # the first is how byte-level vocabularies write a space


def margins_of(spellings: Sequence[str]) -> np.ndarray:
    """The spaces at the start and at the end of each token, which trimming takes off its offsets."""
    pairs = [(len(s) - len(s.lstrip(_TRIMMED)), len(s) - len(s.rstrip(_TRIMMED))) for s in spellings]
    return np.array(pairs, np.int32).reshape(-1, 2)


class Tokens:
    """The tokens of some texts, end to end. Text `i` has those at `row_starts[i]:row_starts[i + 1]`.

    `offsets`, `word_ids`, `spellings` (the vocabulary's strings) and `margins` (see `margins_of`) are arrays
    with an entry for each id. `compute(name)` supplies each when it is first read, and must hold all that it
    needs, so that no later edit to the tokenizer or the texts can change the result.
    """

    had_surrogates = False

    def __init__(self, ids: np.ndarray, row_starts: np.ndarray, compute: Callable[[str], np.ndarray]) -> None:
        self.ids, self.row_starts, self._compute = ids, row_starts, compute

    offsets = lazy(lambda self: self._compute("offsets"))
    word_ids = lazy(lambda self: self._compute("word_ids"))
    spellings = lazy(lambda self: self._compute("spellings"))
    margins = lazy(lambda self: self._compute("margins"))

    def flat(self, offsets: bool = False, word_ids: bool = False) -> FlatTokens:
        return FlatTokens(
            self.ids, self.row_starts, self.offsets if offsets else None, self.word_ids if word_ids else None
        )

    def rows_with(self, chosen: np.ndarray) -> list[int]:
        """The rows that hold a token for which `chosen` is true."""
        return np.unique(self.row_starts.searchsorted(np.flatnonzero(chosen), "right") - 1).tolist()

    def replacing(self, **columns: Callable[[], np.ndarray]) -> "Tokens":
        """The same tokens, but with these functions supplying the columns of their names."""
        return Tokens(
            self.ids,
            self.row_starts,
            lambda name: columns[name]() if name in columns else getattr(self, name),
        )

    def with_rows(self, rows: Sequence[int], others: "Tokens") -> "Tokens":
        """A copy in which `rows`, which must be in order, are replaced with the rows of `others`."""
        lengths, is_kept = np.diff(self.row_starts), np.ones(len(self.row_starts) - 1, bool)
        is_kept[rows] = False
        kept = is_kept.repeat(lengths)
        lengths[rows] = np.diff(others.row_starts)
        own = is_kept.repeat(lengths)

        def compute(name: str) -> np.ndarray:
            column = getattr(self, name)
            joined = np.empty((len(own), *column.shape[1:]), column.dtype)
            joined[own], joined[~own] = column[kept], getattr(others, name)
            return joined

        return Tokens(compute("ids"), starts_of(lengths), compute)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles hold the results, not the engine that would work them out."""
        columns = {name: getattr(self, name) for name in ("offsets", "word_ids", "spellings", "margins")}
        return Tokens, (self.ids, self.row_starts, columns.__getitem__)


def as_lists(values: np.ndarray, row_starts: np.ndarray) -> list[list[Any]]:
    """Rows of ints from one column of values, or of (start, end) tuples from two."""
    if library := find_library():
        table = np.ascontiguousarray(values, np.int32).reshape(len(values), values.ndim)
        return library.as_lists(table, row_starts, SHARED)
    items = values.tolist() if values.ndim == 1 else list(zip(*values.T.tolist(), strict=True))
    return [items[start:stop] for start, stop in pairwise(row_starts.tolist())]


def column_of(encodings: Sequence[Any], name: str, dtype: Any = np.int32) -> np.ndarray:
    """One field of some `tokenizers.Encoding` objects, end to end, with -1 for None."""
    values: Any = chain.from_iterable(getattr(encoding, name) for encoding in encodings)
    if name == "tokens":
        return np.array(list(values), object)
    if name == "offsets":
        return np.fromiter(chain.from_iterable(values), dtype).reshape(-1, 2)
    if name in ("word_ids", "sequence_ids"):
        values = [-1 if value is None else value for value in values]
    return np.fromiter(values, dtype)


def from_encodings(encodings: Sequence[Any]) -> Tokens:
    """From the `tokenizers.Encoding` of each text."""

    def compute(name: str) -> np.ndarray:
        column = column_of(encodings, name if name in ("offsets", "word_ids") else "tokens")
        return margins_of(column.tolist()) if name == "margins" else column

    return Tokens(column_of(encodings, "ids"), starts_of(list(map(len, encodings))), compute)

"""Rows of tokens as flat arrays: cutting and joining them, adding BOS and EOS, and packing them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hf_tiktoken._support import texts
from hf_tiktoken._support.tokens import lengths_of, starts_of

OFFSETS = "offset_mapping"
"""The (start, end) of each token, in characters of its document."""
POSITIONS = "position_ids"
"""How many tokens of the same document come before each token in its row."""
LABELS = "labels"
"""The id of each token that a model is to learn, and NOT_LEARNED for the others."""
NOT_LEARNED = -100
_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p99": 99, "max": 100}


class TokenRows(NamedTuple):
    """Row `i` has the tokens `row_starts[i]:row_starts[i + 1]`. It is a document, or a packed block."""

    ids: NDArray[np.int32]
    row_starts: NDArray[np.int64]
    extras: Mapping[str, NDArray[np.int32]] = MappingProxyType({})
    """Other arrays with an entry for each token, by the names of their columns."""

    @property
    def n_rows(self) -> int:
        return len(self.row_starts) - 1

    def split_at_row(self, row: int) -> tuple["TokenRows", "TokenRows"]:
        """The rows before `row`, and the rest. Neither is a copy."""
        row = min(row, self.n_rows)
        return self._split(self.row_starts[row], self.row_starts[: row + 1], self.row_starts[row:])

    def split_at_token(self, token: int) -> tuple["TokenRows", "TokenRows"]:
        """The tokens before `token` as one row, and the rest as another."""
        token = min(token, len(self.ids))
        return self._split(token, np.array([0, token]), np.array([token, len(self.ids)]))

    def _split(
        self, token: int, before: NDArray[np.int64], after: NDArray[np.int64]
    ) -> tuple["TokenRows", "TokenRows"]:
        def part(tokens: slice, row_starts: NDArray[np.int64]) -> TokenRows:
            extras = {name: values[tokens] for name, values in self.extras.items()}
            return TokenRows(self.ids[tokens], row_starts, extras)

        return part(slice(token), before), part(slice(token, None), after - token)


def join_rows(parts: Sequence[TokenRows]) -> TokenRows:
    """The rows of one or more parts, in order."""
    if len(parts) == 1:
        return parts[0]
    return TokenRows(
        np.concatenate([part.ids for part in parts]),
        starts_of(np.concatenate([lengths_of(part.row_starts) for part in parts])),
        {name: np.concatenate([part.extras[name] for part in parts]) for name in parts[0].extras},
    )


class RowQueue:
    """Deals a stream of rows out in portions, which do not depend on how the stream was batched.

    With `cut_anywhere`, rows mean nothing and a portion has exactly the size asked for.
    """

    def __init__(self, batches: Iterable[TokenRows], *, cut_anywhere: bool = False) -> None:
        self._batches, self._cut_anywhere = iter(batches), cut_anywhere
        self._head: TokenRows | None = None

    def has_more(self) -> bool:
        if self._head is None:
            self._head = next(filter(self._is_not_empty, self._batches), None)
        return self._head is not None

    def take(self, n_tokens: int) -> Iterator[TokenRows]:
        """As many rows as fit in `n_tokens`, and at least one."""
        fewest_rows = 1
        while self.has_more():
            assert self._head is not None
            if self._cut_anywhere:
                part, rest = self._head.split_at_token(n_tokens)
            else:
                fitting = int(np.searchsorted(self._head.row_starts, n_tokens, "right")) - 1
                part, rest = self._head.split_at_row(max(fitting, fewest_rows))
            self._head = rest if self._is_not_empty(rest) else None
            n_tokens, fewest_rows = n_tokens - len(part.ids), 0
            if self._is_not_empty(part):
                yield part
            if self._head is not None:
                return

    def _is_not_empty(self, rows: TokenRows) -> bool:
        return bool(len(rows.ids) if self._cut_anywhere else rows.n_rows)


def ends_of_batches(lengths: NDArray[np.int64]) -> Iterator[int]:
    """Where to cut texts of these lengths into batches of a few megabytes."""
    # Each text costs something, so that a run of empty ones also fills a batch.
    starts, end = starts_of(lengths + 8), 0
    while end < len(lengths):
        end = min(int(np.searchsorted(starts, starts[end] + 2 * texts.BATCH_CHARACTERS)), len(lengths))
        yield end


def percentiles(lengths: ArrayLike, counts: ArrayLike | None = None) -> dict[str, int]:
    """For each percentile, the least of `lengths` that so many of them do not exceed. Empty for none.

    `counts` says how often each length occurs, if not once.
    """
    if not np.size(lengths):
        return {}
    weights = None if counts is None else np.asarray(counts)
    found = np.percentile(
        np.asarray(lengths), [*_PERCENTILES.values()], method="inverted_cdf", weights=weights
    )
    return dict(zip(_PERCENTILES, map(int, found), strict=True))


def find_markers(
    ids: NDArray[np.integer], row_starts: NDArray[np.int64], before: Sequence[int], after: Sequence[int]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which rows start with `before`, and which then end with `after`."""

    def holds(marker: Sequence[int], places: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.asarray((ids[places[:, None] + np.arange(len(marker))] == marker).all(axis=1))

    lengths = lengths_of(row_starts)
    has_before = lengths >= len(before)
    has_before[has_before] = holds(before, row_starts[:-1][has_before])
    has_after = lengths - len(before) * has_before >= len(after)
    has_after[has_after] = holds(after, row_starts[1:][has_after] - len(after))
    return has_before, has_after


def surround(
    rows: TokenRows,
    before: Sequence[int],
    after: Sequence[int],
    present: tuple[NDArray[np.bool_], NDArray[np.bool_]] | None = None,
) -> TokenRows:
    """Put these ids around every row, with the offsets (0, 0) that all added tokens have.

    `present` says which rows have each already, as a rendered chat has its BOS, and do not get it again.
    """
    if not before and not after:
        return rows
    needs_before = needs_after = np.ones(rows.n_rows, bool)
    if present:
        needs_before, needs_after = (~has for has in present)
    row_starts = rows.row_starts + starts_of(len(before) * needs_before + len(after) * needs_after)
    ids, is_from_text = np.empty(row_starts[-1], np.int32), np.ones(row_starts[-1], bool)
    for places, marker in (
        (row_starts[:-1][needs_before], before),
        (row_starts[1:][needs_after] - len(after), after),
    ):
        for shift, id_ in enumerate(marker):
            ids[places + shift], is_from_text[places + shift] = id_, False
    ids[is_from_text] = rows.ids
    if OFFSETS not in rows.extras:
        return TokenRows(ids, row_starts)
    # NumPy copies (start, end) much faster as one 64-bit number than as a row of two 32-bit ones.
    pairs = np.zeros(len(ids), np.int64)
    pairs[is_from_text] = np.ascontiguousarray(rows.extras[OFFSETS], np.int32).view(np.int64).ravel()
    return TokenRows(ids, row_starts, {OFFSETS: pairs.view(np.int32).reshape(-1, 2)})


def with_position_ids(rows: TokenRows) -> TokenRows:
    """Number the tokens of each row from 0."""
    firsts = np.repeat(rows.row_starts[:-1].astype(np.int32), lengths_of(rows.row_starts))
    return rows._replace(extras={**rows.extras, POSITIONS: np.arange(len(firsts), dtype=np.int32) - firsts})


def pack(documents: TokenRows, block_size: int) -> TokenRows:
    """The same tokens in rows of `block_size`. What is left over becomes a shorter last row.

    A document that goes on in a new row counts its positions from 0 again: flash attention finds the start of
    each sequence by that 0.
    """
    ids = documents.ids
    rows = TokenRows(ids, np.append(np.arange(0, len(ids), block_size), len(ids)))
    if POSITIONS not in documents.extras:
        return rows
    in_row = np.resize(np.arange(min(block_size, len(ids)), dtype=np.int32), len(ids))
    return rows._replace(extras={POSITIONS: np.minimum(documents.extras[POSITIONS], in_row)})


def pack_stream(batches: Iterable[TokenRows], block_size: int) -> Iterator[TokenRows]:
    """Pack across batches, so that only the very last row can be short."""
    pending: list[TokenRows] = []
    for rows in batches:
        pending.append(rows)
        total = sum(len(part.ids) for part in pending)
        if total >= block_size:
            whole, rest = join_rows(pending).split_at_token(total - total % block_size)
            pending = [rest]
            yield pack(whole, block_size)
    if any(len(part.ids) for part in pending):
        yield pack(join_rows(pending), block_size)

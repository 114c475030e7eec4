"""Putting BOS and EOS around documents, and packing documents into rows of one length."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from hf_tiktoken._support.tokens import lengths_of, starts_of
from hf_tiktoken.corpus.rows import OFFSETS, POSITIONS, TokenRows, join_rows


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

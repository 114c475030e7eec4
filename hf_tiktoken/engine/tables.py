"""What the engine derives from a BPE model. It never changes, and large ones are kept in the disk cache."""

from typing import NamedTuple

import numpy as np

from hf_tiktoken.engine.bpe import Bpe, new_memo
from hf_tiktoken.engine.kernels.structures import (
    ABSENT,
    JUNCTION_BITS,
    MERGE_WINDOW,
    MISSING_BYTE,
    SLACK,
    Junctions,
    Merges,
    MergeSpace,
    Model,
    PairTable,
)
from hf_tiktoken.engine.library import kernels


class ModelTables(NamedTuple):
    content: np.ndarray
    """The bytes of id `i` are `content[starts[i]:starts[i + 1]]`."""
    starts: np.ndarray
    assigned: np.ndarray
    """Whether the model has each id."""
    from_ranks: int
    reachable: np.ndarray
    """The ids that are the merge result of their own bytes."""
    model: Model


def build_tables(bpe: Bpe, from_ranks: bool) -> ModelTables:
    content, starts = bpe.content, bpe.starts
    spelled, lengths = bpe.spelled.astype(np.int32), np.diff(starts)
    merges, reached = _needed_merges(bpe, content, starts, spelled)
    others = spelled[~reached & bpe.whole_first]
    unreachable = new_memo(len(others), lengths[others].sum(), len(others))
    kernels().remember_tokens(content, starts, others, unreachable)
    junctions = Junctions(np.zeros(2**JUNCTION_BITS // 8, np.uint8), np.zeros(2**16, np.uint16))
    kernels().record_junctions(content, starts, junctions)
    model = Model(merges, junctions, unreachable)
    return ModelTables(content, starts, bpe.assigned, int(from_ranks), spelled[reached], model)


def build_pairs(left: np.ndarray, right: np.ndarray, values: np.ndarray) -> PairTable:
    """The table that maps `left[i], right[i]` to `values[i]`. The pairs must differ."""
    left, right, values = (column.astype(np.uint64) for column in (left, right, values))
    entries, buckets = (left << 21 | right) << 22 | values, np.empty(len(left), np.int64)
    size = len(entries) * 9 // 8 + 8
    while True:
        table = PairTable(np.zeros(size // 5, np.uint16), np.full(size, ~np.uint64(0)))
        kernels().find_buckets(table, entries, buckets)
        # The largest buckets are the hardest to place, so they go first.
        order = np.argsort(buckets - (np.bincount(buckets)[buckets] << 32))
        if kernels().fill_pairs(table, entries[order], buckets[order]):
            return table
        size += size // 4


def _needed_merges(
    bpe: Bpe, content: np.ndarray, starts: np.ndarray, spelled: np.ndarray
) -> tuple[Merges, np.ndarray]:
    """The merges that can ever happen, and which of `spelled` they reach.

    Many files list every way to make a token, but only the last step of merging its own bytes is ever taken.
    """
    merges, lengths = _build_merges(bpe.byte_ids, bpe.merges), np.diff(starts)
    last, ids = np.empty(len(spelled), np.int32), np.empty(lengths.max() + SLACK, np.int32)
    kernels().find_last_merges(content, starts, spelled, merges, new_merge_space(len(ids)), ids, last)
    reached = last >= 0
    if len(merges.merged_ids) and lengths.max() <= MERGE_WINDOW:
        merges = _build_merges(bpe.byte_ids, bpe.merges[np.sort(last[reached & (lengths[spelled] > 1)])])
    return merges, reached


def _build_merges(byte_ids: np.ndarray, merges: np.ndarray) -> Merges:
    left, right, merged = merges.T
    byte_of = np.full(MISSING_BYTE + 1, -1, np.int32)
    byte_of[byte_ids] = np.arange(256)
    of_bytes = np.flatnonzero((byte_of[left] >= 0) & (byte_of[right] >= 0))
    byte_pair_ranks = np.full(2**16, ABSENT, np.int32)
    ids_are_ranks = (np.diff(merged) > 0).all()
    ranks, merged_ids = (merged, merged[:0]) if ids_are_ranks else (np.arange(len(merged)), merged)
    byte_pair_ranks[byte_of[left[of_bytes]] + 256 * byte_of[right[of_bytes]]] = ranks[of_bytes]
    pairs = build_pairs(left, right, ranks)
    return Merges(byte_ids.astype(np.int32), byte_pair_ranks, pairs, merged_ids.astype(np.int32))


def new_merge_space(n_bytes: int) -> MergeSpace:
    """Scratch space for merging a part of this size."""
    return MergeSpace(np.empty(4 * n_bytes + 32, np.int64), np.empty(2 * n_bytes + 2, np.int32))

"""Step 4, for short parts: many are merged side by side, one merge of each in every round.

Merging one part is a chain of table look-ups that each wait for the last. Those of different parts do not, so
the processor overlaps them. A part has a row of LANES places: its bytes, between two places that never merge.

For example, if "bc" is the best merge in "abcd", the place of b gets its id and the place of c dies. Then the
merges of a with bc and of bc with d are looked up.
"""

import numpy as np

from hf_tiktoken.engine.kernels.machine import i64, inlined, load64, prefetch, step, u64
from hf_tiktoken.engine.kernels.pairs import pair_key, slot_of, value_at
from hf_tiktoken.engine.kernels.structures import ABSENT, DECLINED, LANES, Lanes, Merges
from hf_tiktoken.engine.kernels.vectors import leading_zeros, least_of_32, trailing_zeros

MAX_BYTES = LANES - 2
PLACE_BITS = 5
NO_MERGE = ABSENT << PLACE_BITS
ONE = u64(1)


@inlined
def fill_row(text: np.ndarray, start: int, n: int, merges: Merges, lanes: Lanes, row: int) -> None:
    first = LANES * row
    for place in range(LANES):
        lanes.ranks[u64(first + place)] = NO_MERGE
    for place in range(1, n + 1):
        pair = load64(text, start + place - 1) & u64(0xFFFF)
        lanes.ids[u64(first + place)] = merges.byte_ids[pair & u64(0xFF)]
        lanes.ranks[u64(first + place)] = merges.byte_pair_ranks[pair] << PLACE_BITS | place
    lanes.ranks[u64(first + n)] = NO_MERGE
    lanes.ids[u64(first)] = lanes.ids[u64(first + n + 1)] = DECLINED
    lanes.live[u64(row)] = (ONE << u64(n + 2)) - ONE


@inlined
def _send_for(merges: Merges, key: np.uint64, place: np.uint64, lookups: np.ndarray, index: int) -> None:
    slot = slot_of(merges.ranks, key)
    prefetch(merges.ranks.entries, slot)
    lookups[u64(3 * index)], lookups[u64(3 * index + 1)], lookups[u64(3 * index + 2)] = key, slot, place


@step
def merge_rows(merges: Merges, lanes: Lanes, n_rows: int) -> None:
    """Merge the rows whose numbers are the first `n_rows` of `lanes.rows`."""
    ids, ranks, live, rows, best, lookups = lanes
    while n_rows:
        # No branch depends on a row, here or below: a finished row is written over by the next.
        kept = 0
        for index in range(n_rows):
            row = rows[u64(index)]
            least = least_of_32(ranks, LANES * i64(row))
            rows[u64(kept)], best[u64(kept)] = row, least
            kept += least < NO_MERGE
        n_rows = kept
        for index in range(n_rows):
            row, least = u64(rows[u64(index)]), u64(best[u64(index)])
            first, rank, left = u64(LANES) * row, least >> u64(PLACE_BITS), least & u64(LANES - 1)
            id_ = i64(merges.merged_ids[rank]) if len(merges.merged_ids) else i64(rank)
            later = live[row] & ~u64(1) << left
            right, following = u64(trailing_zeros(later)), u64(trailing_zeros(later & later - ONE))
            previous = u64(63 - leading_zeros(live[row] & (ONE << left) - ONE))
            live[row] ^= ONE << right
            ids[first + left], ranks[first + right] = id_, NO_MERGE
            _send_for(merges, pair_key(ids[first + previous], id_), first + previous, lookups, 2 * index)
            _send_for(merges, pair_key(id_, ids[first + following]), first + left, lookups, 2 * index + 1)
        for index in range(2 * n_rows):
            key, slot, place = (
                lookups[u64(3 * index)],
                lookups[u64(3 * index + 1)],
                lookups[u64(3 * index + 2)],
            )
            ranks[place] = value_at(merges.ranks, slot, key) << PLACE_BITS | i64(place) & LANES - 1


@inlined
def finish_row(lanes: Lanes, row: int) -> int:
    """Move a merged row's tokens to its front, and count them."""
    first, count = LANES * row, 0
    remaining = lanes.live[u64(row)] ^ ONE
    while remaining & remaining - ONE:
        lanes.ids[u64(first + count)] = lanes.ids[u64(first + trailing_zeros(remaining))]
        remaining &= remaining - ONE
        count += 1
    return count

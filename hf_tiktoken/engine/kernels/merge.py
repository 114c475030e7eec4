"""Step 4 for BPE: merging the parts that have not been seen before.

For example, if "bc" has rank 0 and "ab" rank 1, then a b c d becomes a bc d, and stops unless "abc" or "bcd"
merge.

`merge` takes one part of any length, in O(n log n). That is a chain of table look-ups that each wait for the
last. Those of different parts do not, so `merge_rows` takes many short parts side by side, one merge of each
in every round. There a part has a row of LANES places: its bytes or characters, between two places that
never merge. When b and c merge, the place of b gets the new id and the place of c dies.
"""

import numpy as np

from hf_tiktoken.engine.kernels.machine import i64, inlined, load64, prefetch, step, u64
from hf_tiktoken.engine.kernels.pairs import find_pair, pair_key, slot_of, value_at
from hf_tiktoken.engine.kernels.structures import (
    ABSENT,
    DECLINED,
    LANES,
    MERGE_WINDOW,
    Lanes,
    Merges,
    MergeSpace,
)
from hf_tiktoken.engine.kernels.texts import read_point
from hf_tiktoken.engine.kernels.vectors import leading_zeros, least_of_32, trailing_zeros

WINDOW, OVERLAP = MERGE_WINDOW, 1024


@inlined
def _set_rank(tree: np.ndarray, n_leaves: int, position: int, rank: int) -> None:
    node, least = u64(n_leaves + position), rank << 32 | position
    tree[node] = least
    while node > u64(1):
        least = min(least, tree[node ^ u64(1)])
        node >>= u64(1)
        tree[node] = least


@inlined
def _first_token(text: np.ndarray, position: int, stop: int, merges: Merges) -> tuple[int, int]:
    """The id and width of what merging starts from here: a character of the vocabulary, or else a byte."""
    byte, known = text[u64(position)], merges.character_ids
    if len(known) and byte >= 0xC0:
        point, width = read_point(text, position)
        id_ = i64(known[u64(min(point, len(known) - 1))])
        if id_ != DECLINED and position + width <= stop:
            return id_, width
    return i64(merges.byte_ids[byte]), 1


@step
def merge(
    text: np.ndarray, start: int, n: int, merges: Merges, space: MergeSpace, ids: np.ndarray, at: int
) -> int:
    """Write the ids of `n` (1 or more) bytes from `ids[at]` on, and return how many there are.

    A long part is merged a window at a time, which stays in the processor's cache. By the *neighbour
    invariant*, tokens are the right result if each two neighbours are the result for their own bytes, as
    neighbours within a window are. So each window starts at a token of the one before and must find that
    token again, or else the whole part is merged at once.
    """
    done = count = shared_token = 0
    while True:
        size = min(n - done, WINDOW)
        found = _merge_at_once(text, start + done, size, merges, space, ids, at + count)
        if done and ids[at + count] != shared_token:
            break
        if done + size == n:
            return count + found
        position = 0
        while position < WINDOW - OVERLAP and space.links[2 * position + 1] < WINDOW:
            position, count = space.links[2 * position + 1], count + 1
        if position == 0:
            break
        done, shared_token = done + position, ids[at + count]
    return _merge_at_once(text, start, n, merges, space, ids, at)


@step
def _merge_at_once(
    text: np.ndarray, start: int, n: int, merges: Merges, space: MergeSpace, ids: np.ndarray, at: int
) -> int:
    """A token lives at the position of its first byte, and `links` holds the positions before and after it.
    `tree` is a tournament whose leaf `i` holds the rank of merging token `i` with the next, then `i`. So its
    root, node 1, is the leftmost of the best merges. Node 0 is left holding the rank of the last merge.
    """
    tree, links = space.tree, space.links
    n_leaves = 16
    while n_leaves < n:
        n_leaves *= 2
    for i in range(n_leaves):
        tree[u64(n_leaves + i)] = ABSENT << 32
    position, previous, count = 0, -1, 0
    while position < n:
        ids[u64(at + position)], width = _first_token(text, start + position, start + n, merges)
        if position:
            if len(merges.character_ids):
                rank = find_pair(merges.ranks, ids[u64(at + previous)], ids[u64(at + position)])
            else:
                rank = i64(merges.byte_pair_ranks[load64(text, start + previous) & u64(0xFFFF)])
            tree[u64(n_leaves + previous)] = rank << 32 | previous
        links[u64(2 * position)], links[u64(2 * position + 1)] = previous, position + width
        position, previous, count = position + width, position, count + 1
    for node in range(n_leaves - 1, 0, -1):
        tree[u64(node)] = min(tree[u64(2 * node)], tree[u64(2 * node + 1)])
    tree[0] = 0
    while tree[1] >> 32 != ABSENT:
        rank, left = tree[1] >> 32, tree[1] & 0xFFFFFFFF
        previous, right = i64(links[2 * left]), i64(links[2 * left + 1])
        following = i64(links[u64(2 * right + 1)])
        id_ = ids[u64(at + left)] = merges.merged_ids[u64(rank)] if len(merges.merged_ids) else rank
        links[2 * left + 1], links[u64(2 * following)] = following, left
        # At either end the look-up is made all the same and then masked, which is cheaper than a branch.
        before = find_pair(merges.ranks, ids[u64(at + max(previous, 0))], id_)
        after = find_pair(merges.ranks, id_, ids[u64(at + min(following, n - 1))])
        _set_rank(tree, n_leaves, right, ABSENT)
        _set_rank(tree, n_leaves, max(previous, 0), before)
        _set_rank(tree, n_leaves, left, after | ABSENT & -i64(following == n))
        tree[0], count = rank, count - 1
    position = 0
    for index in range(count):
        ids[u64(at + index)] = ids[u64(at + position)]
        position = links[u64(2 * position + 1)]
    return count


MAX_PLACES = LANES - 2
PLACE_BITS = 5
NO_MERGE = ABSENT << PLACE_BITS
ONE = u64(1)


@inlined
def _send_for(merges: Merges, key: np.uint64, place: np.uint64, lookups: np.ndarray, index: int) -> None:
    slot = slot_of(merges.ranks, key)
    prefetch(merges.ranks.entries, slot)
    lookups[u64(3 * index)], lookups[u64(3 * index + 1)], lookups[u64(3 * index + 2)] = key, slot, place


@inlined
def fill_row(
    text: np.ndarray, start: int, n: int, merges: Merges, lanes: Lanes, row: int, n_lookups: int
) -> int:
    """Returns how many look-ups are now under way, or -1 if the part does not fit."""
    first, n_places = LANES * row, 0
    for place in range(LANES):
        lanes.ranks[u64(first + place)] = NO_MERGE
    if len(merges.character_ids):
        id_, position = DECLINED, start
        while position < start + n:
            if n_places == MAX_PLACES:
                return -1
            before, (id_, width) = id_, _first_token(text, position, start + n, merges)
            if n_places:
                _send_for(merges, pair_key(before, id_), u64(first + n_places), lanes.lookups, n_lookups)
                n_lookups += 1
            position, n_places = position + width, n_places + 1
            lanes.ids[u64(first + n_places)] = id_
    else:
        if n > MAX_PLACES:
            return -1
        for n_places in range(1, n + 1):
            pair = load64(text, start + n_places - 1) & u64(0xFFFF)
            lanes.ids[u64(first + n_places)] = merges.byte_ids[pair & u64(0xFF)]
            lanes.ranks[u64(first + n_places)] = merges.byte_pair_ranks[pair] << PLACE_BITS | n_places
        lanes.ranks[u64(first + n)] = NO_MERGE
    lanes.ids[u64(first)] = lanes.ids[u64(first + n_places + 1)] = DECLINED
    lanes.live[u64(row)] = (ONE << u64(n_places + 2)) - ONE
    return n_lookups


@step
def merge_rows(merges: Merges, lanes: Lanes, n_rows: int, n_lookups: int) -> None:
    """Merge the rows whose numbers are the first `n_rows` of `lanes.rows`."""
    ids, ranks, live, rows, best, lookups = lanes
    while n_rows:
        for index in range(n_lookups):
            key, slot, place = (
                lookups[u64(3 * index)],
                lookups[u64(3 * index + 1)],
                lookups[u64(3 * index + 2)],
            )
            ranks[place] = value_at(merges.ranks, slot, key) << PLACE_BITS | i64(place) & LANES - 1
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
        n_lookups = 2 * n_rows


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

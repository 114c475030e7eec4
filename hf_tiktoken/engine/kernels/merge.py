"""Step 4: byte-pair merging of a part that has not been seen before, in O(n log n).

For example, if "bc" has rank 0 and "ab" rank 1, then a b c d becomes a bc d, and stops unless "abc" or "bcd"
merge.
"""

import numpy as np

from hf_tiktoken.engine.kernels.machine import i64, inlined, load64, step, u64
from hf_tiktoken.engine.kernels.pairs import find_pair
from hf_tiktoken.engine.kernels.structures import ABSENT, MERGE_WINDOW, Merges, MergeSpace

WINDOW, OVERLAP = MERGE_WINDOW, 1024


@inlined
def _set_rank(tree: np.ndarray, n_leaves: int, position: int, rank: int) -> None:
    node, least = u64(n_leaves + position), rank << 32 | position
    tree[node] = least
    while node > u64(1):
        least = min(least, tree[node ^ u64(1)])
        node >>= u64(1)
        tree[node] = least


@step
def merge(
    text: np.ndarray, start: int, n: int, merges: Merges, space: MergeSpace, ids: np.ndarray, at: int
) -> int:
    """Write the ids of `n` (1 or more) bytes from `ids[at]` on, and return how many there are.

    A long part is merged a window at a time, which stays in the processor's cache. Tokens are the right
    result if each two neighbours are the result for their own bytes, as neighbours within a window are. So
    each window starts at a token of the one before and must find that token again, or else the whole part
    is merged at once.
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
    for i in range(n):
        ids[u64(at + i)] = merges.byte_ids[text[u64(start + i)]]
        rank = i64(merges.byte_pair_ranks[load64(text, start + i) & u64(0xFFFF)])
        tree[u64(n_leaves + i)] = (rank if i < n - 1 else ABSENT) << 32 | i
        links[u64(2 * i)], links[u64(2 * i + 1)] = i - 1, i + 1
    for node in range(n_leaves - 1, 0, -1):
        tree[u64(node)] = min(tree[u64(2 * node)], tree[u64(2 * node + 1)])
    tree[0], count = 0, n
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

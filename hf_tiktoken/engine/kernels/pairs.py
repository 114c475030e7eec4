"""A fixed hash table from a pair of numbers to a third: the merges, and the edges of the added tokens' trie."""

import numpy as np

from hf_tiktoken.engine.kernels.jit import GOLDEN, inlined, kernel, u64

# An entry is left (21 bits), right (21 bits) and value (22 bits). All ones is an empty entry.
ABSENT = 2**22 - 1


def build_pairs(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The table that maps `left[i], right[i]` to `i`."""
    table = np.full(2 ** (2 * len(left) + 1).bit_length(), ~u64(0))
    _fill(table, left.astype(np.int32), right.astype(np.int32))
    return table


@inlined
def _slot_of(table: np.ndarray, key: np.uint64) -> np.uint64:
    """Where the key is, or where it would go."""
    mask = u64(len(table) - 1)
    slot = (key * GOLDEN >> u64(38)) & mask
    while table[slot] >> u64(22) != key and table[slot] != ~u64(0):
        slot = (slot + u64(1)) & mask
    return slot


@kernel
def _fill(table: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    for index in range(len(left)):
        key = u64(left[index]) << u64(21) | u64(right[index])
        table[_slot_of(table, key)] = key << u64(22) | u64(index)


@inlined
def find_pair(table: np.ndarray, left: int, right: int) -> int:
    """The pair's value, or ABSENT."""
    return np.int64(table[_slot_of(table, u64(left) << u64(21) | u64(right))] & u64(ABSENT))

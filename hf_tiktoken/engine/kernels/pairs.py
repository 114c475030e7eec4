"""A fixed hash table from a pair of numbers to a third. It holds the merges, and the edges of tries."""

import numpy as np

from hf_tiktoken.engine.kernels.jit import GOLDEN, i64, inlined, kernel, u64

# An entry is left (21 bits), right (21 bits) and value (22 bits). All ones is an empty entry.
ABSENT = 2**22 - 1
EMPTY = ~u64(0)
MAX_EVICTIONS = 500


def build_pairs(left: np.ndarray, right: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The table that maps `left[i], right[i]` to `values[i]`. The pairs must differ."""
    entries = (left.astype(u64) << u64(21) | right.astype(u64)) << u64(22) | values.astype(u64)
    table = np.full(2 ** int(2.2 * len(left) + 1).bit_length(), EMPTY)
    while not _fill(table, entries):
        table = np.full(2 * len(table), EMPTY)
    return table


@inlined
def _slots(table: np.ndarray, key: np.uint64) -> tuple[np.uint64, np.uint64]:
    """A key is in one of two slots (cuckoo hashing), so a look-up is two loads at once and no branch."""
    mask, hashed = u64(len(table) - 1), key * GOLDEN
    return hashed >> u64(38) & mask, (hashed ^ hashed >> u64(32)) * GOLDEN >> u64(38) & mask


@kernel
def _fill(table: np.ndarray, entries: np.ndarray) -> bool:
    for entry in entries:
        slot, evictions = _slots(table, entry >> u64(22))[0], 0
        while entry != EMPTY and evictions < MAX_EVICTIONS:
            entry, table[slot] = table[slot], entry
            first, second = _slots(table, entry >> u64(22))
            slot, evictions = first ^ second ^ slot, evictions + 1
        if entry != EMPTY:
            return False
    return True


@inlined
def find_pair(table: np.ndarray, left: int, right: int) -> int:
    """The pair's value, or ABSENT."""
    key = u64(left) << u64(21) | u64(right)
    first, second = _slots(table, key)
    # Taking the key away leaves a small number only where it matched.
    return i64(min(table[first] ^ key << u64(22), table[second] ^ key << u64(22), u64(ABSENT)))

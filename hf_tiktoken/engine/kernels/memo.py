"""A bounded hash table from bytes of any length to their ids."""

from typing import NamedTuple

import numpy as np

from hf_tiktoken.engine.kernels.jit import GOLDEN, i64, inlined, load64, load_bytes, step, store64, u64

ENTRIES, USED = 0, 1
HEADER = 2


class Memo(NamedTuple):
    slots: np.ndarray
    """The high half of a hash, then where the record starts; 0 if empty. At most half are in use."""
    records: np.ndarray
    """After [ENTRIES] and [USED], records of: byte count, id count, the bytes in words of eight, the ids."""


def new_memo(n_entries: int, n_bytes: int, n_ids: int) -> Memo:
    """Has room for entries that hold this much in all."""
    slots = np.zeros(2 ** (2 * n_entries + 1).bit_length(), np.uint64)
    return Memo(slots, np.zeros(HEADER + 4 * n_entries + n_bytes // 4 + n_ids + 1, np.int32))


@inlined
def hash_bytes(text: np.ndarray, start: int, n: int) -> np.uint64:
    hashed = u64(n)
    for offset in range(0, n, 8):
        hashed = (hashed ^ load_bytes(text, start + offset, n - offset)) * GOLDEN
        hashed ^= hashed >> u64(32)
    return hashed * GOLDEN


@inlined
def _first_slot(memo: Memo, hashed: np.uint64) -> np.uint64:
    return hashed >> u64(38) & u64(len(memo.slots) - 1)


@inlined
def recall(
    memo: Memo, hashed: np.uint64, text: np.ndarray, start: int, n: int, ids: np.ndarray, at: int
) -> int:
    """Write the remembered ids from `ids[at]` on. Returns how many; 0 if these bytes are not in the memo."""
    slots, records = memo
    slot = _first_slot(memo, hashed)
    while slots[slot]:
        record = i64(slots[slot] & u64(0xFFFFFFFF))
        if slots[slot] >> u64(32) == hashed >> u64(32) and records[record] == n:
            differences, cursor = u64(0), record + 2
            for offset in range(0, n, 8):
                differences |= load64(records, cursor) ^ load_bytes(text, start + offset, n - offset)
                cursor += 2
            if not differences:
                for index in range(records[record + 1]):
                    ids[u64(at + index)] = records[u64(cursor + index)]
                return records[record + 1]
        slot = (slot + u64(1)) & u64(len(slots) - 1)
    return 0


@step
def remember(
    memo: Memo, hashed: np.uint64, text: np.ndarray, start: int, n: int, ids: np.ndarray, at: int, count: int
) -> None:
    """Add bytes that are not in the memo. A full memo starts afresh, which keeps memory flat."""
    slots, records = memo
    size = 2 + 2 * ((n + 7) // 8) + count
    if 2 * records[ENTRIES] + 2 > len(slots) or HEADER + records[USED] + size > len(records):
        for index in range(len(slots)):
            slots[index] = 0
        records[ENTRIES] = records[USED] = 0
    record = HEADER + records[USED]
    records[record], records[record + 1] = n, count
    for offset in range(0, n, 8):
        store64(records, record + 2 + offset // 4, load_bytes(text, start + offset, n - offset))
    for index in range(count):
        records[record + size - count + index] = ids[at + index]
    records[ENTRIES] += 1
    records[USED] += size
    slot = _first_slot(memo, hashed)
    while slots[slot]:
        slot = (slot + u64(1)) & u64(len(slots) - 1)
    slots[slot] = hashed >> u64(32) << u64(32) | u64(record)

"""The two caches from a part's bytes to its ids.

That for short parts starts out holding the vocabulary. An entry is four words: 15 bytes and their count, then
4 ids with their count in the top bits. A bucket is two entries, newest first, in one line of the processor's
cache. For example, the key of " the" is the words 0x65687420 and 4 << 56.

A `Memo` holds parts of any length. For example, once the 20 bytes of "internationalization" are remembered
with two ids, `recall` writes those two.
"""

import numpy as np

from hf_tiktoken.engine.kernels.machine import (
    GOLDEN,
    i64,
    inlined,
    kernel,
    load64,
    load_bytes,
    prefetch,
    step,
    store64,
    u64,
)
from hf_tiktoken.engine.kernels.structures import (
    BLOCK_MISSES,
    BLOCK_PARTS,
    BOUNDARY,
    CACHE_ENTRY_WORDS,
    ENTRIES,
    FLAGS_SHIFT,
    I32,
    I64,
    MEMO_HEADER,
    PREFETCHED,
    STARTS_WORD,
    U8,
    U64,
    USED,
    Block,
    Memo,
)

KEY_BYTES, ENTRY_IDS, ENTRY, BUCKET = 15, 4, CACHE_ENTRY_WORDS, 2 * CACHE_ENTRY_WORDS
COUNT_SHIFT = u64(61)
_SECOND_MULTIPLIER = u64(0xC2B2AE3D27D4EB4F)
_KEY_MASKS = np.array([divmod(256 ** min(n, KEY_BYTES) - 1, 2**64)[::-1] for n in range(KEY_BYTES + 2)], u64)


@inlined
def _key(text: np.ndarray, start: int, n: int) -> tuple[np.uint64, np.uint64]:
    """Parts that are too long get a count that no entry has."""
    count = u64(min(n, KEY_BYTES + 1))
    low, high = load64(text, start) & _KEY_MASKS[count, 0], load64(text, start + 8) & _KEY_MASKS[count, 1]
    return low, high | count << u64(56)


@inlined
def _bucket(cache: np.ndarray, low: np.uint64, high: np.uint64) -> np.uint64:
    return ((low ^ high * _SECOND_MULTIPLIER) * GOLDEN >> u64(42)) & u64(len(cache) - BUCKET)


@inlined
def _insert(cache: np.ndarray, low: np.uint64, high: np.uint64, first: np.uint64, second: np.uint64) -> None:
    bucket = _bucket(cache, low, high)
    for offset, word in enumerate((low, high, first, second)):
        cache[bucket + u64(ENTRY + offset)] = cache[bucket + u64(offset)]
        cache[bucket + u64(offset)] = word


@inlined
def add_entry(
    cache: np.ndarray, text: np.ndarray, start: int, n: int, ids: np.ndarray, at: int, count: int
) -> None:
    low, high = _key(text, start, n)
    second = load64(ids, at + 2) & ~u64(0) >> u64(3) | u64(count) << COUNT_SHIFT
    _insert(cache, low, high, load64(ids, at), second)


@kernel
def seed_cache(content: U8, starts: I64, tokens: I32, cache: U64) -> None:
    """Enter each token as its own result. The rarest go first, so that common ones are those that stay."""
    for index in range(len(tokens) - 1, -1, -1):
        token, later = tokens[index], tokens[max(index - 24, 0)]
        low, high = _key(content, starts[later], starts[later + 1] - starts[later])
        prefetch(cache, _bucket(cache, low, high))
        n = starts[token + 1] - starts[token]
        # Markers must miss, although their bytes are tokens too.
        if n <= KEY_BYTES and content[starts[token]] < BOUNDARY:
            low, high = _key(content, starts[token], n)
            _insert(cache, low, high, u64(token), u64(1) << COUNT_SHIFT)
    # A boundary between split steps needs no attention, so it may hit, with no ids.
    _insert(cache, u64(BOUNDARY), u64(1) << u64(56), u64(0), u64(0))


@inlined
def _prepare(
    text: np.ndarray, parts: np.ndarray, first: int, n: int, cache: np.ndarray, keys: np.ndarray
) -> None:
    """Work out the keys of some parts, and send for their buckets."""
    start = i64(parts[u64(first)] >> 1)
    for index in range(n):
        stop = i64(parts[u64(first + index + 1)] >> 1)
        low, high = _key(text, start, stop - start)
        bucket, start = _bucket(cache, low, high), stop
        prefetch(cache, bucket)
        keys[u64(3 * index)], keys[u64(3 * index + 1)], keys[u64(3 * index + 2)] = low, high, bucket


@step
def find_hits(
    text: np.ndarray, parts: np.ndarray, first: int, n_parts: int, cache: np.ndarray, block: Block
) -> tuple[int, int, int]:
    """Look up a block of parts from `first` on. Returns where it ends, and the sizes of its hits and misses.

    No branch depends on a part. Four ids and a miss are always written, and what is not needed is written
    over.
    """
    keys, hits, misses = block.keys, block.hits, block.misses
    n_hits = n_misses = 0
    base, stop = first, min(first + BLOCK_PARTS, n_parts)
    while base < stop and n_misses < BLOCK_MISSES:
        n = min(PREFETCHED, stop - base)
        _prepare(text, parts, base, n, cache, keys)
        for index in range(n):
            low, high, entry = keys[u64(3 * index)], keys[u64(3 * index + 1)], keys[u64(3 * index + 2)]
            entry += u64(ENTRY) * u64(cache[entry] ^ low | cache[entry + u64(1)] ^ high != u64(0))
            missed = i64(cache[entry] ^ low | cache[entry + u64(1)] ^ high != u64(0))
            flags, second = u64(parts[u64(base + index)] & STARTS_WORD), cache[entry + u64(3)]
            store64(hits, n_hits, cache[entry + u64(2)] | flags << u64(FLAGS_SHIFT))
            store64(hits, n_hits + 2, second)
            misses[u64(n_misses)] = (base + index) << 32 | n_hits
            n_misses += missed
            n_hits += i64(second >> COUNT_SHIFT) & missed - 1
        base += n
    return base, n_hits, n_misses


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
def send_for(memo: Memo, hashed: np.uint64) -> None:
    prefetch(memo.slots, _first_slot(memo, hashed))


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
    """Add an entry, even if it is there already. A full memo starts afresh, which keeps memory flat."""
    slots, records = memo
    size = 2 + 2 * ((n + 7) // 8) + count
    if 2 * records[ENTRIES] + 2 > len(slots) or MEMO_HEADER + records[USED] + size > len(records):
        for index in range(len(slots)):
            slots[index] = 0
        records[ENTRIES] = records[USED] = 0
    record = MEMO_HEADER + records[USED]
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

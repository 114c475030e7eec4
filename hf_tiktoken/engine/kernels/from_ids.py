"""Step 5: what follows from the ids and their flags alone. Each is computed only when it is asked for."""

import numpy as np

from hf_tiktoken.engine.kernels.jit import i64, kernel, load64, store64, u64
from hf_tiktoken.engine.kernels.lookup import HAS_PREFIX_SPACE, STARTS_WORD


def character_counts(content: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """For each id, twice the characters that it starts, plus one if it begins inside a character."""
    continuing = content & 0xC0 == 0x80
    started = np.concatenate([[0], np.cumsum(~continuing)])
    starts, lengths = spans.T
    return (2 * (started[starts + lengths] - started[starts]) + continuing[starts]).astype(np.int32)


@kernel
def fill_offsets(
    ids: np.ndarray, flags: np.ndarray, row_starts: np.ndarray, counts: np.ndarray, offsets: np.ndarray
) -> None:
    for row in range(len(row_starts) - 1):
        position = 0
        for index in range(u64(row_starts[row]), u64(row_starts[row + 1])):
            count = counts[u64(ids[index])]
            start = position - (count & 1)
            position += (count >> 1) - (flags[index] & HAS_PREFIX_SPACE != 0)
            # A prefix space that is a token by itself is placed on the character after it.
            offsets[index, 0], offsets[index, 1] = start, max(position, start + 1)


@kernel
def fill_word_ids(flags: np.ndarray, row_starts: np.ndarray, word_ids: np.ndarray) -> None:
    for row in range(len(row_starts) - 1):
        word = -1
        for index in range(u64(row_starts[row]), u64(row_starts[row + 1])):
            word += flags[index] & STARTS_WORD
            word_ids[index] = word


@kernel
def fill_bytes(
    ids: np.ndarray,
    row_starts: np.ndarray,
    spans: np.ndarray,
    content: np.ndarray,
    text: np.ndarray,
    row_ends: np.ndarray,
) -> int:
    """Write the bytes of the rows, skipping unknown ids. Returns their size; `text` may prove too small."""
    size = 0
    for row in range(len(row_starts) - 1):
        for index in range(u64(row_starts[row]), u64(row_starts[row + 1])):
            id_ = u64(ids[index])
            if id_ < u64(len(spans)):
                start, n = i64(spans[id_, 0]), i64(spans[id_, 1])
                if size + n + 16 <= len(text):
                    for offset in range(0, n, 16):
                        store64(text, size + offset, load64(content, start + offset))
                        store64(text, size + offset + 8, load64(content, start + offset + 8))
                size += n
        row_ends[row] = size
    return size

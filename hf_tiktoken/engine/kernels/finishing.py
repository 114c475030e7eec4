"""Step 5: offsets, word ids and unknown characters; and the way back from ids to bytes.

Where the text was not changed, offsets follow from the ids of a byte-level model. For example, if "a猫" is
the tokens "a", the first two bytes of 猫 and its last byte, they start 1, 1 and 0 characters, and the last
begins inside one. So their offsets are (0, 1), (1, 2) and (1, 2).

Otherwise they are traced. If "ﬁx" was normalized to "fix", its bytes have the origins 0, 0 and 1. So the
tokens "f" and "ix" have the offsets (0, 1) and (0, 2).
"""

import numpy as np

from hf_tiktoken.engine.kernels import cpython
from hf_tiktoken.engine.kernels.machine import (
    i64,
    inlined,
    kernel,
    kernel_with_gil,
    load64,
    load_bytes,
    prefetch,
    step,
    store64,
    u64,
)
from hf_tiktoken.engine.kernels.passes import next_marker
from hf_tiktoken.engine.kernels.structures import (
    ADDED_TOKEN,
    ADDED_TOKEN_WIDTH,
    BOUNDARY,
    DECLINED,
    FIRST_STAND_IN,
    HAS_PREFIX_SPACE,
    I32,
    I64,
    SLACK,
    STARTS_WORD,
    U8,
    U32,
    WIDE,
    WORDPIECE,
    I32Table,
    Model,
    Object,
    Output,
    TextBuffer,
    TokenBytes,
    Unknowns,
)
from hf_tiktoken.engine.kernels.vectors import bytes_between, copy_8, count_ones

AHEAD = 32
# For each byte, how many of its bits are set up to each one.
_RUNNING_COUNTS = (np.arange(256)[:, None] >> np.arange(8) & 1).cumsum(axis=1).astype(np.int32).ravel()


@step
def number_characters(source: TextBuffer, size: int, first: int) -> None:
    """A byte's origin is at first its character's place in the row. The first row starts at `first`."""
    (text, origins), start, origin = source, 0, first - 1
    while start < size:
        stop = next_marker(text, start) + 1
        for base in range(start, stop, 64):
            starts = ~bytes_between(text, base, 0x80, 0xBF)
            for offset in range(0, 64, 8):
                eight = starts >> u64(offset) & u64(0xFF)
                copy_8(_RUNNING_COUNTS, u64(8) * eight, origins, base + offset, origin)
                origin += count_ones(eight)
        start, origin = stop, -1


@step
def trace_offsets(source: TextBuffer, parts: np.ndarray, model: Model, output: Output, count: int) -> None:
    """Lay the tokens end to end along the text, and read the origins of their ends."""
    (text, origins), (ids, flags, offsets, _), widths = source, output, model.widths
    position = part = 0
    for index in range(u64(count)):
        token = ids[index]
        prefetch(widths, ids[index + u64(AHEAD)])
        n = i64(widths[u64(min(token, len(widths) - 1))])
        if n == WIDE:
            n = model.starts[token + 1] - model.starts[token]
        while text[u64(position)] >= BOUNDARY and text[u64(position)] != ADDED_TOKEN:
            position += 1
        if text[u64(position)] == ADDED_TOKEN:
            n = ADDED_TOKEN_WIDTH
        elif model.kind == WORDPIECE:
            # A later token of a word is written with "##". The unknown token covers a whole word.
            n -= model.subwords.prefix_bytes & (flags[index] & STARTS_WORD) - 1
            if token == model.unknowns.id and (index + 1 == count or flags[index + u64(1)] & STARTS_WORD):
                while parts[u64(part)] >> 1 <= position:
                    part += 1
                n = i64(parts[u64(part)] >> 1) - position
        offsets[index, 0], offsets[index, 1] = origins[u64(position)], origins[u64(position + n - 1)] + 1
        position += n


@inlined
def _end_of_unknown(output: Output, index: int, row_stop: int, unknowns: Unknowns) -> int:
    """The stand-ins from `index` up to here are one character, or a run of them if the model fuses those."""
    stop = index + 1
    while stop < row_stop and FIRST_STAND_IN <= output.ids[stop] < DECLINED:
        starts_character = output.ids[stop] & 0xC0 != 0x80
        if output.flags[stop] & STARTS_WORD or (starts_character and not unknowns.fuses):
            break
        stop += 1
    return stop


@step
def replace_stand_ins(output: Output, n_rows: int, unknowns: Unknowns, has_offsets: int) -> int:
    """Put the unknown token, or byte tokens, in place of stand-ins. Returns the new number of ids."""
    (ids, flags, offsets, row_starts), index, count = output, 0, 0
    for row in range(n_rows):
        row_stop = row_starts[row + 1]
        while index < row_stop:
            token, stop, first = ids[u64(index)], index + 1, count
            flags[u64(count)] = flags[u64(index)]
            if not FIRST_STAND_IN <= token < DECLINED:
                ids[u64(count)], count = token, count + 1
            elif len(unknowns.byte_ids):
                stop = _end_of_unknown(output, index, row_stop, unknowns)
                for place in range(index, stop):
                    ids[count], count = unknowns.byte_ids[ids[place] & 0xFF], count + 1
            else:
                stop = _end_of_unknown(output, index, row_stop, unknowns)
                ids[count], count = unknowns.id, count + 1
            if has_offsets:
                start, end = offsets[u64(index), 0], offsets[u64(stop - 1), 1]
                for place in range(u64(first), u64(count)):
                    offsets[place, 0], offsets[place, 1] = start, end
            index = stop
        row_starts[row + 1] = count
    return count


@kernel
def count_characters(tokens: TokenBytes, counts: I32) -> None:
    """For each id, twice the characters that it starts, plus one if it begins inside a character."""
    for id_ in range(len(counts)):
        start, n = i64(tokens.spans[id_, 0]), i64(tokens.spans[id_, 1])
        count = 2 * n + i64(n > 0 and tokens.content[start] & 0xC0 == 0x80)
        for offset in range(0, n, 8):
            word = load_bytes(tokens.content, start + offset, n - offset)
            count -= 2 * count_ones(word & ~(word << u64(1)) & u64(0x8080808080808080))  # bytes of 10xxxxxx
        counts[id_] = count


@kernel
def fill_offsets(ids: I32, flags: U8, row_starts: I64, counts: I32, offsets: I32Table) -> None:
    for row in range(len(row_starts) - 1):
        position = 0
        for index in range(u64(row_starts[row]), u64(row_starts[row + 1])):
            count = counts[u64(ids[index])]
            start = position - (count & 1)
            position += (count >> 1) - (flags[index] & HAS_PREFIX_SPACE != 0)
            # A prefix space that is a token by itself is placed on the character after it.
            offsets[index, 0], offsets[index, 1] = start, max(position, start + 1)


@kernel
def fill_word_ids(flags: U8, row_starts: I64, word_ids: I32) -> None:
    for row in range(len(row_starts) - 1):
        word = -1
        for index in range(u64(row_starts[row]), u64(row_starts[row + 1])):
            word += flags[index] & STARTS_WORD
            word_ids[index] = word


@inlined
def _append_token(id_: int, tokens: TokenBytes, text: np.ndarray, size: int) -> int:
    """Returns the new size, even if `text` is too small to be written to. An unknown id adds nothing."""
    if u64(id_) >= u64(len(tokens.spans)):
        return size
    start, n = i64(tokens.spans[u64(id_), 0]), i64(tokens.spans[u64(id_), 1])
    if size + n + SLACK <= len(text):
        offset = 0
        while True:
            store64(text, size + offset, load64(tokens.content, start + offset))
            store64(text, size + offset + 8, load64(tokens.content, start + offset + 8))
            offset += 16
            if offset >= n:
                break
    return size + n


@kernel
def fill_bytes(ids: U32, row_starts: I64, tokens: TokenBytes, text: U8, text_starts: I64) -> int:
    """Write the bytes of the rows and where each starts. Returns their size; `text` may prove too small."""
    size = text_starts[0] = 0
    for row in range(len(row_starts) - 1):
        for index in range(u64(row_starts[row]), u64(row_starts[row + 1])):
            size = _append_token(ids[index], tokens, text, size)
        text_starts[row + 1] = size
    return size


_REPLACE = np.frombuffer(b"replace\0", np.uint8)


@kernel_with_gil
def decode_list(
    tokens: TokenBytes, numbers: I64, text: U8, strict: int, as_bytes: int, ids: Object
) -> Object:
    """A list of ints as a string or bytes. None if it is anything else, or too long for the scratch arrays.

    With `strict`, an id that has no bytes also gives None.
    """
    if cpython.field(ids, cpython.TYPE) != cpython.list_type():
        return cpython.none()
    items, size = cpython.items_of(ids), 0
    if len(items) >= len(numbers):
        return cpython.none()
    overflow = i64(numbers.ctypes.data) + 8 * len(items)
    for index in range(len(items)):
        if cpython.field(items[index], cpython.TYPE) != cpython.int_type():
            return cpython.none()
        numbers[index] = cpython.int_value((items[index], overflow))
        if u64(numbers[index]) >> u64(32):
            return cpython.none()
        prefetch(tokens.spans, 2 * numbers[index])
    for index in range(len(items)):
        before, size = size, _append_token(numbers[index], tokens, text, size)
        if strict and size == before:
            return cpython.none()
    if size + SLACK > len(text):
        return cpython.none()
    if as_bytes:
        return cpython.new_bytes((i64(text.ctypes.data), size))
    return cpython.decode_utf8((i64(text.ctypes.data), size, i64(_REPLACE.ctypes.data)))

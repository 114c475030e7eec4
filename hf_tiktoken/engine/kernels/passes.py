"""What the passes of step 1 share. Each reads one buffer of text and writes it, changed, to another.

A pass returns the size of what it wrote, UNCHANGED if it had nothing to write, or NO_ROOM. Where the buffers
have origins, each byte that it writes gets the origin of the character that it comes from.
"""

import numpy as np

from hf_tiktoken.engine.kernels.machine import i64, inlined, load64, store64, u64
from hf_tiktoken.engine.kernels.structures import (
    ADDED_TOKEN,
    ADDED_TOKEN_WIDTH,
    BOUNDARY,
    END,
    NO_ROOM,
    ROW_END,
    SLACK,
    UNCHANGED,
    TextBuffer,
)
from hf_tiktoken.engine.kernels.texts import read_character
from hf_tiktoken.engine.kernels.vectors import bytes_between, copy_8, trailing_zeros

_ZEROS = np.zeros(8, np.int32)


@inlined
def has_room(target: TextBuffer, size: int) -> bool:
    return size + SLACK <= len(target.content)


@inlined
def carry(source: TextBuffer, start: int, stop: int, target: TextBuffer, written: int) -> int:
    """Append a stretch as it is. Returns the new size."""
    for offset in range(0, stop - start, 16):
        store64(target.content, written + offset, load64(source.content, start + offset))
        store64(target.content, written + offset + 8, load64(source.content, start + offset + 8))
    if len(source.origins):
        for offset in range(0, stop - start, 8):
            copy_8(source.origins, start + offset, target.origins, written + offset, 0)
    return written + stop - start


@inlined
def inherit(source: TextBuffer, position: int, target: TextBuffer, written: int, n: int) -> int:
    """Count `n` new bytes as coming from the character at `position`. Returns the new size."""
    if len(source.origins):
        origin = i64(source.origins[u64(position)])
        for offset in range(0, n, 8):
            copy_8(_ZEROS, 0, target.origins, written + offset, origin)
    return written + n


@inlined
def insert(
    content: np.ndarray,
    start: int,
    n: int,
    source: TextBuffer,
    position: int,
    target: TextBuffer,
    written: int,
) -> int:
    """Append `n` bytes of `content` in place of the character at `position`. Returns the new size."""
    for offset in range(0, n, 8):
        store64(target.content, written + offset, load64(content, start + offset))
    return inherit(source, position, target, written, n)


@inlined
def finish(source: TextBuffer, copied: int, size: int, target: TextBuffer, written: int) -> int:
    """The result of a pass that has dealt with the text up to `copied`, and leaves the rest as it is."""
    if not copied:
        return UNCHANGED
    return (
        carry(source, copied, size, target, written) if has_room(target, written + size - copied) else NO_ROOM
    )


@inlined
def write_token(
    token: int, source: TextBuffer, start: int, stop: int, target: TextBuffer, written: int
) -> int:
    """Append a marker that stands for `token` in place of a stretch. Returns the new size."""
    target.content[written] = ADDED_TOKEN
    for digit in range(1, ADDED_TOKEN_WIDTH):
        target.content[written + digit] = 0x80 | token >> 6 * (digit - 1) & 0x3F
    written = inherit(source, start, target, written, 1)
    return inherit(source, stop - 1, target, written, ADDED_TOKEN_WIDTH - 1)


@inlined
def token_at(text: np.ndarray, position: int) -> int:
    """The id, with its flags, that the marker at `position` holds."""
    token = 0
    for digit in range(1, ADDED_TOKEN_WIDTH):
        token |= i64(text[position + digit] & 0x3F) << 6 * (digit - 1)
    return token


@inlined
def in_ranges(text: np.ndarray, position: int, ranges: np.ndarray) -> np.uint64:
    """A bit for each of 64 bytes that is in one of four ranges, each given as its first and last byte."""
    found = u64(0)
    for index in range(4):
        found |= bytes_between(text, position, i64(ranges[2 * index]), i64(ranges[2 * index + 1]))
    return found


@inlined
def next_in_ranges(text: np.ndarray, position: int, size: int, ranges: np.ndarray) -> int:
    """The next place with such a byte, or `size`."""
    while position < size:
        found = in_ranges(text, position, ranges)
        if found:
            return min(position + trailing_zeros(found), size)
        position += 64
    return size


@inlined
def next_marker(text: np.ndarray, position: int) -> int:
    """There always is one, since the text ends with ROW_END."""
    while True:
        found = bytes_between(text, position, BOUNDARY, ROW_END)
        if found:
            return position + trailing_zeros(found)
        position += 64


@inlined
def start_of_previous(text: np.ndarray, position: int) -> int:
    """Where the character or marker before `position`, which must not be 0, starts."""
    position -= 1
    while text[position] & 0xC0 == 0x80:
        position -= 1
    return position


@inlined
def read_unit(text: np.ndarray, position: int, classes: np.ndarray) -> tuple[int, int]:
    """As `read_character`, but a table of just 256 classes takes each byte for a character."""
    byte = text[u64(position)]
    if len(classes) == 256 and byte < BOUNDARY:
        return classes[byte], 1
    return read_character(text, position, classes)


@inlined
def character_before(text: np.ndarray, position: int, classes: np.ndarray) -> tuple[int, int]:
    """Its class and width."""
    return read_character(text, start_of_previous(text, position), classes) if position else (END, 0)

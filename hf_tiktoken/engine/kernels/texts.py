"""Step 0: copy the texts of a chunk into one buffer of UTF-8, straight from where Python or Arrow keeps them.

For example, ["a", "é"] becomes the bytes 61 FF C3 A9 FF, where FF is ROW_END.
"""

import numpy as np

from hf_tiktoken.engine.kernels import cpython
from hf_tiktoken.engine.kernels.machine import (
    array_at,
    copy_bytes,
    i64,
    inlined,
    kernel_with_gil,
    load64,
    prefetch_address,
    step,
    store64,
    u64,
)
from hf_tiktoken.engine.kernels.structures import (
    ADDED_TOKEN,
    ADDED_TOKEN_WIDTH,
    ADDRESS,
    END,
    HAS_SURROGATE,
    LENGTH,
    ROW_END,
    UTF8,
    WIDTH,
    I64Table,
    Object,
)
from hf_tiktoken.engine.kernels.vectors import narrow_16

_COMPACT, _ASCII = 1 << 5, 1 << 6
_RUN = 16


@inlined
def locate_string(text: int, ascii_header: int) -> tuple[int, int, int]:
    """Its address, length and width. The address is 0 unless it is a plain `str`.

    `ascii_header` is the bytes before the characters of an ASCII string, which depends on Python's version.
    """
    if cpython.field(text, cpython.TYPE) != cpython.str_type():
        return 0, 0, 0
    state, length = cpython.field(text, cpython.STRING_STATE), cpython.field(text, cpython.SIZE)
    if not state & _COMPACT:
        return 0, 0, 0
    if state & _ASCII:
        return text + ascii_header, length, UTF8
    return text + (72 if ascii_header == 48 else 56), length, state >> 2 & 7


@kernel_with_gil
def locate_strings(texts: Object, ascii_header: int, table: I64Table) -> int:
    """Fill a row for each item of the list `texts`. Returns their total length; -1 if one is no `str`."""
    items, total = cpython.items_of(texts), 0
    for row in range(len(table)):
        prefetch_address(items[min(row + 16, len(table) - 1)])
        address, length, width = locate_string(items[row], ascii_header)
        if not address:
            return -1
        table[row, ADDRESS], table[row, LENGTH], table[row, WIDTH] = address, length, width
        total += length
    return total


@inlined
def write_character(point: int, text: np.ndarray, size: int) -> int:
    """Append a code point as UTF-8. Returns the new size."""
    last, middle = 0x80 | point & 0x3F, 0x80 | point >> 6 & 0x3F
    if point >= 0x10000:
        word = 0xF0 | point >> 18 | (0x80 | point >> 12 & 0x3F) << 8 | middle << 16 | last << 24
        store64(text, size, u64(word))
        return size + 4
    # Masks in place of branches, which text that mixes widths would keep mispredicting.
    wide, wider = -i64(point >= 0x80), -i64(point >= 0x800)
    two, three = 0xC0 | point >> 6 | last << 8, 0xE0 | point >> 12 | middle << 8 | last << 16
    store64(text, size, u64(point & ~wide | two & wide & ~wider | three & wider))
    return size + 1 - wide - wider


@step
def _append_characters(points: np.ndarray, text: np.ndarray, size: int) -> int:
    surrogates = 0
    for first in range(0, len(points), _RUN):
        stop = min(first + _RUN, len(points))
        if stop - first == _RUN and narrow_16(points, first, text, size):
            size += _RUN
            continue
        for index in range(u64(first), u64(stop)):
            point = i64(points[index])
            size = write_character(point, text, size)
            surrogates |= point >> 11 == 0xD800 >> 11
    return HAS_SURROGATE if surrogates else size


@inlined
def append_text(address: int, length: int, width: int, text: np.ndarray, size: int) -> int:
    """Append one text and ROW_END. Returns the new size, or HAS_SURROGATE."""
    if width == UTF8:
        size = copy_bytes(array_at(address, length, np.uint8), 0, length, text, size)
    elif width == 1:
        size = _append_characters(array_at(address, length, np.uint8), text, size)
    elif width == 2:
        size = _append_characters(array_at(address, length, np.uint16), text, size)
    else:
        size = _append_characters(array_at(address, length, np.uint32), text, size)
    if size == HAS_SURROGATE:
        return size
    text[size] = ROW_END
    return size + 1


@inlined
def read_point(text: np.ndarray, position: int) -> tuple[int, int]:
    """The code point and width of a character, which must not be a marker."""
    word = i64(load64(text, position))
    first = word & 0xFF
    if first < 0x80:
        return first, 1
    low = (word >> 2 & 0xFC0) | (word >> 16 & 0x3F)
    if first < 0xE0:
        return (first & 0x1F) << 6 | low >> 6, 2
    if first < 0xF0:
        return (first & 0x0F) << 12 | low, 3
    return (first & 0x07) << 18 | low << 6 | word >> 24 & 0x3F, 4


@inlined
def read_wide_character(text: np.ndarray, position: int, classes: np.ndarray) -> tuple[int, int]:
    """The class and width of a character that is not ASCII. A marker has the class END."""
    word = i64(load64(text, position))
    first = word & 0xFF
    low = (word >> 2 & 0xFC0) | (word >> 16 & 0x3F)
    if first < 0xE0:
        return classes[u64((first & 0x1F) << 6 | low >> 6)], 2
    if first < 0xF0:
        return classes[u64((first & 0x0F) << 12 | low)], 3
    if first < 0xF8:
        return classes[u64((first & 0x07) << 18 | low << 6 | word >> 24 & 0x3F)], 4
    return END, ADDED_TOKEN_WIDTH if first == ADDED_TOKEN else 1


@inlined
def read_character(text: np.ndarray, position: int, classes: np.ndarray) -> tuple[int, int]:
    byte = text[u64(position)]
    return (classes[byte], 1) if byte < 0x80 else read_wide_character(text, position, classes)

"""Reads the vocabulary and merges of a tokenizer.json, which takes Python longer than most jobs take.

For example, {"vocab": {"a": 7}} has the strings "vocab", a key at depth 1, and "a", at depth 2 with the
number 7.
"""

import numpy as np

from hf_tiktoken.engine.kernels.caches import hash_bytes, recall, remember, send_for
from hf_tiktoken.engine.kernels.machine import i64, inlined, kernel
from hf_tiktoken.engine.kernels.structures import (
    DEPTH,
    I32,
    I64,
    ID_BITS,
    NO_KEY,
    NO_NUMBER,
    NUMBER,
    PLACE,
    STOP,
    U8,
    I32Table,
    Memo,
)
from hf_tiktoken.engine.kernels.texts import write_character

QUOTE, BACKSLASH, COMMA, COLON, SPACE, ZERO, LETTER_U = b'"\\,: 0u'
OPEN_OBJECT, CLOSE_OBJECT = b"{}"
"""The brackets of a list differ from these only in the bit of SPACE."""
AHEAD = 8
_ESCAPED = np.zeros(256, np.uint8)
_ESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX = np.full(256, -(2**20), np.int64)
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


@inlined
def _escaped_point(text: np.ndarray, position: int) -> int:
    """Of the escape with four hexadecimal digits at `position`; negative if there is none."""
    if position + 6 > len(text) or text[position] != BACKSLASH or text[position + 1] != LETTER_U:
        return -1
    point = 0
    for digit in text[position + 2 : position + 6]:
        point = 16 * point + i64(_HEX[digit])
    return point


@inlined
def _read_string(text: np.ndarray, position: int, content: np.ndarray, size: int) -> tuple[int, int]:
    """From after the opening quote. Returns the place of the closing one, or -1, and the new size."""
    while position + 1 < len(text) and text[position] != QUOTE:
        if text[position] != BACKSLASH:
            content[size], size, position = text[position], size + 1, position + 1
        elif _ESCAPED[text[position + 1]]:
            content[size], size, position = _ESCAPED[text[position + 1]], size + 1, position + 2
        else:
            point, position = _escaped_point(text, position), position + 6
            if point >> 10 == 0xD800 >> 10 and _escaped_point(text, position) >> 10 == 0xDC00 >> 10:
                point = 0x10000 + ((point & 0x3FF) << 10 | _escaped_point(text, position) & 0x3FF)
                position += 6
            if point < 0 or point >> 11 == 0xD800 >> 11:
                return -1, size
            size = write_character(point, content, size)
    return (position if position + 1 < len(text) else -1), size


@kernel
def read_json_strings(text: U8, content: U8, table: I32Table) -> int:
    """Write the strings end to end, and a row of the table for each. Counts them; -1 for faulty JSON."""
    position = size = count = depth = 0
    follows_value = follows_key = False
    while position < len(text):
        byte = text[position]
        if byte == COMMA or byte == COLON:  # noqa: SIM109 (Numba compiles `in` to a loop)
            follows_key = byte == COLON and count > 0
            if not follows_value:
                return -1
            if follows_key:
                table[count - 1, NUMBER] = NO_NUMBER
            follows_value = False
        elif byte > SPACE and byte | SPACE == CLOSE_OBJECT:
            depth, follows_value = depth - 1, True
        elif byte > SPACE:
            if follows_value:
                return -1
            if byte | SPACE == OPEN_OBJECT:
                depth += 1
            elif byte == QUOTE:
                table[count, PLACE], table[count, DEPTH], table[count, NUMBER] = position, depth, NO_KEY
                position, size = _read_string(text, position + 1, content, size)
                if position < 0:
                    return -1
                table[count, STOP], count = size, count + 1
            else:
                position, number = _read_literal(text, position)
                if follows_key:
                    table[count - 1, NUMBER] = number
            follows_value, follows_key = byte | SPACE != OPEN_OBJECT, False
        position += 1
    return -1 if depth else count


@inlined
def _read_literal(text: np.ndarray, position: int) -> tuple[int, int]:
    """The place of its last byte, and its value, capped above every id; NO_NUMBER unless it is all digits."""
    number = 0
    while position < len(text) and text[position] > SPACE:
        if text[position] == COMMA or text[position] | SPACE == CLOSE_OBJECT:
            break
        digit = i64(text[position]) - ZERO
        number = min(10 * number + digit, 2**ID_BITS) if number >= 0 and 0 <= digit <= 9 else NO_NUMBER
        position += 1
    return position - 1, number


@kernel
def remember_spellings(content: U8, starts: I64, ids: I32, memo: Memo) -> None:
    for index in range(len(ids)):
        start, n = starts[index], starts[index + 1] - starts[index]
        remember(memo, hash_bytes(content, start, n), content, start, n, ids, index, i64(1))


@kernel
def recall_spellings(content: U8, starts: I64, stops: I64, memo: Memo, ids: I32) -> int:
    """Write the id of each stretch of `content`. Returns whether the memo has them all."""
    for index in range(len(ids)):
        later = min(index + AHEAD, len(ids) - 1)
        send_for(memo, hash_bytes(content, starts[later], stops[later] - starts[later]))
        start, n = starts[index], stops[index] - starts[index]
        if not recall(memo, hash_bytes(content, start, n), content, start, n, ids, index):
            return False
    return True

"""Step 1, the pass that replaces added tokens with markers.

For example, with the added token <s>, "<s>hi" becomes ADDED_TOKEN, the id, "hi". Every later step treats a
marker as the end of a text.
"""

import numpy as np

from hf_tiktoken.engine.kernels.machine import inlined, load64, step, u64
from hf_tiktoken.engine.kernels.pairs import find_pair
from hf_tiktoken.engine.kernels.passes import (
    carry,
    character_before,
    finish,
    has_room,
    in_ranges,
    write_token,
)
from hf_tiktoken.engine.kernels.structures import (
    ABSENT,
    ADDED_TOKEN_WIDTH,
    AS_TEXT,
    LSTRIP,
    NO_ROOM,
    NO_TOKEN,
    RSTRIP,
    SINGLE_WORD,
    SPACE_CHARACTER,
    WORD_CHARACTER,
    TextBuffer,
    Trie,
)
from hf_tiktoken.engine.kernels.texts import read_character
from hf_tiktoken.engine.kernels.vectors import trailing_zeros


@inlined
def _longest_token(text: np.ndarray, start: int, trie: Trie) -> tuple[int, int]:
    """Its id with its flags, and its end. The walk stops at the latest at ROW_END, which no token holds."""
    token, end, position, node = NO_TOKEN, start + 1, start, 0
    while True:
        byte = text[u64(position)]
        edge = node if trie.onward[u64(node)] == byte else find_pair(trie.edges, node, byte)
        if edge == ABSENT:
            return token, end
        position, node = position + 1, edge + 1
        if trie.tokens[u64(node)] != NO_TOKEN:
            token, end = trie.tokens[u64(node)], position


@inlined
def _next_opener(text: np.ndarray, position: int, size: int, trie: Trie) -> int:
    """The next place where an added token could start, or `size`."""
    while position < size:
        found = in_ranges(text, position, trie.ranges)
        while found:
            place = position + trailing_zeros(found)
            if trie.openers[load64(text, place) & u64(0xFFFF)]:
                return min(place, size)
            found &= found - u64(1)
        position += 64
    return size


@step
def mark_added_tokens(source: TextBuffer, size: int, trie: Trie, target: TextBuffer) -> int:
    """Replace the leftmost longest matches."""
    text, kinds = source.content, trie.character_kinds
    end = copied = written = 0
    while True:
        start = _next_opener(text, end, size, trie)
        if start == size:
            return finish(source, copied, size, target, written)
        token, end = _longest_token(text, start, trie)
        if token == NO_TOKEN or token & AS_TEXT:
            continue
        if token & SINGLE_WORD and (
            character_before(text, start, kinds)[0] == WORD_CHARACTER
            or read_character(text, end, kinds)[0] == WORD_CHARACTER
        ):
            continue
        # A token keeps LSTRIP or RSTRIP only if it does take in white space on that side.
        found = token & LSTRIP - 1
        while (
            token & LSTRIP and start > copied and character_before(text, start, kinds)[0] == SPACE_CHARACTER
        ):
            start, found = start - character_before(text, start, kinds)[1], found | LSTRIP
        while token & RSTRIP and read_character(text, end, kinds)[0] == SPACE_CHARACTER:
            end, found = end + read_character(text, end, kinds)[1], found | RSTRIP
        if not has_room(target, written + start - copied + ADDED_TOKEN_WIDTH):
            return NO_ROOM
        written = carry(source, copied, start, target, written)
        written, copied = write_token(found, source, start, end, target, written), end

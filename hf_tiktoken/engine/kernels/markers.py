"""Step 1: mark added tokens and prefix spaces in the text, with bytes that UTF-8 never uses."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hf_tiktoken.engine.kernels.jit import inlined, step, u64
from hf_tiktoken.engine.kernels.pairs import ABSENT, build_pairs, find_pair

ROW_END = 0xFF
ADDED_TOKEN = 0xFE
"""Followed by four continuation bytes that hold the id, six bits each."""
PREFIX_SPACE = 0xFD
"""Followed by a space that the caller's text does not have."""
ADDED_TOKEN_WIDTH = 5
NO_TOKEN, SKIPPED = -1, -2
SCAN_BLOCK = 128


class Trie(NamedTuple):
    """Node 0 is the root, and edge `i` leads to node `i + 1`."""

    openers: np.ndarray
    """Whether a token starts with this byte."""
    opener_range: tuple[int, int]
    edges: np.ndarray
    ids: np.ndarray
    """The token that ends at each node; SKIPPED for one that is to be read as plain text."""


def build_trie(tokens: Mapping[str, int]) -> Trie:
    children: dict[tuple[int, int], int] = {}
    ids = {}
    for token, id_ in tokens.items():
        node = 0
        for byte in token.encode():
            node = children.setdefault((node, byte), len(children) + 1)
        ids[node] = id_
    parents, labels = np.array(list(children), np.int32).reshape(-1, 2).T
    openers = np.zeros(256, bool)
    openers[labels[parents == 0]] = True
    ids_by_node = np.array([ids.get(node, NO_TOKEN) for node in range(len(children) + 1)], np.int32)
    span = int(labels[parents == 0].min(initial=0xFF)), int(labels[parents == 0].max(initial=0))
    return Trie(openers, span, build_pairs(parents, labels, np.arange(len(labels))), ids_by_node)


@inlined
def _longest_token(text: np.ndarray, start: int, trie: Trie) -> tuple[int, int]:
    """Its id and its end. The walk stops at the latest at ROW_END, which no token holds."""
    id_, end, position = NO_TOKEN, start + 1, start
    edge = find_pair(trie.edges, 0, text[position])
    while edge != ABSENT:
        position += 1
        if trie.ids[edge + 1] != NO_TOKEN:
            id_, end = trie.ids[edge + 1], position
        edge = find_pair(trie.edges, edge + 1, text[position])
    return id_, end


@inlined
def _next_opener(text: np.ndarray, position: int, size: int, trie: Trie) -> int:
    low, high = trie.opener_range
    while position < size:
        # This test of a whole block compiles to a few vector instructions.
        nearest, stop = np.uint8(0xFF), min(position + SCAN_BLOCK, size)
        for index in range(u64(position), u64(stop)):
            nearest = min(nearest, np.uint8(text[index] - low))
        if nearest <= high - low:
            for ahead in range(position, stop):
                if trie.openers[text[u64(ahead)]]:
                    return ahead
        position += SCAN_BLOCK
    return size


@inlined
def _copy(text: np.ndarray, start: int, stop: int, marked: np.ndarray, size: int) -> int:
    for index in range(stop - start):
        marked[u64(size + index)] = text[u64(start + index)]
    return size + stop - start


@step
def mark_added_tokens(text: np.ndarray, size: int, trie: Trie, marked: np.ndarray) -> int:
    """Replace the leftmost longest matches. Returns the size of `marked`, or 0 if nothing matched."""
    position = copied = written = 0
    while True:
        position = _next_opener(text, position, size, trie)
        if position == size:
            break
        id_, end = _longest_token(text, position, trie)
        if id_ >= 0:
            written = _copy(text, copied, position, marked, written)
            marked[written] = ADDED_TOKEN
            for digit in range(1, ADDED_TOKEN_WIDTH):
                marked[written + digit] = 0x80 | id_ >> 6 * (digit - 1) & 0x3F
            written += ADDED_TOKEN_WIDTH
            copied = end
        position = end
    return _copy(text, copied, size, marked, written) if written else 0


@inlined
def added_token_at(text: np.ndarray, position: int) -> int:
    id_ = 0
    for digit in range(1, ADDED_TOKEN_WIDTH):
        id_ |= (text[position + digit] & 0x3F) << 6 * (digit - 1)
    return id_


@step
def add_prefix_spaces(text: np.ndarray, size: int, continues: bool, marked: np.ndarray) -> int:
    """Put a space before each stretch of text that follows a row end or an added token and has none."""
    written, stretch_start = 0, -1 if continues else 0
    for position in range(size):
        byte = text[position]
        if byte >= ADDED_TOKEN:
            stretch_start = position + (1 if byte == ROW_END else ADDED_TOKEN_WIDTH)
        elif position == stretch_start and byte != 0x20:
            marked[written], marked[written + 1] = PREFIX_SPACE, 0x20
            written += 2
        marked[written] = byte
        written += 1
    return written

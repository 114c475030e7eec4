"""Runs the steps over one chunk of text, in buffers that are used again for the next."""

from typing import NamedTuple

import numpy as np

from hf_tiktoken.engine.kernels.jit import kernel
from hf_tiktoken.engine.kernels.lookup import Caches, Model, Output, look_up
from hf_tiktoken.engine.kernels.markers import ADDED_TOKEN_WIDTH, Trie, add_prefix_spaces, mark_added_tokens
from hf_tiktoken.engine.kernels.merge import MergeSpace, merge_space
from hf_tiktoken.engine.kernels.split import Splitter, split

SLACK = 32
"""Kernels read and write whole words, so every buffer of bytes or ids has this much spare room at its end."""


class Rules(NamedTuple):
    tries: tuple[Trie, Trie]
    """Added tokens that match before normalization, then those that match after it."""
    add_prefix_space: bool
    splitter: Splitter
    model: Model


class Buffers(NamedTuple):
    text: np.ndarray
    spare_text: np.ndarray
    parts: np.ndarray
    space: MergeSpace
    output: Output


def new_buffers(n_bytes: int) -> Buffers:
    """Sized for the worst case, in which every other byte is an added token. Untouched pages cost nothing."""
    n_marked, n_parts = ADDED_TOKEN_WIDTH * n_bytes + SLACK, 2 * n_bytes + SLACK
    output = Output(np.empty(n_parts, np.int32), np.empty(n_parts, np.uint8), np.empty(n_bytes + 1, np.int64))
    texts = np.empty(n_marked, np.uint8), np.empty(n_marked, np.uint8)
    return Buffers(*texts, np.empty(n_parts, np.uint32), merge_space(n_bytes), output)


@kernel
def encode_chunk(size: int, continues: bool, rules: Rules, caches: Caches, buffers: Buffers) -> int:
    """Encode `buffers.text[:size]`: rows of valid UTF-8, each followed by ROW_END. Counts the ids."""
    text, spare = buffers.text, buffers.spare_text
    for trie in rules.tries:
        marked_size = mark_added_tokens(text, size, trie, spare) if len(trie.ids) > 1 else 0
        if marked_size:
            text, spare, size = spare, text, marked_size
    if rules.add_prefix_space:
        text, size = spare, add_prefix_spaces(text, size, continues, spare)
    n_parts = split(text, size, rules.splitter, buffers.parts)
    return look_up(text, buffers.parts, n_parts, rules.model, caches, buffers.space, buffers.output)

"""Divides a batch into chunks that fit the processor's cache and can be encoded on different cores."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hf_tiktoken.engine.cutting import KeepsCuts, first_cut
from hf_tiktoken.engine.kernels.structures import LENGTH
from hf_tiktoken.engine.texts import characters_in, length_in, part_of, read_part

CHUNK_CHARACTERS = 2**17
MAX_TEXT_CHARACTERS = 2**31 - 1
"""Offsets are 32-bit."""
SEARCH_CHARACTERS = 512


class TextChunk(NamedTuple):
    """Some whole texts, or a stretch of one long text."""

    table: np.ndarray
    first: int = 0
    """How many characters of its text come before it."""
    joins_word: bool = False
    """Whether it starts in the middle of a piece."""
    is_unfinished: bool = False


def divide(table: np.ndarray, steps: Sequence[KeepsCuts]) -> Iterator[TextChunk]:
    if table[:, LENGTH].max() > MAX_TEXT_CHARACTERS:
        raise ValueError(f"A text has more than {MAX_TEXT_CHARACTERS:,} characters. Divide it.")
    ends, first = np.cumsum(table[:, LENGTH] + 1), 0
    while first < len(table):
        stop = int(ends.searchsorted((ends[first - 1] if first else 0) + CHUNK_CHARACTERS, "right"))
        if stop > first:
            yield TextChunk(table[first:stop])
        else:
            yield from _divide_text(table[first], steps)
        first = max(stop, first + 1)


def _divide_text(row: np.ndarray, steps: Sequence[KeepsCuts]) -> Iterator[TextChunk]:
    start, first, joins_word, length = 0, 0, False, row.item(LENGTH)
    for wanted in range(CHUNK_CHARACTERS, length - SEARCH_CHARACTERS, CHUNK_CHARACTERS):
        window = read_part(row, wanted, wanted + SEARCH_CHARACTERS)
        if cut := first_cut(window, steps, alone=False):
            stop = wanted + length_in(row, window[: cut[0]])
            yield TextChunk(part_of(row, start, stop), first, joins_word, True)
            start, first, joins_word = stop, first + characters_in(row, start, stop), cut[1]
    yield TextChunk(part_of(row, start, length), first, joins_word)

"""Divides a batch into chunks that fit the processor's cache and can be encoded on different cores."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from hf_tiktoken.pattern.charsets import code_points

CHUNK_CHARACTERS = 2**17
MAX_CHUNK_ROWS = 2**15
MAX_TEXT_CHARACTERS = 2**31 - 1
"""Offsets are 32-bit."""
SEARCH_CHARACTERS = 512


class Chunk(NamedTuple):
    texts: Sequence[str]
    span: slice | None = None
    """The part to encode, for a single long text. Slicing is left to the thread that does so."""


class Cutter:
    """Finds places where a long text can be cut without changing its tokens."""

    def __init__(self, classes: np.ndarray, safe_cuts: np.ndarray, added_tokens: Sequence[str]) -> None:
        self._classes, self._safe = classes, safe_cuts
        self._inside_tokens = {token[i : i + 2] for token in added_tokens for i in range(len(token) - 1)}
        self._endings = {token[-1] for token in added_tokens}

    def spans(self, text: str) -> Iterator[slice]:
        if len(text) > MAX_TEXT_CHARACTERS:
            raise ValueError(f"A text has more than {MAX_TEXT_CHARACTERS:,} characters. Divide it.")
        start = 0
        for wanted in range(CHUNK_CHARACTERS, len(text) - SEARCH_CHARACTERS, CHUNK_CHARACTERS):
            window = text[wanted : wanted + SEARCH_CHARACTERS]
            classes = self._classes[code_points(window)]
            for place in np.flatnonzero(self._safe[classes[:-1], classes[1:]]):
                # An added token at the cut would hide from the next chunk that a prefix space is due.
                if (
                    window[place : place + 2] not in self._inside_tokens
                    and window[place] not in self._endings
                ):
                    yield slice(start, start := wanted + int(place) + 1)
                    break
        yield slice(start, len(text))


def is_one_chunk(texts: Sequence[str]) -> bool:
    if len(texts) == 1:
        return len(texts[0]) <= CHUNK_CHARACTERS
    return len(texts) < 300 and sum(map(len, texts)) <= CHUNK_CHARACTERS


def divide(texts: Sequence[str], cutter: Cutter) -> Iterator[Chunk]:
    """Lazy, so that a string is first touched just before it is encoded, while other threads are busy."""
    first, guess = 0, 1024
    while first < len(texts):
        candidates = texts[first : first + guess]
        n_rows = len(candidates)
        size = sum(map(len, candidates))
        # Aim a little short, so that most chunks are counted only once.
        guess = 1 + n_rows * CHUNK_CHARACTERS * 7 // 8 // max(size, 1)
        if size > CHUNK_CHARACTERS:
            n_rows = bisect_right(list(accumulate(map(len, candidates))), CHUNK_CHARACTERS)
        if n_rows:
            yield Chunk(candidates[:n_rows])
        else:
            yield from (Chunk(candidates[:1], span) for span in cutter.spans(candidates[0]))
        first, guess = first + max(n_rows, 1), min(guess, MAX_CHUNK_ROWS)


def estimated_characters(texts: Sequence[str]) -> int:
    sample = texts[:: len(texts) // 64 + 1]
    return sum(map(len, sample)) * len(texts) // len(sample)

"""Divides a batch into chunks that fit the processor's cache and can be encoded on different cores."""

import os
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import NamedTuple, TypeVar

import numpy as np

from hf_tiktoken.pattern.automaton import Automaton
from hf_tiktoken.pattern.charsets import code_points

CHUNK_CHARACTERS = 2**16
SEARCH_CHARACTERS = 512
MAX_THREADS = 8
Result = TypeVar("Result")


class Chunk(NamedTuple):
    texts: Sequence[str]
    span: slice | None = None
    """The part to encode, for a single long text. Slicing is left to the thread that does so."""


class Cutter:
    """Finds places where a long text can be cut without changing its tokens."""

    def __init__(self, automaton: Automaton, added_tokens: Sequence[str]) -> None:
        self._classes, self._safe = automaton.classes, automaton.safe_cuts()
        self._inside_tokens = {token[i : i + 2] for token in added_tokens for i in range(len(token) - 1)}
        self._endings = {token[-1] for token in added_tokens}

    def spans(self, text: str) -> Iterator[slice]:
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


def divide(texts: Sequence[str], cutter: Cutter) -> list[Chunk]:
    ends = list(accumulate(map(len, texts), initial=0))
    chunks, first = [], 0
    while first < len(texts):
        stop = bisect_right(ends, ends[first] + CHUNK_CHARACTERS, first) - 1
        if stop > first:
            chunks.append(Chunk(texts[first:stop]))
        else:
            chunks += [Chunk([texts[first]], span) for span in cutter.spans(texts[first])]
        first = max(stop, first + 1)
    return chunks


def _n_threads() -> int:
    if os.environ.get("TOKENIZERS_PARALLELISM", "1").lower() in ("", "0", "f", "false", "n", "no", "off"):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MAX_THREADS)


def in_parallel(work: Callable[[Chunk], Result], chunks: list[Chunk]) -> list[Result]:
    """Threads last for one call, so a fork never inherits a pool whose threads are gone."""
    n_threads = min(_n_threads(), len(chunks) // 2) if len(chunks) > 3 else 1
    if n_threads == 1:
        return [work(chunk) for chunk in chunks]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(work, chunks))

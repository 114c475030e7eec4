"""Divides a batch into chunks that fit the processor's cache and can be encoded on different cores."""

import os
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, chain, islice
from typing import NamedTuple, TypeVar

import numpy as np

from hf_tiktoken.pattern.charsets import code_points

CHUNK_CHARACTERS = 2**17
MAX_CHUNK_ROWS = 2**15
SEARCH_CHARACTERS = 512
MAX_THREADS = 8
Result = TypeVar("Result")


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
    return len(texts) < 32 and sum(map(len, texts)) <= CHUNK_CHARACTERS


def divide(texts: Sequence[str], cutter: Cutter) -> Iterator[Chunk]:
    """Lazy, so that a string is first touched just before it is encoded, while other threads are busy."""
    first, guess = 0, 1024
    while first < len(texts):
        candidates = texts[first : first + guess]
        n_rows = len(candidates)
        if sum(map(len, candidates)) > CHUNK_CHARACTERS:
            n_rows = bisect_right(list(accumulate(map(len, candidates))), CHUNK_CHARACTERS)
        if n_rows:
            yield Chunk(candidates[:n_rows])
        else:
            yield from (Chunk(candidates[:1], span) for span in cutter.spans(candidates[0]))
        first, guess = first + max(n_rows, 1), min(n_rows + n_rows // 2 + 16, MAX_CHUNK_ROWS)


def _n_threads() -> int:
    if os.environ.get("TOKENIZERS_PARALLELISM", "1").lower() in ("", "0", "f", "false", "n", "no", "off"):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MAX_THREADS)


def in_parallel(work: Callable[[Chunk], Result], chunks: Iterator[Chunk]) -> list[tuple[Chunk, Result]]:
    """Threads last for one call, so a fork never inherits a pool whose threads are gone."""
    head = list(islice(chunks, _n_threads()))
    if len(head) < 2:
        return [(chunk, work(chunk)) for chunk in chain(head, chunks)]
    waiting, lock, stopped, results = enumerate(chain(head, chunks)), threading.Lock(), threading.Event(), {}

    def take_turns() -> None:
        try:
            while not stopped.is_set():
                with lock:
                    index, chunk = next(waiting, (0, None))
                if chunk:
                    results[index] = chunk, work(chunk)
                else:
                    return
        finally:
            stopped.set()  # after an error or Ctrl-C, the others stop too

    with ThreadPoolExecutor(len(head) - 1) as pool:
        helpers = [pool.submit(take_turns) for _ in head[1:]]
        take_turns()
    for helper in helpers:
        helper.result()
    return [results[index] for index in range(len(results))]

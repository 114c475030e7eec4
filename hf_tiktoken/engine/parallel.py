"""Encodes chunks on several cores and gathers their tokens in order."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice

import numpy as np

from hf_tiktoken.engine.chunks import Chunk

MAX_THREADS = 8
MIN_RESERVED, MAX_RESERVED = 2**22, 2**28
Encoded = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Ids, their flags, and row starts."""


def _n_threads() -> int:
    if os.environ.get("TOKENIZERS_PARALLELISM", "1").lower() in ("", "0", "f", "false", "n", "no", "off"):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MAX_THREADS)


class _Gatherer:
    """Fresh memory is slow, so for a large job each thread copies its tokens straight to their final place.

    What does not fit the room that was reserved is joined on at the end.
    """

    def __init__(self, room: int) -> None:
        room = min(room, MAX_RESERVED) if room >= MIN_RESERVED else 0
        self._columns: tuple[np.ndarray, ...] = np.empty(room, np.int32), np.empty(room, np.uint8)
        self._row_starts = [np.zeros(1, np.int64)]
        self._early: dict[int, tuple[Chunk, Encoded]] = {}
        self._left_over: list[Encoded] = []
        self._lock = threading.Lock()
        self._next_index = self._n_tokens = self._n_placed = 0

    def add(self, index: int, chunk: Chunk, encoded: Encoded) -> None:
        with self._lock:
            self._early[index] = chunk, encoded
            placed = list(self._place_those_in_turn())
        for start, encoded in placed:
            for column, values in zip(self._columns, encoded, strict=False):
                column[start : start + len(values)] = values

    def _place_those_in_turn(self) -> Iterator[tuple[int, Encoded]]:
        while self._next_index in self._early:
            chunk, encoded = self._early.pop(self._next_index)
            start = self._n_tokens
            self._next_index, self._n_tokens = self._next_index + 1, start + len(encoded[0])
            if chunk.span is None or chunk.span.stop == len(chunk.texts[0]):
                self._row_starts.append(encoded[2][1:] + start)
            if self._n_tokens <= len(self._columns[0]):
                self._n_placed = self._n_tokens
                yield start, encoded
            else:
                self._left_over.append(encoded)

    def result(self) -> Encoded:
        for column in self._columns:
            column.resize(self._n_placed, refcheck=False)
        ids, flags = self._columns
        if self._left_over:
            ids = np.concatenate([ids, *(encoded[0] for encoded in self._left_over)])
            flags = np.concatenate([flags, *(encoded[1] for encoded in self._left_over)])
        return ids, flags, np.concatenate(self._row_starts)


def encode_in_parallel(encode: Callable[..., Encoded], chunks: Iterator[Chunk], room: int) -> Encoded:
    """`encode` takes a chunk's fields. `room` is a generous guess at the number of tokens.

    Threads last for one call, so a fork never inherits a pool whose threads are gone.
    """
    head = list(islice(chunks, _n_threads()))
    waiting, gatherer = enumerate(chain(head, chunks)), _Gatherer(room)
    lock = threading.Lock()
    errors: list[BaseException] = []

    def take_turns() -> None:
        try:
            while not errors:
                with lock:
                    index, chunk = next(waiting, (0, None))
                if chunk is None:
                    return
                gatherer.add(index, chunk, encode(*chunk))
        except BaseException as error:  # Ctrl-C too
            errors.append(error)

    helpers = []
    # No thread can start while Python shuts down, or past the system's limit. Then this one does the work.
    with suppress(RuntimeError):
        for _ in head[1:]:
            (helper := threading.Thread(target=take_turns)).start()
            helpers.append(helper)
    take_turns()
    for helper in helpers:
        helper.join()
    if errors:
        raise errors[0]
    return gatherer.result()

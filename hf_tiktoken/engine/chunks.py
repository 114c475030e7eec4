"""Divides a batch into chunks that fit the processor's cache, and encodes them on several cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from hf_tiktoken.engine.cutting import KeepsCuts, first_cut
from hf_tiktoken.engine.kernels.structures import LENGTH, Output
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


MAX_THREADS = 8
NO_OFFSETS = np.zeros((0, 2), np.int32)
MIN_RESERVED, MAX_RESERVED = 2**22, 2**28


def _n_threads() -> int:
    """The two variables mean what they mean to `tokenizers`."""
    if os.environ.get("TOKENIZERS_PARALLELISM", "1").lower() in ("", "0", "f", "false", "n", "no", "off"):
        return 1
    wanted = os.environ.get("RAYON_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min((int(wanted) if wanted.isdecimal() else 0) or cores, MAX_THREADS)


def copy_of(output: Output) -> Output:
    ids, flags, offsets, row_starts = output
    return Output(ids.copy(), flags.copy(), offsets.copy() if len(offsets) else NO_OFFSETS, row_starts.copy())


class _Gatherer:
    """Fresh memory is slow, so for a large job each thread copies its tokens straight to their final place.

    A chunk that finishes before its turn waits as a copy. What does not fit the room that was reserved is
    joined on at the end.
    """

    def __init__(self, room: int, has_offsets: bool) -> None:
        # The system may refuse a very large reservation, so that is cut down to what most text needs.
        room = min(room, max(MAX_RESERVED, room // 4)) if room >= MIN_RESERVED else 0
        offsets = np.empty((room * has_offsets, 2), np.int32)
        self._columns: list[np.ndarray] = [np.empty(room, np.int32), np.empty(room, np.uint8), offsets]
        self._room = room
        self._row_starts = [np.zeros(1, np.int64)]
        self._waiting: dict[int, tuple[TextChunk, Output]] = {}
        self._left_over: list[Output] = []
        self._lock = threading.Lock()
        self._next_index = self._n_tokens = self._n_placed = 0

    def add(self, index: int, chunk: TextChunk, output: Output) -> None:
        if index != self._next_index or self._n_tokens + len(output.ids) > self._room:
            output = copy_of(output)
        with self._lock:
            self._waiting[index] = chunk, output
            placed = list(self._place_those_in_turn())
        for start, done in placed:
            found: list[np.ndarray] = [done.ids, done.flags, done.offsets]
            for column, values in zip(self._columns, found, strict=True):
                column[start : start + len(values)] = values

    def _place_those_in_turn(self) -> Iterator[tuple[int, Output]]:
        while self._next_index in self._waiting:
            chunk, output = self._waiting.pop(self._next_index)
            start = self._n_tokens
            self._n_tokens += len(output.ids)
            self._next_index += 1
            if not chunk.is_unfinished:
                self._row_starts.append(output.row_starts[1:] + start)
            if self._n_tokens <= self._room:
                self._n_placed = self._n_tokens
                yield start, output
            else:
                self._left_over.append(output)

    def result(self) -> Output:
        columns = []
        for index, column in enumerate(self._columns):
            column.resize((min(self._n_placed, len(column)), *column.shape[1:]), refcheck=False)
            rest = [output[index] for output in self._left_over]
            columns.append(np.concatenate([column, *rest]) if rest else column)
        return Output._make([*columns, np.concatenate(self._row_starts)])


def encode_in_parallel(
    encode: Callable[..., None], chunks: Iterator[TextChunk], room: int, has_offsets: bool
) -> Output:
    """`encode(chunk, keep)` hands a chunk's output to `keep`. `room` is a generous guess at the token count.

    Threads last for one call, so a fork never inherits a pool whose threads are gone.
    """
    head = list(islice(chunks, _n_threads()))
    waiting, gatherer = enumerate(chain(head, chunks)), _Gatherer(room, has_offsets)
    lock = threading.Lock()
    errors: list[BaseException] = []

    def take_turns() -> None:
        try:
            while not errors:
                with lock:
                    index, chunk = next(waiting, (0, None))
                if chunk is None:
                    return
                encode(chunk, partial(gatherer.add, index, chunk))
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

"""Runs the kernels that learn merges. They know only ids: what a token spells is the caller's business."""

from collections.abc import Callable, Iterator

import numpy as np

from hf_tiktoken._support.tokens import starts_of
from hf_tiktoken.engine.kernels.training_structures import (
    BLOCK,
    EDGE,
    FLOOR,
    N_CELLS,
    N_PIECES,
    N_QUEUED,
    NO_PAIR,
    MergeIndex,
    PairQueue,
    PieceCounts,
)
from hf_tiktoken.engine.library import NO_LIBRARY, Library, find_library
from hf_tiktoken.engine.tokens import Tokens

MAX_CELLS = 2**31 - 1
_FLOOR_DIVISOR = 32
"""In real text, the last merge is at least a tenth as common as the pieces divided by the merges."""


def require_kernels() -> Library:
    if library := find_library():
        return library
    raise ImportError(
        f"Making a vocabulary takes compiled loops, and {NO_LIBRARY}. Reinstall the package; in a checkout, "
        "run: python -m hf_tiktoken.engine.kernels.build"
    )


def _enlarged(array: np.ndarray, n_used: int, length: int) -> np.ndarray:
    """The rest is zeros, which take no memory until they are written to."""
    larger = np.zeros((length, *array.shape[1:]), array.dtype)
    larger[:n_used] = array[:n_used]
    return larger


class Trainer:
    """Counts the pieces of encoded texts, and then learns merges from them, once."""

    def __init__(self) -> None:
        self._kernels = require_kernels()
        self._pieces = PieceCounts(
            np.full(BLOCK, EDGE, np.int32),
            np.zeros(1, np.int64),
            np.zeros(2, np.uint64),
            np.array([BLOCK, 0]),
        )

    def count(self, tokens: Tokens) -> None:
        is_start = np.ones(len(tokens.ids) + 1, bool)
        np.not_equal(tokens.word_ids[1:], tokens.word_ids[:-1], out=is_start[1:-1])
        is_start[tokens.row_starts] = True
        starts, done = np.flatnonzero(is_start), 0
        while (done := self._kernels.count_pieces(tokens.ids, starts, done, self._pieces)) < len(starts) - 1:
            self._make_room()

    def _make_room(self) -> None:
        cells, counts, slots, sizes = self._pieces
        if 2 * sizes[N_PIECES] >= len(slots):
            self._pieces = self._pieces._replace(slots=np.zeros(2 * len(slots), np.uint64))
            self._kernels.move_slots(slots, self._pieces.slots)
        elif 2 * len(cells) > MAX_CELLS + 1:
            raise ValueError(
                f"The distinct pieces of the texts come to over {MAX_CELLS:,} tokens. Learn from a sample."
            )
        else:
            cells = _enlarged(cells, sizes[N_CELLS], 2 * len(cells))
            counts = _enlarged(counts, sizes[N_CELLS] // BLOCK, 2 * len(counts))
            self._pieces = PieceCounts(cells, counts, slots, sizes)

    def learn(self, new_ids: range, accept: Callable[[int, int], bool]) -> Iterator[tuple[int, int]]:
        """The pair that makes each of `new_ids`, for as long as there is one.

        It is the commonest pair of neighbours that `accept` agrees to. Of equally common ones, it has
        the lowest left id, and then the lowest right id. A pair that is accepted is always joined.
        """
        queue, kernels = self._new_queue(new_ids.stop), self._kernels
        # Most pairs are too rare ever to be joined. They are queued only if the others run out.
        floor = max(1, int(queue.counts.sum()) // (_FLOOR_DIVISOR * len(new_ids)))
        queue = self._queue_all(queue, floor)
        for token in new_ids:
            while (pair := kernels.take_commonest(queue)) == NO_PAIR or not accept(*divmod(pair, 2**32)):
                if pair == NO_PAIR:
                    if floor == 1:
                        return
                    queue = self._queue_all(queue, floor := max(1, floor // 8))
            queue = _with_room(queue)
            kernels.join_taken(queue, token)
            yield divmod(pair, 2**32)

    def _new_queue(self, n_ids: int) -> PairQueue:
        cells, counts, _, sizes = self._pieces
        del self._pieces  # to free the hash table
        n_cells = int(sizes[N_CELLS])
        return PairQueue(
            cells[:n_cells],
            counts[: n_cells // BLOCK],
            widths=np.ones(n_ids, np.int32),
            places=np.empty(2 * n_cells, np.int32),  # each join removes a token and lists one more place
            heap=np.empty((1, 4), np.int64),
            sizes=np.zeros(3, np.int64),
            totals=np.zeros(n_ids, np.int64),
            cursors=np.zeros(n_ids, np.int64),
            distinct=np.empty(n_ids + 1, np.int32),
            found=np.empty(n_cells, np.int64),
        )

    def _queue_all(self, queue: PairQueue, floor: int) -> PairQueue:
        queue.sizes[FLOOR], stops = floor, np.zeros(len(queue.widths), np.int64)
        self._kernels.sort_places(queue, stops)
        starts = np.append(0, stops[:-1])
        for token in np.flatnonzero(stops > starts).tolist():
            queue = _with_room(queue)
            self._kernels.queue_pairs(queue, token, starts.item(token), stops.item(token), False)
        return queue


def _with_room(queue: PairQueue) -> PairQueue:
    """For the pairs of one token with every other, on both sides."""
    n_used = queue.sizes.item(N_QUEUED) + 1
    needed = n_used + 2 * len(queue.widths)
    return (
        queue if needed <= len(queue.heap) else queue._replace(heap=_enlarged(queue.heap, n_used, 2 * needed))
    )


def index_merges(merges: np.ndarray, n_ids: int) -> MergeIndex:
    """From rows of (left id, right id, merged id), best first."""
    left, right, merged = merges.T
    order = np.argsort(left.astype(np.int64) << 32 | right, kind="stable")
    columns = (column.astype(np.int32) for column in (right[order], order, merged))
    return MergeIndex(starts_of(np.bincount(left, minlength=n_ids)), *columns)


def merge_each(ids: np.ndarray, starts: np.ndarray, merges: MergeIndex) -> tuple[np.ndarray, np.ndarray]:
    """Merge each `ids[starts[i]:starts[i + 1]]` in place.

    Returns where each then stops, and the rank of its last merge, or -1.
    """
    stops, last = np.empty(len(starts) - 1, np.int64), np.full(len(starts) - 1, -1, np.int32)
    require_kernels().merge_spellings(ids, starts, merges, np.empty_like(ids), stops, last)
    return stops, last

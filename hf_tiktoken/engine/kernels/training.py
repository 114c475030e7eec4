"""Learns merges: counts the distinct pieces of a corpus, then joins the commonest pair again and again.

A pair comes into being all at once, when the later of its two tokens is made, and from then on only gets
rarer. So the places of each pair are listed once, and its count is not kept up to date: the heap holds an
upper bound, and the pair on top is counted again until one turns out to be right.

For example, joining "a b" in the piece "c a b a b" lists the new pairs "c ab" and "ab ab". The pair "b a"
stays queued until it comes to the top and is found to be gone.
"""

import numpy as np

from hf_tiktoken.engine.kernels.machine import GOLDEN, i64, inlined, kernel, prefetch, step, u64
from hf_tiktoken.engine.kernels.structures import I32, I64, U64
from hf_tiktoken.engine.kernels.training_structures import (
    BLOCK,
    BLOCK_BITS,
    COUNT,
    EDGE,
    FIRST,
    FLOOR,
    N_CELLS,
    N_PIECES,
    N_PLACES,
    N_QUEUED,
    NO_PAIR,
    PAIR,
    STOP,
    MergeIndex,
    PairQueue,
    PieceCounts,
)

_LOW_HALF = 2**32 - 1
_AHEAD = 16
"""How many places ahead a cell is sent for, since a pair's places are spread all over memory."""
_NO_RANK = 2**31 - 1


@inlined
def _holds(cells: np.ndarray, cell: int, ids: np.ndarray, start: int, n: int) -> bool:
    index = 0
    while index < n and cells[u64(cell + index)] == ids[u64(start + index)]:
        index += 1
    return index == n and cells[u64(cell + n)] == EDGE


@kernel
def count_pieces(ids: I32, starts: I64, first: int, pieces: PieceCounts) -> int:
    """Count `ids[starts[i]:starts[i + 1]]` from `first` on. Returns the `i` for which there was no room."""
    cells, counts, slots, sizes = pieces
    mask = u64(len(slots) - 1)
    for piece in range(first, len(starts) - 1):
        start = starts[piece]
        n = starts[piece + 1] - start
        if n < 2:
            continue
        hashed = u64(n)
        for index in range(n):
            hashed = (hashed ^ u64(ids[u64(start + index)])) * GOLDEN
        hashed = (hashed ^ hashed >> u64(32)) * GOLDEN >> u64(32)
        slot = hashed & mask
        while slots[slot] and not (
            slots[slot] >> u64(32) == hashed
            and _holds(cells, i64(slots[slot] & u64(_LOW_HALF)) << BLOCK_BITS, ids, start, n)
        ):
            slot = slot + u64(1) & mask
        if not slots[slot]:
            cell = sizes[N_CELLS]
            stop = cell + n + BLOCK & -BLOCK
            if stop > len(cells) or 2 * sizes[N_PIECES] >= len(slots):
                return piece
            for index in range(stop - cell):
                cells[u64(cell + index)] = ids[u64(start + index)] if index < n else EDGE
            slots[slot] = hashed << u64(32) | u64(cell >> BLOCK_BITS)
            sizes[N_CELLS], sizes[N_PIECES] = stop, sizes[N_PIECES] + 1
        block = i64(slots[slot] & u64(_LOW_HALF))
        for index in range((n + BLOCK - 1) >> BLOCK_BITS):
            counts[u64(block + index)] += 1
    return len(starts) - 1


@kernel
def move_slots(slots: U64, larger: U64) -> None:
    mask = u64(len(larger) - 1)
    for index in range(len(slots)):
        if slots[index]:
            slot = slots[index] >> u64(32) & mask
            while larger[slot]:
                slot = slot + u64(1) & mask
            larger[slot] = slots[index]


@kernel
def sort_places(queue: PairQueue, stops: I64) -> None:
    """List the places of each id, one id after another. `stops`, all 0, gets where each id's list ends."""
    cells, total = queue.cells, 0
    for cell in range(len(cells)):
        if cells[cell] >= 0:
            stops[u64(cells[cell])] += 1
    for token in range(len(stops)):
        stops[token], total = total, total + stops[token]
    for cell in range(len(cells)):
        if cells[cell] >= 0:
            queue.places[u64(stops[u64(cells[cell])])] = cell
            stops[u64(cells[cell])] += 1
    queue.sizes[N_PLACES] = total


@inlined
def _precedes(heap: np.ndarray, row: int, count: int, pair: int) -> bool:
    return heap[row, COUNT] > count or (heap[row, COUNT] == count and heap[row, PAIR] < pair)


@step
def _settle(heap: np.ndarray, size: int, row: int, count: int, pair: int, first: int, stop: int) -> None:
    """Put a pair in the heap, whose `row` is free."""
    while True:
        other = 2 * row + 1
        if other + 1 < size and _precedes(heap, other + 1, heap[other, COUNT], heap[other, PAIR]):
            other += 1
        if other >= size or not _precedes(heap, other, count, pair):
            other = (row - 1) >> 1
            if row == 0 or _precedes(heap, other, count, pair):
                break
        for column in range(4):
            heap[row, column] = heap[other, column]
        row = other
    heap[row, COUNT], heap[row, PAIR], heap[row, FIRST], heap[row, STOP] = count, pair, first, stop


@inlined
def _send_for(queue: PairQueue, index: int, stop: int) -> None:
    place = queue.places[u64(min(index + _AHEAD, stop - 1))]
    prefetch(queue.cells, place)
    prefetch(queue.counts, place >> BLOCK_BITS)


@kernel
def queue_pairs(queue: PairQueue, token: int, first: int, stop: int, looks_back: int) -> None:
    """Queue the pairs that `token`, which is at `places[first:stop]`, makes with what follows it.

    Their lists take the place of the token's. With `looks_back` it is the pairs with other tokens before it,
    whose lists go after all others.
    """
    cells, counts, widths, places, heap, sizes, totals, cursors, distinct, found = queue
    n_found = n_distinct = 0
    for index in range(first, stop):
        _send_for(queue, index, stop)
        place = i64(places[u64(index)])
        other = i64(cells[u64(place - 1 if looks_back else place + widths[token])])
        other = EDGE - 1 - other if other < EDGE else other
        if other == EDGE or (looks_back and other == token):
            continue
        distinct[u64(n_distinct)] = other
        n_distinct += totals[u64(other)] == 0
        totals[u64(other)] += counts[u64(place >> BLOCK_BITS)]
        cursors[u64(other)] += 1
        found[u64(n_found)] = other << 32 | (place - widths[u64(other)] if looks_back else place)
        n_found += 1
    cursor = sizes[N_PLACES] if looks_back else first
    for index in range(n_distinct):
        other = i64(distinct[index])
        if totals[other] >= sizes[FLOOR]:
            pair = other << 32 | token if looks_back else token << 32 | other
            end, row = cursor + cursors[other], sizes[N_QUEUED]
            _settle(heap, row + 1, row, totals[other], pair, cursor, end)
            sizes[N_QUEUED], cursors[other], cursor = row + 1, cursor, end
    sizes[N_PLACES] = max(sizes[N_PLACES], cursor)
    for index in range(n_found):
        other = found[index] >> 32
        if totals[u64(other)] >= sizes[FLOOR]:
            places[u64(cursors[u64(other)])] = found[index] & _LOW_HALF
            cursors[u64(other)] += 1
    for index in range(n_distinct):
        totals[distinct[index]] = cursors[distinct[index]] = 0


@kernel
def take_commonest(queue: PairQueue) -> int:
    """Returns the commonest pair, or NO_PAIR. Its row is left just past the end of the heap."""
    cells, counts, places, heap, sizes = queue.cells, queue.counts, queue.places, queue.heap, queue.sizes
    while sizes[N_QUEUED]:
        bound, pair, first, stop = heap[0, COUNT], heap[0, PAIR], heap[0, FIRST], heap[0, STOP]
        left, right, width = pair >> 32, pair & _LOW_HALF, queue.widths[pair >> 32]
        count, kept = 0, first
        for index in range(first, stop):
            _send_for(queue, index, stop)
            place = places[u64(index)]
            is_there = i64(cells[u64(place)] == left) & i64(cells[u64(place + width)] == right)
            places[u64(kept)] = place
            kept, count = kept + is_there, count + is_there * counts[u64(place >> BLOCK_BITS)]
        if sizes[FLOOR] <= count < bound:
            _settle(heap, sizes[N_QUEUED], i64(0), count, pair, first, kept)
            continue
        last = sizes[N_QUEUED] = sizes[N_QUEUED] - 1
        _settle(heap, last, i64(0), heap[last, COUNT], heap[last, PAIR], heap[last, FIRST], heap[last, STOP])
        if count == bound:
            heap[last, PAIR], heap[last, FIRST], heap[last, STOP] = pair, first, kept
            return pair
    return NO_PAIR


@kernel
def join_taken(queue: PairQueue, token: int) -> None:
    """Make `token` of the pair that was just taken."""
    cells, widths, places, heap, row = (
        queue.cells,
        queue.widths,
        queue.places,
        queue.heap,
        queue.sizes[N_QUEUED],
    )
    left, right = heap[row, PAIR] >> 32, heap[row, PAIR] & _LOW_HALF
    first, stop = heap[row, FIRST], heap[row, STOP]
    widths[token], kept = widths[left] + widths[right], first
    for index in range(first, stop):
        _send_for(queue, index, stop)
        place = places[u64(index)]
        if cells[u64(place)] == left:  # in "a a a", the first join takes the start of the second
            cells[u64(place + widths[left])] = cells[u64(place + widths[token] - 1)] = EDGE - 1 - token
            cells[u64(place)], places[u64(kept)] = token, place
            kept += 1
    queue_pairs(queue, token, first, kept, i64(1))
    queue_pairs(queue, token, first, kept, i64(0))


@inlined
def _rank_of(merges: MergeIndex, left: int, right: int) -> int:
    """Where a pair is listed twice, the later rank counts, as in `tokenizers`."""
    low, high = merges.starts[left], merges.starts[left + 1]
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if merges.rights[middle] <= right else (low, middle)
    return (
        merges.ranks[low - 1] if low > merges.starts[left] and merges.rights[low - 1] == right else _NO_RANK
    )


@kernel
def merge_spellings(ids: I32, starts: I64, merges: MergeIndex, ranks: I32, stops: I64, last: I32) -> None:
    """Merge each `ids[starts[i]:starts[i + 1]]` in place. Write where it then stops, and its last merge."""
    for token in range(len(stops)):
        start, stop = starts[token], starts[token + 1]
        for place in range(start, stop - 1):
            ranks[place] = _rank_of(merges, ids[place], ids[place + 1])
        while stop - start > 1:
            best = start
            for place in range(start + 1, stop - 1):
                best = place if ranks[place] < ranks[best] else best
            if ranks[best] == _NO_RANK:
                break
            last[token], ids[best], stop = ranks[best], merges.merged_ids[ranks[best]], stop - 1
            for place in range(best + 1, stop):
                ids[place], ranks[place] = ids[place + 1], ranks[place + 1]
            for place in range(max(best - 1, start), min(best + 1, stop - 1)):
                ranks[place] = _rank_of(merges, ids[place], ids[place + 1])
        stops[token] = stop

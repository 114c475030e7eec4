"""Step 1, the passes that normalize: mapping each character by a table, and stripping white space.

Most characters are normalized alike wherever they stand. A *cluster* is a character with the neighbours that
could change that, such as a letter and its accents. Where the table says that they may indeed, `tokenizers`
is asked about the cluster, and its answer is kept.

For example, under NFKC the table turns "ﬁ" into "fi", and "e" followed by U+0301 is a cluster to ask about.
"""

import numpy as np

from hf_tiktoken.engine.kernels import cpython
from hf_tiktoken.engine.kernels.caches import hash_bytes, recall, remember
from hf_tiktoken.engine.kernels.machine import GOLDEN, array_at, i64, inlined, step, u64
from hf_tiktoken.engine.kernels.passes import (
    carry,
    character_before,
    finish,
    has_room,
    insert,
    next_in_ranges,
    next_marker,
    start_of_previous,
    write_token,
)
from hf_tiktoken.engine.kernels.structures import (
    ADDED_TOKEN,
    ADDED_TOKEN_WIDTH,
    BOUNDARY,
    CHANGES,
    DECLINED,
    HOOKS_LEFT,
    HOOKS_RIGHT,
    LEAD,
    MAX_ANSWER,
    MAX_CLUSTER_BYTES,
    NO_ROOM,
    OUTPUT,
    RAISED,
    TRAIL,
    CharacterMap,
    Clusters,
    Stripping,
    TextBuffer,
)
from hf_tiktoken.engine.kernels.texts import read_character, read_point


@inlined
def _entry(text: np.ndarray, position: int, table: CharacterMap) -> tuple[int, int]:
    """That of the character there, and its width. A marker's is 0, which joins nothing."""
    if text[u64(position)] >= BOUNDARY:
        return 0, 1
    point, width = read_point(text, position)
    return table.entries[u64(table.pages[u64(point >> 8)]) << u64(8) | u64(point & 0xFF)], width


@inlined
def _are_joined(first: int, second: int) -> bool:
    return first >> HOOKS_RIGHT & second >> HOOKS_LEFT & 0xF != 0


@inlined
def _cluster_around(text: np.ndarray, start: int, entry: int, table: CharacterMap) -> tuple[int, int, bool]:
    """Its start, its end, and whether its characters may act on each other. `entry` is that at `start`."""
    while start:
        previous = start_of_previous(text, start)
        before = _entry(text, previous, table)[0]
        if not _are_joined(before, entry):
            break
        start, entry = previous, before
    stop, trail, interacts = start + _entry(text, start, table)[1], 1, False
    while True:
        interacts |= 0 < entry >> LEAD & 0xFF <= trail
        following, width = _entry(text, stop, table)
        if not _are_joined(entry, following):
            return start, stop, interacts
        stop, trail, entry = stop + width, entry >> TRAIL & 0xFF, following


@step
def _find_answer(text: np.ndarray, start: int, n: int, table: CharacterMap, clusters: Clusters) -> int:
    """Fill `clusters.answer` with the table's serial number, then what `table.ask` gives. Counts those."""
    memo, answer = clusters
    hashed = hash_bytes(text, start, n) ^ u64(table.serial) * GOLDEN
    count = recall(memo, hashed, text, start, n, answer, 0)
    if count and answer[0] == table.serial:
        return count
    state = cpython.take_gil((i64(0),))
    result = cpython.call_with_bytes(table.ask, i64(text.ctypes.data) + start, n)
    count = RAISED
    if result:
        items = array_at(cpython.bytes_address((result,)), cpython.bytes_size((result,)) // 4, np.int32)
        answer[0], count = table.serial, 1 + len(items)
        for index in range(len(items)):
            answer[1 + index] = items[index]
        cpython.release((result,))
        remember(memo, hashed, text, start, n, answer, i64(0), count)
    cpython.give_gil_back((state,))
    return count


@step
def _write_cluster(
    source: TextBuffer,
    start: int,
    stop: int,
    table: CharacterMap,
    clusters: Clusters,
    target: TextBuffer,
    written: int,
) -> int:
    """Append what `tokenizers` makes of a cluster. Returns the new size, or RAISED."""
    if stop - start > MAX_CLUSTER_BYTES:
        return write_token(DECLINED, source, start, stop, target, written)
    count, answer = _find_answer(source.content, start, stop - start, table, clusters), clusters.answer
    if count == RAISED:
        return RAISED
    if count > 1 and answer[1] == DECLINED:
        return write_token(DECLINED, source, start, stop, target, written)
    for index in range(1, count):
        target.content[written + index - 1] = answer[index] & 0xFF
        if len(source.origins):
            target.origins[written + index - 1] = source.origins[start + (answer[index] >> 8)]
    return written + count - 1


@step
def map_characters(
    source: TextBuffer, size: int, table: CharacterMap, clusters: Clusters, target: TextBuffer
) -> int:
    text, position, copied, written, settled = source.content, 0, 0, 0, 0
    while position < size:
        entry, width = _entry(text, position, table)
        if not entry & (CHANGES | 0xFF << LEAD):
            position += ADDED_TOKEN_WIDTH if text[u64(position)] == ADDED_TOKEN else width
            # Other scripts are quicker to look up one by one than to search for.
            if width == 1 or not table.ranges[6] <= text[u64(position)] <= table.ranges[7]:
                position = next_in_ranges(text, position, size, table.ranges)
            continue
        if not has_room(target, written + position - copied + MAX_ANSWER):
            return NO_ROOM
        # No cluster that starts before `settled` needs asking about.
        if position >= settled and (
            entry & 0xFF << LEAD or _are_joined(entry, _entry(text, position + width, table)[0])
        ):
            start, settled, interacts = _cluster_around(text, position, entry, table)
            if interacts:
                written = carry(source, copied, start, target, written)
                written = _write_cluster(source, start, settled, table, clusters, target, written)
                if written == RAISED:
                    return RAISED
                position = copied = settled
                continue
        if entry & CHANGES:
            written = carry(source, copied, position, target, written)
            written = insert(table.outputs, entry >> OUTPUT, entry & 0xFF, source, position, target, written)
            copied = position + width
        position += width
    return finish(source, copied, size, target, written)


@step
def strip(source: TextBuffer, size: int, continues: int, rule: Stripping, target: TextBuffer) -> int:
    """Take the characters of class 1 off the ends of each stretch of text between markers."""
    text, position, copied, written = source.content, 0, 0, 0
    while position < size:
        marker = next_marker(text, position)
        start, stop = position, marker
        while rule.left and (position or not continues) and read_character(text, start, rule.classes)[0]:
            start += read_character(text, start, rule.classes)[1]
        while rule.right and stop > start and character_before(text, stop, rule.classes)[0]:
            stop = start_of_previous(text, stop)
        if start > position or stop < marker:
            written = carry(source, copied, position, target, written)
            written, copied = carry(source, start, stop, target, written), marker
        position = marker + read_character(text, marker, rule.classes)[1]
    return finish(source, copied, size, target, written)

"""Splitting by rules that look only at two neighbouring characters, as most pre-tokenizers do.

One table holds a whole chain of such rules. Within a chain they are a pass of step 1, which writes the cuts
into the text. At its end they are step 2, which finds the parts.

For example, with white space dropped and "▁" as the prefix, the pass turns "to be" into "▁to|▁be", where |
is BOUNDARY.
"""

import numpy as np

from hf_tiktoken.engine.kernels.machine import GOLDEN, i64, inlined, load64, step, store64, u64
from hf_tiktoken.engine.kernels.passes import carry, has_room, inherit, next_marker, read_unit
from hf_tiktoken.engine.kernels.structures import (
    ADDS_PREFIX,
    BOUNDARY,
    CONTINUED,
    CUTS,
    DROPS,
    END,
    ENDS_PART,
    NO_ROOM,
    ROW_END,
    SLACK,
    Joints,
    NeighbourRules,
    Separation,
    TextBuffer,
)
from hf_tiktoken.engine.kernels.texts import read_point
from hf_tiktoken.engine.kernels.vectors import bytes_between, copy_8, count_ones, trailing_zeros


@inlined
def _starts_row(source: TextBuffer, position: int) -> bool:
    """Whether the character comes from the first of its text. Without origins, nothing may have moved."""
    if len(source.origins):
        return source.origins[position] == 0
    return position == 0 or source.content[position - 1] == ROW_END


@step
def _separate_ascii(
    source: TextBuffer, position: int, previous: int, rule: Separation, target: TextBuffer, written: int
) -> tuple[int, int, int]:
    """The loop of `separate` without its rare cases. Returns the new `position`, `previous` and `written`."""
    text, classes, actions, insertions = source.content, rule.classes, rule.actions, rule.insertions
    stop = position + (len(target.content) - SLACK - written) // 8
    while text[u64(position)] < 0x80 and position < stop:
        byte = text[u64(position)]
        action = i64(actions[u64(previous << 7 | classes[byte])])
        insertion, previous = insertions[u64(action & (CUTS | ADDS_PREFIX))], i64(classes[byte])
        store64(target.content, written, u64(insertion >> 8))
        written = inherit(source, position, target, written, 8) - 8 + (insertion & 0xFF)
        target.content[u64(written)] = byte
        position, written = position + 1, written + (action < DROPS)
    return position, previous, written


@step
def separate(source: TextBuffer, size: int, continues: int, rule: Separation, target: TextBuffer) -> int:
    """Leave characters out, and put BOUNDARY or a prefix before others."""
    text, classes, actions = source.content, rule.classes, rule.actions
    position, written, previous = 0, 0, CONTINUED if continues else END
    while position < size:
        if rule.only_after_markers and previous != END:
            marker = next_marker(text, position)
            if not has_room(target, written + marker - position):
                return NO_ROOM
            position, written = marker, carry(source, position, marker, target, written)
        elif not (rule.only_after_markers or rule.only_first) and load64(text, position) & u64(0x8080) == 0:
            position, previous, written = _separate_ascii(source, position, previous, rule, target, written)
        if not has_room(target, written + 16):
            return NO_ROOM
        class_, width = read_unit(text, position, classes)
        action = i64(actions[u64(previous << 7 | class_)])
        if rule.only_first and action & ADDS_PREFIX and not _starts_row(source, position):
            action ^= ADDS_PREFIX
        # Both the insertion and the character are always written, so that no branch depends on the action.
        insertion = rule.insertions[u64(action & (CUTS | ADDS_PREFIX))]
        store64(target.content, written, u64(insertion >> 8))
        start, written = written, written + (insertion & 0xFF)
        store64(target.content, written, load64(text, position))
        if len(source.origins):
            inherit(source, position, target, start, 8)
            copy_8(source.origins, position, target.origins, written, 0)
        position, written, previous = (
            position + width,
            written + (0 if action & DROPS else width),
            i64(class_),
        )
    return written


@inlined
def _is_spanned(joints: Joints, before: int, after: int) -> int:
    bit = u64(before << 21 | after) * GOLDEN >> u64(40) & u64(8 * len(joints.spanned) - 1)
    return joints.spanned[bit >> u64(3)] >> i64(bit & u64(7)) & 1


@step
def find_actions(
    text: np.ndarray, size: int, rules: NeighbourRules, joints: Joints, found: np.ndarray
) -> None:
    """Write what happens at each byte. No address here depends on an action, so the look-ups overlap."""
    classes, actions, ascii_actions = rules
    position, previous, previous_class = 0, ROW_END, END
    while position < size:
        byte = i64(text[u64(position)])
        if byte | previous < 0x80:
            while byte < 0x80:
                pair = u64(previous << 7 | byte)
                found[u64(position)] = ascii_actions[pair] | joints.ascii_ends[pair]
                position, previous = position + 1, byte
                byte = i64(text[u64(position)])
            previous_class = i64(classes[previous])
        if byte >= BOUNDARY or len(classes) == 256:
            (class_, width), point = read_unit(text, position, classes), byte
        else:
            point, width = read_point(text, position)
            class_ = classes[u64(point)]
        action = i64(actions[u64(previous_class << 7 | class_)])
        action |= ENDS_PART * (1 - _is_spanned(joints, previous, point))
        store64(found, position, u64(action | (action & DROPS) * 0x0101010100))
        position, previous, previous_class = position + width, point, i64(class_)


@step
def split_by_actions(source: TextBuffer, size: int, actions: np.ndarray, parts: np.ndarray) -> int:
    """Write the parts as `split` does, and count them. The text closes up over what is dropped."""
    (text, origins), written, count = source, 0, 0
    for base in range(0, size, 64):
        n = min(size - base, 64)
        kept = bytes_between(actions, base, 0, DROPS - 1) & ~u64(0) >> u64(64 - n)
        starts = bytes_between(actions, base, 1, DROPS - 1) & kept
        while starts:
            offset = trailing_zeros(starts)
            start = written + count_ones(kept & ~starts & starts - u64(1))
            parts[u64(count)] = 2 * start + (actions[u64(base + offset)] & CUTS)
            starts, count = starts & starts - u64(1), count + 1
        if written == base and count_ones(kept) == n:
            written += n
            continue
        while kept:
            position = u64(base + trailing_zeros(kept))
            text[u64(written)] = text[position]
            if len(origins):
                origins[u64(written)] = origins[position]
            kept, written = kept & kept - u64(1), written + 1
    parts[count] = 2 * written + 1
    return count

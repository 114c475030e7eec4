"""Patterns beyond one that splits all text: passes of step 1 that find matches, and unmatched text.

For example, an earlier split step with the pattern [0-9]{1,3} turns "a1234" into "a|123|4", where | is
BOUNDARY.
"""

import numpy as np

from hf_tiktoken.engine.kernels.machine import i64, inlined, step, u64
from hf_tiktoken.engine.kernels.passes import (
    carry,
    finish,
    has_room,
    insert,
    next_in_ranges,
    read_unit,
)
from hf_tiktoken.engine.kernels.structures import (
    BOUNDARY,
    END,
    NO_ROOM,
    PREFIX_SPACE,
    START,
    Matcher,
    Matching,
    TextBuffer,
)


@inlined
def _match_end(text: np.ndarray, start: int, matcher: Matcher) -> int:
    """Where the match that begins at `start` ends; `start` if there is none."""
    position, end, state = start, start, START
    while state >= 0:
        class_, width = read_unit(text, position, matcher.classes)
        move = i64(matcher.moves[u64(128 * state + class_)])
        end = position if move & 1 else end
        position, state = position + width, (move >> 1) - 1
    return end


@step
def rewrite_matches(source: TextBuffer, size: int, rule: Matching, target: TextBuffer) -> int:
    """Replace each match, or put BOUNDARY on both sides of it."""
    text, matcher, marked = source.content, rule.matcher, target.content
    position = copied = written = 0
    while position < size:
        class_, width = read_unit(text, position, matcher.classes)
        end = _match_end(text, position, matcher) if matcher.moves[u64(class_)] else position
        if end == position:
            position += width
            if width == 1 and len(matcher.classes) > 256:
                position = next_in_ranges(text, position, size, rule.ranges)
            continue
        if not has_room(target, written + end - copied + len(rule.replacement)):
            return NO_ROOM
        written = carry(source, copied, position, target, written)
        if rule.n_bytes >= 0:
            written = insert(rule.replacement, 0, rule.n_bytes, source, end - 1, target, written)
        else:
            if written and marked[written - 1] != BOUNDARY and marked[written - 1] != PREFIX_SPACE:
                marked[written], written = BOUNDARY, written + 1
            written = carry(source, position, end, target, written)
            if text[end] != BOUNDARY:
                marked[written], written = BOUNDARY, written + 1
        position = copied = end
    return finish(source, copied, size, target, written)


@step
def join_unmatched(text: np.ndarray, parts: np.ndarray, n_parts: int, matcher: Matcher) -> int:
    """Each unmatched character has become a piece; join those that are neighbours. Counts the parts."""
    kept, follows_unmatched = 0, False
    for index in range(n_parts):
        part = parts[index]
        class_ = read_unit(text, part >> 1, matcher.classes)[0]
        unmatched = False
        if matcher.may_be_unmatched[u64(class_)] and part & 1 and class_ != END:
            unmatched = _match_end(text, i64(part >> 1), matcher) == part >> 1
        parts[kept] = part
        kept += not (unmatched and follows_unmatched)
        follows_unmatched = unmatched
    parts[kept] = parts[n_parts]
    return kept

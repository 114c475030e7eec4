"""Step 2: split the text into pieces by the pattern, and cut pieces into parts that merge independently.

No merge can cross a junction between two characters unless some token spans it. Cutting at the other
junctions turns long runs of Chinese or Japanese into short parts that recur, and so can be looked up.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hf_tiktoken.engine.kernels.jit import GOLDEN, inlined, kernel, load64, load_bytes, step, u64
from hf_tiktoken.engine.kernels.markers import ADDED_TOKEN, ADDED_TOKEN_WIDTH
from hf_tiktoken.pattern.automaton import DEAD, END, START, Automaton

CUT, ACCEPT, RESCAN = 1, 2, 4
FILTER_BITS = 21
FIRST_CUT_BYTE = 0xE0
"""Parts start only at characters of three bytes or more: tokens span nearly every other junction."""


class Splitter(NamedTuple):
    classes: np.ndarray
    successors: np.ndarray
    """[state + class] is the next state, already multiplied by the number of classes."""
    actions: np.ndarray
    junctions: np.ndarray
    """A bit for the hash of the bytes around each junction that a token spans. A false hit only loses a cut."""
    fragments: np.ndarray
    """For the two bytes at a junction, a bit for each (bytes before, bytes after) at which a token breaks off."""


def build_splitter(automaton: Automaton, content: np.ndarray, starts: np.ndarray) -> Splitter:
    """START stands for "a piece has just ended", so ending a match and restarting is one move."""
    successor, accepts = automaton.successor, automaton.accepts
    dead = successor == DEAD
    first_moves = np.where(dead[START], START, successor[START])
    successors = np.where(dead, first_moves, successor) * successor.shape[1]
    actions = np.where(dead, np.where(accepts, CUT, RESCAN), np.where(accepts, ACCEPT, 0))
    actions[START] = CUT
    splitter = Splitter(
        automaton.classes,
        successors.astype(np.uint16).ravel(),
        actions.astype(np.uint8).ravel(),
        np.zeros(2**FILTER_BITS // 8, np.uint8),
        np.zeros(2**16, np.uint16),
    )
    _record_junctions(content, starts, splitter)
    return splitter


@inlined
def _junction_bit(text: np.ndarray, position: int, before: int, after: int) -> np.uint64:
    return load_bytes(text, position - before, before + after) * GOLDEN >> u64(64 - FILTER_BITS)


@inlined
def _byte_pair(text: np.ndarray, position: int) -> np.uint64:
    return load64(text, position - 1) & u64(0xFFFF)


@kernel
def _record_junctions(content: np.ndarray, starts: np.ndarray, splitter: Splitter) -> None:
    for token in range(len(starts) - 1):
        start, stop = starts[token], starts[token + 1]
        for position in range(start + 1, stop):
            if content[position] < FIRST_CUT_BYTE:
                continue
            before = 1
            while before < min(4, position - start) and content[position - before] & 0xC0 == 0x80:
                before += 1
            width = 3 if content[position] < 0xF0 else 4
            after = min(width, stop - position)
            bit = _junction_bit(content, position, before, after)
            splitter.junctions[bit >> u64(3)] |= 1 << np.int64(bit & u64(7))
            if after < width or content[position - before] & 0xC0 == 0x80:
                splitter.fragments[_byte_pair(content, position)] |= 1 << (4 * (before - 1) + after - 1)


@inlined
def _is_recorded(splitter: Splitter, text: np.ndarray, position: int, before: int, after: int) -> int:
    bit = _junction_bit(text, position, before, after)
    return splitter.junctions[bit >> u64(3)] >> np.int64(bit & u64(7)) & 1


@inlined
def _is_spanned(splitter: Splitter, text: np.ndarray, position: int, before: int, after: int) -> int:
    """1 if a token may span the junction between characters of these widths."""
    spanned = _is_recorded(splitter, text, position, before, after)
    shapes = np.int64(splitter.fragments[_byte_pair(text, position)])
    while shapes:
        shape = trailing_zeros(shapes)
        spanned |= _is_recorded(splitter, text, position, min((shape >> 2) + 1, before), (shape & 3) + 1)
        shapes &= shapes - 1
    return spanned


@inlined
def _read_character(text: np.ndarray, position: int, classes: np.ndarray) -> tuple[int, int]:
    """The class and width of a character that is not ASCII. A marker ends the text before it."""
    word = np.int64(load64(text, position))
    first = word & 0xFF
    low = (word >> 2 & 0xFC0) | (word >> 16 & 0x3F)
    if first < 0xE0:
        return classes[u64((first & 0x1F) << 6 | low >> 6)], 2
    if first < 0xF0:
        return classes[u64((first & 0x0F) << 12 | low)], 3
    if first < 0xF8:
        return classes[u64((first & 0x07) << 18 | low << 6 | word >> 24 & 0x3F)], 4
    return END, ADDED_TOKEN_WIDTH if first == ADDED_TOKEN else 1


@step
def split(text: np.ndarray, size: int, splitter: Splitter, parts: np.ndarray) -> int:
    """Write each part's start times two, plus one if it starts a piece, and then the end. Returns their count.

    The text must end with ROW_END. Every marker is a piece. A start is always written and the count moves
    on only at a cut, so that the loop has no branch that depends on where pieces end.
    """
    classes, successors, actions = splitter.classes, splitter.successors, splitter.actions
    position = count = accepted = state = width = 0
    while position < size:
        byte, previous_width = text[u64(position)], width
        class_, width = (classes[byte], 1) if byte < 0x80 else _read_character(text, position, classes)
        move = u64(state + class_)
        state, action = successors[move], np.int64(actions[move])
        if action == RESCAN:
            # The match ended earlier: forget the parts since then, and go back.
            while parts[count - 1] >> 1 >= accepted:
                count -= 1
            position, state = accepted, START
            continue
        accepted = position if action == ACCEPT else accepted
        parts[u64(count)] = 2 * position + (action & CUT)
        if byte >= FIRST_CUT_BYTE and action != CUT:
            count += 1 - _is_spanned(splitter, text, position, previous_width, width)
        count += action & CUT
        position += width
    parts[count] = 2 * size + 1
    return count

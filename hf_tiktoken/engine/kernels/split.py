"""Step 2: split the text into pieces by the pattern, and cut pieces into parts that merge independently.

No merge can cross a junction between two characters unless some token spans it. Cutting at the other
junctions turns long runs of Chinese or Japanese into short parts that recur, and so can be looked up.
"""

from typing import NamedTuple

import numpy as np

from hf_tiktoken.engine.kernels.jit import (
    GOLDEN,
    i64,
    inlined,
    kernel,
    load64,
    load_bytes,
    step,
    store64,
    trailing_zeros,
    u64,
)
from hf_tiktoken.engine.kernels.markers import ADDED_TOKEN, ADDED_TOKEN_WIDTH
from hf_tiktoken.pattern.automaton import DEAD, END, START, Automaton

# A byte for each, so that shifts can gather the actions of eight characters in one word.
CUT, ACCEPT, RESCAN = 1, 1 << 8, 1 << 16
HIGH_BITS = u64(0x8080808080808080)
FILTER_BITS = 21
FIRST_CUT_BYTE = 0xE0
"""Parts start only at characters of three bytes or more: tokens span nearly every other junction."""

# For each byte of action bits: the parts that they start, two to a word; how many; and the last bit.
_BITS = [[bit for bit in range(8) if byte >> bit & 1] for byte in range(256)]
_CUT_STARTS = np.array(
    [[2 * bit + 1 for bit in bits] + [0] * (8 - len(bits)) for bits in _BITS], np.uint32
).view(u64)
_CUT_COUNTS = np.array(list(map(len, _BITS)), np.uint8)
_LAST_BIT = np.array([max(bits, default=-(2**31)) for bits in _BITS], np.int32)


class Splitter(NamedTuple):
    classes: np.ndarray
    successors: np.ndarray
    """[128 * state + class] is the next state."""
    actions: np.ndarray
    n_pair_columns: int
    pair_columns: np.ndarray
    """The same automaton taking two ASCII characters a move, which halves the chain of dependent loads."""
    pair_successors: np.ndarray
    """[n_pair_columns * state + column] is the next state, times n_pair_columns."""
    pair_actions: np.ndarray
    junctions: np.ndarray
    """A bit for the hash of the bytes around each junction that a token spans. A false hit loses a cut."""
    fragments: np.ndarray
    """For the two bytes at a junction, a bit for each (bytes before, bytes after) where a token stops."""


def build_splitter(automaton: Automaton, content: np.ndarray, starts: np.ndarray) -> Splitter:
    """START stands for "a piece has just ended", so ending a match and restarting is one move."""
    successor, accepts = automaton.successor, automaton.accepts
    dead = successor == DEAD
    successors = np.where(dead, np.where(dead[START], START, successor[START]), successor)
    actions = np.where(dead, np.where(accepts, CUT, RESCAN), np.where(accepts, ACCEPT, 0))
    actions[START] = CUT
    widen = ((0, 0), (0, 128 - successor.shape[1]))
    splitter = Splitter(
        automaton.classes,
        np.pad(successors, widen).astype(np.uint16).ravel(),
        np.pad(actions, widen).astype(np.uint32).ravel(),
        *_in_pairs(automaton.classes[:128], successors, actions),
        np.zeros(2**FILTER_BITS // 8, np.uint8),
        np.zeros(2**16, np.uint16),
    )
    _record_junctions(content, starts, splitter)
    return splitter


def _in_pairs(
    classes: np.ndarray, successors: np.ndarray, actions: np.ndarray
) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    distinct, kinds = np.unique(classes, return_inverse=True)
    middles = successors[:, distinct, None]
    pair_actions = actions[:, distinct, None] | actions[middles, distinct] << 1
    columns = np.zeros((128, 256), np.uint16)
    columns[:, :128] = kinds * len(distinct) + kinds[:, None]
    n_columns = len(distinct) ** 2
    pair_successors = successors[middles, distinct] * n_columns
    return (
        n_columns,
        columns.ravel(),
        pair_successors.astype(np.uint32).ravel(),
        pair_actions.astype(np.uint32).ravel(),
    )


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
            splitter.junctions[bit >> u64(3)] |= 1 << i64(bit & u64(7))
            if after < width or content[position - before] & 0xC0 == 0x80:
                splitter.fragments[_byte_pair(content, position)] |= 1 << (4 * (before - 1) + after - 1)


@inlined
def _is_recorded(splitter: Splitter, text: np.ndarray, position: int, before: int, after: int) -> int:
    bit = _junction_bit(text, position, before, after)
    return splitter.junctions[bit >> u64(3)] >> i64(bit & u64(7)) & 1


@inlined
def _is_spanned(splitter: Splitter, text: np.ndarray, position: int, before: int, after: int) -> int:
    """1 if a token may span the junction between characters of these widths."""
    spanned = _is_recorded(splitter, text, position, before, after)
    shapes = i64(splitter.fragments[_byte_pair(text, position)])
    while shapes:
        shape = trailing_zeros(shapes)
        spanned |= _is_recorded(splitter, text, position, min((shape >> 2) + 1, before), (shape & 3) + 1)
        shapes &= shapes - 1
    return spanned


@inlined
def _read_character(text: np.ndarray, position: int, classes: np.ndarray) -> tuple[int, int]:
    """The class and width of a character that is not ASCII. A marker ends the text before it."""
    word = i64(load64(text, position))
    first = word & 0xFF
    low = (word >> 2 & 0xFC0) | (word >> 16 & 0x3F)
    if first < 0xE0:
        return classes[u64((first & 0x1F) << 6 | low >> 6)], 2
    if first < 0xF0:
        return classes[u64((first & 0x0F) << 12 | low)], 3
    if first < 0xF8:
        return classes[u64((first & 0x07) << 18 | low << 6 | word >> 24 & 0x3F)], 4
    return END, ADDED_TOKEN_WIDTH if first == ADDED_TOKEN else 1


@inlined
def _forget_since(parts: np.ndarray, count: int, accepted: int) -> int:
    """The match ended at `accepted`, further back, so the parts since then will be found again."""
    while parts[u64(count - 1)] >> 1 >= accepted:
        count -= 1
    return count


@step
def _split_ascii(
    text: np.ndarray,
    position: int,
    state: int,
    accepted: int,
    splitter: Splitter,
    parts: np.ndarray,
    count: int,
) -> tuple[int, int, int, int]:
    """Go on eight bytes at a time, and stop before eight that are not all ASCII."""
    columns, successors, actions = splitter.pair_columns, splitter.pair_successors, splitter.pair_actions
    row, word = u64(state * splitter.n_pair_columns), load64(text, position)
    while word & HIGH_BITS == u64(0):
        happened = u64(0)
        for pair in range(4):
            move = row + u64(columns[word >> u64(16 * pair) & u64(0xFFFF)])
            row, happened = u64(successors[move]), happened | u64(actions[move]) << u64(2 * pair)
        # Nothing from the first rescan on counts.
        rescans = happened >> u64(16)
        valid = (rescans - u64(1)) & ~rescans & u64(0xFF)
        cuts, accepts = happened & valid, happened >> u64(8) & valid
        for two in range(4):
            store64(parts, count + 2 * two, _CUT_STARTS[cuts, two] + u64(position) * u64(2 << 32 | 2))
        count += _CUT_COUNTS[cuts]
        accepted = max(accepted, position + _LAST_BIT[accepts])
        position += 8
        if rescans:
            position, row, count = accepted, u64(START), _forget_since(parts, count, accepted)
        word = load64(text, position)
    return position, i64(np.uint32(row) // np.uint32(splitter.n_pair_columns)), accepted, count


@step
def split(text: np.ndarray, size: int, splitter: Splitter, parts: np.ndarray) -> int:
    """Write each part's start times two, plus one if it starts a piece, then the end. Counts the parts.

    The text must end with ROW_END. Every marker is a piece. A start is always written and the count moves
    on only at a cut, so that no branch depends on where pieces end.
    """
    classes, successors, actions = splitter.classes, splitter.successors, splitter.actions
    position = count = accepted = state = 0
    while position < size:
        position, state, accepted, count = _split_ascii(
            text, position, state, accepted, splitter, parts, count
        )
        # One character at a time, to the next marker or until the text has been ASCII for a while.
        width, stop = 1, position + 8
        while position < min(stop, size):
            byte, previous_width = text[u64(position)], width
            class_, width = (classes[byte], 1) if byte < 0x80 else _read_character(text, position, classes)
            move = u64(state) << u64(7) | u64(class_)
            state, action = i64(successors[move]), i64(actions[move])
            if action >= RESCAN:
                position, state, count = accepted, START, _forget_since(parts, count, accepted)
                break
            accepted = max(accepted, position & -(action >> 8))
            cut = action & CUT
            parts[u64(count)] = 2 * position + cut
            if byte >= 0x80:
                stop = position + (8 if class_ != END else 1)
                if byte >= FIRST_CUT_BYTE and class_ != END and position:
                    cut |= 1 - _is_spanned(splitter, text, position, min(previous_width, 4), width)
            count += cut
            position += width
    parts[count] = 2 * size + 1
    return count

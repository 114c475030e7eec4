"""Step 2: split the text into pieces by the pattern, and cut pieces into parts that merge independently.

By the *junction invariant*, no merge crosses a junction between two characters unless some token spans it.
Cutting at the others turns long runs of Chinese or Japanese into short parts that recur in the cache.

For example, "Hi 猫犬" has the pieces "Hi" and " 猫犬". If no token holds bytes of both 猫 and 犬, the
second has two parts.
"""

import numpy as np

from hf_tiktoken.engine.kernels.ascii_split import split_ascii
from hf_tiktoken.engine.kernels.machine import (
    GOLDEN,
    i64,
    inlined,
    kernel,
    load64,
    load_bytes,
    step,
    store64,
    u64,
)
from hf_tiktoken.engine.kernels.structures import (
    CUT,
    END,
    I64,
    JUNCTION_BITS,
    RESCAN,
    START,
    U8,
    Junctions,
    Scanner,
    SplitRules,
)
from hf_tiktoken.engine.kernels.texts import read_character
from hf_tiktoken.engine.kernels.vectors import trailing_zeros

HIGH_BITS = u64(0x8080808080808080)
FIRST_CUT_BYTE = 0xE0
"""Parts start only at characters of three bytes or more: tokens span nearly every other junction."""

# For each byte of action bits: the parts that they start, two to a word; how many; and the last bit.
_BITS = [[bit for bit in range(8) if byte >> bit & 1] for byte in range(256)]
_CUT_STARTS = np.array(
    [[2 * bit + 1 for bit in bits] + [0] * (8 - len(bits)) for bits in _BITS], np.uint32
).view(u64)
_CUT_COUNTS = np.array(list(map(len, _BITS)), np.uint8)
_LAST_BIT = np.array([max(bits, default=-(2**31)) for bits in _BITS], np.int32)


@inlined
def _junction_bit(text: np.ndarray, position: int, before: int, after: int) -> np.uint64:
    return load_bytes(text, position - before, before + after) * GOLDEN >> u64(64 - JUNCTION_BITS)


@inlined
def _byte_pair(text: np.ndarray, position: int) -> np.uint64:
    return load64(text, position - 1) & u64(0xFFFF)


@kernel
def record_junctions(content: U8, starts: I64, junctions: Junctions) -> None:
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
            junctions.spanned[bit >> u64(3)] |= 1 << i64(bit & u64(7))
            if after < width or content[position - before] & 0xC0 == 0x80:
                junctions.fragments[_byte_pair(content, position)] |= 1 << (4 * (before - 1) + after - 1)


@inlined
def _is_recorded(junctions: Junctions, text: np.ndarray, position: int, before: int, after: int) -> int:
    bit = _junction_bit(text, position, before, after)
    return junctions.spanned[bit >> u64(3)] >> i64(bit & u64(7)) & 1


@inlined
def _is_spanned(junctions: Junctions, text: np.ndarray, position: int, before: int, after: int) -> int:
    """1 if a token may span the junction between characters of these widths."""
    spanned = _is_recorded(junctions, text, position, before, after)
    shapes = i64(junctions.fragments[_byte_pair(text, position)])
    while shapes:
        shape = trailing_zeros(u64(shapes))
        spanned |= _is_recorded(junctions, text, position, min((shape >> 2) + 1, before), (shape & 3) + 1)
        shapes &= shapes - 1
    return spanned


@inlined
def _forget_since(parts: np.ndarray, count: int, accepted: int) -> int:
    """The match ended at `accepted`, further back, so the parts since then will be found again."""
    while parts[u64(count - 1)] >> 1 >= accepted:
        count -= 1
    return count


@step
def _scan_ascii(
    text: np.ndarray,
    position: int,
    state: int,
    accepted: int,
    scanner: Scanner,
    parts: np.ndarray,
    count: int,
) -> tuple[int, int, int, int]:
    """Go on eight bytes at a time, and stop before eight that are not all ASCII."""
    columns, successors, actions = scanner.pair_columns, scanner.pair_successors, scanner.pair_actions
    row, word = u64(state * scanner.n_pair_columns), load64(text, position)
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
    return position, i64(np.uint32(row) // np.uint32(scanner.n_pair_columns)), accepted, count


@step
def split(text: np.ndarray, size: int, rules: SplitRules, junctions: Junctions, parts: np.ndarray) -> int:
    """Write each part's start times two, plus one if it starts a piece, then the end. Counts the parts.

    The text must end with ROW_END. Every marker is a piece. A start is always written and the count moves
    on only at a cut, so that no branch depends on where pieces end.
    """
    classes, scanner, traits = rules.matcher.classes, rules.scanner, rules.ascii_traits
    successors, actions = scanner.successors, scanner.actions
    position = count = accepted = state = 0
    while position < size:
        if traits:
            position, count = split_ascii(text, position, traits, parts, count)
        else:
            position, state, accepted, count = _scan_ascii(
                text, position, state, accepted, scanner, parts, count
            )
        # One character at a time, until ASCII lies ahead. `split_ascii` must also start at a piece.
        width, first = 1, position
        while position < size:
            byte, previous_width = text[u64(position)], width
            class_, width = read_character(text, position, classes)
            move = u64(state) << u64(7) | u64(class_)
            action = i64(actions[move])
            if action >= RESCAN:
                position, state, count = accepted, START, _forget_since(parts, count, accepted)
                break
            cut = action & CUT
            if load64(text, position) & HIGH_BITS == u64(0) and (cut or not traits) and position > first:
                state = START if traits else state
                break
            state, accepted = i64(successors[move]), max(accepted, position & -(action >> 8))
            parts[u64(count)] = 2 * position + cut
            if byte >= FIRST_CUT_BYTE and class_ != END and position:
                cut |= 1 - _is_spanned(junctions, text, position, min(previous_width, 4), width)
            count += cut
            position += width
    parts[count] = 2 * size + 1
    return count

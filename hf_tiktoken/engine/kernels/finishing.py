"""Step 5 where ids alone do not say it all: tracing offsets through changed text, and unknown characters.

For example, if "ﬁx" was normalized to "fix", its bytes have the origins 0, 0 and 1. So the tokens "f" and
"ix" have the offsets (0, 1) and (0, 2).
"""

import numpy as np

from hf_tiktoken.engine.kernels.machine import i64, inlined, step, u64
from hf_tiktoken.engine.kernels.structures import (
    ADDED_TOKEN,
    BOUNDARY,
    DECLINED,
    FIRST_STAND_IN,
    ROW_END,
    STARTS_WORD,
    WORDPIECE,
    Model,
    Output,
    TextBuffer,
    Unknowns,
)


@step
def number_characters(source: TextBuffer, size: int, first: int) -> None:
    """A byte's origin is at first its character's place in the row. The first row starts at `first`."""
    origin = first - 1
    for position in range(u64(size)):
        byte = source.content[position]
        origin += byte & 0xC0 != 0x80
        source.origins[position] = origin
        origin = -1 if byte == ROW_END else origin


@step
def trace_offsets(
    source: TextBuffer, parts: np.ndarray, n_parts: int, model: Model, output: Output, count: int
) -> None:
    """Lay the tokens along the parts that they were found in, and read the origins of their ends."""
    (text, origins), (ids, flags, offsets, _), starts, index = source, output, model.starts, 0
    for part in range(n_parts):
        start, stop = i64(parts[u64(part)] >> 1), i64(parts[u64(part + 1)] >> 1)
        byte = text[u64(start)]
        while start < stop and (byte < BOUNDARY or byte == ADDED_TOKEN):
            token = ids[u64(index)]
            if byte == ADDED_TOKEN:
                n = stop - start
            elif token < len(starts) - 1:
                n = starts[u64(token + 1)] - starts[u64(token)]
            else:
                n = 1 if token == DECLINED else i64(model.unknowns.stand_ins[token - FIRST_STAND_IN] >> 24)
            if model.kind == WORDPIECE:
                # A word's last token ends with it, even the unknown one. A later token is written with "##".
                is_last = index + 1 == count or flags[u64(index + 1)] & STARTS_WORD
                n -= 0 if flags[u64(index)] & STARTS_WORD else model.subwords.prefix_bytes
                n = stop - start if is_last else n
            offsets[u64(index), 0], offsets[u64(index), 1] = (
                origins[u64(start)],
                origins[u64(start + n - 1)] + 1,
            )
            start, index = start + n, index + 1


@inlined
def _end_of_unknown(found: Output, index: int, row_stop: int, unknowns: Unknowns) -> int:
    """The stand-ins from `index` up to here are one character, or a run of them if the model fuses those."""
    stop = index + 1
    while stop < row_stop and FIRST_STAND_IN <= found.ids[stop] < DECLINED:
        starts_character = unknowns.stand_ins[found.ids[stop] - FIRST_STAND_IN] & 0xC0 != 0x80
        if found.flags[stop] & STARTS_WORD or (starts_character and not unknowns.fuses):
            break
        stop += 1
    return stop


@step
def replace_stand_ins(found: Output, n_rows: int, model: Model, has_offsets: int, output: Output) -> int:
    """Copy the tokens, with the unknown token or byte tokens in place of stand-ins. Returns their number."""
    unknowns, index, count = model.unknowns, 0, 0
    output.row_starts[0] = 0
    for row in range(n_rows):
        row_stop = found.row_starts[row + 1]
        while index < row_stop:
            token, stop, first = found.ids[u64(index)], index + 1, count
            output.ids[u64(count)], output.flags[u64(count)] = token, found.flags[u64(index)]
            count += 1
            if FIRST_STAND_IN <= token < DECLINED:
                stop, output.ids[first] = _end_of_unknown(found, index, row_stop, unknowns), unknowns.id
                if len(unknowns.byte_ids):
                    count = first
                    for stand_in in found.ids[index:stop]:
                        content = i64(unknowns.stand_ins[stand_in - FIRST_STAND_IN])
                        for offset in range(content >> 24):
                            output.ids[count] = unknowns.byte_ids[content >> 8 * offset & 0xFF]
                            output.flags[count], count = found.flags[index] * (count == first), count + 1
            if has_offsets:
                for place in range(u64(first), u64(count)):
                    output.offsets[place, 0] = found.offsets[u64(index), 0]
                    output.offsets[place, 1] = found.offsets[u64(stop - 1), 1]
            index = stop
        output.row_starts[row + 1] = count
    return count

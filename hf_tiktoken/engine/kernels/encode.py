"""Runs the steps over one chunk of text, in buffers that are used again for the next.

For example, under gpt2 the rows ["Hi there", "!"] are copied into one buffer, split into "Hi", " there" and
"!", and looked up: the ids are [17250, 612, 0] and the rows start at [0, 2, 3].
"""

import numpy as np

from hf_tiktoken.engine.kernels import cpython
from hf_tiktoken.engine.kernels.chains import join_unmatched, rewrite_matches
from hf_tiktoken.engine.kernels.finishing import number_characters, replace_stand_ins, trace_offsets
from hf_tiktoken.engine.kernels.lists import shared_int, shared_span
from hf_tiktoken.engine.kernels.lookup import look_up
from hf_tiktoken.engine.kernels.machine import (
    i64,
    inlined,
    kernel,
    kernel_with_gil,
    packing,
    prefetch,
    step,
    u64,
)
from hf_tiktoken.engine.kernels.markers import mark_added_tokens
from hf_tiktoken.engine.kernels.neighbours import find_actions, separate, split_by_actions
from hf_tiktoken.engine.kernels.normalize import map_characters, strip
from hf_tiktoken.engine.kernels.split import split
from hf_tiktoken.engine.kernels.structures import (
    ADDRESS,
    BOUNDARY,
    DECLINED,
    FIRST_STAND_IN,
    GIVES_COUNT,
    GIVES_IDS,
    GIVES_OFFSETS_TOO,
    HAS_SURROGATE,
    I64,
    LENGTH,
    PASSES,
    RAISED,
    SHORT_TEXT,
    UNCHANGED,
    WAS_DECLINED,
    WAS_NORMALIZED,
    WIDTH,
    I64Table,
    Object,
    Output,
    Rules,
    SharedObjects,
    ShortJob,
    TextBuffer,
    Workspace,
)
from hf_tiktoken.engine.kernels.texts import append_text, locate_string

ADDED_TOKENS, CHARACTER_MAP, STRIPPING, MATCHING, SEPARATION = range(len(PASSES))
_as_trie, _as_character_map, _as_stripping, _as_matching, _as_separation = map(packing, PASSES)
_as_rules, _as_short_job = packing(Rules), packing(ShortJob)


@inlined
def _highest(ids: np.ndarray, count: int) -> int:
    highest = np.int32(0)
    for index in range(u64(count)):
        highest = max(highest, ids[index])
    return i64(highest)


@step
def _encode_buffer(
    size: int,
    n_rows: int,
    first: int,
    joins_word: int,
    has_offsets: int,
    packed_rules: I64,
    workspace: Workspace,
) -> int:
    """Encode the first `size` bytes of `buffers.text`: rows of valid UTF-8, each followed by ROW_END."""
    rules = _as_rules(packed_rules)
    buffers, model = workspace.buffers, rules.model
    n_origins = len(buffers.text.origins) if has_offsets or rules.needs_origins else 0
    source = TextBuffer(buffers.text.content, buffers.text.origins[:n_origins])
    target = TextBuffer(buffers.spare_text.content, buffers.spare_text.origins[:n_origins])
    if n_origins:
        number_characters(source, size, first)
    buffers.happened[WAS_NORMALIZED] = False
    for row in range(len(rules.passes)):
        kind, packed = rules.passes[row, 0], rules.passes[row, 1:]
        if kind == ADDED_TOKENS:
            written = mark_added_tokens(source, size, _as_trie(packed), target)
        elif kind == CHARACTER_MAP:
            written = map_characters(source, size, _as_character_map(packed), workspace.clusters, target)
        elif kind == STRIPPING:
            written = strip(source, size, first, _as_stripping(packed), target)
        elif kind == MATCHING:
            written = rewrite_matches(source, size, _as_matching(packed), target)
        else:
            written = separate(source, size, first, _as_separation(packed), target)
        if written < 0:
            return written
        if written != UNCHANGED:
            source, target, size = target, source, written
            buffers.happened[WAS_NORMALIZED] |= row < rules.n_normalizing and kind != ADDED_TOKENS

    text, parts = source.content, buffers.parts
    if len(rules.neighbours.classes):
        find_actions(text, size, rules.neighbours, model.joints, target.content)
        n_parts = split_by_actions(source, size, target.content, parts)
        parts[0] ^= joins_word and text[0] < BOUNDARY
    else:
        n_parts = split(text, size, rules.split, model.junctions, parts)
        if len(rules.split.matcher.may_be_unmatched):
            n_parts = join_unmatched(text, parts, n_parts, rules.split.matcher)

    output = buffers.output
    count = look_up(text, parts, n_parts, model, workspace.caches, buffers.space, output)
    if has_offsets:
        trace_offsets(source, parts, model, output, count)
    highest = _highest(output.ids, count)
    if highest >= FIRST_STAND_IN:
        count = replace_stand_ins(output, n_rows, model.unknowns, has_offsets)
        highest = _highest(output.ids, count)
    buffers.happened[WAS_DECLINED] = highest == DECLINED
    return count


@kernel_with_gil
def claim(holder: I64, ticket: int) -> int:
    """Take a workspace if it is free. Holding the GIL makes the test and the change one step."""
    holder[0] = holder[0] or ticket
    return holder[0] == ticket


@kernel
def encode_chunk(
    texts: I64Table, first: int, joins_word: int, has_offsets: int, packed_rules: I64, workspace: Workspace
) -> int:
    """Fill the workspace's output. Returns the number of ids, HAS_SURROGATE or NO_ROOM.

    A chunk that starts in the middle of a text has `first` characters before it, and with `joins_word` it
    also starts in the middle of a piece.
    """
    size, text = 0, workspace.buffers.text.content
    for row in range(len(texts)):
        size = append_text(texts[row, ADDRESS], texts[row, LENGTH], texts[row, WIDTH], text, size)
        if size == HAS_SURROGATE:
            return size
    return _encode_buffer(size, len(texts), first, joins_word, has_offsets, packed_rules, workspace)


@kernel_with_gil
def encode_short(packed: I64, owner: Object, text: Object) -> Object:
    """A short string's ids as a list, their number, or that list and one of offsets. Or else None.

    `packed` is a ShortJob, whose arrays `owner` keeps alive.
    """
    ascii_header, shared, rules, workspace, gives = _as_short_job(packed)
    address, length, width = locate_string(text, ascii_header)
    if not address or length > SHORT_TEXT or workspace.holder[0]:
        return cpython.none()
    # Asking about a cluster runs Python, and making a list can run the garbage collector. Either can reach
    # other code that encodes.
    workspace.holder[0] = -1
    count = size = append_text(address, length, width, workspace.buffers.text.content, i64(0))
    if size != HAS_SURROGATE:
        count = _encode_buffer(
            size, i64(1), i64(0), i64(0), i64(gives == GIVES_OFFSETS_TOO), rules, workspace
        )
    result = _result(count, gives, shared, workspace)
    workspace.holder[0] = 0
    return result


@inlined
def _result(count: int, gives: int, shared: SharedObjects, workspace: Workspace) -> int:
    output = workspace.buffers.output
    if count < 0 or workspace.buffers.happened[WAS_DECLINED]:
        return 0 if count == RAISED else cpython.none()
    if gives == GIVES_COUNT:
        return cpython.new_int((count,))
    for index in range(count):
        prefetch(shared.ints, output.ids[index])
    ids = _as_list(count, False, shared, output)
    if gives == GIVES_IDS or not ids:
        return ids
    offsets = _as_list(count, True, shared, output)
    both = cpython.new_tuple((i64(2),)) if offsets else 0
    for place, column in enumerate((ids, offsets)):
        if both:
            cpython.set_tuple_item((both, i64(place), column))
        else:
            cpython.release((column,))
    return both


@inlined
def _as_list(count: int, of_offsets: bool, shared: SharedObjects, output: Output) -> int:
    result = cpython.new_list((count,))
    if result:
        items = cpython.items_of(result)
        for index in range(count):
            if of_offsets:
                items[index] = shared_span(output.offsets[index, 0], output.offsets[index, 1], shared)
            else:
                items[index] = shared_int(output.ids[index], shared.ints)
            if not items[index]:
                cpython.release((result,))
                return 0
    return result

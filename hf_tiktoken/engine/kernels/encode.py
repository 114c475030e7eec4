"""Runs the steps over one chunk of text, in buffers that are used again for the next.

For example, under gpt2 the rows ["Hi there", "!"] are copied into one buffer, split into "Hi", " there" and
"!", and looked up: the ids are [17250, 612, 0] and the rows start at [0, 2, 3].
"""

from hf_tiktoken.engine.kernels import cpython
from hf_tiktoken.engine.kernels.chains import isolate_matches, join_unmatched
from hf_tiktoken.engine.kernels.lists import shared_int
from hf_tiktoken.engine.kernels.lookup import look_up
from hf_tiktoken.engine.kernels.machine import i64, inlined, kernel, kernel_with_gil, prefetch, step
from hf_tiktoken.engine.kernels.markers import add_prefix_spaces, mark_added_tokens
from hf_tiktoken.engine.kernels.split import split
from hf_tiktoken.engine.kernels.structures import (
    ADDRESS,
    HAS_SURROGATE,
    I64,
    LENGTH,
    MISSING_BYTE,
    SHORT_TEXT,
    WIDTH,
    I64Table,
    Object,
    Rules,
    SharedObjects,
    Workspace,
)
from hf_tiktoken.engine.kernels.texts import append_text, locate_string


@step
def _encode_buffer(size: int, continues: int, rules: Rules, workspace: Workspace) -> int:
    """Encode `buffers.text[:size]`: rows of valid UTF-8, each followed by ROW_END. Counts the ids."""
    buffers, matchers = workspace.buffers, rules.split.matchers
    text, spare = buffers.text, buffers.spare_text
    for trie in (rules.added.before_normalizing, rules.added.after_normalizing):
        if len(trie.tokens) > 1:
            marked_size = mark_added_tokens(text, size, trie, rules.added.character_kinds, spare)
            if marked_size:
                text, spare, size = spare, text, marked_size
    if rules.add_prefix_space:
        text, spare, size = spare, text, add_prefix_spaces(text, size, continues, spare)
    for earlier in range(len(matchers.moves) - 1):
        marked_size = isolate_matches(text, size, matchers.classes[earlier], matchers.moves[earlier], spare)
        if marked_size:
            text, spare, size = spare, text, marked_size
    n_parts = split(text, size, rules.split, rules.model.junctions, buffers.parts)
    if len(matchers.may_be_unmatched):
        n_parts = join_unmatched(text, buffers.parts, n_parts, matchers)
    return look_up(text, buffers.parts, n_parts, rules.model, workspace.caches, buffers.space, buffers.output)


@kernel_with_gil
def claim(holder: I64, ticket: int) -> int:
    """Take a workspace if it is free. Holding the GIL makes the test and the change one step."""
    holder[0] = holder[0] or ticket
    return holder[0] == ticket


@kernel
def encode_chunk(texts: I64Table, continues: int, rules: Rules, workspace: Workspace) -> int:
    """Fill the workspace's output. Returns the number of ids, or HAS_SURROGATE."""
    size = 0
    for row in range(len(texts)):
        size = append_text(
            texts[row, ADDRESS], texts[row, LENGTH], texts[row, WIDTH], workspace.buffers.text, size
        )
        if size == HAS_SURROGATE:
            return size
    return _encode_buffer(size, continues, rules, workspace)


@kernel_with_gil
def encode_short(
    ascii_header: int,
    shared: SharedObjects,
    rules: Rules,
    workspace: Workspace,
    only_count: int,
    text: Object,
) -> Object:
    """A short string's ids as a list, or their number. None for whatever needs the general path."""
    address, length, width = locate_string(text, ascii_header)
    if not address or length > SHORT_TEXT or workspace.holder[0]:
        return cpython.none()
    size = append_text(address, length, width, workspace.buffers.text, i64(0))
    if size == HAS_SURROGATE:
        return cpython.none()
    count, ids = _encode_buffer(size, i64(0), rules, workspace), workspace.buffers.output.ids
    for index in range(count):
        if ids[index] == MISSING_BYTE:
            return cpython.none()
        prefetch(shared.ints, ids[index])
    return cpython.new_int((count,)) if only_count else _as_list(count, shared, workspace)


@inlined
def _as_list(count: int, shared: SharedObjects, workspace: Workspace) -> int:
    # Making a list can run the garbage collector, and with it other code that encodes.
    workspace.holder[0] = -1
    result = cpython.new_list((count,))
    workspace.holder[0] = 0
    if result:
        items, ids = cpython.items_of(result), workspace.buffers.output.ids
        for index in range(count):
            items[index] = shared_int(ids[index], shared.ints)
            if not items[index]:
                cpython.release((result,))
                return 0
    return result

"""Step 3: look each part up, and give the model only those that have not been seen.

Parts are taken a block at a time. Those that hit the cache are gathered first, then the short misses go
to the model together, and last the two are woven into the output. Until the very end a token's flags
ride above its id.

For example, " the" hits at once. " zzq" misses, is merged into " z", "z" and "q", and hits the next time.

Caches hold merge results only. tiktoken gives a whole piece that is a token that token's id even if no merge
reaches it, while the same bytes as a part must be merged. Such tokens are kept apart and never cached.
"""

import numpy as np

from hf_tiktoken.engine.kernels.caches import (
    ENTRY_IDS,
    KEY_BYTES,
    add_entry,
    find_hits,
    hash_bytes,
    recall,
    remember,
    send_for,
)
from hf_tiktoken.engine.kernels.machine import i64, inlined, kernel, load_bytes, step, u64
from hf_tiktoken.engine.kernels.merge import fill_row, finish_row, merge, merge_rows
from hf_tiktoken.engine.kernels.passes import token_at
from hf_tiktoken.engine.kernels.structures import (
    ADDED_TOKEN,
    BOUNDARY,
    BPE,
    ENTRIES,
    FLAGS_SHIFT,
    HAS_PREFIX_SPACE,
    I32,
    I64,
    ID_BITS,
    ID_MASK,
    LANES,
    PREFIX_SPACE,
    REPEAT_BITS,
    ROW_END,
    STARTS_WORD,
    STRIPS_LEFT,
    U8,
    Block,
    Caches,
    Memo,
    Merges,
    MergeSpace,
    Model,
    Output,
)
from hf_tiktoken.engine.kernels.subwords import (
    add_places,
    best_path,
    choose_tokens,
    read_path,
    score_of_piece,
)
from hf_tiktoken.engine.kernels.vectors import copy_8

MIN_MEMO_BYTES, MAX_MEMO_BYTES = 9, 256
MAX_SHORT_BYTES = 3 * LANES
# What `block.counts` holds for a short miss while it is being merged, in place of its number of ids.
TO_KEEP, NOT_TO_KEEP = -1, -2


@kernel
def find_last_merges(
    content: U8, starts: I64, tokens: I32, merges: Merges, space: MergeSpace, ids: I32, last_merges: I32
) -> None:
    """For each token, the rank of the merge that makes it from its own bytes; -1 if they end otherwise."""
    for index, token in enumerate(tokens):
        count = merge(content, starts[token], starts[token + 1] - starts[token], merges, space, ids, i64(0))
        last_merges[index] = space.tree[0] if count == 1 and ids[0] == token else -1


@kernel
def remember_tokens(content: U8, starts: I64, tokens: I32, memo: Memo) -> None:
    for index, token in enumerate(tokens):
        start, n = starts[token], starts[token + 1] - starts[token]
        remember(memo, hash_bytes(content, start, n), content, start, n, tokens, index, i64(1))


@inlined
def _bounds(parts: np.ndarray, miss: int) -> tuple[int, int, int]:
    """A missed part's start, its length, and whether it is a whole piece."""
    part, following = i64(parts[u64(miss >> 32)]), i64(parts[u64((miss >> 32) + 1)])
    return part >> 1, (following >> 1) - (part >> 1), part & following & 1


@inlined
def _find_known(
    text: np.ndarray,
    start: int,
    n: int,
    whole: int,
    hashed: np.uint64,
    model: Model,
    long: Memo,
    ids: np.ndarray,
    at: int,
) -> int:
    """Write the ids of a part that needs no merging, and count them. Otherwise TO_KEEP or NOT_TO_KEEP."""
    if model.unreachable.records[ENTRIES] and recall(model.unreachable, hashed, text, start, n, ids, at):
        return 1 if whole else NOT_TO_KEEP
    return (recall(long, hashed, text, start, n, ids, at) if n >= MIN_MEMO_BYTES else 0) or TO_KEEP


@inlined
def _keep(
    text: np.ndarray,
    start: int,
    n: int,
    hashed: np.uint64,
    caches: Caches,
    ids: np.ndarray,
    at: int,
    count: int,
) -> None:
    if n <= KEY_BYTES and count <= ENTRY_IDS:
        add_entry(caches.short, text, start, n, ids, at, count)
    elif MIN_MEMO_BYTES <= n <= MAX_MEMO_BYTES:
        remember(caches.long, hashed, text, start, n, ids, at, count)


@inlined
def _first_with_bytes(text: np.ndarray, parts: np.ndarray, miss: int, block: Block) -> int:
    """A new word often recurs within its block, and is merged only once. `by_hash` may be out of date."""
    place = block.hashes[miss] >> u64(64 - REPEAT_BITS)
    earlier = i64(block.by_hash[place])
    if earlier < miss and block.hashes[earlier] == block.hashes[miss] and block.counts[earlier] == TO_KEEP:
        (start, n, _), (other, other_n, _) = (
            _bounds(parts, block.misses[miss]),
            _bounds(parts, block.misses[earlier]),
        )
        differences = u64(n ^ other_n)
        for offset in range(0, min(n, other_n), 8):
            differences |= load_bytes(text, start + offset, n - offset) ^ load_bytes(
                text, other + offset, n - offset
            )
        if not differences:
            return block.sources[earlier]
    block.by_hash[place] = miss
    return miss


@step
def _resolve_short_misses(
    text: np.ndarray, parts: np.ndarray, n_misses: int, model: Model, caches: Caches, space: MergeSpace
) -> None:
    """Each miss that is its own source gets `counts` ids in its row. One that is left for later gets 0.

    Rows are written in order, so ids that overrun one spoil only those that are still to come.
    """
    block, lanes = caches.block, caches.block.lanes
    n_rows = n_places = n_lookups = i64(0)
    for miss in range(n_misses):
        start, n, _ = _bounds(parts, block.misses[miss])
        block.hashes[miss] = hash_bytes(text, start, n)
        send_for(caches.long, block.hashes[miss])
    for miss in range(n_misses):
        start, n, whole = _bounds(parts, block.misses[miss])
        count = 0
        if n <= MAX_SHORT_BYTES and text[u64(start)] < BOUNDARY:
            count = _find_known(
                text, start, n, whole, block.hashes[miss], model, caches.long, lanes.ids, LANES * miss
            )
        block.counts[miss], block.sources[miss] = count * (count <= LANES), miss
        if count == TO_KEEP:
            block.sources[miss] = _first_with_bytes(text, parts, miss, block)
        if count < 0 and block.sources[miss] == miss:
            if model.kind != BPE:
                n_places = lanes.best[n_rows] = add_places(text, start, n, 0.0, space, n_places)
            else:
                under_way = fill_row(text, start, n, model.merges, lanes, miss, n_lookups)
                if under_way < 0:
                    block.counts[miss] = 0
                    continue
                n_lookups = under_way
            lanes.rows[n_rows] = block.merged[n_rows] = miss
            n_rows += 1
    if model.kind != BPE:
        choose_tokens(n_places, model, space)
    else:
        merge_rows(model.merges, lanes, n_rows, n_lookups)
    first = 0
    for index, miss in enumerate(block.merged[:n_rows]):
        if model.kind != BPE:
            last, spare = lanes.best[index] - 1, lanes.ranks
            count, is_close = read_path(text, first, last, model, space, spare, i64(0))
            first, count = last + 1, 0 if is_close or count > LANES else count
            _append(spare, 0, count, lanes.ids, LANES * miss)
        else:
            count = finish_row(lanes, miss)
        if count and block.counts[miss] == TO_KEEP:
            start, n, _ = _bounds(parts, block.misses[miss])
            _keep(text, start, n, block.hashes[miss], caches, lanes.ids, LANES * miss, count)
        block.counts[miss] = count


@step
def _resolve(
    text: np.ndarray,
    start: int,
    n: int,
    whole: int,
    hashed: np.uint64,
    model: Model,
    caches: Caches,
    space: MergeSpace,
    ids: np.ndarray,
    at: int,
) -> tuple[int, bool]:
    """Write the ids of one part. Returns how many, and whether they may depend on the rest of its piece."""
    known, is_close = _find_known(text, start, n, whole, hashed, model, caches.long, ids, at), False
    if known > 0:
        return known, False
    if model.kind == BPE:
        count = merge(text, start, n, model.merges, space, ids, at)
    else:
        count, is_close = best_path(text, start, n, 0.0, model, space, ids, at)
    if known == TO_KEEP and not is_close:
        _keep(text, start, n, hashed, caches, ids, at, count)
    return count, is_close


@inlined
def _append(source: np.ndarray, start: int, stop: int, ids: np.ndarray, n_ids: int) -> int:
    """Copies sixteen at a time, so that the loop seldom runs twice."""
    for offset in range(0, max(stop - start, 1), 16):
        copy_8(source, start + offset, ids, n_ids + offset, 0)
        copy_8(source, start + offset + 8, ids, n_ids + offset + 8, 0)
    return n_ids + stop - start


@step
def look_up(
    text: np.ndarray,
    parts: np.ndarray,
    n_parts: int,
    model: Model,
    caches: Caches,
    space: MergeSpace,
    output: Output,
) -> int:
    """Returns the number of ids."""
    ids, flags, row_starts = output.ids, output.flags, output.row_starts
    block, prefixed, scored, score = caches.block, -1, 0, 0.0
    done = n_ids = n_rows = row_starts[0] = 0
    while done < n_parts:
        done, n_hits, n_misses = find_hits(text, parts, done, n_parts, caches.short, block)
        _resolve_short_misses(text, parts, n_misses, model, caches, space)
        copied = 0
        for miss in range(n_misses):
            hits_before = block.misses[miss] & 0xFFFFFFFF
            n_ids, copied = _append(block.hits, copied, hits_before, ids, n_ids), hits_before
            start, n, whole = _bounds(parts, block.misses[miss])
            source, starts_word = i64(block.sources[miss]), parts[u64(block.misses[miss] >> 32)] & STARTS_WORD
            count, byte = i64(block.counts[source]), text[u64(start)]
            if count:
                _append(block.lanes.ids, LANES * source, LANES * source + count, ids, n_ids)
            elif byte == ROW_END:
                n_rows += 1
                row_starts[n_rows] = n_ids
            elif byte == ADDED_TOKEN:
                token, count = token_at(text, start), 1
                ids[n_ids] = token & ID_MASK | STRIPS_LEFT * (token >> ID_BITS) << FLAGS_SHIFT
            elif byte == PREFIX_SPACE:
                # The flag belongs to the next token, whose writing would wipe it out. So its place is noted,
                # and the flag is set on coming to the next prefix space, or to the end.
                if prefixed >= 0:
                    ids[prefixed] |= HAS_PREFIX_SPACE << FLAGS_SHIFT
                prefixed = n_ids
            elif byte != BOUNDARY:
                count, is_close = _resolve(
                    text, start, n, whole, block.hashes[miss], model, caches, space, ids, n_ids
                )
                if is_close and not starts_word:
                    scored, score = n_ids, score_of_piece(ids, n_ids, model.subwords, scored, score)
                    count, is_close = best_path(text, start, n, score, model, space, ids, n_ids)
            ids[u64(n_ids)] |= starts_word << FLAGS_SHIFT
            n_ids += count
        n_ids = _append(block.hits, copied, n_hits, ids, n_ids)
    if prefixed >= 0:
        ids[prefixed] |= HAS_PREFIX_SPACE << FLAGS_SHIFT
    for index in range(u64(n_ids)):
        flags[index], ids[index] = ids[index] >> FLAGS_SHIFT & 0xF, ids[index] & ID_MASK
    return n_ids

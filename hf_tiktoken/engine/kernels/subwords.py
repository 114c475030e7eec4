"""Step 4 for the two models that search a trie of their tokens: WordPiece and Unigram.

For example, given the tokens "un", "unh", "appy" and "happy", WordPiece takes the longest first, "unh", and
Unigram takes whichever of "un happy" and "unh appy" has the higher sum of scores.

Many parts are taken at once: `add_places` lays each out, `choose_tokens` searches them all, and `read_path`
gives the ids of each.
"""

import numpy as np

from hf_tiktoken.engine.kernels.machine import i64, inlined, kernel, prefetch, step, u64
from hf_tiktoken.engine.kernels.pairs import find_pair, pair_key, slot_of, value_at
from hf_tiktoken.engine.kernels.structures import (
    ABSENT,
    DECLINED,
    FIRST_STAND_IN,
    FLAGS_SHIFT,
    HAS_CHILDREN,
    I32,
    I64,
    ID_BITS,
    ID_MASK,
    STARTS_WORD,
    U8,
    WALKS,
    WORDPIECE,
    Bools,
    MergeSpace,
    Model,
    Subwords,
)
from hf_tiktoken.engine.kernels.texts import read_point
from hf_tiktoken.engine.kernels.vectors import copy_8

IS_CLOSE = 1 << 30
"""Marks a place that another path reaches with nearly the same score."""
NO_POINT = ID_MASK
"""Follows each part, and is in no token."""


@inlined
def add_places(text: np.ndarray, start: int, n: int, so_far: float, space: MergeSpace, size: int) -> int:
    """Append a part to the `size` places to be searched: one before each character, and one after all.

    A place's `links` are the code point after it and its position in the text. `so_far` is the score of the
    piece up to this part. Returns the new size.
    """
    position, score = start, so_far
    while position < start + n:
        point, width = read_point(text, position)
        space.links[u64(2 * size)], space.links[u64(2 * size + 1)] = point, position
        space.scores[u64(size)], score = score, -np.inf
        position, size = position + width, size + 1
    space.links[2 * size], space.links[2 * size + 1], space.scores[size] = NO_POINT, position, score
    return size + 1


@inlined
def _goes_on(edge: int) -> np.bool_:
    return u64(edge - HAS_CHILDREN) < u64(ABSENT - HAS_CHILDREN)


@inlined
def _give_up(space: MergeSpace, place: int, unknown_id: int) -> None:
    """Make the word that goes on at `place` one unknown token, which reaches back past its start."""
    while space.links[u64(2 * place)] != NO_POINT:
        place += 1
    space.tree[place] = place << 32 | unknown_id


@step
def _take_longest(size: int, model: Subwords, unknown_id: int, space: MergeSpace) -> None:
    """WordPiece. All words take their next character together, so that their look-ups overlap.

    A word's walk is its place and node, where its token starts, and where the longest one so far ends.
    """
    points, walks = space.links, space.walks
    n_walks = first = 0
    for place in range(size):
        if points[u64(2 * place)] == NO_POINT:
            if place - first > model.max_characters:
                _give_up(space, place, unknown_id)
            else:
                walks[3 * n_walks], walks[3 * n_walks + 1] = first << 32 | model.root, first
                walks[3 * n_walks + 2], n_walks = first, n_walks + 1
            first = place + 1
    while n_walks:
        kept = 0
        for index in range(n_walks):
            walk, start, end = (
                i64(walks[u64(3 * index)]),
                i64(walks[u64(3 * index + 1)]),
                i64(walks[u64(3 * index + 2)]),
            )
            edge = find_pair(model.trie, walk & ID_MASK, points[u64(2 * (walk >> 32))])
            place, node = (walk >> 32) + 1, edge & ID_MASK
            space.tree[u64(place)] = place - start << 32 | node  # read only if it proves to be the longest
            end ^= (end ^ place) & -i64(node < model.root)
            stops = -i64(not _goes_on(edge))
            fails = stops & i64(end == start)
            if fails:
                _give_up(space, start, unknown_id)
            walk = place << 32 | node
            walks[u64(3 * kept)] = walk ^ (walk ^ (end << 32 | model.continuation)) & stops
            walks[u64(3 * kept + 1)], walks[u64(3 * kept + 2)] = start ^ (start ^ end) & stops, end
            kept += 1 - (fails | i64(points[u64(2 * end)] == NO_POINT))
        n_walks = kept


@step
def _find_tokens(first: int, n: int, model: Subwords, space: MergeSpace, found: np.ndarray) -> None:
    """List the tokens that start at each of `n` places: number `k` of place `i` is at `found[k * n + i]`.

    A walk down the trie sets out from every place, and all take their next character together, so that their
    look-ups overlap. A walk is its node, its place, and where its next token goes. Lists end with 0.
    """
    points, walks, trie = space.links[2 * first :], space.walks, model.trie
    for place in range(n):
        walks[u64(3 * place)] = place << 32 | place << ID_BITS | model.root
    n_walks, length = n, 0
    while n_walks:
        for index in range(n_walks):
            walk = i64(walks[u64(3 * index)])
            key = pair_key(walk & ID_MASK, points[u64(2 * ((walk >> ID_BITS & WALKS - 1) + length))])
            slot = slot_of(trie, key)
            prefetch(trie.entries, slot)
            walks[u64(3 * index + 1)], walks[u64(3 * index + 2)] = key, slot
        # No branch depends on a walk: one that has ended is written over by the next.
        kept, length = 0, length + 1
        for index in range(n_walks):
            walk = i64(walks[u64(3 * index)])
            edge = value_at(trie, walks[u64(3 * index + 2)], walks[u64(3 * index + 1)])
            node = edge & ID_MASK
            prefetch(model.scores, min(node, model.root))
            found[u64(walk >> 32)] = length << 32 | node
            walk += n << 32 & -i64(node < model.root)
            found[u64(walk >> 32)] = 0
            walks[u64(3 * kept)] = walk & ~ID_MASK | node
            kept += i64(_goes_on(edge))
        n_walks = kept


@inlined
def _offer(space: MergeSpace, place: int, token: int, score: float, margin: float) -> None:
    """Keep the better way to a place, and of two equal ones the earlier, as `tokenizers` does. No branch."""
    best, winner = space.scores[u64(place)], space.tree[u64(place)]
    winner ^= (winner ^ token) & -i64(score > best)
    space.tree[u64(place)] = winner | IS_CLOSE * (abs(score - best) < margin)
    space.scores[u64(place)] = score if score > best else best


@step
def _score_places(size: int, model: Subwords, space: MergeSpace) -> None:
    """Unigram. Find the best way to reach each place."""
    found, margin, unknown_score = space.tree[size:], model.scores[-2], model.scores[-1]
    window = min(WALKS, len(found) // (min(model.max_characters, size) + 1))
    for first in range(0, size, window):
        n = min(window, size - first)
        _find_tokens(first, n, model, space, found)
        for place in range(first, first + n):
            so_far, at = space.scores[u64(place)], u64(place - first)
            if found[at] >> 32 != 1 and space.links[u64(2 * place)] != NO_POINT:
                _offer(space, place + 1, 1 << 32 | FIRST_STAND_IN, so_far + unknown_score, margin)
            while found[at]:
                token, at = found[at], at + u64(n)
                _offer(
                    space, place + (token >> 32), token, so_far + model.scores[u64(token & ID_MASK)], margin
                )


@inlined
def choose_tokens(size: int, model: Model, space: MergeSpace) -> None:
    """At each place where a chosen token ends, `space.tree` gets its length and its id."""
    if model.kind == WORDPIECE:
        _take_longest(size, model.subwords, model.unknowns.id, space)
    else:
        _score_places(size, model.subwords, space)


@step
def read_path(
    text: np.ndarray, first: int, last: int, model: Model, space: MergeSpace, ids: np.ndarray, at: int
) -> tuple[int, bool]:
    """Write the ids between two places from `ids[at]` on. Returns how many, and whether it was a close call.

    Only a close call depends on the score before the part, which changes how sums are rounded. An unknown
    character gives a stand-in for each of its bytes.
    """
    positions = space.links[1:]
    n = i64(positions[2 * last] - positions[2 * first])
    index, marks, fails = at + n, 0, False
    while last > first:
        winner = space.tree[u64(last)]
        token, previous, marks = winner & ID_MASK, last - (winner >> 32), marks | winner
        # Text that spells the unknown token is fused with its unknown neighbours and looked up again.
        fails |= token == model.unknowns.id and model.kind != WORDPIECE
        if token == FIRST_STAND_IN:
            fails |= model.unknowns.id == DECLINED
            for position in range(positions[2 * last] - 1, positions[2 * previous] - 1, -1):
                index -= 1
                ids[index] = FIRST_STAND_IN + text[position]
        else:
            index -= 1
            ids[u64(index)] = token
        last = previous
    if fails:
        for index in range(n):
            ids[at + index] = DECLINED
        return n, True
    for offset in range(0, at + n - index, 8):
        copy_8(ids, index + offset, ids, at + offset, 0)
    return at + n - index, marks & IS_CLOSE != 0


@step
def best_path(
    text: np.ndarray,
    start: int,
    n: int,
    so_far: float,
    model: Model,
    space: MergeSpace,
    ids: np.ndarray,
    at: int,
) -> tuple[int, bool]:
    """All three steps, for one part."""
    size = add_places(text, start, n, so_far, space, i64(0))
    choose_tokens(size, model, space)
    return read_path(text, i64(0), size - 1, model, space, ids, at)


@step
def score_of_piece(ids: np.ndarray, stop: int, model: Subwords, known_stop: int, known_score: float) -> float:
    """The sum for the piece that `ids[:stop]` ends in. The last such sum is given, to go on from."""
    start = stop - 1
    while start >= known_stop and not ids[start] >> FLAGS_SHIFT & STARTS_WORD:
        start -= 1
    score = known_score if start < known_stop else 0.0
    for index in range(max(start, known_stop), stop):
        token = ids[index] & ID_MASK
        if token < model.root:
            score += model.scores[token]
        elif token & 0xC0 != 0x80:  # the stand-in for the first byte of a character
            score += model.scores[-1]
    return score


@kernel
def find_whole_tokens(
    content: U8,
    starts: I64,
    tokens: I32,
    model: Model,
    space: MergeSpace,
    ids: I32,
    is_whole: Bools,
) -> None:
    """Which tokens are by a clear margin the best path through their own text."""
    for index, token in enumerate(tokens):
        start, n = starts[token], starts[token + 1] - starts[token]
        count, is_close = best_path(content, start, n, 0.0, model, space, ids, i64(0))
        is_whole[index] = count == 1 and ids[0] == token and not is_close

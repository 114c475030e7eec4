"""Step 4 for the two models that search a trie of their tokens: WordPiece and Unigram.

For example, given the tokens "un", "unh", "appy" and "happy", WordPiece takes the longest first, "unh", and
Unigram takes whichever of "un happy" and "unh appy" has the higher sum of scores.
"""

import numpy as np

from hf_tiktoken.engine.kernels.machine import i64, inlined, kernel, step, u64
from hf_tiktoken.engine.kernels.pairs import find_pair
from hf_tiktoken.engine.kernels.structures import (
    ABSENT,
    DECLINED,
    FIRST_STAND_IN,
    FLAGS_SHIFT,
    HAS_CHILDREN,
    I32,
    I64,
    ID_MASK,
    STARTS_WORD,
    U8,
    Bools,
    MergeSpace,
    Subwords,
)
from hf_tiktoken.engine.kernels.texts import read_point

IS_CLOSE = 1 << 30
"""Marks a place that another path reaches with nearly the same score."""


@step
def longest_first(
    text: np.ndarray, start: int, n: int, model: Subwords, unknown_id: int, ids: np.ndarray, at: int
) -> int:
    """WordPiece. Write a word's ids from `ids[at]` on, and count them. If any of it is unknown, all is."""
    n_characters = 0
    for position in range(start, start + n if n > model.max_characters else start):
        n_characters += text[position] & 0xC0 != 0x80
    count, stop, node = 0, start + n, model.root if n_characters <= model.max_characters else DECLINED
    while start < stop:
        position, token = start, -1
        while position < stop:
            point, width = read_point(text, position)
            edge = find_pair(model.trie, node, point)
            if edge == ABSENT:
                break
            node, position = edge & ID_MASK, position + width
            if node < model.root:
                token, start = node, position
            if not edge & HAS_CHILDREN:
                break
        if token < 0:
            ids[at] = unknown_id
            return 1
        ids[at + count], count, node = token, count + 1, model.continuation
    return count


@inlined
def _score_places(
    text: np.ndarray, start: int, n: int, so_far: float, model: Subwords, space: MergeSpace
) -> bool:
    """Find the best way to reach each place: its last token and where that starts go in `space.links`.

    A walk down the trie sets out from every character, and all that are under way take the next character
    together, so that their look-ups overlap. Returns whether some character is no token.
    """
    walks, links, scores = space
    unknown_score, margin = model.scores[-1], model.scores[-2]
    scores[0], position, n_walks, has_unknown = so_far, 0, 0, False
    while position < n:
        point, width = read_point(text, start + position)
        walks[u64(n_walks)] = position << 32 | model.root
        best = second = -np.inf
        winner = kept = node = 0
        # Of two that are equal, the one that starts first wins, as in `tokenizers`.
        for index in range(n_walks + 1):
            walk = walks[u64(index)]
            edge = find_pair(model.trie, walk & ID_MASK, point)
            node = edge & ID_MASK
            walk = walks[u64(kept)] = walk & ~ID_MASK | node
            kept += i64(u64(edge - HAS_CHILDREN) < u64(ABSENT - HAS_CHILDREN))
            score = scores[u64(walk >> 32)] + model.scores[u64(min(node, model.root))]
            best, second, winner = _contest(best, second, winner, score, walk)
        if node >= model.root:
            score, has_unknown = scores[u64(position)] + unknown_score, True
            best, second, winner = _contest(best, second, winner, score, position << 32 | FIRST_STAND_IN)
        position, n_walks = position + width, kept
        scores[u64(position)], links[u64(2 * position)] = best, winner >> 32
        links[u64(2 * position + 1)] = winner & ID_MASK | IS_CLOSE * (best - second < margin)
    return has_unknown


@inlined
def _contest(best: float, second: float, winner: int, score: float, walk: int) -> tuple[float, float, int]:
    """Written as choices between two values, which compile to no branch."""
    loser, chosen = (score if score < best else best), -i64(score > best)
    return (
        (score if score > best else best),
        (loser if loser > second else second),
        winner ^ (winner ^ walk) & chosen,
    )


@step
def best_path(
    text: np.ndarray,
    start: int,
    n: int,
    so_far: float,
    model: Subwords,
    unknown_id: int,
    space: MergeSpace,
    ids: np.ndarray,
    at: int,
) -> tuple[int, bool]:
    """Unigram. Write a part's ids from `ids[at]` on. Returns how many, and whether it was a close call.

    `so_far` is the score of the piece up to this part. It changes only how sums are rounded, so only a close
    call depends on it. An unknown character gives a stand-in for each of its bytes.
    """
    fails = _score_places(text, start, n, so_far, model, space) and unknown_id == DECLINED
    links, position, count, marks = space.links, n, 0, 0
    while position:
        previous, token = i64(links[u64(2 * position)]), links[u64(2 * position + 1)]
        # Text that spells the unknown token is fused with its unknown neighbours and looked up again.
        fails |= token & ID_MASK == unknown_id
        count += position - previous if token & ID_MASK == FIRST_STAND_IN else 1
        position, marks = previous, marks | token
    if fails:
        for index in range(n):
            ids[at + index] = DECLINED
        return n, True
    position, index = n, at + count
    while position:
        previous, token = i64(links[u64(2 * position)]), links[u64(2 * position + 1)] & ID_MASK
        if token == FIRST_STAND_IN:
            index -= position - previous
            for offset in range(position - previous):
                ids[index + offset] = FIRST_STAND_IN + text[start + previous + offset]
        else:
            index -= 1
            ids[u64(index)] = token
        position = previous
    return count, marks & IS_CLOSE != 0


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
    model: Subwords,
    unknown_id: int,
    space: MergeSpace,
    ids: I32,
    is_whole: Bools,
) -> None:
    """Which tokens are by a clear margin the best path through their own text."""
    for index, token in enumerate(tokens):
        start, n = starts[token], starts[token + 1] - starts[token]
        count, is_close = best_path(content, start, n, 0.0, model, unknown_id, space, ids, i64(0))
        is_whole[index] = count == 1 and ids[0] == token and not is_close

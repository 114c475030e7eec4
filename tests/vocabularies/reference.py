"""A plain BPE trainer, which counts every pair afresh for each merge."""

from collections import Counter
from itertools import pairwise

import regex


def pieces_of(texts, pattern):
    return Counter(
        tuple(piece.encode()) for text in texts for piece in regex.findall(pattern, text, regex.V1)
    )


def learn(pieces, first_id, n_merges):
    """The commonest pair wins, and of equals the lowest. `pieces` counts tuples of ids."""
    merges = []
    for token in range(first_id, first_id + n_merges):
        counts = Counter()
        for piece, count in pieces.items():
            for pair in pairwise(piece):
                counts[pair] += count
        if not counts:
            break
        merges.append(min(counts, key=lambda pair: (-counts[pair], pair)))
        pieces = {joined(piece, merges[-1], token): count for piece, count in pieces.items()}
    return merges


def joined(piece, pair, token):
    result, place = [], 0
    while place < len(piece):
        is_pair = piece[place : place + 2] == pair
        result.append(token if is_pair else piece[place])
        place += 1 + is_pair
    return tuple(result)

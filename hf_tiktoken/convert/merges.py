"""Derives the merges that make a BPE model agree with tiktoken, which stores only ranks.

tiktoken joins whichever neighbours spell the lowest-ranked token. Wherever it forms a token, nothing has
crossed that token's edges, so its bytes were merged just as they would be on their own. The last step of that
is the only merge the token needs. A token whose bytes do not end in two parts is unreachable and gets none.
"""

import hashlib
from pathlib import Path

import numpy as np

from hf_tiktoken._support import cache
from hf_tiktoken.vocab.spec import RankModel

NONE = np.iinfo(np.int64).max
"""In place of a merged id where two tokens do not merge. It ranks after every real id."""
_CACHED_FROM_RANKS = 10_000
"""The merges of a smaller vocabulary are derived in less time than the disk cache is worth."""
_CODE_DIGEST = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()
"""Part of the cache's key, so that merges which other code derived are never used."""


def merges_of(model: RankModel) -> np.ndarray:
    """As `derive_merges`, through the disk cache."""
    if len(model.ranks) < _CACHED_FROM_RANKS:
        return derive_merges(model.ranks)
    key = f"merges {_CODE_DIGEST} {model.digest}"
    if (content := cache.read(key)) is None:
        content = derive_merges(model.ranks).astype("<i4").tobytes()
        cache.write(key, content)
    return np.frombuffer(content, "<i4").reshape(-1, 3)


class _Pairs:
    """Looks up the token that two tokens merge into."""

    def __init__(self) -> None:
        self.keys, self.merged = np.array([NONE]), np.array([NONE])

    def find(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        keys = left << 32 | right
        places = self.keys.searchsorted(keys)
        return np.where(self.keys[places] == keys, self.merged[places], NONE)

    def add(self, left: np.ndarray, right: np.ndarray, merged: np.ndarray) -> None:
        keys = left << 32 | right
        order = keys.argsort()
        places = self.keys.searchsorted(keys[order])
        self.keys = np.insert(self.keys, places, keys[order])
        self.merged = np.insert(self.merged, places, merged[order])


def derive_merges(ranks: dict[bytes, int]) -> np.ndarray:
    """Rows of (left id, right id, merged id), in order of rank."""
    ids = np.fromiter(ranks.values(), np.int64, len(ranks))
    lengths = np.fromiter(map(len, ranks), np.int64, len(ranks))
    starts = lengths.cumsum() - lengths
    content = np.frombuffer(b"".join(ranks), np.uint8)
    byte_ids = np.array([ranks[bytes([byte])] for byte in range(256)])
    byte_pairs = np.full((256, 256), NONE)
    two = lengths == 2
    byte_pairs[content[starts[two]], content[starts[two] + 1]] = ids[two]
    pairs = _Pairs()
    # Shortest first: a token is merged from shorter ones only.
    for length in np.unique(lengths[lengths > 1]).tolist():
        chosen = np.flatnonzero(lengths == length)
        spelled = content[starts[chosen, None] + np.arange(length)]
        joined = byte_pairs[spelled[:, :-1], spelled[:, 1:]]
        pairs.add(*_last_steps(ids[chosen], byte_ids[spelled], joined, pairs))
    order = pairs.merged[:-1].argsort()
    keys = pairs.keys[order]
    return np.stack([keys >> 32, keys & 0xFFFFFFFF, pairs.merged[order]], axis=1)


def _last_steps(
    tokens: np.ndarray, parts: np.ndarray, joined: np.ndarray, pairs: _Pairs
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The last merge of each of `tokens` that merging reaches, as arrays of left, right and merged ids.

    All the tokens have one length, so they take each step together. A row of `parts` starts as the ids of a
    token's bytes, and `joined[row, i]` is the token that parts i and i + 1 would become.
    """
    while (width := parts.shape[1]) > 2 and len(tokens):
        best = joined.argmin(axis=1)
        merged = joined[np.arange(len(best)), best]
        if (stuck := merged == NONE).any():
            tokens, parts, joined = tokens[~stuck], parts[~stuck], joined[~stuck]
            continue
        rows, before = np.arange(len(best)), np.arange(width - 1) < best[:, None]
        parts = np.where(before, parts[:, :-1], parts[:, 1:])
        joined = np.where(before[:, :-1], joined[:, :-1], joined[:, 1:])
        parts[rows, best] = merged
        for place in (np.maximum(best - 1, 0), np.minimum(best, width - 3)):
            joined[rows, place] = pairs.find(parts[rows, place], parts[rows, place + 1])
    return parts[:, 0], parts[:, 1], tokens

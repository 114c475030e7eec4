"""What the engine computes, in plain Python. Read this first: the rest is the same thing, made fast.

The tests hold the engine to it. For simplicity it does only byte-level BPE with special tokens, and leaves
out normalizers, the flags of added tokens and the other kinds of model.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import regex


class ReferenceToken(NamedTuple):
    id: int
    offsets: tuple[int, int]
    """The characters that it covers. Tokens that hold bytes of one character each cover all of it."""
    word_id: int
    """The number of its piece."""


def encode(
    text: str, ranks: Mapping[bytes, int], pattern: str, special_tokens: Mapping[str, int]
) -> list[ReferenceToken]:
    """The tokens of a text.

    Args:
        text: What to encode.
        ranks: Each token's bytes and its rank, which is also its id.
        pattern: Matches the pieces of a text. No token crosses the edge of a piece.
        special_tokens: Their names and ids.

    Returns:
        The tokens in order.

    Example:
        >>> ranks = {b"a": 0, b"b": 1, b" ": 2, b"ab": 3}
        >>> [tuple(token) for token in encode("aab<s>b", ranks, r" ?[ab]+", {"<s>": 9})]
        [(0, (0, 1), 0), (3, (1, 3), 0), (9, (3, 6), 1), (1, (6, 7), 2)]
    """
    tokens, start = [], 0
    for word_id, (piece, is_special) in enumerate(split(text, pattern, special_tokens)):
        if is_special:
            tokens.append(ReferenceToken(special_tokens[piece], (start, start + len(piece)), word_id))
        else:
            places = [start + index for index, character in enumerate(piece) for _ in character.encode()]
            for token in merge(piece.encode(), ranks):
                covered, places = places[: len(token)], places[len(token) :]
                tokens.append(ReferenceToken(ranks[token], (covered[0], covered[-1] + 1), word_id))
        start += len(piece)
    return tokens


def split(text: str, pattern: str, special_tokens: Mapping[str, int]) -> Iterator[tuple[str, bool]]:
    """Each piece, and whether it is a special token. Those are found first, the longest where two overlap."""
    names = "|".join(map(regex.escape, sorted(special_tokens, key=len, reverse=True)))
    for index, stretch in enumerate(regex.split(f"({names})", text) if names else [text]):
        if index % 2:
            yield stretch, True
        else:
            yield from ((match[0], False) for match in regex.finditer(pattern, stretch, regex.V1))


def merge(piece: bytes, ranks: Mapping[bytes, int]) -> list[bytes]:
    """Start from single bytes, and keep joining the two neighbours that make the token of lowest rank."""
    if piece in ranks:  # even if no merges lead to it
        return [piece]
    tokens = [bytes([byte]) for byte in piece]
    while True:
        joined = (tokens[place] + tokens[place + 1] for place in range(len(tokens) - 1))
        choices = [(ranks[token], place) for place, token in enumerate(joined) if token in ranks]
        if not choices:
            return tokens
        _, place = min(choices)  # the leftmost, where the same pair stands twice
        tokens[place : place + 2] = [tokens[place] + tokens[place + 1]]

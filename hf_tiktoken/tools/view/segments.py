"""Cutting a text into segments, the stretches that are drawn as one box each.

Tokens cannot be drawn one by one, because a token can hold part of a character, and some tokenizers
drop characters. Every character of the text is in exactly one segment.
"""

import functools
import operator
from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import regex

from hf_tiktoken._support.tokens import FlatTokens
from hf_tiktoken.tools.foreign import AnyEncoder

_GRAPHEME = regex.compile(r"\X")
_UNSEEN = regex.compile(r"[\p{Cc}\p{Cf}\p{Cs}\p{Z}]")
_MARK = regex.compile(r"\p{M}")
_IS_UNKNOWN = operator.attrgetter("unknown")
_SYMBOLS = {" ": "␣", "\t": "⇥", "\n": "↵", "\r": "␍"}


class Token(NamedTuple):
    """One token, with its place in the text in characters. `word_id` is None unless it was asked for."""

    id: int
    bytes: bytes
    start: int
    end: int
    word_id: int | None
    unknown: bool
    """Whether it is a token such as `<unk>`, which stands for any text that the vocabulary cannot spell."""
    learned: bool = False
    """Whether it has a label, in a chat."""


class Segment(NamedTuple):
    """`text[start:end]` and its tokens: usually one, several if they share a character, none if dropped."""

    text: str
    start: int
    end: int
    tokens: list[Token]

    @property
    def label(self) -> str:
        """The text to draw, with white space and control characters spelled out."""
        # A token that covers no text, such as SentencePiece's opening space, is known only by its bytes.
        return visible(self.text or b"".join(t.bytes for t in self.tokens).decode(errors="backslashreplace"))

    @property
    def ids(self) -> str:
        """The ids, separated by spaces."""
        return " ".join(str(token.id) for token in self.tokens)

    @property
    def unknown(self) -> bool:
        """Whether the tokenizer cannot spell this text."""
        return any(map(_IS_UNKNOWN, self.tokens))

    @property
    def learned(self) -> bool:
        """Whether its tokens have labels, in a chat."""
        return any(token.learned for token in self.tokens)


@functools.lru_cache(maxsize=1 << 16)
def visible(text: str) -> str:
    """Spell out white space and control characters, so that they show and cannot act on a terminal."""
    spelled = _UNSEEN.sub(lambda found: _SYMBOLS.get(found[0]) or f"<U+{ord(found[0]):04X}>", text)
    return f"◌{spelled}" if _MARK.match(spelled) else spelled


def visible_name(name: str) -> str:
    """As `visible`, but spaces stay spaces."""
    return " ".join(map(visible, name.split(" ")))


def segments_of(encoder: AnyEncoder, text: str, word_ids: bool) -> list[Segment]:
    """Tokenize `text` and return its segments in order."""
    flat = encoder.encode_plain([text], offsets=True, word_ids=word_ids)
    return segments_from(tokens_of(encoder, flat), text)


def segments_from(all_tokens: Iterator[Token], text: str) -> list[Segment]:
    segments: list[Segment] = []
    covered = 0
    for start, end, tokens in _sharing_characters(all_tokens):
        if covered < start:
            _cover_gap(segments, text, covered, start)
        segments.append(Segment(text[start:end], start, end, tokens))
        covered = end
    _cover_gap(segments, text, covered, len(text))
    return segments


def tokens_of(encoder: AnyEncoder, flat: FlatTokens) -> Iterator[Token]:
    assert flat.offsets is not None
    ids = flat.ids.tolist()
    words = [None] * len(ids) if flat.word_ids is None else flat.word_ids.tolist()
    starts, ends = flat.offsets.T.tolist()
    unknown = map(operator.eq, ids, repeat(encoder.unknown_id))
    distinct = list(set(ids))
    bytes_of = dict(zip(distinct, encoder.token_bytes(distinct), strict=True))
    return map(Token, ids, map(bytes_of.__getitem__, ids), starts, ends, words, unknown)


def _sharing_characters(tokens: Iterator[Token]) -> Iterator[tuple[int, int, list[Token]]]:
    """Group neighbouring tokens whose offsets overlap, and yield each group with its start and end."""
    group: list[Token] = []
    end = 0
    for token in tokens:
        if group and token.start >= end:
            yield group[0].start, end, group
            group = []
        group.append(token)
        end = max(end, token.end)
    if group:
        yield group[0].start, end, group


def _cover_gap(segments: list[Segment], text: str, start: int, end: int) -> None:
    """Add `text[start:end]`, which no token covers, to `segments`."""
    if start < end and segments and segments[-1].text:
        # A normalizer that composes "e" with its accent leaves the accent outside every offset.
        last = segments[-1]
        start += len(_GRAPHEME.findall(text, start - 1, end)[0]) - 1
        segments[-1] = last._replace(text=text[last.start : start], end=start)
    if start < end:
        segments.append(Segment(text[start:end], start, end, []))

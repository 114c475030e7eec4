"""Where text may be cut: after paragraphs, lines, sentences and words, and between characters.

A cluster is what a reader sees as one character, such as a flag or a letter with its accent (Unicode's
"grapheme cluster").
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import regex

Level = Callable[[str, int, int], Iterable[int]]
"""One kind of boundary. `level(text, start, limit)` gives those past `start`, up to `limit`, best first."""


@dataclass(frozen=True)
class PatternLevel:
    """A `Level` with a boundary at the end of each match; the later, the better."""

    pattern: re.Pattern[str]
    look_ahead: int = 1
    """How many characters the pattern may need to read beyond a boundary."""

    def __call__(self, text: str, start: int, limit: int) -> Iterable[int]:
        ends = list(map(re.Match.end, self.pattern.finditer(text, start, limit + self.look_ahead)))
        while ends and ends[-1] > limit:
            ends.pop()
        return reversed(ends)


_CLOSERS = r"""["'”’»)\]」』）】》〉〕*_]"""
_BREAKING_SPACE = r"[^\S\xa0\u2007\u202f]"
_WIDE_STOPS = "。！？｡"
_SPACED_STOPS = ".!?…．।॥؟۔։።။។"
# A space stays with the word after it, as it does in tokens; line ends stay with the line they end.
_PARAGRAPH = r"\n(?:[ \t\r\u3000]*+\n)++"
_LINE = r"[\n\r\f\x85\u2028\u2029][\n\r]*+"
_SENTENCE = (
    rf"[{_WIDE_STOPS}{_SPACED_STOPS}]"
    rf"(?:(?<=[{_WIDE_STOPS}])[{_WIDE_STOPS}!?]*+{_CLOSERS}*+|{_CLOSERS}*+(?={_BREAKING_SPACE}))"
)
# Chinese and Japanese have no spaces, so their commas stand in.
_WORD = rf"[，、；：\u200b]|\S(?={_BREAKING_SPACE})"

# A pattern that opens with one literal is searched several times faster than one that opens with a set,
# which is why a paragraph is found by its "\n" alone.
PARAGRAPH = PatternLevel(re.compile(_PARAGRAPH))
WITHIN_PARAGRAPH = tuple(PatternLevel(re.compile(pattern)) for pattern in (_LINE, _SENTENCE, _WORD))
ANY_BOUNDARY = re.compile(f"{_LINE}|{_SENTENCE}|{_WORD}")

_NOT_SPACE = re.compile(r"\S")
# Run this only on a slice. A flag is two characters, and to pair them `regex` counts back through all the
# flags before it, even past the position that it was told to start at, which takes quadratic time.
_CLUSTER = regex.compile(r"\X")
# The last character that is not a mark or a joiner. Flags apart, nothing before it affects later clusters.
_LAST_BASE = regex.compile(r"(?r)[^\p{GCB=Extend}\p{GCB=ZWJ}\p{InCB=Linker}]")
_FLAG_HALVES = regex.compile(r"(?r)\p{GCB=Regional_Indicator}+")
# Two characters that are never in one cluster. Most pairs are such, so this is tried first.
_PLAIN_PAIR = regex.compile(r"[^\P{GCB=Other}\p{InCB=Linker}\p{Cs}][\p{GCB=Other}\r\n]")


def separator_levels(separators: Sequence[str]) -> list[Level]:
    """A level for each of the user's literal separators."""
    return list(map(_separator_level, [separators] if isinstance(separators, str) else separators))


def _separator_level(separator: str) -> Level:
    if not separator:
        # Other splitters' lists end with "" to mean "between characters", which is our last resort anyway.
        return PatternLevel(re.compile(r"(?!)"))
    # What follows leading line ends opens the next chunk: "\n## " keeps a heading with its marker.
    opening = separator.lstrip("\r\n") if separator[0] in "\r\n" else ""
    closing = separator[: len(separator) - len(opening)]
    closing_pattern, opening_pattern = (
        r"\r?\n".join(map(re.escape, re.split(r"\r?\n", part))) for part in (closing, opening)
    )
    return PatternLevel(re.compile(f"{closing_pattern}(?={opening_pattern})"), 2 * len(opening) + 1)


def content_start(text: str, start: int, limit: int) -> int:
    """The first character from `start` that is not white space, or `limit`."""
    match = _NOT_SPACE.search(text, start, limit)
    return match.start() if match else limit


def character_start(text: str, position: int) -> int:
    """`position`, or the one before if it parts a surrogate pair, which encodes as one character."""
    inside_pair = "\udc00" <= text[position : position + 1] <= "\udfff" and position > 0
    return position - 1 if inside_pair and "\ud800" <= text[position - 1] <= "\udbff" else position


def cluster_start(text: str, start: int, position: int) -> int:
    """The last grapheme cluster boundary in `start..position`, given that `start` is one."""
    while start < position < len(text) and not _PLAIN_PAIR.match(text, position - 1):
        base = _LAST_BASE.search(text, start, position)
        anchor = base.start() if base else start
        if halves := _FLAG_HALVES.match(text, start, anchor + 1):
            anchor -= (anchor - halves.start()) % 2
        last_cluster = _CLUSTER.findall(text[anchor : position + 1])[-1]
        earlier = character_start(text, position + 1 - len(last_cluster))
        if earlier == position:
            break
        position = earlier
    return position


def cluster_end(text: str, start: int, limit: int) -> int:
    """Where the grapheme cluster at `start` ends, or `limit` if that comes first."""
    match = _CLUSTER.match(text[start:limit])
    return character_end(text, start + match.end() - 1) if match else limit


def character_end(text: str, start: int) -> int:
    """Where the character at `start` ends."""
    return start + 1 if character_start(text, start + 1) > start else start + 2

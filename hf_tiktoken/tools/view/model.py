"""What a view of tokens holds, whether it is drawn in a terminal or on a page."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken._support.tokens import Span
from hf_tiktoken.ner.annotations import SpanRow, spans_of
from hf_tiktoken.tools.view.segments import Segment, Token, visible

Detail = Literal["id", "offsets", "word", "bytes"]
"""A fact about a token that can be drawn under it."""

COLOURS = ("#bfdbfe", "#fde68a", "#bbf7d0", "#fbcfe8", "#ddd6fe")
"""Neighbouring tokens take these in turn. Their text is always dark, so they suit light and dark pages."""
LEARNED_MARKS = "⟦⟧"
TRAILING_SPACE = (
    "The text ends in a space. Most tokens carry their space in front, "
    "so this changes what a model predicts next."
)
_MOST_LISTED = 20


def checked_entities(spans: SpanRow, text: str) -> list[Span]:
    """`spans` in order of their start, each before those that it encloses."""
    entities = spans_of(spans, "The text")
    for start, end, label in entities:
        if not 0 <= start < end <= len(text):
            raise ValueError(
                f"The span {(start, end, label)} is not inside the text: "
                f"it needs 0 <= start < end <= {len(text)}, counted in characters."
            )
    return sorted(set(entities), key=lambda span: (span.start, -span.end, span.label))


@dataclass(frozen=True, repr=False)
class Drawing:
    """A tokenized text, and what to draw with it."""

    name: str
    """The tokenizer's name."""
    text: str
    segments: list[Segment]
    entities: list[Span]
    details: tuple[Detail, ...] = ()
    """The facts to give for every token."""
    shows_labels: bool = False
    """Whether this is a chat, in which only the learned tokens are coloured."""

    @lazy
    def n_tokens(self) -> int:
        """The number of tokens."""
        return sum(len(segment.tokens) for segment in self.segments)

    @lazy
    def entities_by_segment(self) -> dict[int, list[Span]]:
        """The entities that overlap each segment, by its index. Segments with none are left out."""
        found: dict[int, list[Span]] = {}
        for entity in self.entities:
            for index in range(self._segment_at(entity.start), self._segment_at(entity.end - 1) + 1):
                found.setdefault(index, []).append(entity)
        return found

    def summary(self) -> str:
        """The counts in words, such as "2 tokens, 9 characters"."""
        counts = f"{counted(self.n_tokens, 'token')}, {counted(len(self.text), 'character')}"
        if not self.shows_labels:
            return counts
        n_learned = sum(token.learned for segment in self.segments for token in segment.tokens)
        return f"{counts}; {counted(n_learned, 'token')} learned, between {' and '.join(LEARNED_MARKS)}"

    def marks_around(self, index: int) -> tuple[str, str]:
        """What stands before a segment and after it: a mark where a run of learned tokens starts or ends."""
        if not (self.shows_labels and self.segments[index].learned):
            return "", ""
        opens = index == 0 or not self.segments[index - 1].learned
        closes = index + 1 == len(self.segments) or not self.segments[index + 1].learned
        return LEARNED_MARKS[0] * opens, LEARNED_MARKS[1] * closes

    def shared_characters(self) -> list[str]:
        """A line for each distinct segment that takes several tokens, giving their ids and bytes."""
        shared = list({s.text: s for s in self.segments if len(s.tokens) > 1}.values())
        lines = [
            f"{segment.label} = " + " + ".join(f"{t.id} ({detail(t, 'bytes')})" for t in segment.tokens)
            for segment in shared[:_MOST_LISTED]
        ]
        if len(shared) > _MOST_LISTED:
            lines.append(f"and {len(shared) - _MOST_LISTED:,} more; ask for ids to see them all")
        return lines

    def notes(self) -> Iterator[str]:
        """Warnings: an entity's edge inside a token, text that the tokenizer cannot spell, a final space."""
        for start, end, label in self.entities:
            first, last = self.segments[self._segment_at(start)], self.segments[self._segment_at(end - 1)]
            # Nearly every word's token begins with a space, which is no misalignment.
            if self.text[first.start : start].strip():
                yield f"{visible(label)} {start}:{end} starts inside the token {first.label}"
            if self.text[end : last.end].strip():
                yield f"{visible(label)} {start}:{end} ends inside the token {last.label}"
        if unknown := list(dict.fromkeys(segment.label for segment in self.segments if segment.unknown)):
            more = f" and {len(unknown) - _MOST_LISTED:,} more" * (len(unknown) > _MOST_LISTED)
            yield f"Unknown to {self.name}, so lost to the model: {' '.join(unknown[:_MOST_LISTED])}{more}"
        if self.text.endswith(" ") and not self.shows_labels:
            yield TRAILING_SPACE

    def _segment_at(self, position: int) -> int:
        return bisect.bisect_right(self.segments, position, key=lambda segment: segment.end)


def detail(token: Token, name: Detail) -> str:
    """One fact about `token`, as it is drawn."""
    match name:
        case "id":
            return str(token.id)
        case "bytes":
            return token.bytes.hex(" ")
        case "offsets":
            return f"{token.start}:{token.end}"
        case "word":
            return str(token.word_id)


def counted(number: int, noun: str) -> str:
    """Such as "1 token" or "1,200 tokens"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

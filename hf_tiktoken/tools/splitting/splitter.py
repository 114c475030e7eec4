"""Choosing the cuts.

The document's own tokens say roughly how far a chunk can reach. The boundaries within that reach are tried
best first, each by encoding the chunk that it would give, and the first that fits is taken. They are never
bisected, because a longer text can have fewer tokens: " believabl" has three and " believable" has one.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from hf_tiktoken.tools.splitting import boundaries
from hf_tiktoken.tools.splitting.boundaries import ANY_BOUNDARY, Level
from hf_tiktoken.tools.splitting.budget import SpanCounter

if TYPE_CHECKING:
    from hf_tiktoken.tools.splitting.markdown import Outline

# A span can take fewer tokens on its own, so boundaries this many tokens past the budget are tried too.
_SLACK = 2


class Splitter:
    """Splits one document. With an `outline`, it also keeps to the document's Markdown structure.

    Throughout, `start` is where a chunk starts and `new_start` is where the chunk before it ended. The text
    between the two is the overlap.
    """

    def __init__(
        self,
        text: str,
        counter: SpanCounter,
        budget: int,
        overlap: int,
        levels: Sequence[Level],
        outline: "Outline | None" = None,
    ) -> None:
        self._text = text
        self._counter = counter
        self._budget = budget
        self._overlap = overlap
        self._levels = levels
        self._outline = outline

    def spans(self) -> Iterator[tuple[int, int, int]]:
        """The start, end and number of tokens of each chunk."""
        if self._text and self._counter.n_tokens <= self._budget:
            yield 0, len(self._text), self._counter.n_tokens
            return
        start = end = 0
        while end < len(self._text):
            start = self._overlap_start(start, end) if self._overlap and end else end
            start, end, n_tokens = self._next_span(start, end)
            yield start, end, n_tokens

    def _next_span(self, start: int, new_start: int) -> tuple[int, int, int]:
        ends = self._ends(start, new_start)
        if self._outline:
            ends = self._outline.best_ends(ends, new_start, must_cut=start == new_start)
        for end in ends:
            if (n_tokens := self._counter.count(start, end)) <= self._budget:
                return start, end, n_tokens
        if start == new_start:
            raise self._too_small(start)
        # The overlap gives way if it leaves no room for anything new.
        return self._next_span(new_start, new_start)

    def _ends(self, start: int, new_start: int) -> Iterator[int]:
        """Where a chunk could end, in order of preference."""
        text, counter = self._text, self._counter
        first_excess = counter.token_at(start) + self._budget
        reach = counter.start_of(first_excess + _SLACK)
        if reach == len(text):
            yield reach
        # Boundaries within leading white space would give a chunk with nothing else new in it.
        content = boundaries.content_start(text, new_start, reach) if text[new_start].isspace() else new_start
        for level in self._levels:
            for end in level(text, content, reach):
                if text[end - 1] == "\n" or boundaries.cluster_start(text, new_start, end) == end:
                    yield end

        end = counter.start_of(first_excess)
        while end > new_start and (end := boundaries.cluster_start(text, new_start, end)) > new_start:
            yield end
            n_before = counter.tokens_before(end)
            end = counter.start_of(n_before - 1) if n_before else 0
        # The first cluster may fit on its own even if the document's tokens say that it does not. Looking
        # only so far for its end keeps the time linear when a cluster is enormous.
        bound = max(counter.start_of(first_excess + self._budget + 4 * _SLACK), new_start + 1)
        first_end = boundaries.cluster_end(text, new_start, bound)
        yield first_end
        if start == new_start:
            yield from self._ends_within_cluster(start, min(first_end - 1, counter.start_of(first_excess)))

    def _ends_within_cluster(self, start: int, limit: int) -> Iterator[int]:
        for end in range(limit, start, -1):
            if boundaries.character_start(self._text, end) == end:
                yield end
        yield boundaries.character_end(self._text, start)

    def _overlap_start(self, start: int, end: int) -> int:
        """Where the chunk after `text[start:end]` starts."""
        counter = self._counter
        earliest = max(counter.start_of(max(counter.tokens_before(end) - self._overlap, 0)), start + 1)
        if self._outline:  # nothing is repeated from an earlier section
            earliest = min(max(earliest, self._outline.section_start(end)), end)
        for position in self._overlap_starts(start, earliest, end):
            if self._outline and self._outline.is_within_block(position):
                continue
            if counter.count(position, end) <= self._overlap:
                return position
        return end

    def _overlap_starts(self, start: int, earliest: int, end: int) -> Iterator[int]:
        """Where the repeat could start: at each boundary from `earliest` on, then at each cluster."""
        text = self._text
        # A boundary with only white space after it would repeat nothing worth repeating.
        last = earliest + len(text[earliest:end].rstrip()) - 1
        position = earliest - 1
        while (match := ANY_BOUNDARY.search(text, position, end)) and (position := match.end()) <= last:
            if boundaries.cluster_start(text, start, position) == position:
                yield position
        position = boundaries.cluster_start(text, start, earliest)
        while position < end:
            if position >= earliest:
                yield position
            position = boundaries.cluster_end(text, position, end)

    def _too_small(self, position: int) -> ValueError:
        end = boundaries.character_end(self._text, position)
        return ValueError(
            f"The character {self._text[position:end]!r} at position {position} takes "
            f"{self._counter.count(position, end)} tokens, more than the budget of {self._budget}. "
            "Raise the budget."
        )

"""A Markdown document's headings, code fences and tables, and what they mean for its cuts."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, table
from markdown_it.token import Token

from hf_tiktoken.tools.splitting.boundaries import (
    PARAGRAPH,
    WITHIN_PARAGRAPH,
    Level,
    PatternLevel,
    content_start,
)


class Heading(NamedTuple):
    """A heading's lines are `text[start:end]`. `depth` is 1 for `#`, up to 6."""

    start: int
    end: int
    depth: int
    title: str
    nested: bool
    """It is inside a list or a quotation, so it does not open a section of the document."""


class MarkdownBlock(NamedTuple):
    """The lines of a code fence, a table or front matter are `text[start:end]`."""

    start: int
    end: int


_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?![ \t]*\n)(?:.*\n)*?\1[ \t]*(?:\n|\Z)")
_LINE_END = re.compile(r"\r\n?|\n")

# A line of a paragraph or of a list item: it cannot open a heading, a fence, a table, a quotation or HTML.
_PROSE_LINE = r" *+(?:(?:[-*+]|[0-9]{1,9}[.)]) ++)*+(?:[^-#`~<>=|:\s]|``?[^`\n]|~[^~\n]).*+(?:\n|\Z)"
# Where skipping may stop: before text that parses the same whether or not the skipped lines opened a list.
# A list item with a "|" is no such place, since the parser could take it for a table.
_FRESH_START = r"(?:\Z|\n++(?=\S|\Z)(?![-*+0-9].*\|)|(?=#{1,6} |```[^`\n]*\n))"
_PROSE = re.compile(rf"(?P<complete>(?:(?:{_PROSE_LINE})++{_FRESH_START})*+)(?:{_PROSE_LINE})*+")
_TABLE_ROWS = re.compile(r"(?:\|.*+\n){2,}+(?=\n|\Z)")


def _skip_details(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
    """A markdown-it rule that steps over ordinary prose, and over the cells of an ordinary table.

    The parser would spend most of its time on these, and splitting needs neither.
    """
    start = state.bMarks[line]
    # Prose that could not be skipped is left to the parser. Trying again at each line takes quadratic time.
    if state.level or start < state.env.get("scanned", 0):
        return False
    if (rows := _TABLE_ROWS.match(state.src, start)) and table(state, line, end_line, True):
        state.line = bisect_left(state.bMarks, rows.end())
        state.push("table_open", "table", 0).map = [line, state.line]
    elif prose := _PROSE.match(state.src, start):
        state.line = bisect_left(state.bMarks, prose.end("complete"))
        state.env["scanned"] = prose.end()
    return state.line > line


# The parser gives up on the rest of a document at this depth, and its default is ten nested lists.
_PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table")
_PARSER.block.ruler.before("table", "skip_details", _skip_details)


def find_structure(text: str) -> tuple[list[Heading], list[MarkdownBlock]]:
    """The headings and the blocks of `text`, each in order."""
    source = text.removeprefix("\ufeff")
    if "\r" in source:
        source = _LINE_END.sub("\n", source)
    tokens: list[Token] = []
    state = StateBlock(source, _PARSER, {}, tokens)
    # Read as Markdown, front matter would be a rule and an underlined heading.
    front_matter = _FRONT_MATTER.match(source)
    first_line = bisect_left(state.bMarks, front_matter.end()) if front_matter else 0
    _PARSER.block.tokenize(state, first_line, state.lineMax)

    line_starts = state.bMarks
    if len(source) != len(text):
        line_starts = [0, *map(re.Match.end, _LINE_END.finditer(text)), len(text)]
    headings = []
    blocks = [MarkdownBlock(0, line_starts[first_line])] if front_matter else []
    for index, token in enumerate(tokens):
        if token.type in ("heading_open", "fence", "table_open") and token.map:
            start, end = line_starts[token.map[0]], line_starts[token.map[1]]
            if token.type == "heading_open":
                headings.append(
                    Heading(start, end, int(token.tag[1]), tokens[index + 1].content, token.level > 0)
                )
            else:
                blocks.append(MarkdownBlock(start, end))
    return headings, blocks


# Looking no further than this past white space keeps the time linear on a text that is all white space.
_LONGEST_GAP = 256
_ITEM_MARKER = r"(?:[-*+]|[0-9]{1,9}[.)])[ \t]"
_LIST_ITEMS = [
    PatternLevel(re.compile(rf"\n(?={indent}{_ITEM_MARKER})"), 40) for indent in ("", r"[ \t]{1,24}+")
]


class _Stretches:
    """Sorted stretches of text that do not overlap."""

    def __init__(self, stretches: Iterable[tuple[int, int]]) -> None:
        self.end_of = dict(stretches)
        self._starts = list(self.end_of)

    def around(self, position: int) -> int | None:
        """The start of the stretch that a cut at `position` would part, if there is one."""
        index = bisect_left(self._starts, position) - 1
        return self._starts[index] if index >= 0 and position < self.end_of[self._starts[index]] else None


class Outline:
    """The boundaries of one Markdown document, the places not to cut it, and the headings over each place."""

    def __init__(self, text: str, fits: Callable[[int, int], bool]) -> None:
        """`fits(start, end)` says whether that stretch fits in a chunk."""
        headings, blocks = find_structure(text)
        self._text = text
        self._block_edges = [edge for block in blocks for edge in block]
        # A block is whole without its last line end, which may be the token that does not fit.
        bare_blocks = ((start, start + len(text[start:end].rstrip())) for start, end in blocks)
        self._whole_blocks = _Stretches(block for block in bare_blocks if fits(*block))
        # Each heading is joined to the first character after it, and so to a heading that follows directly.
        joined: list[tuple[int, int]] = []
        for heading in headings:
            start = joined.pop()[0] if joined and heading.start < joined[-1][1] else heading.start
            joined.append((start, min(content_start(text, heading.end, len(text)) + 1, len(text))))
        self._headings_with_text = _Stretches(joined)

        sections = [heading for heading in headings if not heading.nested]
        self._section_starts = [section.start for section in sections]
        self._depths = [section.depth for section in sections]
        self._titles: list[tuple[str, ...]] = [()]
        above: dict[int, str] = {}
        for section in sections:
            above = {depth: title for depth, title in above.items() if depth < section.depth}
            above[section.depth] = section.title
            self._titles.append(tuple(above.values()))

    @property
    def levels(self) -> Sequence[Level]:
        """The kinds of boundary, best first."""
        return self._sections, self._blocks, *_LIST_ITEMS, *WITHIN_PARAGRAPH

    def _sections(self, text: str, start: int, limit: int) -> Iterable[int]:
        starts, depths = self._section_starts, self._depths
        within = range(bisect_right(starts, limit) - 1, bisect_right(starts, start) - 1, -1)
        return [starts[index] for index in sorted(within, key=depths.__getitem__)]

    def _blocks(self, text: str, start: int, limit: int) -> Iterable[int]:
        edges = self._block_edges[
            bisect_right(self._block_edges, start) : bisect_right(self._block_edges, limit)
        ]
        return sorted({*PARAGRAPH(text, start, limit), *edges}, reverse=True)

    def best_ends(self, ends: Iterable[int], new_start: int, *, must_cut: bool) -> Iterator[int]:
        """The `ends` that part neither a block nor a heading from its text; then, if `must_cut`, the rest.

        `new_start` is where the chunk's new text starts.
        """
        blocks = self._whole_blocks
        after_heading, within_block = [], []
        for end in ends:
            if blocks.around(end) is not None:
                within_block.append(end)
            elif self._headings_with_text.around(end) is not None:
                after_heading.append(end)
            else:
                yield end
        # A chunk that opens with a block can always end with it, even if the estimate in `ends` falls short.
        if new_start in blocks.end_of:
            yield blocks.end_of[new_start]
        if must_cut:
            yield from after_heading
            if within_block and (block_start := blocks.around(within_block[0]) or 0) > new_start:
                yield block_start
            yield from within_block

    def section_start(self, position: int) -> int:
        """Where the section starts that holds the first text from `position` on."""
        content = content_start(self._text, position, min(position + _LONGEST_GAP, len(self._text)))
        n_sections = bisect_right(self._section_starts, content)
        return self._section_starts[n_sections - 1] if n_sections else 0

    def is_within_block(self, position: int) -> bool:
        """Whether a cut here would part a block that fits in a chunk."""
        return self._whole_blocks.around(position) is not None

    def headings_over(self, start: int, end: int) -> tuple[str, ...]:
        """The titles above the first text in `text[start:end]` that is not a heading, outermost first."""
        position = content_start(self._text, start, end)
        if (heading_start := self._headings_with_text.around(position + 1)) is not None:
            position = self._headings_with_text.end_of[heading_start] - 1
        return self._titles[bisect_right(self._section_starts, min(position, end - 1))]

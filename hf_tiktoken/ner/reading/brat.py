"""brat's standoff format: a .txt file with the text, and an .ann file with one annotation on each line."""

import re
from contextlib import suppress
from itertools import pairwise
from typing import Literal, TypeAlias

from hf_tiktoken._support.tokens import Span
from hf_tiktoken.ner.reading.examples import Example, ReadError, lines_of
from hf_tiktoken.ner.reading.offsets import SpannedText, in_characters

Discontinuous: TypeAlias = Literal["raise", "split"]

ENTITY_LINE = re.compile(r"T\S+\t(?P<type>\S+) (?P<parts>\d+ \d+(?:;\d+ \d+)*)(?:\t(?P<quote>.*))?")
# Relations, events, attributes, modifiers, links to a database, notes and equivalences mark no text.
_OTHER_LINE = re.compile(r"[REAMN#*]\S*\t")


def read_brat(
    name: str, annotations: str, text: str, has_bom: bool, offsets: str | None, discontinuous: Discontinuous
) -> list[Example]:
    """`text` comes without its BOM, which brat counts. The quotes show if it was only added afterwards."""
    if has_bom:
        with suppress(ReadError):
            [counted] = read_brat(name, annotations, "\ufeff" + text, False, offsets, discontinuous)
            return [Example(text, [Span(max(a - 1, 0), b - 1, label) for a, b, label in counted.spans])]
    spans = []
    for number, line in enumerate(lines_of(annotations), 1):
        if not line.strip() or _OTHER_LINE.match(line):
            continue
        place = f"{name}, line {number}"
        if not (found := ENTITY_LINE.fullmatch(line.rstrip())):
            raise ReadError(place, f"{line!r:.60} is no line of brat's, such as 'T1\\tLOC 3 7\\tRome'.")
        parts = [Span(int(a), int(b), found["type"]) for a, b in map(str.split, found["parts"].split(";"))]
        # brat also cuts an entity into parts at each line break in it.
        if all(a.end <= b.start and not text[a.end : b.start].strip() for a, b in pairwise(parts)):
            spans.append((parts[0]._replace(end=parts[-1].end), found["quote"]))
        elif discontinuous == "split":
            spans += zip(parts, _quotes_of_parts(found["quote"], parts), strict=True)
        else:
            raise ReadError(
                place,
                f"The entity at {found['parts']} has a gap, which a span cannot hold. Pass "
                'discontinuous="split" to make a span of each part.',
            )
    return in_characters([SpannedText(name, text, spans)], offsets)


def _quotes_of_parts(quote: str | None, parts: list[Span]) -> list[str | None]:
    """brat quotes the parts with one space between them."""
    quotes, at = [], 0
    for start, end, _ in parts:
        quotes.append(quote and quote[at : at + end - start])
        at += end - start + 1
    return quotes

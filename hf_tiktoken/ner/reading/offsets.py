"""Works out what a file's spans count, checks them against their texts, and converts them to characters.

A browser counts an emoji as two units, where Python counts one character. In "😀 Rome", doccano puts Rome at
(3, 7), and Python at (2, 6). Some tools count CRLF as one character, and many data sets count words.

A *reading* is a text's spans in characters, on the assumption of one unit. The readings that do not fit the
text or its quotes are out. If several remain and the rest of the file does not decide, the caller must.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

from hf_tiktoken._support.tokens import Span
from hf_tiktoken.ner.annotations import QuotedSpan
from hf_tiktoken.ner.characters import HANGUL, WORD, kind_of
from hf_tiktoken.ner.reading.examples import Example, ReadError

Offsets: TypeAlias = Literal[
    "characters", "utf-16", "characters-lf", "utf-16-lf", "words", "words-inclusive", "characters-inclusive"
]
UNITS: tuple[str, ...] = get_args(Offsets)
_TEXT_UNITS, _WORD_UNITS = UNITS[:4], UNITS[4:6]
_COUNTED_DIFFERENTLY = re.compile("[\U00010000-\U0010ffff]|\r\n")
_IF_INCLUSIVE = 'If `end` is the last character of a span, pass offsets="characters-inclusive".'

_Readings: TypeAlias = dict[str, list[Span]]


class SpannedText(NamedTuple):
    """A text and its spans as a file gives them."""

    place: str
    text: str
    spans: Sequence[QuotedSpan]
    in_python: bool = False
    """Whether the tool that has this format counts Python characters."""
    words: list[str] | None = None
    word_places: Sequence[tuple[int, int]] | None = None
    """Where each word starts and ends in the text, if the spans may count words."""
    has_text: bool = True
    """False if the file has only the words, from which `text` was made."""


def in_characters(records: Sequence[SpannedText], offsets: str | None) -> list[Example]:
    """The records as examples. `offsets` says what their spans count; None leaves that to the evidence."""
    # Any Chinese text would fit this unit as well as the usual one, so only the caller can choose it.
    if offsets == "characters-inclusive":
        return in_characters(list(map(_one_longer, records)), "characters")
    readings = [_readings(record, offsets) for record in records]
    unclear = [
        (record, each) for record, each in zip(records, readings, strict=True) if _differ(each.values())
    ]
    unit = _unit_of_file(readings, unclear) if unclear else ""
    chosen = [each.get(unit) or next(iter(each.values())) for each in readings]
    if offsets is None:
        _check_edges(records, chosen)
    return [
        Example(record.text, sorted(set(spans)), record.words)
        for record, spans in zip(records, chosen, strict=True)
    ]


def _one_longer(record: SpannedText) -> SpannedText:
    return record._replace(spans=[(span._replace(end=span.end + 1), quote) for span, quote in record.spans])


def _check_edges(records: Sequence[SpannedText], chosen: Sequence[list[Span]]) -> None:
    """Spans with no quote may include their end, or count bytes, or start at 1. Then most cut a word."""
    in_words = [
        (record, span)
        for record, spans in zip(records, chosen, strict=True)
        for (_, quote), span in zip(record.spans, spans, strict=True)
        if not quote and (kind_of(record.text[span.start]) | kind_of(record.text[span.end - 1])) & WORD
    ]
    cut = [(record, span) for record, span in in_words if _cuts_word(record.text, span)]
    if 2 * len(cut) > len(in_words):
        record, (start, end, _) = cut[0]
        raise ReadError(
            record.place,
            f"Most spans start or end inside a word, as {record.text[start:end]!r:.60} does. {_IF_INCLUSIVE} "
            'If they are meant to, pass offsets="characters".',
        )


def _unit_of_file(readings: Sequence[_Readings], unclear: Sequence[tuple[SpannedText, _Readings]]) -> str:
    """One tool wrote the whole file, so a unit is out if it fails in any record."""
    possible = [unit for unit in UNITS if all(unit in each for each in readings)]
    likely = [
        unit
        for unit in possible
        if unit in _WORD_UNITS or all(_look_like_words(record.text, each[unit]) for record, each in unclear)
    ]
    for record, each in unclear:
        units = likely or possible
        if not units or _differ(each[unit] for unit in units):
            raise _question(record, {unit: each[unit] for unit in units} or each)
    return (likely or possible)[0]


def _differ(readings: Iterable[list[Span]]) -> bool:
    first, *others = readings
    return others.count(first) < len(others)


def _question(record: SpannedText, readings: _Readings) -> ReadError:
    at = next(at for at, spans in enumerate(zip(*readings.values(), strict=True)) if len(set(spans)) > 1)
    unit_of: dict[Span, str] = {}
    for unit, spans in readings.items():
        unit_of.setdefault(spans[at], unit)
    choices = (
        f'{record.text[start:end]!r:.60} with offsets="{unit}"' for (start, end, _), unit in unit_of.items()
    )
    return ReadError(
        record.place,
        f"The file does not show what its spans count. The span {record.spans[at][0][:2]} is "
        f"{', and '.join(choices)}. Pass the right one.",
    )


def _readings(record: SpannedText, offsets: str | None) -> _Readings:
    """The record's spans in each unit that fits."""
    text, spans = record.text, [span for span, _ in record.spans]
    if not spans:
        return dict.fromkeys(UNITS, spans)
    readings: _Readings = {}
    if record.has_text or offsets in _TEXT_UNITS:
        readings = dict.fromkeys(_TEXT_UNITS, spans)
        if _COUNTED_DIFFERENTLY.search(text, 0, max(span.end for span in spans) + 1):
            readings = {unit: _moved(spans, *[_indexes(text, unit)] * 2) for unit in _TEXT_UNITS}
        elif record.word_places is None and offsets not in _WORD_UNITS:  # the usual case: the units all agree
            if fault := _fault(record, spans):
                raise ReadError(record.place, fault)
            return readings
    if record.word_places is not None:
        starts = {index: start for index, (start, _) in enumerate(record.word_places)}
        for unit, first_end in zip(_WORD_UNITS, (1, 0), strict=True):
            ends = {index: end for index, (_, end) in enumerate(record.word_places, first_end)}
            readings[unit] = _moved(spans, starts, ends)
    if offsets and offsets not in readings:
        raise ReadError(record.place, f'offsets={offsets!r} needs the text\'s words, under the key "tokens".')

    faults = {unit: _fault(record, spans) for unit, spans in readings.items() if offsets in (None, unit)}
    if all(faults.values()):
        raise ReadError(record.place, next(iter(faults.values())))
    readings = {unit: readings[unit] for unit, fault in faults.items() if not fault}
    # The format's own unit holds, unless only another makes sense: such files are often converted ones.
    if record.in_python and (own := readings.get("characters")):
        sensible = [spans for spans in readings.values() if _look_like_words(text, spans)]
        if own in sensible or not sensible:
            return {unit: spans for unit, spans in readings.items() if spans == own}
    return readings


def _indexes(text: str, unit: str) -> dict[int, int]:
    """The index in `text` of each offset in `unit`. There is none between the two halves of an emoji."""
    counts_halves, counts_crlf_once = unit.startswith("utf-16"), unit.endswith("-lf")
    index_of, offset = {0: 0}, 0
    for index, character in enumerate(text):
        if not (counts_crlf_once and text.startswith("\r\n", index)):
            offset += 1 + (counts_halves and character > "\uffff")
            index_of[offset] = index + 1
    return index_of


def _moved(spans: Sequence[Span], starts: Mapping[int, int], ends: Mapping[int, int]) -> list[Span]:
    return [Span(starts.get(start, -1), ends.get(end, -1), label) for start, end, label in spans]


def _fault(record: SpannedText, reading: Sequence[Span]) -> str:
    """What is wrong with a reading; empty if nothing is."""
    text = record.text
    for (given, quote), (start, end, _) in zip(record.spans, reading, strict=True):
        if not 0 <= start < end <= len(text):
            size = f"{len(text)} characters" if record.has_text else f"{len(record.words or ())} words"
            advice = f" {_IF_INCLUSIVE}" if given.start == given.end else ""
            return f"The span {given[:2]} is empty, or does not fit the text's {size}.{advice}"
        if quote is not None and quote != text[start:end] and bare(quote) != bare(text[start:end]):
            advice = _IF_INCLUSIVE if quote == text[start : end + 1] else "Was the text changed?"
            return (
                f"The span {given[:2]} says that it is {quote!r:.60}, but the text has "
                f"{text[start:end]!r:.60} there. {advice}"
            )
    return ""


def bare(text: str) -> str:
    """Text without white space, in which tools' quotes differ. Label Studio quotes a line break as `\\n`."""
    return "".join(text.replace("\\n", "\n").split())


def _look_like_words(text: str, spans: Sequence[Span]) -> bool:
    """A shifted span usually has a space at an edge, or cuts a word in two."""
    return not any(
        text[span.start].isspace() or text[span.end - 1].isspace() or _cuts_word(text, span) for span in spans
    )


def _cuts_word(text: str, span: Span) -> bool:
    # Korean entities often end before a particle.
    edges = [span.start] if HANGUL.match(text, span.end) else [span.start, span.end]
    return any(0 < at < len(text) and kind_of(text[at - 1]) & kind_of(text[at]) & WORD for at in edges)

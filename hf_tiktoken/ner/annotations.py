"""Spans in the many shapes that annotation tools and libraries give them, and the shapes that we return."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, SupportsIndex, TypeAlias, cast

from hf_tiktoken._support.tokens import Span

Reason: TypeAlias = Literal[
    "truncated", "empty", "shared_token", "punctuation", "inside_token", "whitespace", "overlap"
]
SpanRow: TypeAlias = (
    Iterable[Sequence[int | float | str] | Mapping[str, object]] | Mapping[str, object] | None
)
"""The spans of one example: tuples, dicts, a dict of lists, or None for no spans."""

QuotedSpan: TypeAlias = tuple[Span, str | None]
"""A span, and the text that it says it covers, if it says so."""

# spaCy's `start` and `end` count words, so its `start_char` and `end_char` are tried first.
_START_KEYS = ("start_char", "start", "start_offset")
_END_KEYS = ("end_char", "end", "end_offset")
_LABEL_KEYS = ("label_", "label", "labels", "entity_group", "type")
_QUOTE_KEYS = ("text", "name", "entity", "entity_text", "mention", "surface")


class ScoredSpan(NamedTuple):
    """A predicted entity: `text[start:end]` has the type `label`.

    `score` is the mean, over the entity's words, of the probability that the model gave to that type.

    Example:
        >>> "in Rome"[slice(*ScoredSpan(3, 7, "LOC", 0.98)[:2])]
        'Rome'
    """

    start: int
    end: int
    label: str
    score: float


class Adjustment(NamedTuple):
    """A span of the example with the index `example` that the labels do not hold as it was given.

    `result` is the span that they hold in its place, or None if it was left out.

    Example:
        >>> from hf_tiktoken import load, ner
        >>> tok, labels = load("gpt2"), ["O", "B-LOC"]
        >>> batch = ner.encode_spans(tok, ["in Rome"], [[(3, 6, "LOC")]], labels, misaligned="expand")
        >>> batch.adjusted[0].reason, batch.adjusted[0].result
        ('inside_token', Span(start=3, end=7, label='LOC'))
    """

    example: int
    span: Span
    reason: Reason
    result: Span | None


def spans_of(row: object, owner: str) -> list[Span]:
    """One example's spans from any shape of `SpanRow`. An error starts with `owner`, such as "Example 3"."""
    return [span for span, _ in quoted_spans_of(row, owner)]


def quoted_spans_of(row: object, owner: str) -> list[QuotedSpan]:
    """As `spans_of`, with each span's quote."""
    if row is None:
        return []
    try:
        if isinstance(row, Mapping):  # datasets stores a list of dicts as a dict of lists
            items = [dict(zip(row, values, strict=True)) for values in zip(*row.values(), strict=True)]
            return [found for item in items for found in _read_span(item)]
        return [found for item in cast("Iterable[object]", row) for found in _read_span(item)]
    except (TypeError, ValueError, LookupError):
        raise ValueError(
            f"{owner} has the spans {row!r:.200}. Give each example a list of (start, end, label), or of "
            "dicts with those keys, where start and end are integers and label is a name."
        ) from None


def _read_span(item: object) -> Iterator[QuotedSpan]:
    """Raises TypeError, ValueError or LookupError for what is no span."""
    start: object
    end: object
    label: object
    quote = None
    if isinstance(item, ScoredSpan):
        start, end, label, _ = item
    elif isinstance(item, Mapping):
        if item.get("answer") in ("reject", "ignore"):  # Prodigy
            return
        fields = item["value"] if isinstance(item.get("value"), Mapping) else item  # Label Studio
        start, end = fields.get("span") or (_first(fields, _START_KEYS), _first(fields, _END_KEYS))
        label, quote = _first(fields, _LABEL_KEYS), _first(fields, _QUOTE_KEYS)
    elif hasattr(item, "start_char") and hasattr(item, "end_char") and hasattr(item, "label_"):  # spaCy
        start, end, label = item.start_char, item.end_char, item.label_
    else:
        start, end, label = cast("Iterable[object]", item)
    # Label Studio gives each span a list of labels.
    names = [label] if isinstance(label, str) else list(cast("Iterable[str]", label))
    if not names or not all(isinstance(name, str) for name in names):
        raise TypeError("a label is a name")
    first, stop = operator.index(cast("SupportsIndex", start)), operator.index(cast("SupportsIndex", end))
    for name in names:
        yield Span(first, stop, name), quote if isinstance(quote, str) else None


def _first(item: Mapping[str, object], keys: Sequence[str]) -> object:
    for key in keys:
        if (value := item.get(key)) is not None:
            return value
    return None

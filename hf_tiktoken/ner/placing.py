"""Checks the caller's spans and tags, finds the tokens of each, and deals with those that do not fit."""

from array import array
from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence, Sized
from itertools import chain
from typing import Literal, NamedTuple, cast

import numpy as np

from hf_tiktoken._support.tokens import Span, starts_of
from hf_tiktoken.ner.annotations import Adjustment, Reason, SpanRow, quoted_spans_of, spans_of
from hf_tiktoken.ner.characters import PUNCTUATION, without_joined_punctuation
from hf_tiktoken.ner.positions import Axis, lengths_of_rows
from hf_tiktoken.ner.scheme import Scheme


class Gold(NamedTuple):
    """The spans to be labelled, as positions on the axis. They are in order and do not overlap."""

    starts: np.ndarray
    ends: np.ndarray
    types: np.ndarray
    examples: np.ndarray
    overlapped: Sequence[Adjustment] = ()
    """The spans that were left out in favour of a longer one."""


def check_count(values: Sized, argument: str, axis: Axis) -> None:
    if len(values) != len(axis.examples):
        raise ValueError(
            f"There are {len(axis.examples)} examples, but {argument} has {len(values)} entries."
        )


def from_spans(
    given: Collection[SpanRow], axis: Axis, type_ids: Mapping[str, int], *, keep_longest: bool = False
) -> Gold:
    """Character spans, less exact repeats. Spans that overlap are refused unless `keep_longest`."""
    check_count(given, "spans", axis)
    rows = cast("list[Sequence[Span]]", list(given))  # the usual shape, which `_columns` verifies
    try:
        starts, ends, types = _columns(rows, type_ids)
    except (TypeError, ValueError, KeyError, OverflowError):
        rows = [_checked_row(row, axis, type_ids, example) for example, row in enumerate(rows)]
        starts, ends, types = _columns(rows, type_ids)
    examples = np.repeat(np.arange(len(rows)), lengths_of_rows(rows))

    wrong = (starts < 0) | (starts >= ends) | (ends > axis.lengths[examples])
    if wrong.any():
        at = wrong.argmax()
        raise ValueError(
            f"Example {examples[at]} has the span ({starts[at]}, {ends[at]}), which is empty or outside its "
            f"{axis.lengths[examples[at]]} characters. Spans count characters from 0 and exclude their end."
        )
    bases = axis.bases[examples]
    order = np.argsort(starts + bases, kind="stable")
    gold = Gold((starts + bases)[order], (ends + bases)[order], types[order], examples[order])
    clashing = gold.examples[1:][gold.starts[1:] < gold.ends[:-1]]
    if not len(clashing):
        return gold
    overlapped = []
    for example in np.unique(clashing).tolist():
        rows[example], left_out = _longest(spans_of(rows[example], ""), example, refuse=not keep_longest)
        overlapped += [Adjustment(example, span, "overlap", None) for span in left_out]
    return from_spans(rows, axis, type_ids)._replace(overlapped=overlapped)


def from_tags(tags: Sequence[Sequence[str | int]], axis: Axis, scheme: Scheme) -> Gold:
    """The spans, in words, that a tag for each word describes."""
    check_count(tags, "tags", axis)
    tags = list(tags)
    counts = lengths_of_rows(tags)
    if (counts != axis.lengths).any():
        at = (counts != axis.lengths).argmax()
        raise ValueError(f"Example {at} has {axis.lengths[at]} words but {counts[at]} tags.")
    known = scheme.ids_by_tag
    example_starts = starts_of(counts)
    try:
        ids = scheme.ids_of(tags)
    except KeyError as error:
        example = next(index for index, row in enumerate(tags) if any(tag not in known for tag in row))
        raise ValueError(
            f"Example {example} has the tag {error.args[0]!r}, which is no name or index in {scheme.names}."
        ) from None
    firsts, stops, types = scheme.read(ids, example_starts)
    examples = np.searchsorted(example_starts, firsts, "right") - 1
    # The axis leaves one free position after each example.
    return Gold(firsts + examples, stops + examples, types, examples)


def _columns(rows: Sequence[Sequence[Span]], type_ids: Mapping[str, int]) -> list[np.ndarray]:
    """The starts, ends and type ids of rows of `(start, end, label)`. Any other shape raises."""
    flat = list(chain.from_iterable(rows))
    if set(map(len, flat)) - {3} or not set(map(type, rows)) <= {list, tuple}:
        raise ValueError("not lists of three parts")
    parts = list(chain.from_iterable(flat))
    types = list(map(type_ids.__getitem__, cast("list[str]", parts[2::3])))
    columns = cast("list[list[int]]", [parts[::3], parts[1::3], types])
    # Unlike NumPy, array refuses floats and strings.
    return [np.asarray(array("q", column)) for column in columns]


def _checked_row(row: SpanRow, axis: Axis, type_ids: Mapping[str, int], example: int) -> list[Span]:
    text, quoted = axis.texts[example], quoted_spans_of(row, f"Example {example}")
    for (start, end, label), quote in quoted:
        # A quote that is nowhere in the text proves nothing: the caller may have put the text in lower case.
        if quote and quote.strip() != text[start:end].strip() and quote in text:
            raise ValueError(
                f"Example {example} has the span ({start}, {end}), which says that it is {quote!r:.60}, but "
                f"the text has {text[start:end]!r:.60} there. Correct it; ner.read converts UTF-16 units."
            )
        if label not in type_ids:
            raise ValueError(
                f"Example {example} has the entity type {label!r}, but labels has only {list(type_ids)}."
            )
        if max(abs(start), abs(end)) >= 2**62:
            raise ValueError(f"Example {example} has the span ({start}, {end}), which is outside its text.")
    return [span for span, _ in quoted]


def _longest(spans: list[Span], example: int, *, refuse: bool) -> tuple[list[Span], list[Span]]:
    """The spans to keep and those to leave out. Of two equally long ones, the earlier is kept."""
    kept: list[Span] = []
    left_out = []
    for span in sorted(dict.fromkeys(spans), key=lambda span: (span.start - span.end, span.start)):
        at = bisect_left(kept, (span.end,))
        if at == 0 or kept[at - 1].end <= span.start:
            kept.insert(at, span)
        elif refuse:
            one, other = sorted([kept[at - 1], span])
            raise ValueError(
                f"Example {example} has the overlapping spans {one[:2]} and {other[:2]}. A token takes one "
                'label, so keep one of them, or pass overlapping="longest"; batch.adjusted lists the rest.'
            )
        else:
            left_out.append(span)
    return kept, left_out


Policy = Literal["raise", "expand", "drop"]

# Why a span does not fit its tokens. When several reasons apply, the first is reported.
_REASONS: dict[Reason, str] = {
    "truncated": "is cut off by the length limit",
    "empty": "has a word with no tokens at its edge, or is blank",
    "shared_token": "shares a token with another span",
    "punctuation": "starts or ends with punctuation that shares a token, and so would be read without it",
    "inside_token": "starts or ends inside a token",
    "whitespace": "starts or ends with white space",
}


def check_policy(policy: Policy) -> None:
    if policy not in ("raise", "expand", "drop"):
        raise ValueError(f'misaligned must be "raise", "expand" or "drop", not {policy!r}.')


class Placement:
    """Matches spans with tokens: span `i` of `gold` touches the tokens `firsts[i]:stops[i]`.

    `starts` and `ends` give the positions on the axis at which each token starts and ends.
    """

    def __init__(self, gold: Gold, axis: Axis, starts: np.ndarray, ends: np.ndarray) -> None:
        self.gold, self.axis, self._starts, self._ends = gold, axis, starts, ends
        self._trimmed = lows, highs = axis.trim(gold.starts, gold.ends)
        self.firsts = np.searchsorted(ends, lows, "right")
        self.stops = np.where(
            lows < highs, np.maximum(np.searchsorted(starts, highs), self.firsts), self.firsts
        )

    def outside(self, kept_starts: np.ndarray, kept_ends: np.ndarray) -> np.ndarray:
        """Which spans reach beyond the part of their example that truncation kept."""
        lows, highs = self._trimmed
        return (lows < kept_starts[self.gold.examples]) | (highs > kept_ends[self.gold.examples])

    def settle(
        self, policy: Policy, types: Sequence[str], truncated: np.ndarray, *, keep_truncated: bool
    ) -> tuple[np.ndarray, np.ndarray, list[Adjustment]]:
        """Applies the policy. Returns which spans get labels, the first token of each, and the changes.

        `truncated` marks the spans that are cut off. Under "expand", what remains of them is labelled only if
        `keep_truncated`: part of an entity is still of use, but part of an answer is a wrong answer.
        """
        gold, (lows, highs) = self.gold, self._trimmed
        placed = self.firsts < self.stops
        held_lows, held_highs = covered(self.axis, self._starts, self._ends, self.firsts, self.stops)
        inexact = (held_lows != lows) | (held_highs != highs)

        # Of two spans that share a token, the earlier one keeps it.
        firsts, shared = self.firsts.copy(), np.zeros(len(placed), bool)
        which = np.flatnonzero(placed)
        clash = self.firsts[which[1:]] < self.stops[which[:-1]]
        earlier, later = which[:-1][clash], which[1:][clash]
        shared[earlier] = shared[later] = True
        firsts[later] = self.stops[earlier]

        padded = (lows != gold.starts) | (highs != gold.ends)
        narrowed = inexact & (held_lows >= lows) & (held_highs <= highs)
        empty = ~placed | (inexact & self.axis.words)
        faults = np.array([truncated, empty, shared, narrowed, inexact, padded])  # in the order of _REASONS
        faulty = faults.any(axis=0)
        if not faulty.any():
            return placed, firsts, []
        labelled = (firsts < self.stops) & ~(
            faulty if policy != "expand" else truncated & (not keep_truncated)
        )

        listed = np.flatnonzero(faulty)
        stops = np.where(labelled, self.stops, firsts)[listed]
        new_starts, new_ends = covered(self.axis, self._starts, self._ends, firsts[listed], stops)
        examples = gold.examples[listed]
        places = (
            np.stack([gold.starts[listed], gold.ends[listed], new_starts, new_ends])
            - self.axis.bases[examples]
        )
        reasons = list(_REASONS)
        adjusted = [
            Adjustment(
                example,
                Span(start, end, types[kind]),
                reasons[reason],
                Span(new_start, new_end, types[kind]) if new_start < new_end else None,
            )
            for example, kind, reason, start, end, new_start, new_end in np.vstack(
                [examples, gold.types[listed], faults[:, listed].argmax(axis=0), places]
            ).T.tolist()
        ]
        if adjusted and policy == "raise":
            raise ValueError(self._refusal(adjusted, keep_truncated))
        return labelled, firsts, adjusted

    def _refusal(self, adjusted: list[Adjustment], keep_truncated: bool) -> str:
        example, span, reason, _ = adjusted[0]
        content = self.axis.examples[example][span.start : span.end]
        others = f" ({len(adjusted) - 1} more in this batch do not fit)" if len(adjusted) > 1 else ""
        remedy = (
            "Raise max_length, or use windows with a stride as long as the span. Or pass"
            if reason == "truncated"
            else "Pass"
        )
        can_expand = keep_truncated or reason != "truncated"
        expand = 'misaligned="expand" to label the tokens it touches or ' if can_expand else ""
        return (
            f"Example {example}: {content!r} at {tuple(span)} {_REASONS[reason]}{others}. {remedy} "
            f'{expand}misaligned="drop" to leave it out; batch.adjusted then lists every change.'
        )


def covered(
    axis: Axis, starts: np.ndarray, ends: np.ndarray, firsts: np.ndarray, stops: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The span that each run of tokens `firsts[i]:stops[i]` stands for. An empty run gives an empty span.

    White space and joined punctuation at the run's edges are no part of it. Labelling and decoding both go
    through this function, and it never looks at a label, so they always agree.
    """
    lows, highs = np.zeros((2, len(firsts)), np.int64)
    filled = firsts < stops
    lows[filled], highs[filled] = axis.trim(starts[firsts[filled]], ends[stops[filled] - 1])
    if axis.words or not len(lows):
        return lows, highs
    edge_kinds = axis.kinds_at(lows) | axis.kinds_at(highs - 1)
    which = np.flatnonzero((edge_kinds & PUNCTUATION != 0) & (lows < highs))
    first_ends = ends[np.searchsorted(ends, lows[which], "right")]
    last_starts = starts[np.searchsorted(starts, highs[which]) - 1]
    for at, *places in np.c_[which, lows[which], highs[which], first_ends, last_starts].tolist():
        lows[at], highs[at] = without_joined_punctuation(axis.text, *places)
    return lows, highs

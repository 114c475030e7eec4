"""What `read` returns, and how tagged words become a text with character spans."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple, SupportsIndex, overload

import numpy as np

from hf_tiktoken._support.spans import Span
from hf_tiktoken._support.tokens import starts_of
from hf_tiktoken.ner.characters import as_running_text, with_separators
from hf_tiktoken.ner.scheme import ENTITY_TAG, are_plain, names_with_prefixes, scheme_of


class Example(NamedTuple):
    """One labelled text.

    Attributes:
        text: The text. Where a file has only words, they are joined as in running text.
        spans: The entities in order, in Python characters of `text`.
        words: The words, if the file tags words.
        tags: The tag of each word, as the file spells it.

    Example:
        >>> example = Example("in Rome", [Span(3, 7, "LOC")])
        >>> [example.text[span.start : span.end] for span in example.spans]
        ['Rome']
    """

    text: str
    spans: list[Span]
    words: list[str] | None = None
    tags: list[str] | None = None


class Examples(list[Example]):
    """A list of examples that also gives their columns. So do its slices and sums.

    Example:
        >>> examples = Examples([Example("in Rome", [Span(3, 7, "LOC")]), Example("no", [])])
        >>> examples[:1].texts, examples.labels
        (['in Rome'], ['O', 'B-LOC', 'I-LOC'])
    """

    @property
    def texts(self) -> list[str]:
        """The text of each example."""
        return [example.text for example in self]

    @property
    def spans(self) -> list[list[Span]]:
        """The character spans of each example."""
        return [example.spans for example in self]

    @property
    def words(self) -> list[list[str]]:
        """The words of each example. Raises ValueError if the file has spans only."""
        return [_required(example.words) for example in self]

    @property
    def tags(self) -> list[list[str]]:
        """The tags of each example. Raises ValueError if the file has spans only."""
        return [_required(example.tags) for example in self]

    @property
    def labels(self) -> list[str]:
        """The labels to train with: BIO for the types that occur, or the scheme of the file's own tags."""
        tags = {tag for example in self for tag in example.tags or ()} - {"O"}
        types = sorted({span.label for example in self for span in example.spans})
        if tags and are_plain(tags):
            has_outside = any("O" in (example.tags or ()) for example in self)
            return ["O"] * has_outside + sorted(tags)
        seen = {tag[0] for tag in tags}
        groups = [
            "B",
            "M" if "M" in seen else "I",
            *(group for group in ("I", "LU", "ES") if seen & set(group)),
        ]
        return names_with_prefixes(types, list(dict.fromkeys("".join(groups))))

    @overload
    def __getitem__(self, index: SupportsIndex) -> Example: ...
    @overload
    def __getitem__(self, index: slice) -> "Examples": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "Example | Examples":
        return (
            Examples(super().__getitem__(index)) if isinstance(index, slice) else super().__getitem__(index)
        )

    def __add__(self, others: list[Example]) -> "Examples":  # type: ignore[override]
        return Examples([*self, *others])


def _required(column: list[str] | None) -> list[str]:
    if column is None:
        raise ValueError("These examples have no tagged words. Use .texts and .spans, with encode_spans.")
    return column


class LineError(Exception):
    """A fault in a labelled file. `read` turns it into a ValueError that also names the file."""

    def __init__(self, line: int, problem: str) -> None:
        self.line, self.problem = line, problem


@dataclass
class Sentence:
    """Tagged words, with the line of the file that each is on."""

    words: list[str]
    tags: list[str]
    lines: Sequence[int]
    text: str | None = None
    contractions: dict[int, tuple[int, str]] | None = None
    """Words that the text writes as one. `{4: (2, "du")}` says that words 4 and 5 are written `du`."""


def examples_of(sentences: Sequence[Sentence]) -> list[Example]:
    if not any(sentence.words for sentence in sentences):
        return [Example(sentence.text or "", [], [], []) for sentence in sentences]
    _fill_in_texts([sentence for sentence in sentences if sentence.text is None])
    for sentence in sentences:
        sentence.tags = list(map(sys.intern, sentence.tags))  # a few names, not a string for every word
    tags = [sentence.tags for sentence in sentences]
    scheme = scheme_of(_checked_names(set().union(*tags), sentences))
    sentence_starts = starts_of([len(sentence.words) for sentence in sentences])
    firsts, stops, types = scheme.read(scheme.ids_of(tags), sentence_starts)

    places = list(chain.from_iterable(map(_places_of_words, sentences)))
    spans = (
        Span(places[first][0], places[stop - 1][1], scheme.types[kind])
        for first, stop, kind in zip(firsts.tolist(), stops.tolist(), types.tolist(), strict=True)
    )
    counts = np.diff(np.searchsorted(firsts, sentence_starts)).tolist()
    return [
        Example(sentence.text or "", list(islice(spans, count)), sentence.words, sentence.tags)
        for sentence, count in zip(sentences, counts, strict=True)
    ]


def _checked_names(names: set[str], sentences: Sequence[Sentence]) -> list[str]:
    if are_plain(names):
        return sorted(names)
    if wrong := {name for name in names - {"O"} if not ENTITY_TAG.fullmatch(name)}:
        pairs = chain.from_iterable(zip(each.tags, each.lines, strict=True) for each in sentences)
        tag, line = next(pair for pair in pairs if pair[0] in wrong)
        raise LineError(
            line, f'The tag {tag!r} is neither "O" nor like "B-LOC" (B/I/L/U or M/E/S, then a type).'
        )
    return sorted(names | {"O"})


def _fill_in_texts(sentences: Sequence[Sentence]) -> None:
    rows = [sentence.words for sentence in sentences]
    for sentence, words in zip(sentences, as_running_text(rows) or with_separators(rows, " "), strict=True):
        sentence.text = "".join(words)


def _places_of_words(sentence: Sentence) -> list[tuple[int, int]]:
    """Where each word starts and ends in the sentence's text."""
    text, words, contractions = sentence.text or "", sentence.words, sentence.contractions or {}
    places: list[tuple[int, int]] = []
    end = 0
    while (index := len(places)) < len(words):
        count, form = contractions.get(index) or (1, words[index])
        if count > 1 and "".join(words[index : index + count]) == form:  # don't is do and n't
            count, form = 1, words[index]
        start = text.find(form, end)
        if start < 0 or (start > end and not text[end:start].isspace()):
            raise LineError(
                sentence.lines[index],
                f"The word {form!r} does not come next in the sentence's text, which goes on "
                f"{text[end : end + 30]!r}. Correct the word or the text.",
            )
        end = start + len(form)
        places += [(start, end)] * min(count, len(words) - index)
    return places

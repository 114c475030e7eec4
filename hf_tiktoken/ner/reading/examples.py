"""What `read` returns, and how tagged words become a text with character spans."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple, SupportsIndex, overload

import numpy as np

from hf_tiktoken._support.tokens import Span, starts_of
from hf_tiktoken.ner.characters import as_running_text, is_spelled_out, with_separators
from hf_tiktoken.ner.scheme import ENTITY_TAG, are_plain, names_with_prefixes, scheme_of, standard_tags

_SEVERAL_TAGS = re.compile(r"[\s|,;\x02]([BI]-|O\b)")


class Example(NamedTuple):
    """One labelled text.

    Attributes:
        text: The text. Where a file has only words, they are joined as in running text.
        spans: The entities in order, in Python characters of `text`.
        words: The words, if the file has them.
        tags: The tag of each word, in the file's own scheme. Entity tags are spelled as "B-LOC" is.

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


class ReadError(ValueError):
    """A fault in labelled data. Its arguments are a place, such as "train.conll, line 3", and the problem."""

    def __str__(self) -> str:
        return ": ".join(self.args)


class ReadOptions(NamedTuple):
    """What the caller of `read` said about the data's layout."""

    column: int | str | None
    text_key: str | None
    label_key: str | None
    offsets: str | None
    labels: Sequence[str] | None

    def refuse(self, name: str, layout: str, *options: str) -> None:
        """Raises if one of `options` was given, since the file called `name` would be read without it."""
        for option in options:
            if getattr(self, option) is not None:
                raise ReadError(name, f"{option}= does not apply to {layout}.")


@dataclass
class Sentence:
    """Tagged words. `place` names their record; or their file, and then `lines` has each word's line."""

    place: str
    words: list[str]
    tags: list[str]
    text: str | None = None
    lines: Sequence[int] = ()
    contractions: dict[int, tuple[int, str]] | None = None
    """Words that the text writes as one. `{4: (2, "du")}` says that words 4 and 5 are written `du`."""

    def place_of(self, word: int) -> str:
        return f"{self.place}, line {self.lines[word]}" if self.lines else self.place


def lines_of(content: str) -> list[str]:
    """Unlike `splitlines`, this does not split at characters that can be words, such as U+2028."""
    return content.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def named_tags(place: str, ids: Iterable[int], names: Sequence[str] | None) -> list[str]:
    if names is None:
        raise ReadError(place, 'The tags are integers. Pass their names, as in labels=["O", "B-PER", ...].')
    ids = list(ids)
    if wrong := [id_ for id_ in ids if not 0 <= id_ < len(names)]:
        raise ReadError(place, f"There is a tag {wrong[0]}, but labels has {len(names)} names.")
    return [names[id_] for id_ in ids]


def examples_of(sentences: Sequence[Sentence], labels: Sequence[str] | None) -> list[Example]:
    """`labels` has the names of the tags, if those are all numbers."""
    if not any(sentence.words for sentence in sentences):
        return [Example(sentence.text or "", [], [], []) for sentence in sentences]
    if all(tag.isdecimal() for sentence in sentences for tag in sentence.tags):
        for sentence in sentences:
            sentence.tags = named_tags(sentence.place_of(0), map(int, sentence.tags), labels)
    without_text = [sentence for sentence in sentences if sentence.text is None]
    for sentence, text in zip(
        without_text, running_texts([each.words for each in without_text]), strict=True
    ):
        sentence.text = text
    scheme = scheme_of(_respell_tags(sentences))
    tags = [sentence.tags for sentence in sentences]
    sentence_starts = starts_of([len(sentence.words) for sentence in sentences])
    firsts, stops, types = scheme.read(scheme.ids_of(tags), sentence_starts)

    places = list(chain.from_iterable(map(places_of_words, sentences)))
    spans = (
        Span(places[first][0], places[stop - 1][1], scheme.types[kind])
        for first, stop, kind in zip(firsts.tolist(), stops.tolist(), types.tolist(), strict=True)
    )
    counts = np.diff(np.searchsorted(firsts, sentence_starts)).tolist()
    return [
        Example(sentence.text or "", list(islice(spans, count)), sentence.words, sentence.tags)
        for sentence, count in zip(sentences, counts, strict=True)
    ]


def _respell_tags(sentences: Sequence[Sentence]) -> list[str]:
    """Spells the sentences' entity tags in the usual way, and returns a list of labels that has them all."""
    counts = Counter(chain.from_iterable(sentence.tags for sentence in sentences))
    standard = standard_tags(counts)
    spelling = standard or {name: name for name in counts}
    for name, tag in spelling.items():
        if _SEVERAL_TAGS.search(tag):
            problem = "holds several tags. Give each word a line of its own, and one tag."
        elif tag == '"O"':
            problem = "is in quotes. Save the file without them, or with every cell in quotes."
        elif standard and tag != "O" and not ENTITY_TAG.fullmatch(tag):
            problem = 'is neither "O" nor like "B-LOC" (B/I/L/U or M/E/S, then a type).'
        else:
            continue
        sentence = next(each for each in sentences if name in each.tags)
        raise ReadError(sentence.place_of(sentence.tags.index(name)), f"The tag {name!r:.60} {problem}")
    # Among plain tags, these can be parts of speech. They stand for "O" only if most words have them.
    spelling |= {name: "O" for name in "o_-0" if 2 * counts[name] > counts.total()}
    # Plain tags go through this too, so that all words share a few strings.
    for sentence in sentences:
        sentence.tags = list(map(spelling.__getitem__, sentence.tags))
    return sorted({*spelling.values(), "O"} if standard else set(spelling.values()))


def running_texts(rows: Sequence[Sequence[str]]) -> list[str]:
    """The text of each row of words. In a set with a character to a word, that goes for Latin rows too."""
    if all(len(word) == 1 for words in rows for word in words) and any(map(is_spelled_out, rows)):
        return list(map("".join, rows))
    return list(map("".join, as_running_text(rows) or with_separators(rows, " ")))


def places_of_words(sentence: Sentence) -> list[tuple[int, int]]:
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
            raise ReadError(
                sentence.place_of(index),
                f"The word {form!r} does not come next in the sentence's text, which goes on "
                f"{text[end : end + 30]!r}. Correct the word or the text.",
            )
        end = start + len(form)
        places += [(start, end)] * count
    return places[: len(words)]

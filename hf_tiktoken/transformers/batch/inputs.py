"""Reads the many shapes of `text` and `text_pair` into one flat list of texts."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from hf_tiktoken._support.tokens import starts_of
from hf_tiktoken.engine.texts import SeparatedWords

_LISTS = (list, tuple)
_MANY_WORDS = 200
"""Fewer words are quicker as strings than as arrays."""
_SHAPES = (
    "text input must be of type `str` (single example), `list[str]` (batch or single pretokenized example), "
    "`list[list[str]]` (batch of pretokenized examples) or a list of pairs of those"
)


class Grouping(NamedTuple):
    """How a flat list of texts divides into a call's examples, which `tokenizers` calls samples.

    A sample has one sequence or two. A sequence is one text or, if it is pre-split, one text for each word.
    """

    is_pair: np.ndarray | None = None
    """Whether each sample has two sequences; None if none has."""
    word_starts: np.ndarray | None = None
    """Where each sequence starts among the texts; None unless the input is split into words."""
    separator: str = ""
    """What was put before each word after the first."""

    def samples(self, texts: Sequence[str]) -> list[Any]:
        """The samples in the shape that the stock class takes."""
        sequences: Sequence[Any] = texts
        if self.word_starts is not None:
            sequences = [texts[start:stop] for start, stop in pairwise(self.word_starts)]
        rest = iter(sequences)
        pairs = [False] * len(sequences) if self.is_pair is None else self.is_pair
        return [(next(rest), next(rest)) if is_pair else next(rest) for is_pair in pairs]


PLAIN_TEXTS, _ONE_PAIR = Grouping(), np.ones(1, bool)


class Inputs(NamedTuple):
    texts: Sequence[str]
    grouping: Grouping
    is_batch: bool


def _check_shape(text: object) -> None:
    for _ in range(4):
        if isinstance(text, str) or (isinstance(text, _LISTS) and not text):
            return
        if not isinstance(text, _LISTS):
            break
        text = text[0]
    raise ValueError(f"{_SHAPES}, but it holds a {type(text).__name__}.")


def read_inputs(text: Any, text_pair: Any, separator: str | None) -> Inputs:
    """`separator` goes between pre-split words, and is None for input that is not split into words."""
    is_split_into_words = separator is not None
    _check_shape(text)
    if text_pair is not None:
        _check_shape(text_pair)
    is_batch = isinstance(text, _LISTS) and (
        not is_split_into_words or (bool(text) and isinstance(text[0], _LISTS))
    )
    sequences: Sequence[Any]
    if not is_batch:
        sequences, is_pair = ([text, text_pair], _ONE_PAIR) if text_pair else ([text], None)
    elif text_pair is None:
        sequences, is_pair = _unpair(text, is_split_into_words)
    elif isinstance(text_pair, str):
        raise TypeError("With a batch of texts, `text_pair` must be a list of the same length as `text`.")
    elif len(text) != len(text_pair):
        raise ValueError(
            f"`text` has {len(text)} texts but `text_pair` has {len(text_pair)}. Give one for each."
        )
    else:
        sequences, is_pair = (
            list(chain.from_iterable(zip(text, text_pair, strict=True))),
            np.ones(len(text), bool),
        )
    if separator is None:
        return Inputs(sequences, Grouping(is_pair), is_batch)
    words, word_starts = _with_separators(sequences, separator)
    return Inputs(words, Grouping(is_pair, word_starts, separator), is_batch)


def _unpair(samples: Sequence[Any], is_split_into_words: bool) -> tuple[Sequence[Any], np.ndarray | None]:
    """The sequences of a batch in which any sample may be a pair, and which samples are."""
    if is_split_into_words:
        is_pair = [isinstance(s, _LISTS) and len(s) == 2 and isinstance(s[0], _LISTS) for s in samples]
    elif set(map(type, samples)) <= {str}:
        return samples, None
    else:
        is_pair = [isinstance(sample, _LISTS) and len(sample) == 2 for sample in samples]
    if not any(is_pair):
        return samples, None
    grouped = (sample if pair else [sample] for sample, pair in zip(samples, is_pair, strict=True))
    return list(chain.from_iterable(grouped)), np.array(is_pair)


def _with_separators(sequences: Sequence[Any], separator: str) -> tuple[Sequence[str], np.ndarray]:
    """All the words, and where each sequence starts among them."""
    if not all(issubclass(kind, _LISTS) for kind in set(map(type, sequences))):
        raise TypeError("With is_split_into_words=True, each example must be a list of words.")
    starts = starts_of(list(map(len, sequences)))
    try:
        words = SeparatedWords(sequences, starts, separator)
    except TypeError:
        raise TypeError("With is_split_into_words=True, each word must be a str.") from None
    return words if len(words) >= _MANY_WORDS else words.to_pylist(), starts

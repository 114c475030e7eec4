"""Asks `tokenizers` what it does with characters, so that the engine's tables are exactly its own."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken.convert import components
from hf_tiktoken.pattern.charsets import Edges, probed_edges
from hf_tiktoken.vocab.spec import Step

if TYPE_CHECKING:
    from tokenizers.pre_tokenizers import PreTokenizer

_ANY_CATEGORY = r"\p{L}"
"""Stands for a set that goes by Unicode's categories, which says what code points to ask about."""


def as_tokenizers_reads(source: str) -> Edges | None:
    """What an atom matches. None if Oniguruma, the regex library of `tokenizers`, rejects it."""
    from tokenizers import Regex, normalizers

    try:
        others = Regex(rf"(?:(?!{source})[\s\S]){{1,1000}}")
    except Exception:
        return None
    return probed_edges(
        "tokenizers", source, lambda text: normalizers.Replace(others, "").normalize_str(text)
    )


@functools.cache
def digits() -> Edges:
    """What the Digits step takes for one."""
    return probed_edges("the Digits step", _ANY_CATEGORY, lambda text: _alike("1", "Digits", text))


@functools.cache
def punctuation() -> Edges:
    """What the Punctuation step and BERT's pre-tokenizer take for it."""
    return probed_edges("the Punctuation step", _ANY_CATEGORY, lambda text: _alike(".", "Punctuation", text))


@functools.cache
def word_characters() -> Edges:
    """What the Whitespace step and an added token's `single_word` take for one."""
    return probed_edges("the Whitespace step", _ANY_CATEGORY, lambda text: _alike("a", "Whitespace", text))


def _alike(sample: str, step: str, text: str) -> str:
    """The characters of the same kind as `sample` to a step that splits text into runs of one kind."""
    from tokenizers import pre_tokenizers

    split = getattr(pre_tokenizers, step)(*["contiguous"] * (step == "Punctuation")).pre_tokenize_str
    return "".join(run for run, _ in split(text) if len(split(sample + run[0])) == 1)


class NormalizerProbe:
    """Runs normalizer steps. `tokenizers` is not imported until they are first needed."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps

    _normalizer = lazy(lambda self: components.parse(components.joined(normalizer=self._steps)).normalizer)

    def normalize(self, text: str) -> str:
        return self._normalizer.normalize_str(text)

    def trace(self, text: str) -> list[tuple[str, int]]:
        """Each character of the normal form, and the byte of `text` at which it is taken to start."""
        from tokenizers import PreTokenizedString

        tracked = PreTokenizedString(text)
        tracked.normalize(self._normalizer.normalize)
        self._into_characters.pre_tokenize(tracked)
        return [(character, start) for character, (start, _), _ in tracked.get_splits("original", "byte")]

    @lazy
    def _into_characters(self) -> "PreTokenizer":
        from tokenizers import Regex, pre_tokenizers

        return pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")

"""Calls the tokenizer, finds out what truncation cut off, and makes the batch that is returned."""

import functools
import importlib.metadata
from collections.abc import Sequence
from itertools import chain
from typing import Literal, TypedDict, cast

import numpy as np
from numpy.typing import ArrayLike
from transformers import BatchEncoding, PreTrainedTokenizerFast

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken._support.tokens import starts_of
from hf_tiktoken.ner.annotations import Adjustment
from hf_tiktoken.ner.characters import as_running_text, with_separators
from hf_tiktoken.ner.positions import Axis, TokenMap, lengths_of_rows
from hf_tiktoken.transformers.batch import cells, split_rows
from hf_tiktoken.transformers.calls import EngineCalls
from hf_tiktoken.transformers.tokenizer import TiktokenTokenizer


class AlignedBatch(BatchEncoding):
    """A `BatchEncoding` that remembers its input, so that predictions for it can be decoded.

    Attributes:
        adjusted: Every span that had to be changed or left out, in the order of the examples.

    Example:
        >>> from hf_tiktoken import load, ner
        >>> batch = ner.encode_spans(load("gpt2"), ["in Rome"], [[(3, 7, "LOC")]], ["O", "B-LOC"])
        >>> batch["labels"], batch.adjusted
        ([[0, 1]], [])
    """

    adjusted: list[Adjustment]
    _origin: tuple[ArrayLike | None, Axis, int, int, bool]

    @classmethod
    def of(
        cls, batch: BatchEncoding, axis: Axis, sequence: int, stride: int, from_left: bool
    ) -> "AlignedBatch":
        """Takes over the contents of `batch`, and keeps the other arguments to make its `TokenMap` later."""
        # The constructor would copy the columns one by one, which takes as long as tokenizing a sentence.
        aligned = cls.__new__(cls)
        aligned.__dict__.update(batch.__dict__)
        aligned.adjusted = []
        # Models refuse "overflow_to_sample_mapping", so callers remove it. Decoding needs it still.
        aligned._origin = batch.data.get("overflow_to_sample_mapping"), axis, sequence, stride, from_left
        return aligned

    @lazy
    def token_map(self) -> TokenMap:
        row_examples, axis, sequence, stride, from_left = self._origin
        return TokenMap(
            cells(self), row_examples, axis, sequence=sequence, stride=stride, from_left=from_left
        )

    # The base class pickles only the data and the encodings.
    def __getstate__(self) -> dict[str, object]:
        return self.__dict__

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__.update(state)


class CallOptions(TypedDict, total=False):
    """The keywords that are passed on to the tokenizer."""

    add_special_tokens: bool
    allowed_special: Literal["all"] | set[str] | frozenset[str] | None
    disallowed_special: Literal["all"] | Sequence[str] | set[str] | frozenset[str] | None
    is_split_into_words: bool
    max_length: int | None
    pad_to_multiple_of: int | None
    padding: bool | Literal["longest", "max_length", "do_not_pad"]
    padding_side: Literal["left", "right"] | None
    return_attention_mask: bool | None
    return_length: bool
    return_offsets_mapping: bool
    return_overflowing_tokens: bool
    return_special_tokens_mask: bool
    return_tensors: Literal["np", "pt"] | None
    return_token_type_ids: bool | None
    split_special_tokens: bool | None
    stride: int
    truncation: bool | Literal["longest_first", "only_first", "only_second", "do_not_truncate"] | None
    verbose: bool
    word_separator: str


_CONTROL_CHARACTERS = frozenset(map(chr, [*range(0x20), *range(0x7F, 0xA0)])).difference("\t\n\r")
_OPTIONS = CallOptions.__optional_keys__
# With these options, the result for a bare string is not simply the first row of the result for a list.
_CHANGING_SHAPES = frozenset(
    ["is_split_into_words", "return_length", "return_overflowing_tokens", "return_tensors"]
)
# These decide which tokens a text has. The others only lay them out in rows.
_CHOOSING_TOKENS = ("split_special_tokens", "allowed_special", "disallowed_special", "word_separator")


class TokenizerCall:
    """One tokenizer call on `axis.examples`, each after its question if there are `questions`."""

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerFast,
        axis: Axis,
        options: CallOptions,
        questions: Sequence[str] | None = None,
    ) -> None:
        if not _OPTIONS.issuperset(options):
            _refuse(options)
        self.tokenizer, self.axis, self.options = tokenizer, axis, options
        self.pair = questions is not None
        self.from_left = tokenizer.truncation_side == "left"
        if not axis.examples:
            encoded = _empty_batch(tokenizer, options)
        elif axis.words:
            encoded = _tokenize_words(tokenizer, axis, options)
        elif len(axis.examples) == 1 and questions is None and _CHANGING_SHAPES.isdisjoint(options):
            # A bare string takes the tokenizer's quickest path.
            encoded = tokenizer(axis.examples[0], **options)
            encoded.data = {name: [row] for name, row in encoded.data.items()}
        else:
            inputs = (axis.examples,) if questions is None else (questions, axis.examples)
            call = tokenizer._call_for_offsets if isinstance(tokenizer, EngineCalls) else tokenizer
            encoded = call(*inputs, **(options and {**options, "is_split_into_words": False}))
        if encoded.encodings is None:
            raise TypeError(
                f"{type(tokenizer).__name__} gives no offsets. Pass a fast tokenizer, such as load(name)."
            )
        if not axis.words:
            _check_first_characters(tokenizer, axis.examples)
        self.batch = AlignedBatch.of(encoded, axis, int(self.pair), options.get("stride", 0), self.from_left)
        if options.get("return_overflowing_tokens") and self._may_lack_windows():
            raise RuntimeError(
                "With tokenizers 0.23.2, this tokenizer drops the text beyond its first window. "
                "Upgrade tokenizers, or pass hf_tiktoken.speed_up(tokenizer), which makes the windows itself."
            )

    def _may_lack_windows(self) -> bool:
        if isinstance(self.tokenizer, EngineCalls) or not _library_drops_windows():
            return False
        return bool((self.unpadded_lengths() >= self.length_limit()).any())

    def unpadded_lengths(self) -> np.ndarray:
        """The length of each row without its padding."""
        if self.options.get("add_special_tokens", True):
            return self.batch.token_map.row_fill + self.tokenizer.num_special_tokens_to_add(self.pair)
        return self.batch.token_map.row_fill

    def length_limit(self) -> int:
        """A row that is shorter than this has not been truncated."""
        if not (self.options.get("truncation") or self.options.get("max_length")):
            return 2**62
        return min(self.options.get("max_length") or self.tokenizer.model_max_length, 2**62)

    def kept_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """For each example, the positions on the axis between which truncation removed nothing."""
        axis, token_map = self.axis, self.batch.token_map
        starts, ends = axis.bases[:-1].copy(), axis.bases[:-1] + axis.lengths
        if self.options.get("return_overflowing_tokens"):
            return starts, ends
        full = np.flatnonzero(self.unpadded_lengths() >= self.length_limit())
        if not len(full):
            return starts, ends

        # Full rows are tokenized again, uncut: only the next token shows whether a cut split a character.
        options = {name: value for name, value in self.options.items() if name in _CHOOSING_TOKENS}
        options |= {"add_special_tokens": False, "return_attention_mask": False, "verbose": False}
        whole = TokenizerCall(
            self.tokenizer,
            Axis([axis.examples[example] for example in full.tolist()], words=axis.words),
            cast("CallOptions", options),
        ).batch.token_map
        shown = token_map.row_counts[full]
        cut = np.flatnonzero(shown < whole.row_counts)
        shift = axis.bases[full[cut]] - whole.axis.bases[cut]
        if self.from_left:
            starts[full[cut]] = whole.ends[whole.example_starts[cut + 1] - shown[cut] - 1] + shift
        else:
            ends[full[cut]] = whole.starts[whole.example_starts[cut] + shown[cut]] + shift
        return starts, ends

    def add(self, name: str, values: ArrayLike) -> None:
        """Puts a column in the batch, as the kind of tensor that the caller asked for."""
        self.batch.data[name] = values
        if tensor_type := self.options.get("return_tensors"):
            self.batch.convert_to_tensors(tensor_type)


@functools.cache
def _library_drops_windows() -> bool:
    return importlib.metadata.version("tokenizers") == "0.23.2"


def _check_first_characters(tokenizer: PreTrainedTokenizerFast, texts: Sequence[Sequence[str]]) -> None:
    """If SentencePiece's normalizer drops a text's first character, `tokenizers` shifts all its offsets."""
    firsts = [text[:1] for text in texts]
    for first in sorted(_CONTROL_CHARACTERS.intersection(firsts)):
        probe = f"{first} a"
        offsets = tokenizer(probe, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
        if offsets and offsets[-1][1] != len(probe):
            raise ValueError(
                f"Example {firsts.index(first)} starts with the control character {first!r}, after which "
                "this tokenizer gives wrong offsets. Put a space in its place."
            )


def _refuse(options: CallOptions) -> None:
    if "text_pair" in options:
        raise ValueError(
            "text_pair is not supported here. For question and context pairs use encode_answers."
        )
    raise TypeError(
        f"There is no option {min(options.keys() - _OPTIONS)}= here. "
        f"The tokenizer takes {', '.join(sorted(_OPTIONS))}."
    )


def _empty_batch(tokenizer: PreTrainedTokenizerFast, options: CallOptions) -> BatchEncoding:
    """The stock class raises on a batch of no texts, so this takes the names of the columns from one text."""
    batch = tokenizer([""], **{**options, "is_split_into_words": False, "return_tensors": None})
    return type(batch)({name: [] for name in batch}, [], options.get("return_tensors"))


def _tokenize_words(tokenizer: PreTrainedTokenizerFast, axis: Axis, options: CallOptions) -> BatchEncoding:
    """Tokenizes each word with what stands before it in running text, whichever class the tokenizer has."""
    sentences, options = axis.examples, options | {"is_split_into_words": True}
    takes_separator = isinstance(tokenizer, TiktokenTokenizer)
    saved = tokenizer.word_separator if takes_separator else tokenizer.init_kwargs.get("word_separator", " ")
    separator, is_chosen = options.get("word_separator", saved), "word_separator" in options or saved != " "
    try:
        separated = None if is_chosen else as_running_text(sentences)
        if takes_separator and not separated:
            return tokenizer(sentences, **options)
        separated = separated or with_separators(sentences, separator)
    except TypeError:
        if all(isinstance(part, str) for part in chain([separator], *sentences)):
            raise
        raise TypeError("Each word, and word_separator, must be a string.") from None

    if takes_separator:
        options["word_separator"] = ""
    else:
        options.pop("word_separator", None)
        if not separator or (separator == " " and _spaces_words_itself(tokenizer)):
            return tokenizer(sentences, **options)
    batch = tokenizer(separated, **options)
    if "offset_mapping" in batch:
        after, before = (lengths_of_rows([*chain.from_iterable(each), ""]) for each in (separated, sentences))
        _shift_offsets(batch, after - before, starts_of(axis.lengths))
    return batch


def _spaces_words_itself(tokenizer: PreTrainedTokenizerFast) -> bool:
    """Whether given words already get the tokens of spaced text, as with WordPiece and SentencePiece."""
    as_words = tokenizer([["a", "b"]], is_split_into_words=True, add_special_tokens=False)
    return as_words["input_ids"] == tokenizer(["a b"], add_special_tokens=False)["input_ids"]


def _shift_offsets(batch: BatchEncoding, added: np.ndarray, sentence_starts: np.ndarray) -> None:
    """Makes offsets count within each word as it was given, without the `added` characters before it."""
    flat, rows = cells(batch), batch["offset_mapping"]
    examples = np.asarray(batch.get("overflow_to_sample_mapping", np.arange(len(rows))))
    words = np.repeat(sentence_starts[examples], np.diff(flat.row_starts)) + flat.word_ids
    offsets = np.maximum(flat.offsets - added.take(words, mode="clip")[:, None], 0)
    for index, row in enumerate(split_rows(offsets, flat.row_starts)):
        if isinstance(rows, list):
            rows[index] = list(map(tuple, row))
        elif row:
            np.asarray(rows[index])[...] = row

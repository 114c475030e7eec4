"""The calls that encode, decode and pad, on top of the stock class and with its results."""

import copy
import struct
from collections.abc import Iterable, Sequence
from functools import wraps
from typing import Any

import numpy as np
from tokenizers import Tokenizer
from transformers.tokenization_utils_base import BatchEncoding, TruncationStrategy
from transformers.tokenization_utils_tokenizers import TokenizersBackend
from transformers.utils import PaddingStrategy

from hf_tiktoken.batch.collate import pad_to_tensors
from hf_tiktoken.batch.columns import join_rows
from hf_tiktoken.batch.inputs import Inputs, read_inputs
from hf_tiktoken.batch.layout import Layout, Padding, Truncation
from hf_tiktoken.batch.outputs import build_batch, new_batch
from hf_tiktoken.batch.rows import Rows, cells
from hf_tiktoken.batch.special_text import Choice, allowed_tokens
from hf_tiktoken.batch.template import NO_SEQUENCE, PADDING, Slot, Template, read_template
from hf_tiktoken.engine.reference import check_runs, twin_of
from hf_tiktoken.engine.router import Router
from hf_tiktoken.engine.surrogates import repaired
from hf_tiktoken.lazy import lazy
from hf_tiktoken.tokens import FlatTokens, starts_of
from hf_tiktoken.vocab.spelling import decoded

NO_SPECIAL_TOKENS: frozenset[str] = frozenset()
MAX_SHORT_TEXT = 4000
_USUAL_OUTPUTS = ["input_ids", "attention_mask"]
MIN_IDS_FOR_ENGINE = 100
"""The backend decodes fewer ids than this sooner than the engine can be consulted."""


class Snapshot(Router):
    """All that is derived from one state of the backend."""

    template = lazy(lambda self: read_template(self.backend))
    bare_template = lazy(lambda self: self.template and self.template.without_special_tokens())
    special_tokens = lazy(lambda self: frozenset(t.content for t in self.added.values() if t.special))

    def template_for(self, add_special_tokens: bool) -> Template | None:
        return self.template if add_special_tokens else self.bare_template


class Derived:
    """Holds the snapshot. Copies and pickles of it are empty, so a used tokenizer hashes like a new one."""

    snapshot: Snapshot | None = None
    exposed = False
    """Whether the backend has been handed out since the last call, and so needs a thorough check."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Derived, ()


class EngineCalls(TokenizersBackend):
    """No call writes to the backend, so threads can share a tokenizer and saving stores no call state."""

    _tokenizer: Tokenizer  # type: ignore[assignment]
    _derived: Derived
    engine: str
    word_separator: str

    @property
    def backend_tokenizer(self) -> Tokenizer:
        self._derived.exposed = True
        return self._tokenizer

    def _snapshot(self) -> Snapshot:
        derived = self._derived
        snapshot, exposed = derived.snapshot, derived.exposed
        if snapshot is None or snapshot.backend is not self._tokenizer or not snapshot.is_current(exposed):
            snapshot = derived.snapshot = Snapshot(self._tokenizer, snapshot)
        derived.exposed = False
        return snapshot

    @wraps(TokenizersBackend.__call__)
    def __call__(self, *args: Any, **kwargs: Any) -> BatchEncoding:
        if len(args) == 1 and not kwargs and (layout := self._lay_out_one(args[0], True)):
            ids = layout.single_row()
            if len(ids) <= self.model_max_length and self.model_input_names == _USUAL_OUTPUTS:
                return new_batch({"input_ids": ids, "attention_mask": [1] * len(ids)}, Rows(layout, 1), 1)
        return super().__call__(*args, **kwargs)

    @wraps(TokenizersBackend.encode)
    def encode(self, *args: Any, **kwargs: Any) -> Any:
        is_plain = len(args) == 1 and kwargs.keys() <= {"add_special_tokens"}
        if is_plain and (layout := self._lay_out_one(args[0], kwargs.get("add_special_tokens", True))):
            ids = layout.single_row()
            if len(ids) <= self.model_max_length:
                return ids
        return super().encode(*args, **kwargs)

    def _lay_out_one(self, text: Any, add_special_tokens: bool) -> Layout | None:
        """A short text with no options, for which reading the options would take longer than encoding it."""
        if (
            type(text) is not str
            or len(text) > MAX_SHORT_TEXT
            or type(self)._encode_plus is not EngineCalls._encode_plus
        ):
            return None
        snapshot = self._snapshot()
        template = snapshot.template_for(add_special_tokens)
        return template and Layout(snapshot.encode([text], self._allowed(None), self.engine), template)

    def _encode_plus(  # type: ignore[override]
        self,
        text: Any,
        text_pair: Any = None,
        add_special_tokens: bool = True,
        padding_strategy: PaddingStrategy = PaddingStrategy.DO_NOT_PAD,
        truncation_strategy: TruncationStrategy = TruncationStrategy.DO_NOT_TRUNCATE,
        max_length: int | None = None,
        stride: int = 0,
        is_split_into_words: bool = False,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_tensors: Any = None,
        split_special_tokens: bool | None = None,
        allowed_special: Choice = None,
        disallowed_special: Choice = None,
        **kwargs: Any,
    ) -> BatchEncoding:
        snapshot = self._snapshot()
        inputs = read_inputs(text, text_pair, is_split_into_words, self.word_separator)
        allowed = self._allowed(split_special_tokens)
        if allowed_special is not None or disallowed_special is not None:
            allowed = allowed_tokens(
                inputs.texts, snapshot.special_tokens, allowed_special, disallowed_special
            )
        template = snapshot.template_for(add_special_tokens)
        truncation = self._truncation(truncation_strategy, max_length, stride)
        padding = self._padding(padding_strategy, max_length, pad_to_multiple_of, padding_side)
        if template is None or kwargs.get("sanitize_control_tokens"):
            if truncation and stride:
                self._refuse_what_would_panic(inputs, allowed, add_special_tokens, truncation)
            return self._encode_as_stock(
                inputs,
                allowed,
                add_special_tokens=add_special_tokens,
                padding_strategy=padding_strategy,
                truncation_strategy=truncation_strategy,
                max_length=max_length,
                stride=stride,
                pad_to_multiple_of=pad_to_multiple_of,
                padding_side=padding_side,
                return_tensors=return_tensors,
                **kwargs,
            )
        overflow = bool(kwargs.get("return_overflowing_tokens"))
        found = snapshot.encode(inputs.texts, allowed, self.engine)
        layout = Layout(
            found,
            template,
            inputs.is_pair,
            inputs.word_starts,
            len(inputs.separator),
            truncation,
            padding,
            overflow,
        )
        if max_length is None and self.model_max_length < layout.row_starts[-1]:
            longest = range(np.diff(layout.row_starts).max())
            self._eventual_warn_about_too_long_sequence(longest, None, kwargs.get("verbose", True))  # type: ignore[arg-type]
        return build_batch(layout, self._output_keys(kwargs), return_tensors, inputs.is_batch)

    def _allowed(self, split_special_tokens: bool | None) -> frozenset[str] | None:
        split = self.split_special_tokens if split_special_tokens is None else split_special_tokens
        return NO_SPECIAL_TOKENS if split else None

    def _output_keys(self, options: dict[str, Any]) -> list[str]:
        keys = ["input_ids"]
        for key in ("token_type_ids", "attention_mask"):
            wanted = options.get(f"return_{key}")
            keys += [key] if (key in self.model_input_names if wanted is None else wanted) else []
        for option, key in _OPTIONAL_OUTPUTS:
            keys += [key] if options.get(option) else []
        return keys

    def _truncation(self, strategy: Any, max_length: Any, stride: int) -> Truncation | None:
        if strategy == TruncationStrategy.DO_NOT_TRUNCATE:
            return None
        _check_sizes(max_length=max_length, stride=stride)
        n_special = self.num_special_tokens_to_add()
        if 0 <= max_length - n_special < stride:
            raise ValueError(
                f"stride={stride} is more than the {max_length - n_special} tokens that "
                f"max_length={max_length} leaves for text. Lower stride or raise max_length."
            )
        side = _checked_side("truncation_side", self.truncation_side)
        return Truncation(int(min(max_length, 2**62)), int(stride), strategy.value, side)

    def _padding(
        self, strategy: Any, max_length: Any, multiple: int | None, side: str | None
    ) -> Padding | None:
        if strategy == PaddingStrategy.DO_NOT_PAD:
            return None
        length = max_length if strategy == PaddingStrategy.MAX_LENGTH else None
        _check_sizes(max_length=length or 0, pad_to_multiple_of=multiple or 0)
        slot = Slot(PADDING, self.pad_token_type_id, self.pad_token_id, self.pad_token)
        return Padding(length, multiple, _checked_side("padding_side", side or self.padding_side), slot)

    def _refuse_what_would_panic(
        self, inputs: Inputs, allowed: frozenset[str] | None, add_special_tokens: bool, truncation: Truncation
    ) -> None:
        """The backend panics on a stride that leaves no room, so the rows are first laid out here."""
        n_single, n_pair = (
            add_special_tokens * self.num_special_tokens_to_add(pair) for pair in (False, True)
        )
        special, bare = (Slot(NO_SEQUENCE, 0),), Template()
        template = Template(bare.single + special * n_single, bare.pair + special * n_pair)
        found = self._snapshot().encode(inputs.texts, allowed, self.engine)
        Layout(found, template, inputs.is_pair, inputs.word_starts, truncation=truncation).column("ids")

    def _encode_as_stock(
        self, inputs: Inputs, allowed: frozenset[str] | None, **options: Any
    ) -> BatchEncoding:
        """The stock method, on a backend of its own that it may write to."""
        inputs = inputs._replace(texts=repaired(inputs.texts))
        check_runs(inputs.texts)
        samples = inputs.samples()
        if not samples:
            return BatchEncoding(
                {key: [] for key in self._output_keys(options)}, [], options.get("return_tensors")
            )
        stand_in = copy.copy(self)
        stand_in._derived, stand_in._tokenizer = Derived(), twin_of(self._tokenizer, allowed)
        stand_in._tokenizer.post_processor = self._tokenizer.post_processor
        texts = [samples] if inputs.is_batch else samples[0] if inputs.is_pair is not None else samples
        options |= {
            "is_split_into_words": inputs.word_starts is not None,
            "split_special_tokens": allowed is not None,
        }
        return TokenizersBackend._encode_plus(stand_in, *texts, **options)

    def encode_flat(
        self,
        texts: str | Iterable[str],
        offsets: bool = False,
        add_special_tokens: bool = True,
        split_special_tokens: bool | None = None,
    ) -> FlatTokens:
        """The ids of `self(texts)` in one NumPy array, with no Python object for any token."""
        snapshot, texts, allowed = self._snapshot(), _as_texts(texts), self._allowed(split_special_tokens)
        template = snapshot.template_for(add_special_tokens)
        if template is None:
            table = cells(
                self._encode_as_stock(Inputs(texts), allowed, add_special_tokens=add_special_tokens)
            )
        else:
            table = Layout(snapshot.encode(texts, allowed, self.engine), template)
        return FlatTokens(table.ids, table.row_starts, table.offsets if offsets else None)

    def encode_plain(
        self, texts: Sequence[str], *, offsets: bool = False, word_ids: bool = False
    ) -> FlatTokens:
        """Tokens of the texts alone: no BOS or EOS, untrimmed offsets, special tokens read as plain text."""
        return (
            self._snapshot().encode(_as_texts(texts), NO_SPECIAL_TOKENS, self.engine).flat(offsets, word_ids)
        )

    def token_bytes(self, ids: Iterable[int]) -> list[bytes]:
        """The bytes that each id stands for."""
        ids, added = list(map(int, ids)), self._snapshot().added
        spellings = [self._tokenizer.id_to_token(id_) if 0 <= id_ < 2**32 else None for id_ in ids]
        if None in spellings:
            raise ValueError(f"This tokenizer has no token with id {ids[spellings.index(None)]}.")
        tokens = decoded(spellings)  # type: ignore[arg-type]
        return [
            added[id_].content.encode() if id_ in added else token
            for id_, token in zip(ids, tokens, strict=True)
        ]

    @wraps(TokenizersBackend.decode)
    def decode(self, token_ids: Any, skip_special_tokens: bool = False, **kwargs: Any) -> Any:
        is_flat = type(token_ids) is list and token_ids and type(token_ids[0]) is int
        is_flat = is_flat or getattr(token_ids, "ndim", None) == 1
        rows = (token_ids[None] if hasattr(token_ids, "ndim") else [token_ids]) if is_flat else token_ids
        texts = self._decode_rows(rows, skip_special_tokens, kwargs.get("clean_up_tokenization_spaces"))
        if texts is None:
            return super().decode(token_ids, skip_special_tokens, **kwargs)
        return texts[0] if is_flat else texts

    @wraps(TokenizersBackend.batch_decode)
    def batch_decode(
        self,
        sequences: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **kwargs: Any,
    ) -> list[str]:
        options = sequences, skip_special_tokens, clean_up_tokenization_spaces
        return self._decode_rows(*options) or super().batch_decode(*options, **kwargs)

    def _decode_rows(self, rows: Any, skip_special_tokens: bool, clean_up: bool | None) -> list[str] | None:
        """None where the stock method should do it."""
        is_table = getattr(rows, "ndim", None) == 2 and "int" in str(rows.dtype)
        if not is_table and not (type(rows) is list and set(map(type, rows)) == {list}):
            return None
        lengths = [rows.shape[1]] * len(rows) if is_table else list(map(len, rows))
        if sum(lengths) < MIN_IDS_FOR_ENGINE or (
            self.clean_up_tokenization_spaces if clean_up is None else clean_up
        ):
            return None
        engine = self._snapshot().decoding_engine(sum(lengths), self.engine)
        if engine is None:
            return None
        if is_table:
            ids = np.asarray(rows.cpu() if hasattr(rows, "cpu") else rows).ravel()
            if not 0 <= ids.min() <= ids.max() < 2**32:
                return None
        else:
            try:
                ids = join_rows(rows, "I")
            except struct.error:
                return None
        return engine.decode(ids.astype(np.uint32, copy=False), starts_of(lengths), skip_special_tokens)

    def _decode(self, token_ids: Any, *args: Any, **kwargs: Any) -> str:
        try:
            return super()._decode(token_ids, *args, **kwargs)
        except OverflowError:
            ids = token_ids["input_ids"] if isinstance(token_ids, dict) else np.ravel(token_ids).tolist()
            if -100 in ids:
                raise ValueError(
                    "-100 is a masked label, not a token id. Drop it first: [i for i in ids if i != -100]."
                ) from None
            raise ValueError(
                f"Token ids lie between 0 and {len(self) - 1}; got {min(ids)} to {max(ids)}."
            ) from None

    @wraps(TokenizersBackend.pad)
    def pad(
        self,
        encoded_inputs: Any,
        padding: Any = True,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_attention_mask: bool | None = None,
        return_tensors: Any = None,
        verbose: bool = True,
    ) -> BatchEncoding:
        if return_tensors in ("np", "pt") and self.model_input_names[0] == "input_ids":
            strategy, _, length, _ = self._get_padding_truncation_strategies(
                padding, None, max_length, None, verbose
            )
            settings = self._padding(strategy, length, pad_to_multiple_of, padding_side)
            with_mask = "attention_mask" in self._output_keys(
                {"return_attention_mask": return_attention_mask}
            )
            if settings and (batch := pad_to_tensors(encoded_inputs, settings, with_mask, return_tensors)):
                return batch
        options = padding, max_length, pad_to_multiple_of, padding_side, return_attention_mask, return_tensors
        return super().pad(encoded_inputs, *options, verbose)


_OPTIONAL_OUTPUTS = (
    ("return_special_tokens_mask", "special_tokens_mask"),
    ("return_offsets_mapping", "offset_mapping"),
    ("return_length", "length"),
    ("return_overflowing_tokens", "overflow_to_sample_mapping"),
)


def _as_texts(texts: str | Iterable[str]) -> Sequence[str]:
    return texts if isinstance(texts, list) else [texts] if isinstance(texts, str) else list(texts)


def _check_sizes(**sizes: Any) -> None:
    for name, size in sizes.items():
        if not isinstance(size, int | np.integer) or size < 0:
            raise ValueError(f"{name} must be a whole number, 0 or more, not {size!r}.")


def _checked_side(name: str, side: str) -> str:
    if side not in ("left", "right"):
        raise ValueError(f'{name} must be "left" or "right", not {side!r}.')
    return side

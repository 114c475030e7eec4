"""Reads a call's options, together with the tokenizer's settings that they fall back on, into a plan."""

import functools
import operator
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from transformers.tokenization_utils_base import TruncationStrategy
from transformers.tokenization_utils_tokenizers import TokenizersBackend
from transformers.utils import PaddingStrategy

from hf_tiktoken.convert.live import CallState
from hf_tiktoken.engine.encoder import NO_SPECIAL_TOKENS, Encoder
from hf_tiktoken.engine.kernels.structures import SHORT_TEXT
from hf_tiktoken.engine.kernels.windows import BEYOND, PADDING
from hf_tiktoken.engine.template import Slot, Template
from hf_tiktoken.engine.tokens import Allowed, ShortCall
from hf_tiktoken.transformers.batch.arrangements import NO_TRUNCATION, Padding, RowFormat, Truncation

Keywords = dict[str, Any]
ShortRow = Callable[[object], list[int] | None]
TokenChoice = str | Collection[str] | None

OWN_OPTIONS = ("word_separator", "allowed_special", "disallowed_special")
"""The stock class ignores these."""
MOST_SHORT_IDS = 8 * SHORT_TEXT
"""No text that is short enough for `Encoder.short_call` has this many tokens."""
_OPTIONAL_OUTPUTS = {
    "return_special_tokens_mask": "special_tokens_mask",
    "return_offsets_mapping": "offset_mapping",
    "return_length": "length",
    "return_overflowing_tokens": "overflow_to_sample_mapping",
}
USUAL_OPTIONS = frozenset(
    [
        *("add_special_tokens", "split_special_tokens", "is_split_into_words", "word_separator", "verbose"),
        *("truncation", "max_length", "stride", "padding", "pad_to_multiple_of", "padding_side"),
        *("return_tensors", "return_token_type_ids", "return_attention_mask", *_OPTIONAL_OUTPUTS),
        "sanitize_control_tokens",
    ]
)


class CallPlan(NamedTuple):
    """All that a call needs besides its texts."""

    encoder: Encoder
    given: Keywords
    """The keywords of `_encode_plus` that the rest was read from."""
    row_format: RowFormat
    allowed: Allowed
    separator: str | None
    """What goes between pre-split words. None unless the input is split into words."""
    keys: list[str]
    """The names of the outputs, in order."""
    input_names: list[str]
    """The tokenizer's `model_input_names` at the time, since that list can be changed in place."""
    tensor_type: str | None
    warns_of_length: bool
    short_row: ShortRow
    """Gives the finished ids of one short string in one step, or None if it needs the general path."""
    short_row_with_offsets: ShortCall
    """The same for a call that asks for offsets. It gives the ids and those."""
    longest_row: int
    """Up to this many tokens, one text's row is neither cut, padded nor warned of. -1 if any row may be."""
    needs_stock: bool
    """Whether the general path is the stock method. Then `row_format` may have no real template."""
    reads_offsets: bool
    call_state: CallState | None = None
    """What the call must leave in the backend, if anything."""


def read_plan(
    tokenizer: TokenizersBackend, encoder: Encoder, template: Template | None, given: Keywords
) -> CallPlan:
    """From the keywords of `_encode_plus`. `template` is None if only the backend can add special tokens."""
    truncation, padding = read_truncation(tokenizer, given), read_padding(tokenizer, given)
    if given.get("sanitize_control_tokens"):
        template = None
    elif template and not given.get("add_special_tokens", True):
        template = template.without_special_tokens()
    row_format = RowFormat(
        template or Template(), truncation, padding, bool(given.get("return_overflowing_tokens"))
    )
    separator, tensor_type = separator_for(tokenizer, given), given.get("return_tensors")
    allowed, keys = allowed_by(tokenizer, given.get("split_special_tokens")), output_keys(tokenizer, given)
    warns = given.get("max_length") is None and given.get("verbose", True)
    longest_row = -1
    short_row: ShortRow = _no_short_row
    with_offsets: ShortCall = _no_short_row
    reads_texts = given.get("allowed_special") is not None or given.get("disallowed_special") is not None
    if separator is None and tensor_type is None and not (row_format.overflow or padding or reads_texts):
        longest_row = min(
            tokenizer.model_max_length if warns else BEYOND, (truncation or NO_TRUNCATION).max_length
        )
        if template and "offset_mapping" not in keys:
            short_row = _framed(encoder.short_call(allowed), template, longest_row)
        elif template and not template.trim_offsets:
            with_offsets = _framed_with_offsets(
                encoder.short_call_with_offsets(allowed), template, longest_row
            )
    return CallPlan(
        encoder,
        given,
        row_format,
        allowed,
        separator,
        keys,
        list(tokenizer.model_input_names),
        tensor_type,
        warns,
        short_row,
        with_offsets,
        longest_row,
        needs_stock=template is None,
        reads_offsets="offset_mapping" in keys,
    )


def call_state_of(plan: CallPlan) -> CallState:
    """What the stock method would write to its backend for this call."""
    _, cut, pad, _ = plan.row_format
    truncation = cut and {
        "max_length": cut.max_length,
        "stride": cut.stride,
        "strategy": cut.strategy,
        "direction": cut.side,
    }
    padding = pad and {
        "length": pad.length,
        "pad_to_multiple_of": plan.given.get("pad_to_multiple_of"),
        "pad_id": pad.slot.id,
        "pad_token": pad.slot.token,
        "pad_type_id": pad.slot.type_id,
        "direction": pad.side,
    }
    return CallState(truncation, padding, plan.allowed is not None)


def _no_short_row(text: object, /) -> list[int] | None:
    return None


def _ids_around(template: Template) -> tuple[list[int], list[int]]:
    slots = template.single
    place = [slot.sequence for slot in slots].index(0)
    return [slot.id for slot in slots[:place]], [slot.id for slot in slots[place + 1 :]]


def _framed(encode: Callable[..., Any], template: Template, longest: int) -> ShortRow:
    """`encode`, with the template's tokens around its result. None for a row that is too long."""
    before, after = _ids_around(template)
    room = longest - len(before) - len(after)
    if not before and not after and room > MOST_SHORT_IDS:
        return encode

    def short_row(text: object) -> list[int] | None:
        ids = encode(text)
        if ids is None or len(ids) > room:
            return None
        ids[:0] = before
        ids += after
        return ids

    return short_row


def _framed_with_offsets(encode: ShortCall, template: Template, longest: int) -> ShortCall:
    before, after = _ids_around(template)
    room, first, last = longest - len(before) - len(after), [(0, 0)] * len(before), [(0, 0)] * len(after)

    def short_row(text: str) -> tuple[list[int], list[tuple[int, int]]] | None:
        row = encode(text)
        if row is None or len(row[0]) > room:
            return None
        return before + row[0] + after, first + row[1] + last

    return short_row


def are_usual(given: Keywords) -> bool:
    """Whether these keywords can be a cache's key. Values such as tensors can change and keep their hash."""
    return given.keys() <= USUAL_OPTIONS and all(isinstance(v, int | str | None) for v in given.values())


def with_strategies(tokenizer: TokenizersBackend, given: Keywords) -> Keywords:
    """Turn the keywords of `__call__` into those of `_encode_plus`."""
    padding, truncation, max_length, _ = tokenizer._get_padding_truncation_strategies(**given)
    return given | {"padding_strategy": padding, "truncation_strategy": truncation, "max_length": max_length}


def separator_for(tokenizer: TokenizersBackend, given: Keywords) -> str | None:
    if not given.get("is_split_into_words"):
        return None
    return checked_separator(given.get("word_separator", tokenizer.word_separator))


def checked_separator(separator: object) -> str:
    if not isinstance(separator, str):
        raise TypeError(f'word_separator must be a str such as " " or "", not {separator!r}.')
    return separator


def allowed_by(tokenizer: TokenizersBackend, split_special_tokens: bool | None) -> Allowed:
    """The special tokens to match: all (None), or none."""
    split = tokenizer.split_special_tokens if split_special_tokens is None else split_special_tokens
    return NO_SPECIAL_TOKENS if split else None


@functools.lru_cache(maxsize=8)
def _finder(tokens: frozenset[str]) -> re.Pattern[str] | None:
    return re.compile("|".join(map(re.escape, sorted(tokens)))) if tokens else None


def allowed_tokens(
    texts: Sequence[str], special_tokens: frozenset[str], allowed: TokenChoice, disallowed: TokenChoice
) -> frozenset[str]:
    """The special tokens to match, by tiktoken's options. Raises ValueError for a disallowed one."""
    for name, choice in (("allowed_special", allowed), ("disallowed_special", disallowed)):
        if isinstance(choice, str) and choice != "all":
            raise ValueError(f'{name} takes "all" or a set of tokens, such as {{{choice!r}}}.')
    matched = special_tokens if allowed == "all" else special_tokens.intersection(allowed or ())
    refused = special_tokens - matched if disallowed in (None, "all") else frozenset(disallowed or ())
    pattern = _finder(refused)
    if pattern and (found := next(filter(None, map(pattern.search, texts)), None)):
        raise ValueError(
            f"The text holds the disallowed special token {found[0]!r}. To encode it as that token, pass "
            f"allowed_special={{{found[0]!r}}}. To encode it as plain text, pass disallowed_special=()."
        )
    return matched


def output_keys(tokenizer: TokenizersBackend, given: Keywords) -> list[str]:
    keys = ["input_ids"]
    for key in ("token_type_ids", "attention_mask"):
        wanted = given.get(f"return_{key}")
        keys += [key] if (key in tokenizer.model_input_names if wanted is None else wanted) else []
    return keys + [key for option, key in _OPTIONAL_OUTPUTS.items() if given.get(option)]


def read_truncation(tokenizer: TokenizersBackend, given: Keywords) -> Truncation | None:
    strategy = given.get("truncation_strategy", TruncationStrategy.DO_NOT_TRUNCATE)
    if strategy == TruncationStrategy.DO_NOT_TRUNCATE:
        return None
    max_length = _checked_size("max_length", given.get("max_length"))
    stride = _checked_size("stride", given.get("stride", 0))
    room = max_length - tokenizer.num_special_tokens_to_add()
    if 0 <= room < stride:
        raise ValueError(
            f"stride={stride} is more than the {room} tokens that max_length={max_length} leaves for text. "
            "Lower stride or raise max_length."
        )
    side = _checked_side("truncation_side", tokenizer.truncation_side)
    return Truncation(min(max_length, 2**62), stride, strategy.value, side)


def read_padding(tokenizer: TokenizersBackend, given: Keywords) -> Padding | None:
    strategy = given.get("padding_strategy", PaddingStrategy.DO_NOT_PAD)
    if strategy == PaddingStrategy.DO_NOT_PAD:
        return None
    length = given.get("max_length") if strategy == PaddingStrategy.MAX_LENGTH else None
    return Padding(
        length and _checked_size("max_length", length),
        _checked_size("pad_to_multiple_of", given.get("pad_to_multiple_of") or 0),
        _checked_side("padding_side", given.get("padding_side") or tokenizer.padding_side),
        _pad_slot(tokenizer),
    )


def _pad_slot(tokenizer: TokenizersBackend) -> Slot:
    return Slot(PADDING, tokenizer.pad_token_type_id, tokenizer.pad_token_id, tokenizer.pad_token)


def _checked_size(name: str, size: Any) -> int:
    with suppress(TypeError):
        if (number := operator.index(size)) >= 0:
            return number
    raise ValueError(f"{name} must be a whole number, 0 or more, not {size!r}.")


def _checked_side(name: str, side: str) -> str:
    if side not in ("left", "right"):
        raise ValueError(f'{name} must be "left" or "right", not {side!r}.')
    return side

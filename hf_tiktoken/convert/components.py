"""The parts of a backend around its BPE model: how each is built, and how its settings are read back."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from tokenizers import Regex, Tokenizer, decoders, pre_tokenizers, processors

from hf_tiktoken.vocab.families import GPT2_PATTERN
from hf_tiktoken.vocab.spelling import spell, unspell


def steps(component: Any) -> list[dict[str, Any]]:
    """The settings of a normalizer, pre-tokenizer, post-processor or decoder, with sequences flattened."""

    def flatten(settings: dict[str, Any]) -> list[dict[str, Any]]:
        if settings["type"] != "Sequence":
            return [settings]
        (members,) = (value for value in settings.values() if isinstance(value, list))
        return [step for member in members for step in flatten(member)]

    if component is None:
        return []
    try:
        return flatten(json.loads(component.__getstate__()))
    except Exception:
        return [{"type": "Custom"}]  # written in Python, so it has no settings to read


class Splitting(NamedTuple):
    pattern: str
    add_prefix_space: bool = False


def build_pre_tokenizer(splitting: Splitting) -> pre_tokenizers.PreTokenizer:
    # ByteLevel's own add_prefix_space would run after Split, and so put a space before every piece.
    prefix = pre_tokenizers.Metaspace(replacement=" ", prepend_scheme="always", split=False)
    split = pre_tokenizers.Split(Regex(splitting.pattern), behavior="isolated")
    spelling = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return pre_tokenizers.Sequence(
        [prefix, split, spelling] if splitting.add_prefix_space else [split, spelling]
    )


def read_splitting(backend: Tokenizer) -> Splitting | None:
    """None if the pre-tokenizer does anything but split bytes by one pattern."""
    match steps(backend.pre_tokenizer):
        case [{"type": "ByteLevel", "use_regex": True, "add_prefix_space": prefix}]:
            return Splitting(GPT2_PATTERN, prefix)
        case [
            *before,
            {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False},
            {"type": "ByteLevel", "use_regex": False, "add_prefix_space": False},
        ] if before in (
            [],
            [{"type": "Metaspace", "replacement": " ", "prepend_scheme": "always", "split": False}],
        ):
            return Splitting(pattern, bool(before))
    return None


def trims_offsets(backend: Tokenizer) -> bool:
    return any(step.get("trim_offsets") for step in steps(backend.post_processor))


def set_trimming(backend: Tokenizer, trim_offsets: bool, add_prefix_space: bool) -> None:
    """Keep the rest of the post-processor, and trim spaces off the offsets before it or not."""
    current = backend.post_processor
    members = list(current) if isinstance(current, processors.Sequence) else [current]  # type: ignore[call-overload]
    kept = [member for member in members if member and not isinstance(member, processors.ByteLevel)]
    if trim_offsets:
        kept.insert(0, processors.ByteLevel(add_prefix_space=add_prefix_space, trim_offsets=True))
    kept = kept or [processors.ByteLevel(add_prefix_space=add_prefix_space, trim_offsets=False)]
    backend.post_processor = kept[0] if len(kept) == 1 else processors.Sequence(kept)


def misread_by_decoder(token: str) -> bool:
    """Whether a byte-level decoder would take an added token such as `café` for a spelling of other bytes."""
    return not token.isascii() and unspell(token) is not None


def _respellings(added_tokens: Iterable[str]) -> list[tuple[str, str]]:
    # Longest first: a respelling is longer than its token, so no later step can match it again.
    tokens = sorted(filter(misread_by_decoder, added_tokens), key=lambda token: (-len(token), token))
    return [(rf"\A{re.escape(token)}\z", spell(token.encode())) for token in tokens]


def build_decoder(added_tokens: Iterable[str]) -> decoders.Decoder:
    fixes = [decoders.Replace(Regex(pattern), content) for pattern, content in _respellings(added_tokens)]
    return decoders.Sequence([*fixes, decoders.ByteLevel()]) if fixes else decoders.ByteLevel()


def respelled_tokens(backend: Tokenizer) -> set[str] | None:
    """The tokens that the decoder respells; None if it is not one that `build_decoder` could have made."""
    *fixes, last = steps(backend.decoder) or [{"type": None}]
    found = [(step.get("pattern", {}).get("Regex"), step.get("content")) for step in fixes]
    tokens = [(unspell(content or "") or b"").decode(errors="replace") for _, content in found]
    if last["type"] != "ByteLevel" or found != _respellings(tokens):
        return None
    return set(tokens)

"""A `Spec` as a `tokenizers.Tokenizer` that is exact by itself."""

import json
from typing import TYPE_CHECKING, TypeAlias

from hf_tiktoken.convert import components, dialect
from hf_tiktoken.convert.merges import merges_of
from hf_tiktoken.pattern.automaton import compile_pattern
from hf_tiktoken.vocab.families import GPT2_PATTERN
from hf_tiktoken.vocab.saved import invalid_file
from hf_tiktoken.vocab.spec import UNASSIGNED, JsonObject, SavedModel, Spec, Step
from hf_tiktoken.vocab.spelling import spell, unspell

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Backend: TypeAlias = "Tokenizer"


def split_steps(spec: Spec) -> tuple[Step, ...]:
    """The pre-tokenizer of `spec`, with tiktoken's patterns translated for `tokenizers`.

    Raises:
        ValueError: A pattern has no exact translation.
    """
    return tuple(
        {**step, "pattern": {"Regex": dialect.translate(step["pattern"]["Tiktoken"])}}
        if "Tiktoken" in step.get("pattern", ())
        else step
        for step in spec.pre_tokenizer
    )


def build_backend(spec: Spec) -> Backend:
    """A new backend that does what `spec` describes, with no truncation or padding.

    Raises:
        ValueError: The model is faulty, or a pattern or special token cannot be made exact.

    Example:
        >>> from hf_tiktoken.vocab import resolve
        >>> build_backend(resolve("gpt2")).encode("Once upon").ids
        [7454, 2402]
    """
    steps = {
        "normalizer": spec.normalizer,
        "pre_tokenizer": split_steps(spec),
        "post_processor": spec.post_processor,
        "decoder": spec.decoder,
    }
    if isinstance(spec.model, SavedModel):
        return _from_saved(spec, spec.model, components.joined(**steps))
    from tokenizers import AddedToken, Tokenizer
    from tokenizers.models import BPE

    names, merges = _names_by_id(spec, spec.model.ranks), merges_of(spec.model)
    left, right = (map(names.__getitem__, merges[:, side].tolist()) for side in (0, 1))
    vocab = dict(zip(names, range(len(names)), strict=True))
    backend = Tokenizer(BPE(vocab, list(zip(left, right, strict=True)), ignore_merges=True))
    components.install(backend, **steps)
    # With ignore_merges the model looks a whole piece up before merging, as tiktoken does. Special tokens are
    # in the model too, so a piece that spells one would get its id even under split_special_tokens.
    if exposed := _special_token_that_is_a_piece(spec):
        if len(merges) < sum(len(token) > 1 for token in spec.model.ranks):
            raise ValueError(
                f"Special token {exposed!r} is also one piece of the pattern, and {spec.name} has "
                "tokens that no merge reaches; a BPE model cannot be exact with both. "
                "Rename it, for example to <|name|>."
            )
        backend.model.ignore_merges = False
    flags = ({k: v for k, v in token._asdict().items() if k != "id"} for token in spec.added_tokens)
    backend.add_tokens([AddedToken(**token) for token in flags])
    return backend


def parse_backend(text: str) -> Backend:
    """A tokenizer.json exactly as `tokenizers` itself reads it, but with no truncation or padding."""
    from tokenizers import Tokenizer

    backend = Tokenizer.from_str(text)
    backend.no_truncation()
    backend.no_padding()
    return backend


def _from_saved(spec: Spec, model: SavedModel, head: JsonObject) -> Backend:
    from tokenizers import Tokenizer

    head = {"added_tokens": [token._asdict() for token in spec.added_tokens], **head, "model": None}
    text = model.text or json.dumps(model.read()).encode()
    try:
        return Tokenizer.from_buffer(b"".join([json.dumps(head).encode().removesuffix(b"null}"), text, b"}"]))
    # On some faulty merges `tokenizers` panics, and a panic is not an Exception.
    except BaseException as error:
        if not isinstance(error, ValueError) and type(error).__name__ != "PanicException":
            raise
        raise _faulty_merge(model.read(), spec.name) or invalid_file(spec.name, error) from None


def _faulty_merge(model: JsonObject, name: str) -> ValueError | None:
    """The error for the first merge that needs a token which the model lacks, as after pruning by hand."""
    prefix = model.get("continuing_subword_prefix") or ""
    for merge in model.get("merges") or ():
        match merge.split(" ") if isinstance(merge, str) else merge:
            case [str(left), str(right)]:
                needed = left, right, left + right.removeprefix(prefix)
                if missing := [token for token in needed if token not in model["vocab"]]:
                    return ValueError(
                        f"In {name}, the merge of {left!r} and {right!r} needs the token {missing[0]!r}, "
                        "which is not in the vocabulary. Remove the merges that use or make a removed token."
                    )
    return None


def _names_by_id(spec: Spec, ranks: dict[bytes, int]) -> list[str]:
    names = dict(zip(ranks.values(), map(spell, ranks), strict=True))
    for token in spec.added_tokens:
        if (spelled := unspell(token.content)) and ranks.get(spelled, token.id) != token.id:
            raise ValueError(
                f"Special token {token.content!r} collides with an ordinary token of {spec.name} that is "
                "written the same way. Rename it, for example to <|name|>."
            )
        names[token.id] = token.content
    return [names[id_] if id_ in names else UNASSIGNED.format(id_) for id_ in range(max(names) + 1)]


def _special_token_that_is_a_piece(spec: Spec) -> str | None:
    """An added token that the pattern can cut out of a text as one piece.

    Only special and single-word tokens count: the rest are always taken out of a text before it is split.
    """
    from tokenizers import Regex, pre_tokenizers

    patterns = [
        next(iter(step["pattern"].values())) for step in spec.pre_tokenizer if step["type"] == "Split"
    ]
    pattern = patterns[-1] if patterns else GPT2_PATTERN
    known = pattern in dialect.CONVENTIONAL or pattern in dialect.CONVENTIONAL.values()
    split = pre_tokenizers.Split(Regex(dialect.translate(pattern)), "isolated").pre_tokenize_str
    for name in (token.content for token in spec.added_tokens if token.special or token.single_word):
        text = (unspell(name) or b"").decode(errors="ignore")
        if not text or spell(text.encode()) != name:
            continue
        # Under the families' patterns, whatever is a piece anywhere is one at the end of a text.
        if split(text)[0][0] == text if known else compile_pattern(pattern).can_match(text):
            return name
    return None

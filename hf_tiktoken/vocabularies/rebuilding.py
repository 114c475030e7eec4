"""Makes a tokenizer around a changed vocabulary, with everything else taken over from the old one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hf_tiktoken.engine import Encoder
from hf_tiktoken.vocab.spec import UNASSIGNED, JsonObject, Spec, Step
from hf_tiktoken.vocabularies.merge_table import GAP, MergeTable

if TYPE_CHECKING:
    from hf_tiktoken.transformers.tokenizer import TiktokenTokenizer

# A tokenizer may have been given these after it was made.
_ATTRIBUTES = (
    *("chat_template", "response_template", "chat_control_tokens", "sanitize_control_tokens"),
    *("model_max_length", "model_input_names", "padding_side", "truncation_side", "split_special_tokens"),
    *("clean_up_tokenization_spaces", "extra_special_tokens", "word_separator", "engine"),
)
# The Spec itself shows these, or they name the old files.
_NOT_SETTINGS = (
    *(
        "added_tokens_decoder",
        "additional_special_tokens",
        "model_specific_special_tokens",
        "vocab",
        "merges",
    ),
    *("add_bos_token", "add_eos_token", "add_prefix_space", "trim_offsets", "fix_mistral_regex"),
    *("name_or_path", "post_processor", "tokenizer_object", "tokenizer_padding", "tokenizer_truncation"),
)
_BEFORE_A_PIECE = ("", "\n", "1", "a", ".")


def with_settings(spec: Spec, tokenizer: object) -> Spec:
    """The Spec of a transformers tokenizer describes only its backend, so this adds the rest as it is now."""
    if (given := getattr(tokenizer, "init_kwargs", None)) is None:
        return spec
    settings = {
        key: value
        for key, value in given.items()
        if key not in _NOT_SETTINGS and not key.endswith(("_file", "_token"))
    }
    settings |= {key: getattr(tokenizer, key) for key in _ATTRIBUTES if hasattr(tokenizer, key)}
    if getattr(tokenizer, "_saves_portable", False):
        settings["tokenizer_class"] = "PreTrainedTokenizerFast"
    return replace(spec, settings=settings)


def renumbered(spec: Spec, new_ids: Mapping[int, int]) -> Spec:
    """`spec` with other ids everywhere but in its model."""

    def moved(step: Step) -> Step:
        changes: JsonObject = {
            key: [step[key][0], new_ids[step[key][1]]] for key in ("cls", "sep") if key in step
        }
        if "special_tokens" in step:
            changes["special_tokens"] = {
                name: entry | {"ids": [new_ids[id_] for id_ in entry["ids"]]}
                for name, entry in step["special_tokens"].items()
            }
        return {**step, **changes}

    call = dict(spec.saved_call)
    if "padding" in call:
        call["padding"] = {**call["padding"], "pad_id": new_ids[call["padding"]["pad_id"]]}
    added = sorted((t._replace(id=new_ids[t.id]) for t in spec.added_tokens), key=lambda token: token.id)
    return replace(
        spec,
        added_tokens=tuple(added),
        post_processor=tuple(map(moved, spec.post_processor)),
        saved_call=call,
    )


def fixed_ids(spec: Spec) -> set[int]:
    """The ids that `spec` names outside its model."""
    ids = {token.id for token in spec.added_tokens}
    for step in spec.post_processor:
        ids.update(step[key][1] for key in ("cls", "sep") if key in step)
        ids.update(id_ for entry in step.get("special_tokens", {}).values() for id_ in entry["ids"])
    return ids | {call["pad_id"] for call in spec.saved_call.values() if "pad_id" in call}


def with_table(spec: Spec, table: MergeTable) -> Spec:
    """`tokenizers` numbers added tokens from the model's end, so any that come before it go into it."""
    added = {token.id: token.content for token in spec.added_tokens}
    n_ids = len(table.names)
    while table.names[n_ids - 1] == GAP:
        n_ids -= 1
    names = [
        name if name != GAP else added.get(id_, UNASSIGNED.format(id_))
        for id_, name in enumerate(table.names[:n_ids])
    ]
    return replace(spec, model=replace(table, names=names).as_model())


def new_tokenizer(spec: Spec, table: MergeTable, old: Encoder, how: str) -> "TiktokenTokenizer":
    """The tokenizer that is `spec` around `table`. `how` says how it came from `old`, for its name."""
    from hf_tiktoken.transformers.tokenizer import TiktokenTokenizer

    spec = replace(spec, name=f"{spec.name or 'vocabulary'} ({how})", assumption="", ranks_assumed=False)
    tokenizer = TiktokenTokenizer._from_spec(with_table(spec, table), {})
    if exposed := _exposed_token(old, tokenizer._encoder()):
        if table.unreached({token.id for token in spec.added_tokens}):
            raise ValueError(
                f"Added token {exposed!r} is also a piece of the pattern, so plain text would get its id. "
                "Add it after the vocabulary is changed, or rename it, for example to <|name|>."
            )
        merging = replace(table, settings=table.settings | {"ignore_merges": False})
        tokenizer = TiktokenTokenizer._from_spec(with_table(spec, merging), {})
    return tokenizer


def _exposed_token(old: Encoder, new: Encoder) -> str | None:
    """An added token that plain text gives only now that it is in a model which takes pieces whole."""
    names = [token.content for token in new.spec.added_tokens]
    texts = [before + name for name in names for before in _BEFORE_A_PIECE]

    def times_found(encoder: Encoder) -> dict[str, int]:
        counts = np.bincount(encoder.encode_plain(texts).ids, minlength=encoder.n_ids)
        return {token.content: counts[token.id] for token in encoder.spec.added_tokens}

    before, after = times_found(old), times_found(new)
    return next((name for name in names if after[name] > before.get(name, 0)), None)

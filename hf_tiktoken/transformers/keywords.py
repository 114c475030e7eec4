"""The options of `load` and the constructors: their types, misspellings, and those of BERT and Whisper."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypedDict

from tokenizers import AddedToken

from hf_tiktoken._support.keywords import refuse_near_misses
from hf_tiktoken.vocab import Spec, steps
from hf_tiktoken.vocab.folders import HUB_OPTIONS
from hf_tiktoken.vocab.saved import with_class_prefix
from hf_tiktoken.vocab.sources import RANK_OPTIONS

EngineMode = Literal["auto", "compiled", "tokenizers"]
RESOLVE_OPTIONS = (*RANK_OPTIONS, *HUB_OPTIONS)
"""They say which files to read and how. The rest go to the class."""


class _Roles(TypedDict, total=False):
    bos_token: str | AddedToken | None
    eos_token: str | AddedToken | None
    unk_token: str | AddedToken | None
    sep_token: str | AddedToken | None
    pad_token: str | AddedToken | None
    cls_token: str | AddedToken | None
    mask_token: str | AddedToken | None


class StockOptions(_Roles, total=False):
    """The options of transformers' own classes, BERT's and Whisper's among them, and those of the Hub."""

    extra_special_tokens: Sequence[str | AddedToken] | Mapping[str, str | AddedToken]
    additional_special_tokens: Sequence[str | AddedToken]
    add_eos_token: bool | None
    model_max_length: int | None
    padding_side: Literal["left", "right"]
    truncation_side: Literal["left", "right"]
    model_input_names: list[str]
    chat_template: str | dict[str, str] | None
    clean_up_tokenization_spaces: bool
    split_special_tokens: bool
    fix_mistral_regex: bool
    do_lower_case: bool
    strip_accents: bool | None
    tokenize_chinese_chars: bool
    language: str | None
    task: Literal["transcribe", "translate"] | None
    predict_timestamps: bool | None
    revision: str | None
    token: str | bool | None
    cache_dir: str | os.PathLike[str] | None
    subfolder: str | None
    local_files_only: bool
    force_download: bool
    trust_remote_code: bool
    use_fast: bool


class LoadOptions(StockOptions, total=False):
    """What every constructor takes. `load` describes each."""

    engine: EngineMode
    more_special_tokens: Mapping[str, int] | None
    add_bos_token: bool | None
    add_prefix_space: bool | None
    trim_offsets: bool | None
    word_separator: str


class FolderOptions(LoadOptions, total=False):
    """For a folder or repository, which may hold a rank file."""

    family: str | None
    pattern: str | None
    special_tokens: Mapping[str, int] | None


# A model may have roles of its own, such as eot_token, so a near miss of a role is no mistake.
_DISTINCT_NAMES = [name for name in FolderOptions.__annotations__ if name not in _Roles.__annotations__]
# Scripts pass the first two to any tokenizer, which ignores them. The last is FlauBERT's.
_NO_MISTAKES = ("add_special_tokens", "skip_special_tokens", "do_lowercase")
# What the command line calls these options.
_SHORT_NAMES = ("add_bos", "add_eos")


def for_resolve(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that `resolve` takes. A misspelt one raises TypeError, before any file is read."""
    known = {*FolderOptions.__annotations__, *RESOLVE_OPTIONS, *_NO_MISTAKES}
    refuse_near_misses((name for name in options if name not in known), _DISTINCT_NAMES)
    for name in filter(options.__contains__, _SHORT_NAMES):
        raise TypeError(f"There is no option {name}=. Did you mean {name}_token=?")
    return {key: value for key, value in options.items() if key in RESOLVE_OPTIONS}


_BERT_FIELDS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


_LOWERING_CLASSES = ("albert", "debertav2", "rembert", "xlnet")
"""These build other normalizers than BERT's from their options."""


def with_class_options(spec: Spec, given: Mapping[str, Any]) -> Spec:
    """`spec` with the options that are `given` for a model's own class, such as `do_lower_case`."""
    for name in ("do_lower_case", "keep_accents") if spec.class_name in _LOWERING_CLASSES else ():
        if given.get(name) not in (None, spec.settings.get(name)):
            raise ValueError(
                f"Only the model's own class can apply {name}= here. "
                f"Use speed_up(AutoTokenizer.from_pretrained(..., {name}={given[name]}))."
            )
    if prefix := {
        name: given[name] for name in ("add_prefix_space", "legacy") if given.get(name) is not None
    }:
        spec = with_class_prefix(spec, {**spec.settings, **prefix})
    fields = {field: given[name] for name, field in _BERT_FIELDS.items() if given.get(name) is not None}
    changed = ({**step, **fields} if step["type"] == "BertNormalizer" else step for step in spec.normalizer)
    return replace(spec, normalizer=tuple(changed))


_START, _END = "<|startoftranscript|>", "<|endoftext|>"
_WHISPER_OPTIONS = ("language", "task", "predict_timestamps")
_TASKS = ("transcribe", "translate")


def with_whisper_prompt(spec: Spec, settings: Mapping[str, Any], given: Mapping[str, Any]) -> Spec:
    """`spec` with the template that Whisper's class makes, if any of its options is `given`.

    The folder's `settings` fill in the others. Its tokenizer.json already has the template for those alone.
    """
    if all(given.get(name) is None for name in _WHISPER_OPTIONS):
        return spec
    ids = {token.content: token.id for token in spec.added_tokens}
    if _START not in ids:
        return spec
    language, task, predict_timestamps = ({**settings, **given}.get(name) for name in _WHISPER_OPTIONS)
    prompt = [_START]
    if language is not None:
        from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

        prompt.append(f"<|{TO_LANGUAGE_CODE.get(language.lower(), language.lower())}|>")
        if prompt[-1] not in ids or prompt[-1][2:-2] not in TO_LANGUAGE_CODE.values():
            raise ValueError(
                f"{spec.name} has no language {language!r}. Give one such as 'japanese' or 'ja'."
            )
    if task is not None:
        if task not in _TASKS:
            raise ValueError(f"task must be one of {', '.join(_TASKS)}, not {task!r}.")
        prompt.append(f"<|{task}|>")
    if not predict_timestamps:
        prompt.append("<|notimestamps|>")
    kept = (step for step in spec.post_processor if step["type"] != "TemplateProcessing")
    return replace(spec, post_processor=(*kept, steps.template(prompt, [_END], ids, each_text=False)))

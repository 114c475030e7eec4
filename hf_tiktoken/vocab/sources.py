"""`resolve`: from whatever a user can name to a `Spec`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from hf_tiktoken.vocab import evidence, folders
from hf_tiktoken.vocab.config import read_config
from hf_tiktoken.vocab.families import FAMILIES
from hf_tiktoken.vocab.fetch import fetch_ranks
from hf_tiktoken.vocab.folders import Source
from hf_tiktoken.vocab.models import OpenAIModel, model_in_source
from hf_tiktoken.vocab.rank_file import (
    checked_ranks,
    is_json,
    parse_rank_file,
    read_limited,
    refuse_other_formats,
)
from hf_tiktoken.vocab.ranked import NO_CONFIG, ranked_spec
from hf_tiktoken.vocab.saved import looks_saved, saved_spec
from hf_tiktoken.vocab.spec import Spec

if TYPE_CHECKING:
    import tiktoken

_FILE_OPTIONS = ("family", "pattern", "special_tokens")
RANK_OPTIONS = (*_FILE_OPTIONS, "more_special_tokens")


class ResolveOptions(evidence.RankOptions, folders.HubOptions):
    """The keywords of `resolve`."""


def resolve(source: "Source | tiktoken.Encoding", **options: Unpack[ResolveOptions]) -> Spec:
    """Describe the tokenizer that `source` stands for. A file or folder wins over a name.

    Args:
        source: A family, an OpenAI model, a `tiktoken.Encoding` or the name of a plug-in's, a rank file,
            a tokenizer.json under any name, a folder, or a Hub id.
        family: For a rank file: the family whose pattern and special tokens it takes.
        pattern: For a rank file: the split pattern, written as for tiktoken.
        special_tokens: For a rank file: names and ids, which replace the family's.
        more_special_tokens: For any tiktoken vocabulary: names and ids to add. Each displaces a special token
            with the same name or id.
        **options: Also the Hub's, such as `revision`, `token`, `subfolder` and `local_files_only`.

    Returns:
        The complete description, with the folder's configuration applied. Its vocabulary is parsed on demand.

    Raises:
        FileNotFoundError: Nothing has that name, or the folder holds no vocabulary.
        OSError: A download failed.
        ValueError: A file is faulty, or does not say enough to give every token its right id.

    Example:
        >>> resolve("gpt2").roles["eos_token"]
        '<|endoftext|>'
    """
    if not isinstance(source, str | os.PathLike):
        return resolve_encoding(source, **options)
    name, is_folder = os.fspath(source), os.path.isdir(source)
    folder = Path(source, folders.subfolder_of(options))
    if is_folder:
        if folders.vocabulary_file(folder):
            return resolve_pretrained(source, **options)
    elif os.path.exists(source):
        return resolve_pretrained(source, **options)
    if name.lower() in FAMILIES:
        return resolve_encoding(name, **options)
    if model := model_in_source(name):
        return resolve_model(model, **options)
    if isinstance(source, str) and not is_folder and _could_be_hub_id(name):
        return resolve_pretrained(source, **options)
    if name in _tiktoken_names():
        return resolve_encoding(name, **options)
    if is_folder and (folder != Path(source) or folders.holds_another_form(folder)):
        raise folders.no_vocabulary(folder)
    problem = "holds no tokenizer.json and no rank file" if is_folder else "was not found"
    raise (folders.NoVocabulary if is_folder else FileNotFoundError)(
        f"{name!r} {problem}. Give a rank file, a tokenizer folder, a Hub id such as "
        f"openai-community/gpt2, an OpenAI model, or one of {', '.join(FAMILIES)}."
    )


def resolve_encoding(encoding: "str | tiktoken.Encoding", **options: Unpack[ResolveOptions]) -> Spec:
    """As `resolve`, for an `Encoding` or the name of a family or of a tiktoken plug-in's encoding."""
    if not isinstance(encoding, str) and not hasattr(encoding, "_mergeable_ranks"):
        is_loaded = hasattr(encoding, "save_pretrained")
        advice = " For a tokenizer that is already loaded, use speed_up." if is_loaded else ""
        raise TypeError(
            f"Expected a name, a path or a tiktoken.Encoding, not {type(encoding).__name__}.{advice}"
        )
    _refuse_rank_options(encoding if isinstance(encoding, str) else encoding.name, options, _FILE_OPTIONS)
    more = options.get("more_special_tokens")
    if isinstance(encoding, str):
        if family := FAMILIES.get(encoding.lower()):
            ranks = fetch_ranks(family.file, may_download=not options.get("local_files_only"))
            return ranked_spec(family.name, ranks, family, more_special_tokens=more)
        if encoding not in _tiktoken_names():
            names = ", ".join(dict.fromkeys([*FAMILIES, *_tiktoken_names()]))
            raise ValueError(f"There is no encoding named {encoding!r}. Choose from {names}.")
        import tiktoken

        encoding = tiktoken.get_encoding(encoding)
    # An id can have only one name here, so a reserved name gives way (o200k_harmony's 200018).
    named = {id_ for name, id_ in encoding._special_tokens.items() if name != f"<|reserved_{id_}|>"}
    specials = {
        name: id_
        for name, id_ in encoding._special_tokens.items()
        if name != f"<|reserved_{id_}|>" or id_ not in named
    }
    ranks = checked_ranks(dict(encoding._mergeable_ranks), encoding.name)
    family, *_ = evidence.likely_families(ranks, NO_CONFIG, specials) or [evidence.NO_FAMILY]
    # An Encoding never normalizes, and all its added tokens are special, whatever its family does.
    family = replace(family, pattern=encoding._pat_str, nfc=False, not_special=frozenset())
    return ranked_spec(encoding.name, ranks, family, special_tokens=specials, more_special_tokens=more)


def resolve_model(model: OpenAIModel, **options: Unpack[ResolveOptions]) -> Spec:
    """As `resolve`, for one of OpenAI's models."""
    spec = resolve_encoding(model.encoding, **options)
    return spec if model.published else replace(spec, assumption=model.assumption, ranks_assumed=True)


def resolve_pretrained(source: Source, **options: Unpack[ResolveOptions]) -> Spec:
    """As `resolve`, for a file, a folder or a Hub id. A file named by itself takes no configuration."""
    is_file = os.path.exists(source) and not os.path.isdir(source)
    if not os.path.exists(source) and (not isinstance(source, str) or _looks_like_a_path(source)):
        raise FileNotFoundError(f"{os.fspath(source)!r} was not found.")
    path = Path(source) if is_file else folders.locate(source, options)
    content = read_limited(path)
    config = NO_CONFIG if is_file else read_config(path.parent)
    if _is_saved(path, content):
        if not is_json(content):
            refuse_other_formats(content, str(path))
        _refuse_rank_options("a tokenizer.json", options, RANK_OPTIONS)
        return saved_spec(content, str(path), os.fspath(source), config)
    ranks = parse_rank_file(content, str(path))
    family, assumption = evidence.choose_family(path, ranks, config, is_file, options)
    if (pattern := options.get("pattern")) is not None:
        family = replace(family, pattern=pattern)
    is_its_own = any(family.file == other.file for other in ranks.families)
    name = os.fspath(source) if not is_file else family.name if is_its_own else path.name
    spec = ranked_spec(
        name, ranks, family, config, options.get("special_tokens"), options.get("more_special_tokens")
    )
    return replace(spec, assumption=assumption)


def holds_ranks(source: Source) -> bool:
    """Whether `source` is a rank file on disk, or a folder that loads from one. Those take `family`."""
    path = folders.vocabulary_file(Path(source)) if os.path.isdir(source) else Path(source)
    # A pipe can be read only once, so it is taken for a rank file without looking.
    return bool(path and path.exists() and not (path.is_file() and _is_saved(path, read_limited(path))))


def _is_saved(path: Path, content: bytes) -> bool:
    return path.name == folders.TOKENIZER_FILE or (is_json(content) and looks_saved(content))


def _refuse_rank_options(name: str, options: ResolveOptions, refused: tuple[str, ...]) -> None:
    for option in refused:
        if options.get(option) is not None:
            flag = "--special-token" if option.endswith("special_tokens") else f"--{option}"
            raise ValueError(
                f"{option}= applies to rank files; {name} already has its own. Leave out {option}= ({flag})."
            )


def _tiktoken_names() -> list[str]:
    import tiktoken

    return tiktoken.list_encoding_names()


def _looks_like_a_path(name: str) -> bool:
    owner, _, repository = name.partition("/")
    is_file_name = name.lower().endswith(".json") or folders.pick_rank_file([repository or owner], name)
    return owner in ("", ".", "..", "~") or "/" in repository or bool(is_file_name)


def _could_be_hub_id(name: str) -> bool:
    return "/" in name.rstrip("/") and not _looks_like_a_path(name)

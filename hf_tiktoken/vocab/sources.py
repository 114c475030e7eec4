"""From what a user can name (a family, a model, an encoding, a file or a folder) to a Vocabulary."""

import fnmatch
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import tiktoken

from hf_tiktoken.vocab.families import FAMILIES, Family, family_named, recognise
from hf_tiktoken.vocab.fetch import fetch_ranks
from hf_tiktoken.vocab.rank_file import read_rank_file
from hf_tiktoken.vocab.vocabulary import Vocabulary

RANK_FILE_NAMES = ("tekken.json", "*.tiktoken", "*tiktoken.model", "*tokenizer.model")
RANK_OPTIONS = ("family", "pattern", "special_tokens")
Source = str | os.PathLike[str]


def _assemble(
    name: str,
    ranks: dict[bytes, int],
    family: Family | None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
) -> Vocabulary:
    if family is None:
        if pattern is None:
            raise ValueError(
                f"{name} is not a known vocabulary, and a rank file does not say how text is split. "
                f"Give its pattern= or family= (--pattern or --family); "
                f"the families are {', '.join(FAMILIES)}."
            )
        family = replace(FAMILIES["gpt2"], special_tokens={})
    specials = dict(family.special_tokens if special_tokens is None else special_tokens)
    roles = {role: token for role, token in family.roles.items() if token in specials}
    add_bos = family.add_bos and "bos_token" in roles
    pattern = family.pattern if pattern is None else pattern
    return Vocabulary(name, ranks, pattern, specials, roles, add_bos, family.nfc)


def encoding_name_for_model(model: str) -> str:
    try:
        return tiktoken.encoding_name_for_model(model.lower())
    except KeyError:
        raise ValueError(
            f"tiktoken knows no model named {model!r}. Give other names to --encoding or load()."
        ) from None


def from_encoding(encoding: str | tiktoken.Encoding, may_download: bool = True) -> Vocabulary:
    if isinstance(encoding, str):
        if family := FAMILIES.get(encoding.lower()):
            return _assemble(family.name, fetch_ranks(family.file, may_download), family)
        if encoding not in tiktoken.list_encoding_names():
            names = ", ".join(dict.fromkeys([*FAMILIES, *tiktoken.list_encoding_names()]))
            raise ValueError(f"There is no encoding named {encoding!r}. Choose from {names}.")
        encoding = tiktoken.get_encoding(encoding)
    # An id can have only one name here, so a reserved name gives way (o200k_harmony's 200018).
    named = {id_ for name, id_ in encoding._special_tokens.items() if name != f"<|reserved_{id_}|>"}
    specials = {
        name: id_
        for name, id_ in encoding._special_tokens.items()
        if name != f"<|reserved_{id_}|>" or id_ not in named
    }
    ranks = dict(encoding._mergeable_ranks)
    # An Encoding never normalizes, whatever its family's own wrapper does.
    return replace(_assemble(encoding.name, ranks, recognise(ranks), encoding._pat_str, specials), nfc=False)


def from_rank_file(
    path: Source,
    family: str | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    overrides: Mapping[str, int] | None = None,
) -> Vocabulary:
    """`special_tokens` replace the family's; `overrides` displace only those with the same name or id."""
    chosen = family_named(family) if family else None
    ranks, known = read_rank_file(Path(path))
    chosen = chosen or known
    if overrides:
        base = special_tokens if special_tokens is not None else chosen.special_tokens if chosen else {}
        ids = set(overrides.values())
        special_tokens = {name: id_ for name, id_ in base.items() if id_ not in ids} | dict(overrides)
    name = chosen.name if chosen and known and chosen.file == known.file else Path(path).name
    return _assemble(name, ranks, chosen, pattern, special_tokens)


def pick_rank_file(names: Iterable[str], where: object) -> str | None:
    """The rank file among a folder's files."""
    names = sorted(names)
    for wanted in RANK_FILE_NAMES:
        found = [name for name in names if fnmatch.fnmatchcase(name.lower(), wanted) and name[0] != "."]
        if len(found) > 1:
            raise ValueError(f"{where} holds several rank files ({', '.join(found)}). Name the one to load.")
        if found:
            return found[0]
    return None


def _configured_ids(folder: Path) -> dict[str, int]:
    path = folder / "tokenizer_config.json"
    if not path.is_file():
        return {}
    try:
        tokens: dict[str, Any] = json.loads(path.read_bytes()).get("added_tokens_decoder", {})
        return {token["content"]: int(id_) for id_, token in tokens.items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not a valid tokenizer configuration: {error}") from None


def identify(source: Source) -> tuple[str, str]:
    """The kind ("saved", "rank folder", "rank file" or "encoding"), and the file's or encoding's name."""
    path = Path(source)
    if os.path.isdir(path):
        if (path / "tokenizer.json").is_file():
            return "saved", ""
        if name := pick_rank_file(os.listdir(path), path):
            return "rank folder", name
    elif os.path.exists(path):
        return "saved" if path.name == "tokenizer.json" else "rank file", ""
    if encoding := _encoding_called(str(source)):
        return "encoding", encoding
    if isinstance(source, str) and _could_be_hub_id(source):
        return "saved", ""
    problem = "holds no tokenizer.json and no rank file" if os.path.isdir(path) else "was not found"
    raise FileNotFoundError(
        f"{str(source)!r} {problem}. Give a rank file, a tokenizer folder, a Hub id such as "
        f"openai-community/gpt2, an OpenAI model, or one of {', '.join(FAMILIES)}."
    )


def refuse_rank_options(encoding: str, options: Mapping[str, Any]) -> None:
    for name in RANK_OPTIONS:
        if options.get(name) is not None:
            raise ValueError(f"{name}= applies to rank files; {encoding} already has its own.")


def find_vocabulary(
    source: Source, family: str | None = None, pattern: str | None = None
) -> Vocabulary | None:
    """The vocabulary that `source` names; None for a saved tokenizer or a Hub repository."""
    kind, name = identify(source)
    if kind == "encoding":
        refuse_rank_options(name, {"family": family, "pattern": pattern})
        return from_encoding(name)
    overrides = _configured_ids(Path(source)) if kind == "rank folder" else None
    return (
        None if kind == "saved" else from_rank_file(Path(source, name), family, pattern, overrides=overrides)
    )


def _encoding_called(name: str) -> str | None:
    if name.lower() in FAMILIES or name in tiktoken.list_encoding_names():
        return name
    # tiktoken knows models by prefix, and would take a missing gpt-4-mine.tiktoken for one.
    if "/" in name or pick_rank_file([name], name):
        return None
    try:
        return encoding_name_for_model(name)
    except ValueError:
        return None


def _could_be_hub_id(name: str) -> bool:
    owner, _, repository = name.partition("/")
    is_path = os.path.isdir(name) or owner in ("", ".", "..", "~") or "/" in repository
    return bool(repository) and not is_path and pick_rank_file([repository], name) is None

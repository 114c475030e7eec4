"""Choosing the family of a rank file. Several models can share one file and differ in special tokens."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from hf_tiktoken.vocab.config import Config, read_config
from hf_tiktoken.vocab.families import FAMILIES, Family, RankFile, family_named
from hf_tiktoken.vocab.rank_file import Ranks

NO_FAMILY = replace(FAMILIES["gpt2"], special_tokens={})
"""For an unknown file with a pattern: `<|endoftext|>` is EOS if it is given an id."""


class RankOptions(TypedDict, total=False):
    """What a caller can say about a rank file. `resolve` describes each."""

    family: str | None
    pattern: str | None
    special_tokens: Mapping[str, int] | None
    more_special_tokens: Mapping[str, int] | None


def choose_family(
    path: Path, ranks: Ranks, config: Config, is_file: bool, options: RankOptions
) -> tuple[Family, str]:
    """The family of a rank file, and what to say if it was assumed.

    `is_file` is whether the file itself was named, rather than its folder. Raises ValueError if the evidence
    leaves ids in doubt.
    """
    if asked := options.get("family"):
        family = family_named(asked)
        _refuse_cut_off(str(path), ranks, family.file)
        # A tekken.json has a pattern and special tokens of its own.
        return next((own for own in ranks.families if own.name == family.name), family), ""
    if is_file:
        # What lies beside the file may be unrelated, so it can tell families apart but refuse none.
        with contextlib.suppress(ValueError, OSError):
            config = read_config(path.parent)
    listed = {token.content: token.id for token in config.added_tokens}
    has_pattern, has_tokens = (options.get(name) is not None for name in ("pattern", "special_tokens"))
    families = likely_families(ranks, config, options.get("special_tokens") or listed)
    if not families:
        if has_pattern:
            return NO_FAMILY, ""
        starts_alike = any(ranks.opening == family.file.opening for family in FAMILIES.values())
        hint = " It starts as a known one does, so check that it is not cut off." if starts_alike else ""
        raise ValueError(
            f"{path} is not a known vocabulary, and a rank file does not say how text is split or what the "
            f"special tokens are.{hint} Give its pattern= or family= (--pattern or --family), and any "
            f"special_tokens= (--special-token); the families are {', '.join(FAMILIES)}."
        )
    has_list = has_tokens or bool(listed and not is_file)
    if (
        not is_file
        and path.suffix != ".json"
        and not (has_pattern and (has_list or options.get("more_special_tokens")))
    ):
        _refuse_unknown_model(str(path), families, config, has_list)
    if has_tokens:
        return families[0], ""
    _refuse_disputed_markers(str(path), families)
    if has_list and not agrees(families[0], listed):
        return families[0], ""
    return families[0], _assumption_of(str(path), families)


def agrees(family: Family, listed: Mapping[str, int]) -> bool:
    """Whether each of the `listed` tokens is the family's at the same id, or new and at a free id."""
    own, taken = family.special_tokens, set(family.special_tokens.values())
    return all(own[name] == id_ if name in own else id_ not in taken for name, id_ in listed.items())


def likely_families(ranks: Ranks, config: Config, listed: Mapping[str, int]) -> list[Family]:
    """The families that have these ranks, narrowed by each piece of evidence that fits any of them."""
    found = ranks.families or [
        family
        for family in FAMILIES.values()
        if family.file.known_by_size
        and family.file.n_ranks == ranks.n_ranks
        and config.tokenizer_class in family.models
    ]
    clues: list[Callable[[Family], bool]] = [
        lambda family: all(text.encode() in config.class_code for text in family.class_code),
        lambda family: agrees(family, listed),
        lambda family: family.special_tokens == listed,
        lambda family: all(token.content in family.special_tokens for token in config.named_tokens),
        lambda family: config.model_type in family.models,
        lambda family: config.tokenizer_class in family.models,
        # Models pad their embeddings, so a size that happens to match counts only as a last resort.
        lambda family: bool(_disputed_token(found)) and _n_ids(family) == config.vocab_size,
    ]
    for clue in clues:
        found = list(filter(clue, found)) or found
    return found


def _refuse_unknown_model(name: str, families: list[Family], config: Config, has_list: bool) -> None:
    """Raise ValueError if a folder is for a model that is none of the families of its rank file.

    `has_list` is whether its special tokens are listed. That is enough for an unknown model type, but not for
    an unknown tokenizer class, which may split text by another pattern.
    """
    names = {config.tokenizer_class, config.model_type}
    if not any(names.intersection(family.models) for family in families):
        model = config.tokenizer_class or ("" if has_list else config.model_type)
    else:
        model = ""
    if not model and not has_list and config.vocab_size and config.vocab_size < min(map(_n_ids, families)):
        model = f"a model with {config.vocab_size:,} ids"
    if model:
        raise ValueError(
            f"{name} has the ranks of {families[0].name}, but its folder is for {model}, whose pattern and "
            "special tokens are not known here. Give pattern= and special_tokens= (--pattern and "
            f"--special-token) from the model's own code, or family={families[0].name!r} if they match."
        )


def _refuse_disputed_markers(name: str, families: list[Family]) -> None:
    """Raise ValueError if `families` differ in whether they put BOS and EOS around a text."""
    if len({(family.add_bos, family.add_eos) for family in families}) > 1:
        choices = " or ".join(f"{f.name} ({'does' if f.add_bos else 'does not'})" for f in families)
        raise ValueError(
            f"{name} is shared by models that differ in whether they put BOS and EOS around a text. "
            f"Give family= (--family): {choices}."
        )


def _assumption_of(name: str, families: list[Family]) -> str:
    """What to tell the user about taking the first of `families`. Raises ValueError if ids are at stake."""
    if token := _disputed_token(families):
        choices = " or ".join(f"{f.name} ({f.special_tokens[token]})" for f in families)
        raise ValueError(
            f"{name} is shared by models that give {token} different ids. Give family= (--family): {choices}."
        )
    others = [family.name for family in families if family.special_tokens != families[0].special_tokens]
    if not others:
        return ""
    return (
        f"{name} is assumed to be {families[0].name}. The same file with other special tokens is "
        f"{' or '.join(others)}; choose with family= (--family)"
    )


def _refuse_cut_off(name: str, ranks: Ranks, file: RankFile) -> None:
    """Raise ValueError if `ranks` start as `file` does but end early."""
    if ranks.opening == file.opening and ranks.n_ranks < file.n_ranks:
        raise ValueError(
            f"{name} looks cut off: it starts as {file.name} does, but has {ranks.n_ranks:,} of its "
            f"{file.n_ranks:,} tokens. Download it again. If it is meant to be shorter, give pattern= and "
            "special_tokens= (--pattern and --special-token) in place of family=."
        )


def _n_ids(family: Family) -> int:
    return max(family.file.n_ranks, max(family.special_tokens.values()) + 1)


def _disputed_token(families: list[Family]) -> str | None:
    """A token that all `families` have, at different ids."""
    first, *others = (family.special_tokens for family in families or [FAMILIES["gpt2"]])
    shared = (name for name in first if all(name in other for other in others))
    return next((name for name in shared if any(other[name] != first[name] for other in others)), None)

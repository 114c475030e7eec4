"""From a set of ranks, a family and a folder's configuration to a `Spec`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from hf_tiktoken.vocab import steps
from hf_tiktoken.vocab.config import Config
from hf_tiktoken.vocab.evidence import agrees
from hf_tiktoken.vocab.families import Family
from hf_tiktoken.vocab.rank_file import Ranks
from hf_tiktoken.vocab.spec import MAX_ID, PADDING, AddedToken, RankModel, Spec, Vocabulary
from hf_tiktoken.vocab.special_tokens import fill_reserved

NO_CONFIG = Config()


def ranked_spec(
    name: str,
    ranks: Ranks,
    family: Family,
    config: Config = NO_CONFIG,
    special_tokens: Mapping[str, int] | None = None,
    more_special_tokens: Mapping[str, int] | None = None,
) -> Spec:
    """The Spec of `ranks`. The last two arguments are those of `resolve`.

    Raises ValueError for a special token whose id is unknown or taken.
    """
    if special_tokens is None:
        ids = _merged_ids(family, config)
    else:
        ids = _displace(special_tokens, {token.content: token.id for token in config.added_tokens})
    ids = _displace(ids, more_special_tokens or {})
    _check_ids(name, ranks, ids)
    if nameless := [token.content for token in config.named_tokens if token.content not in ids]:
        raise ValueError(
            f"The configuration beside {name} names {', '.join(dict.fromkeys(nameless[:5]))} without an id, "
            "and a rank file holds no special tokens. Give each special token's id in special_tokens= "
            "(--special-token); the model's own tokenizer code has them."
        )
    roles = config.role_names({role: token for role, token in family.roles.items() if token in ids})
    if "pad_token" not in roles:
        # An unused id is the best pad: it differs from EOS, and the model already has an embedding for it.
        spare = [
            token for token, id_ in ids.items() if family.reserved and token == family.reserved.format(id_)
        ]
        if spare := [token for token in spare if token not in roles.values()]:
            roles["pad_token"] = spare[-1]
        elif (gap := _first_gap(ranks, ids.values())) is not None:
            roles["pad_token"] = PADDING.format(gap)
            ids[roles["pad_token"]] = gap
        elif "eos_token" in roles:
            roles["pad_token"] = roles["eos_token"]
    flagged = {token.content: token for token in config.added_tokens}
    prefix_space = config.switches.get("add_prefix_space", False)
    post_processor = _template(name, family, config, roles, ids)
    if config.switches.get("trim_offsets"):
        post_processor = steps.with_trimming(post_processor, True, prefix_space)
    return Spec(
        name,
        ranks.model,
        normalizer=(steps.NFC,) if family.nfc else (),
        pre_tokenizer=steps.with_prefix_space(
            (steps.split_by(family.pattern), steps.SPELL_BYTES), prefix_space
        ),
        post_processor=post_processor,
        decoder=steps.decoder_for(ids),
        added_tokens=tuple(
            flagged[token]._replace(id=ids[token])
            if token in flagged
            else AddedToken(token, ids[token], token not in family.not_special)
            for token in sorted(ids, key=ids.__getitem__)
        ),
        settings={"padding_side": "left", **config.settings} if family.pads_left else config.settings,
    ).with_roles(roles)


def without_gap_padding(spec: Spec) -> Spec:
    """`spec` without the pad token that `ranked_spec` makes up for an unused id."""
    if not isinstance(spec.model, RankModel):
        return spec
    added = tuple(token for token in spec.added_tokens if token.content != PADDING.format(token.id))
    kept = {token.content for token in added}
    return replace(
        spec, added_tokens=added, roles={r: name for r, name in spec.roles.items() if name in kept}
    )


def vocabulary_of(spec: Spec) -> Vocabulary | None:
    """The `Spec` of a rank file as tiktoken would take it; None for that of a tokenizer.json."""
    if not isinstance(spec.model, RankModel):
        return None
    (pattern,) = (step["pattern"]["Tiktoken"] for step in spec.pre_tokenizer if step["type"] == "Split")
    specials = {token.content: token.id for token in without_gap_padding(spec).added_tokens}
    return Vocabulary(spec.name, spec.model.ranks, pattern, specials, bool(spec.normalizer))


def _merged_ids(family: Family, config: Config) -> dict[str, int]:
    """A list that only adds to the family's tokens extends them. One that differs from them replaces them."""
    own, listed = family.special_tokens, {token.content: token.id for token in config.added_tokens}
    if not listed or (agrees(family, listed) and not family.reserved):
        return {**own, **listed}
    named = {token.content: own[token.content] for token in config.named_tokens if token.content in own}
    ids = _displace(named, listed)
    if family.reserved:
        ids |= fill_reserved(ids, family.reserved, range(min(own.values()), max(own.values()) + 1))
    return ids


def _displace(base: Mapping[str, int], winners: Mapping[str, int]) -> dict[str, int]:
    taken = set(winners.values())
    return {name: id_ for name, id_ in base.items() if id_ not in taken} | dict(winners)


def _check_ids(name: str, ranks: Ranks, ids: Mapping[str, int]) -> None:
    owners: dict[int, str] = {}
    for token, id_ in ids.items():
        if not isinstance(token, str) or not token or not isinstance(id_, int):
            raise ValueError(f"special_tokens must map non-empty text to ids, not {token!r} to {id_!r}.")
        if not 0 <= id_ <= MAX_ID:
            raise ValueError(f"Special token {token!r} has id {id_}. Use an id from 0 to {MAX_ID:,}.")
        if ranks.has_id(id_) or id_ in owners:
            owner = repr(owners[id_]) if id_ in owners else f"a token of {name}"
            raise ValueError(
                f"Special token {token!r} has id {id_}, which collides with {owner}. "
                "Give it a free id in special_tokens= (--special-token)."
            )
        owners[id_] = token


def _first_gap(ranks: Ranks, special_ids: Iterable[int]) -> int | None:
    taken = set(special_ids)
    unranked = (*sorted(ranks.holes), *range(ranks.n_ids, max(taken, default=0)))
    return next((id_ for id_ in unranked if id_ not in taken), None)


def _template(
    name: str, family: Family, config: Config, roles: Mapping[str, str], ids: Mapping[str, int]
) -> steps.Steps:
    def added(role: str, by_default: bool) -> list[str]:
        wanted = config.switches.get(f"add_{role}", by_default and role in roles)
        if wanted and role not in roles:
            raise ValueError(f"The configuration beside {name} sets add_{role} but names no {role}.")
        return [roles[role]] if wanted else []

    prefix = [token for token in family.prefix if token in ids]
    bos, eos = family.marker_roles
    before, after = prefix + added(bos, family.add_bos), added(eos, family.add_eos)
    return (steps.template(before, after, ids, each_text=not prefix),) if before or after else ()

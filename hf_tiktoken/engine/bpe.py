"""The engine's tables for BPE. The kernels merge bytes, so a model of characters is made one of bytes.

For that, merges that rank before all others build each character of the vocabulary from its bytes. What they
leave unfinished is an unknown character, and has stand-ins for ids.
"""

from typing import NamedTuple

import numpy as np

from hf_tiktoken.convert.merges import merges_of
from hf_tiktoken.engine.coverage import NotCovered
from hf_tiktoken.engine.kernels.structures import (
    ABSENT,
    BPE,
    DECLINED,
    FIRST_STAND_IN,
    JUNCTION_BITS,
    MERGE_WINDOW,
    SLACK,
    Junctions,
    Merges,
    Model,
    Unknowns,
    unused,
)
from hf_tiktoken.engine.library import kernels
from hf_tiktoken.engine.model_json import ModelJson
from hf_tiktoken.engine.tables import (
    NO_JOINTS,
    Alphabet,
    ModelTables,
    Spellings,
    build_pairs,
    find_joints,
    new_memo,
    new_merge_space,
    pack,
    unknowns_of,
)
from hf_tiktoken.vocab.spec import RankModel


class Bpe(NamedTuple):
    tokens: Spellings
    byte_ids: np.ndarray
    """The id that each byte starts out with; DECLINED where there is none."""
    merges: np.ndarray
    """Rows of (left id, right id, merged id), best first."""
    whole_first: bool
    """Whether a piece that is a token is taken whole, without merging."""
    unknowns: Unknowns | None = None
    """None for a model of bytes."""


def rank_tables(model: RankModel) -> ModelTables:
    ranks = model.ranks
    tokens = Spellings.of(*pack(list(ranks)), np.fromiter(ranks.values(), np.int64, len(ranks)), None)
    return _tables(Bpe(tokens, _ids_of_bytes(tokens, DECLINED), merges_of(model), True))._replace(
        from_ranks=1
    )


def bpe_tables(saved: ModelJson, alphabet: Alphabet) -> ModelTables:
    for setting in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if saved.settings.get(setting):
            raise NotCovered(f"its model has {setting} set")
    tokens = Spellings.of(saved.content, saved.starts, saved.checked_ids(), alphabet)
    bpe = Bpe(
        tokens, _ids_of_bytes(tokens, DECLINED), saved.merges(), bool(saved.settings.get("ignore_merges"))
    )
    return _tables(bpe if alphabet is Alphabet.BYTES else _from_characters(bpe, saved, alphabet))


def _ids_of_bytes(tokens: Spellings, others: int | np.ndarray) -> np.ndarray:
    single, byte_ids = tokens.usable[np.diff(tokens.starts)[tokens.usable] == 1], np.full(256, others)
    byte_ids[tokens.content[tokens.starts[single]]] = single
    return byte_ids


def _from_characters(bpe: Bpe, saved: ModelJson, alphabet: Alphabet) -> Bpe:
    tokens, settings = bpe.tokens, saved.settings
    byte_ids, (points, starts) = _ids_of_bytes(tokens, FIRST_STAND_IN + np.arange(256)), tokens.characters()
    single = tokens.usable[np.diff(starts)[tokens.usable] == 1]
    beginnings: dict[bytes, int] = {}
    first_merges: dict[tuple[int, int, int], None] = {}
    for id_, point in zip(single.tolist(), points[starts[single]].tolist(), strict=True):
        character = chr(point).encode()
        left = FIRST_STAND_IN + character[0]
        for stop in range(2, len(character) + 1):
            new_id = FIRST_STAND_IN + 256 + len(beginnings)
            merged = id_ if stop == len(character) else beginnings.setdefault(character[:stop], new_id)
            first_merges[left, FIRST_STAND_IN + character[stop - 1], merged], left = None, merged
    unknown_id = DECLINED if settings.get("unk_token") is None else saved.id_of(settings["unk_token"])
    id_of = saved.id_of if settings.get("byte_fallback") else None
    unknowns = unknowns_of(
        unknown_id, bool(settings.get("fuse_unk")) and not id_of, id_of, alphabet, list(beginnings)
    )
    if np.isin(bpe.merges[:, :2], [unknown_id, *unknowns.byte_ids], kind="table").any():
        raise NotCovered("its model merges the tokens that stand for unknown text")
    merges = np.concatenate([np.array(list(first_merges), np.int64).reshape(-1, 3), bpe.merges])
    return bpe._replace(byte_ids=byte_ids, merges=merges, unknowns=unknowns)


def _tables(bpe: Bpe) -> ModelTables:
    content, starts, assigned, usable = bpe.tokens
    merges, reached = _needed_merges(bpe)
    others = usable[~reached & bpe.whole_first]
    unreachable = new_memo(len(others), np.diff(starts)[others].sum(), len(others))
    kernels().remember_tokens(content, starts, others, unreachable)
    model = unused(Model)._replace(kind=BPE, starts=starts, merges=merges, unreachable=unreachable)
    if bpe.unknowns:
        model = model._replace(joints=find_joints(bpe.tokens), unknowns=bpe.unknowns)
    else:
        junctions = Junctions(np.zeros(2**JUNCTION_BITS // 8, np.uint8), np.zeros(2**16, np.uint16))
        kernels().record_junctions(content, starts, junctions)
        model = model._replace(junctions=junctions, joints=NO_JOINTS)
    return ModelTables(content, assigned, 0, usable[reached], model)


def _needed_merges(bpe: Bpe) -> tuple[Merges, np.ndarray]:
    """The merges that can ever happen, and which of the usable tokens they reach.

    The *last-merge invariant*: wherever a token is made, nothing has crossed its edges, so its bytes were
    merged as they would be on their own. Of the many ways to make it that a file may list, only the last
    step of that is ever taken.
    """
    content, starts, _, usable = bpe.tokens
    merges, lengths = _build_merges(bpe.byte_ids, bpe.merges), np.diff(starts)
    last, ids = np.empty(len(usable), np.int32), np.empty(lengths.max() + SLACK, np.int32)
    kernels().find_last_merges(content, starts, usable, merges, new_merge_space(len(ids)), ids, last)
    reached = last >= 0
    if len(merges.merged_ids) and lengths.max() <= MERGE_WINDOW:
        is_needed = bpe.merges[:, 2] >= FIRST_STAND_IN
        is_needed[last[reached & (lengths[usable] > 1)]] = True
        merges = _build_merges(bpe.byte_ids, bpe.merges[is_needed])
    return merges, reached


def _build_merges(byte_ids: np.ndarray, merges: np.ndarray) -> Merges:
    left, right, merged = merges.T
    byte_of = np.full(DECLINED + 1, -1, np.int32)
    byte_of[byte_ids] = np.arange(256)
    of_bytes = np.flatnonzero((byte_of[left] >= 0) & (byte_of[right] >= 0))
    byte_pair_ranks = np.full(2**16, ABSENT, np.int32)
    ids_are_ranks = (np.diff(merged) > 0).all()
    ranks, merged_ids = (merged, merged[:0]) if ids_are_ranks else (np.arange(len(merged)), merged)
    byte_pair_ranks[byte_of[left[of_bytes]] + 256 * byte_of[right[of_bytes]]] = ranks[of_bytes]
    pairs = build_pairs(left, right, ranks)
    return Merges(byte_ids.astype(np.int32), byte_pair_ranks, pairs, merged_ids.astype(np.int32))

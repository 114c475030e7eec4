"""The engine's tables for BPE, which merges either bytes or characters."""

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
    Unknowns,
)
from hf_tiktoken.engine.library import kernels
from hf_tiktoken.engine.model_json import ModelJson
from hf_tiktoken.engine.tables import (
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
    character_ids: np.ndarray = np.zeros(0, np.int32)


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
    """A character that is no token starts out as one id for each byte, and those never merge."""
    tokens, settings, (points, starts) = bpe.tokens, saved.settings, bpe.tokens.characters()
    single = tokens.usable[np.diff(starts)[tokens.usable] == 1]
    character_ids = np.full(points[starts[single]].max(initial=0) + 2, DECLINED, np.int32)
    character_ids[points[starts[single]]] = single
    unknown_id = DECLINED if settings.get("unk_token") is None else saved.id_of(settings["unk_token"])
    id_of = saved.id_of if settings.get("byte_fallback") else None
    unknowns = unknowns_of(unknown_id, bool(settings.get("fuse_unk")) and not id_of, id_of, alphabet)
    if np.isin(bpe.merges[:, :2], [unknown_id, *unknowns.byte_ids], kind="table").any():
        raise NotCovered("its model merges the tokens that stand for unknown text")
    # A byte token needs no stand-in, unless text can also spell it: it would then have two widths.
    needs_stand_ins = not id_of or bpe.whole_first or np.isin(bpe.merges[:, 2], unknowns.byte_ids).any()
    byte_ids = _ids_of_bytes(
        tokens, FIRST_STAND_IN + np.arange(256) if needs_stand_ins else unknowns.byte_ids
    )
    return bpe._replace(byte_ids=byte_ids, unknowns=unknowns, character_ids=character_ids)


def _tables(bpe: Bpe) -> ModelTables:
    content, starts, assigned, usable = bpe.tokens
    merges, reached = _needed_merges(bpe)
    others = usable[~reached & bpe.whole_first]
    unreachable = new_memo(len(others), np.diff(starts)[others].sum(), len(others))
    kernels().remember_tokens(content, starts, others, unreachable)
    model = bpe.tokens.as_model(BPE)._replace(merges=merges, unreachable=unreachable)
    model.widths[bpe.byte_ids.clip(max=len(assigned))] = 1
    if bpe.unknowns:
        model = model._replace(joints=find_joints(bpe.tokens), unknowns=bpe.unknowns)
    else:
        junctions = Junctions(np.zeros(2**JUNCTION_BITS // 8, np.uint8), np.zeros(2**16, np.uint16))
        kernels().record_junctions(content, starts, junctions)
        model = model._replace(junctions=junctions)
    return ModelTables(content, assigned, 0, usable[reached], model)


def _needed_merges(bpe: Bpe) -> tuple[Merges, np.ndarray]:
    """The merges that can ever happen, and which of the usable tokens they reach.

    The *last-merge invariant*: wherever a token is made, nothing has crossed its edges, so its bytes were
    merged as they would be on their own. Of the many ways to make it that a file may list, only the last
    step of that is ever taken.
    """
    content, starts, _, usable = bpe.tokens
    merges, lengths = _build_merges(bpe, bpe.merges), np.diff(starts)
    last, ids = np.empty(len(usable), np.int32), np.empty(lengths.max() + SLACK, np.int32)
    kernels().find_last_merges(content, starts, usable, merges, new_merge_space(len(ids)), ids, last)
    reached = last >= 0
    if len(merges.merged_ids) and lengths.max() <= MERGE_WINDOW:
        # A token that needs no merge shows rank 0, which is always needed.
        merges = _build_merges(bpe, bpe.merges[np.unique(last[reached])])
    return merges, reached


def _build_merges(bpe: Bpe, merges: np.ndarray) -> Merges:
    byte_ids, (left, right, merged) = bpe.byte_ids, merges.T
    byte_of = np.full(DECLINED + 1, -1, np.int32)
    byte_of[byte_ids] = np.arange(256)
    of_bytes = np.flatnonzero((byte_of[left] >= 0) & (byte_of[right] >= 0))
    byte_pair_ranks = np.full(2**16, ABSENT, np.int32)
    ids_are_ranks = (np.diff(merged) > 0).all()
    ranks, merged_ids = (merged, merged[:0]) if ids_are_ranks else (np.arange(len(merged)), merged)
    byte_pair_ranks[byte_of[left[of_bytes]] + 256 * byte_of[right[of_bytes]]] = ranks[of_bytes]
    pairs = build_pairs(left, right, ranks)
    return Merges(
        byte_ids.astype(np.int32), bpe.character_ids, byte_pair_ranks, pairs, merged_ids.astype(np.int32)
    )

"""The engine's tables for WordPiece and Unigram models."""

import json

import numpy as np

from hf_tiktoken.convert import build_backend
from hf_tiktoken.convert.live import LiveModel
from hf_tiktoken.engine.coverage import NotCovered
from hf_tiktoken.engine.kernels.structures import (
    DECLINED,
    HAS_CHILDREN,
    ID_MASK,
    SLACK,
    UNIGRAM,
    WORDPIECE,
    Model,
    PairTable,
    Subwords,
    unused,
)
from hf_tiktoken.engine.library import kernels
from hf_tiktoken.engine.model_json import ModelJson
from hf_tiktoken.engine.tables import (
    Alphabet,
    ModelTables,
    Spellings,
    build_pairs,
    find_joints,
    new_merge_space,
    pack,
    unknowns_of,
)
from hf_tiktoken.vocab.spec import SavedModel, Spec

_UNKNOWN_PENALTY = 10.0
"""An unknown character scores this much below the worst token."""
_CLOSE_SHARE = 1e-5
"""Of the largest score. Rounding can move the sums of a piece of 2 ** 30 bytes apart by far less."""


def wordpiece_tables(saved: ModelJson, alphabet: Alphabet) -> ModelTables:
    tokens, settings = (
        Spellings.of(saved.content, saved.starts, saved.checked_ids(), alphabet),
        saved.settings,
    )
    written_prefix, limit = settings["continuing_subword_prefix"], settings["max_input_chars_per_word"]
    if not alphabet.holds(written_prefix):
        raise NotCovered("its model's prefix holds a space")
    prefix = alphabet.encode(written_prefix)
    trie, root, continuation = _build_trie(tokens, prefix.decode())
    subwords = Subwords(trie, root, continuation, len(prefix), min(limit, 2**62), np.zeros(0))
    unknowns = unused(Model).unknowns._replace(id=saved.id_of(settings["unk_token"]))
    model = tokens.as_model(WORDPIECE)._replace(subwords=subwords, unknowns=unknowns)
    whole = tokens.usable[np.diff(tokens.characters()[1])[tokens.usable] <= limit]
    return ModelTables(tokens.content, tokens.assigned, 0, whole, model)


def unigram_tables(saved_model: SavedModel, alphabet: Alphabet) -> ModelTables:
    if isinstance(saved_model, LiveModel):
        saved = saved_model.read()
    else:
        # `tokenizers` reads the last digit of a score differently from Python, which decides how ties fall.
        saved = json.loads(build_backend(Spec("The Unigram model", saved_model)).model.__getstate__())
    names, scores = (
        [name for name, _ in saved["vocab"]],
        np.array([score for _, score in saved["vocab"]], float),
    )
    if not names or not -1e100 < scores.min() <= 0 or not scores.max() < 1e100:
        raise NotCovered("its model's scores are not those of a trained one")
    id_of = {name: id_ for id_, name in enumerate(names)}  # a token that is listed twice has its later id
    tokens = Spellings.of(*pack([name.encode() for name in names]), np.arange(len(names)), alphabet)
    tokens = tokens._replace(usable=np.intersect1d(tokens.usable, list(id_of.values())).astype(np.int32))
    unknown_id = DECLINED if saved.get("unk_id") is None else saved["unk_id"]
    bytes_of = (lambda name: id_of.get(name, DECLINED)) if saved.get("byte_fallback") else None
    unknowns = unknowns_of(unknown_id, True, bytes_of, alphabet)
    unknown_score = scores.min() - _UNKNOWN_PENALTY
    margin = _CLOSE_SHARE * max(-unknown_score, scores.max())
    # With no unknown token, any unknown character is an error. So it must show, as a part of the best path.
    scores = np.append(scores, [margin, np.inf if unknown_id == DECLINED else unknown_score])
    size, is_whole = np.diff(tokens.starts).max(), np.empty(len(tokens.usable), bool)
    subwords = Subwords(*_build_trie(tokens, ""), 0, int(size), scores)
    scratch = new_merge_space(size), np.empty(size + SLACK, np.int32)
    model = tokens.as_model(UNIGRAM)._replace(
        joints=find_joints(tokens), subwords=subwords, unknowns=unknowns
    )
    kernels().find_whole_tokens(tokens.content, tokens.starts, tokens.usable, model, *scratch, is_whole)
    return ModelTables(tokens.content, tokens.assigned, 0, tokens.usable[is_whole], model)


def _build_trie(tokens: Spellings, prefix: str) -> tuple[PairTable, int, int]:
    """The trie, its root, and the node of `prefix` or else DECLINED. It is built one depth at a time."""
    points, starts = tokens.characters()
    root = n_nodes = len(tokens.assigned)
    alive, nodes, depth = tokens.usable, np.full(len(tokens.usable), root), 0
    keys, children = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    while len(alive):
        distinct, edge_of = np.unique(nodes << 21 | points[starts[alive] + depth], return_inverse=True)
        depth += 1
        ends = starts[alive + 1] - starts[alive] == depth
        targets = np.full(len(distinct), -1)
        targets[edge_of[ends]] = alive[ends]
        inner = np.flatnonzero(targets < 0)
        targets[inner], n_nodes = n_nodes + 1 + np.arange(len(inner)), n_nodes + len(inner)
        if n_nodes >= DECLINED:
            raise NotCovered(f"its model's tokens have over {DECLINED:,} different beginnings")
        alive, nodes = alive[~ends], targets[edge_of[~ends]]
        targets[edge_of[~ends]] = nodes | HAS_CHILDREN
        keys.append(distinct)
        children.append(targets)
    key, child = np.concatenate(keys), np.concatenate(children)
    node = root
    for character in prefix:
        node = next(iter(child[key == node << 21 | ord(character)].tolist()), DECLINED) & ID_MASK
    return build_pairs(key >> 21, key & ID_MASK, child), root, node

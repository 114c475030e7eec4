"""A byte-level BPE model as its tokens and merges, and the way in which merging reaches each token."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken._support.tokens import starts_of
from hf_tiktoken.convert.merges import merges_of
from hf_tiktoken.engine.model_json import saved_model
from hf_tiktoken.engine.training import merge_each
from hf_tiktoken.pattern.charsets import code_points
from hf_tiktoken.vocab.spec import JsonObject, RankModel, SavedModel, Spec
from hf_tiktoken.vocab.spelling import ALPHABET, spell
from hf_tiktoken.vocab.steps import is_byte_level

NO_MERGES = np.zeros((0, 3), np.int64)
_UNSUPPORTED_SETTINGS = ("dropout", "continuing_subword_prefix", "end_of_word_suffix")


@dataclass(frozen=True)
class MergeTable:
    names: list[str]
    """Each id's token as the vocabulary spells it, such as "Ġworld"; empty where the model has no such id."""
    merges: np.ndarray
    """Rows of (left id, right id, merged id), best first."""
    settings: JsonObject
    """The rest of the "model" object in tokenizer.json."""

    @property
    def takes_whole_pieces(self) -> bool:
        """Whether a piece that is a token becomes that token, even if no merges lead to it."""
        return bool(self.settings.get("ignore_merges"))

    @lazy
    def ids(self) -> dict[str, int]:
        ids = dict(zip(self.names, range(len(self.names)), strict=True))
        ids.pop("", None)
        return ids

    @lazy
    def _merged_spellings(self) -> tuple[np.ndarray, ...]:
        """The ids that merging makes of each token's bytes; where they start and stop; and the last merge."""
        byte_ids = np.full(ord(max(ALPHABET)) + 2, -1, np.int32)
        byte_ids[code_points(ALPHABET)] = [self.ids.get(name, -1) for name in ALPHABET]
        ids = byte_ids.take(code_points("".join(self.names)), mode="clip")
        starts = starts_of(ids >= 0)[starts_of(np.fromiter(map(len, self.names), np.int64))]
        ids = ids[ids >= 0]
        return ids, starts[:-1], *merge_each(ids, starts, self.merges)

    @lazy
    def last_merges(self) -> np.ndarray:
        """For each id, the row of `merges` that makes it; -1 for a byte, or a token that no merge reaches.

        A file may list other ways to make a token, but they are never taken: wherever a token forms, nothing
        has crossed its edges, so its bytes have merged as they would alone.
        """
        last = self._merged_spellings[-1]
        return np.where(np.append(self.merges[:, 2], -1)[last] == np.arange(len(last)), last, -1)

    def unreached(self, added_ids: Collection[int]) -> dict[int, list[int]]:
        """The tokens that only a whole piece can become, each with what merging makes of its bytes."""
        if not self.takes_whole_pieces:
            return {}
        ids, starts, stops, _ = self._merged_spellings
        return {
            id_: ids[starts[id_] : stops[id_]].tolist()
            for id_ in np.flatnonzero(stops - starts > 1).tolist()
            if id_ not in added_ids and set(self.names[id_]).issubset(ALPHABET)
        }

    def as_model(self) -> SavedModel:
        quoted = np.array(list(map(json.encoder.encode_basestring, self.names)), object)
        # Joined by hand, since a list for each merge would take longer than all the rest.
        vocab = ",".join(map("{}:{}".format, quoted.tolist(), range(len(quoted))))
        pairs = "],[".join(map(",".join, zip(*quoted[self.merges[:, :2].T].tolist(), strict=True)))
        head = json.dumps(self.settings).removesuffix("}")
        return saved_model(f'{head},"vocab":{{{vocab}}},"merges":[{pairs and f"[{pairs}]"}]}}'.encode())


def table_of_bytes() -> MergeTable:
    return MergeTable(list(ALPHABET), NO_MERGES, {"type": "BPE", "ignore_merges": True})


def read_table(spec: Spec) -> MergeTable:
    """Raises ValueError, naming the kind of tokenizer, for any but a byte-level BPE."""
    if isinstance(spec.model, RankModel):
        ranks = spec.model.ranks
        names = _by_id(dict(zip(map(spell, ranks), ranks.values(), strict=True)), spec)
        return MergeTable(names, merges_of(spec.model), table_of_bytes().settings)
    settings = spec.model.read()
    check_kind(spec, settings)
    ids, pairs = settings.pop("vocab"), settings.pop("merges")
    if pairs and isinstance(pairs[0], str):
        pairs = list(map(str.split, pairs[pairs[0].startswith("#version") :], repeat(" ")))
    sides = np.fromiter(map(ids.__getitem__, chain.from_iterable(pairs)), np.int64).reshape(-1, 2)
    merged = np.fromiter(map(ids.__getitem__, map("".join, pairs)), np.int64)
    return MergeTable(_by_id(ids, spec), np.column_stack([sides, merged]), settings)


def check_kind(spec: Spec, model: JsonObject) -> None:
    if model.get("type") != "BPE":
        kind = f"a {model.get('type') or ('Unigram' if 'unk_id' in model else 'WordPiece')} tokenizer"
    elif not is_byte_level(spec.pre_tokenizer):
        kind = "a BPE of characters, as SentencePiece makes"
    elif setting := next(filter(model.get, _UNSUPPORTED_SETTINGS), None):
        kind = f"a BPE with {setting} set"
    elif model.get("byte_fallback") and not model["vocab"].keys() >= set(ALPHABET):
        kind = "a BPE with byte_fallback set"
    else:
        return
    raise ValueError(
        f"{spec.name or 'This tokenizer'} is {kind}. Only a plain byte-level BPE, such as GPT-2's, Llama 3's "
        "or Qwen's, can be trained, extended or pruned here."
    )


def _by_id(ids: dict[str, int], spec: Spec) -> list[str]:
    if len(set(ids.values())) < len(ids):
        raise ValueError(f"{spec.name or 'This tokenizer'} gives two tokens one id. Remove one of them.")
    names = np.full(max([*ids.values(), *(token.id for token in spec.added_tokens)]) + 1, "", object)
    names[list(ids.values())] = list(ids)
    return names.tolist()

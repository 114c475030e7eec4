"""A byte-level BPE model as its tokens and merges, and the way in which merging reaches each token."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken._support.tokens import starts_of
from hf_tiktoken.convert.merges import merges_of
from hf_tiktoken.engine.coverage import NotCovered
from hf_tiktoken.engine.kernels.training_structures import MergeIndex
from hf_tiktoken.engine.model_json import ModelJson, saved_model
from hf_tiktoken.engine.training import index_merges, merge_each, require_kernels
from hf_tiktoken.pattern.charsets import code_points
from hf_tiktoken.vocab.spec import MAX_ID, JsonObject, RankModel, SavedModel, Spec
from hf_tiktoken.vocab.spelling import ALPHABET
from hf_tiktoken.vocab.steps import is_byte_level

GAP = " "
"""In place of a token, for an id that the model lacks. No token is spelled with a raw space."""
_ALPHABET = frozenset(ALPHABET)
_UNSUPPORTED_SETTINGS = ("dropout", "continuing_subword_prefix", "end_of_word_suffix")


class Origins(NamedTuple):
    last_merges: np.ndarray
    """For each token, the row of the merge that makes it; -1 for a byte, or a token that no merge reaches."""
    unreached: dict[int, list[int]]
    """The ids that only a whole piece can become, each with what merging makes of its bytes."""


@dataclass(frozen=True)
class MergeTable:
    names: list[str]
    """Each id's token as the vocabulary spells it, such as "Ġworld", or GAP."""
    merges: np.ndarray
    """Rows of (left id, right id, merged id), best first."""
    settings: JsonObject
    """The rest of the "model" object in tokenizer.json."""

    @property
    def takes_whole_pieces(self) -> bool:
        """Whether a piece that is a token becomes that token, even if no merges lead to it."""
        return bool(self.settings.get("ignore_merges"))

    def ids_of(self, names: Collection[str]) -> dict[str, int]:
        """Those of `names` that the model has."""
        if not names:
            return {}
        found = compress(range(len(self.names)), map(set(names).__contains__, self.names))
        return {self.names[id_]: id_ for id_ in found}

    @lazy
    def byte_ids(self) -> dict[str, int]:
        return self.ids_of(ALPHABET)

    @lazy
    def _index(self) -> MergeIndex:
        return index_merges(self.merges, len(self.names))

    def origins(self, ids: np.ndarray) -> Origins:
        """Merge the bytes of each of these tokens.

        A file may list other ways to make a token, but they are never taken: wherever a token forms, nothing
        has crossed its edges, so its bytes have merged as they would alone.
        """
        names = list(map(self.names.__getitem__, ids.tolist()))
        byte_ids = np.full(ord(max(ALPHABET)) + 2, -1, np.int32)
        byte_ids[list(map(ord, self.byte_ids))] = list(self.byte_ids.values())
        parts = byte_ids.take(code_points("".join(names)), mode="clip")
        starts = starts_of(parts >= 0)[starts_of(np.fromiter(map(len, names), np.int64))]
        parts = parts[parts >= 0]
        stops, last = merge_each(parts, starts, self._index)
        last[np.concatenate([self.merges[:, 2], [-1]])[last] != ids] = -1
        unreached = {
            ids.item(index): parts[starts[index] : stops[index]].tolist()
            for index in np.flatnonzero(stops - starts[:-1] > 1).tolist()
            if self.takes_whole_pieces and _ALPHABET.issuperset(names[index])
        }
        return Origins(last, unreached)

    def unreached(self, added_ids: Collection[int]) -> dict[int, list[int]]:
        """`Origins.unreached` for all but the added tokens."""
        if not self.takes_whole_pieces:
            return {}
        return self.origins(np.flatnonzero(~np.isin(np.arange(len(self.names)), list(added_ids)))).unreached

    def as_model(self) -> SavedModel:
        quoted = np.array(list(map(json.encoder.encode_basestring, self.names)), object)
        # Joined by hand, since a list for each merge would take longer than all the rest.
        vocab = ",".join(map("{}:{}".format, quoted.tolist(), range(len(quoted))))
        pairs = "],[".join(map(",".join, zip(*quoted[self.merges[:, :2].T].tolist(), strict=True)))
        head = json.dumps(self.settings).removesuffix("}")
        return saved_model(f'{head},"vocab":{{{vocab}}},"merges":[{pairs and f"[{pairs}]"}]}}'.encode())


def table_of_bytes() -> MergeTable:
    return MergeTable(list(ALPHABET), np.zeros((0, 3), np.int64), {"type": "BPE", "ignore_merges": True})


def read_table(spec: Spec) -> MergeTable:
    """Raises ValueError, naming the kind of tokenizer, for any but a byte-level BPE."""
    require_kernels()
    if isinstance(spec.model, RankModel):
        ranks = spec.model.ranks
        content, ends = np.frombuffer(b"".join(ranks), np.uint8), np.fromiter(map(len, ranks), int).cumsum()
        letters = np.insert(code_points(ALPHABET)[content], ends[:-1], 0)  # NUL stands between the names
        names = letters.astype("<u2").tobytes().decode("utf-16-le").split("\0")
        ids = np.fromiter(ranks.values(), np.int64)
        return MergeTable(_by_id(names, ids, spec), merges_of(spec.model), table_of_bytes().settings)
    try:
        saved = ModelJson(spec.model)
        _check_kind(spec, saved)
        merges = saved.merges()
    except NotCovered as reason:
        raise _refusal(spec, f"a tokenizer that cannot be read exactly, since {reason}") from None
    # 0xFF is no part of UTF-8, so it can stand between the names.
    joined = np.insert(saved.content[: saved.starts[-1]], saved.starts[1:-1], 0xFF).tobytes()
    names = joined.decode(errors="surrogateescape").split("\udcff")
    table = MergeTable(_by_id(names, saved.ids, spec), merges, saved.settings | {"type": "BPE"})
    if saved.settings.get("byte_fallback") and len(table.byte_ids) < len(ALPHABET):
        raise _refusal(spec, "a BPE with byte_fallback set")
    return table


def _check_kind(spec: Spec, saved: ModelJson) -> None:
    if saved.kind != "BPE":
        raise _refusal(spec, f"a {saved.kind} tokenizer")
    if not is_byte_level(spec.pre_tokenizer):
        raise _refusal(spec, "a BPE of characters, as SentencePiece makes")
    if setting := next(filter(saved.settings.get, _UNSUPPORTED_SETTINGS), None):
        raise _refusal(spec, f"a BPE with {setting} set")


def _refusal(spec: Spec, kind: str) -> ValueError:
    return ValueError(
        f"{spec.name or 'This tokenizer'} is {kind}. Only a plain byte-level BPE, such as GPT-2's, Llama 3's "
        "or Qwen's, can be trained, extended or pruned here."
    )


def _by_id(names: list[str], ids: np.ndarray, spec: Spec) -> list[str]:
    if ids.max() > MAX_ID or np.bincount(ids).max() > 1:
        raise _refusal(spec, f"a BPE with two tokens of one id, or an id over {MAX_ID:,}")
    by_id = np.full(max([ids.max(), *(token.id for token in spec.added_tokens)]) + 1, GAP, object)
    by_id[ids] = np.array(names, object)
    return by_id.tolist()

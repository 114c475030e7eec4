"""Reads either kind of model in a Spec as the same few arrays."""

import hashlib
import json
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hf_tiktoken._support.tokens import starts_of
from hf_tiktoken.convert.merges import merges_of
from hf_tiktoken.engine.coverage import NotCovered
from hf_tiktoken.engine.kernels.structures import (
    ABSENT,
    DEPTH,
    MEMO_HEADER,
    MISSING_BYTE,
    NO_KEY,
    NUMBER,
    PLACE,
    SLACK,
    STOP,
    Memo,
)
from hf_tiktoken.engine.library import kernels
from hf_tiktoken.vocab.spec import RankModel, SavedModel
from hf_tiktoken.vocab.spelling import ALPHABET


class Bpe(NamedTuple):
    """A byte-level BPE model, from which the engine builds its tables."""

    content: np.ndarray
    """What id `i` decodes to is `content[starts[i]:starts[i + 1]]`."""
    starts: np.ndarray
    assigned: np.ndarray
    """Whether the model has each id."""
    spelled: np.ndarray
    """The ids, in order, of the tokens that stand for bytes. Text can never give the others."""
    byte_ids: np.ndarray
    """The id of each single byte; MISSING_BYTE where the vocabulary has none."""
    merges: np.ndarray
    """Rows of (left id, right id, merged id), best first."""
    whole_first: bool
    """Whether a piece that is a token is taken whole, without merging."""


def saved_model(text: bytes, digest: str | None = None) -> SavedModel:
    """From the JSON of the "model" object in a tokenizer.json."""
    return SavedModel(digest or hashlib.sha256(text).hexdigest(), partial(json.loads, text), text)


def read_bpe(model: RankModel | SavedModel) -> Bpe:
    """Raises NotCovered for a model that the engine cannot run."""
    return _from_ranks(model) if isinstance(model, RankModel) else _from_saved(model)


def pack(tokens: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """All the tokens' bytes in one array, and where each starts."""
    content = np.frombuffer(b"".join([*tokens, bytes(SLACK)]), np.uint8)
    return content, starts_of(np.fromiter(map(len, tokens), np.int64, len(tokens)))


def new_memo(n_entries: int, n_bytes: int, n_ids: int) -> Memo:
    """Has room for entries that hold this much in all."""
    slots = np.zeros(2 ** (2 * n_entries + 1).bit_length(), np.uint64)
    return Memo(slots, np.zeros(MEMO_HEADER + 4 * n_entries + n_bytes // 4 + n_ids + 1, np.int32))


def _from_ranks(model: RankModel) -> Bpe:
    ranks = model.ranks
    ids = np.fromiter(ranks.values(), np.int64, len(ranks))
    content, starts, assigned = _by_id(*pack(list(ranks)), ids)
    byte_ids = np.array([ranks[bytes([byte])] for byte in range(256)])
    return Bpe(content, starts, assigned, np.flatnonzero(np.diff(starts)), byte_ids, merges_of(model), True)


def _from_saved(model: SavedModel) -> Bpe:
    saved = ModelJson(model)
    settings = saved.settings
    if saved.kind != "BPE":
        raise NotCovered(f"its model is {saved.kind}, and the engine runs only BPE")
    for setting in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if settings.get(setting):
            raise NotCovered(f"its model has {setting} set")
    ids, merges = saved.ids, saved.merges()
    content, starts, is_spelled = _unspelled(saved.content, saved.starts)
    single = np.flatnonzero(is_spelled & (np.diff(starts) == 1))
    byte_ids = np.full(256, MISSING_BYTE)
    byte_ids[content[starts[single]]] = ids[single]
    whole_first = bool(settings.get("ignore_merges"))
    return Bpe(*_by_id(content, starts, ids), np.sort(ids[is_spelled]), byte_ids, merges, whole_first)


def _unspelled(content: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bytes that tokens spell, and which tokens do. One with other characters stands for its UTF-8."""
    text, following = content[: starts[-1]], content[1 : starts[-1] + 1]
    is_first = text & 0xC0 != 0x80
    # The alphabet's characters take one byte or two, and any other gets a number past them.
    points = np.where(text < 0x80, text, (text & 0x3F).astype(np.uint16) << 6 | following & 0x3F)
    byte_of = np.full(2**12, -1, np.int16)
    byte_of[list(map(ord, ALPHABET))] = np.arange(256)
    spelled, lengths = byte_of[points], np.diff(starts)
    is_spelled = (np.diff(starts_of(is_first & (spelled < 0))[starts]) == 0) & (lengths > 0)
    in_spelled = is_spelled.repeat(lengths)
    kept = is_first | ~in_spelled
    return np.where(in_spelled, spelled, text)[kept].astype(np.uint8), starts_of(kept)[starts], is_spelled


def _by_id(
    content: np.ndarray, starts: np.ndarray, ids: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same tokens in order of id, with an empty one for each gap, and which ids are no gaps."""
    if ids.max(initial=0) >= MISSING_BYTE:
        raise NotCovered(f"it has an id of {MISSING_BYTE:,} or more")
    uses = np.bincount(ids, minlength=1)
    if uses.max() > 1:
        raise NotCovered("its model gives two tokens one id")
    lengths, sources = np.zeros((2, len(uses)), np.int64)
    lengths[ids], sources[ids] = np.diff(starts), starts[:-1]
    new_starts = starts_of(lengths)
    places = (sources - new_starts[:-1]).repeat(lengths) + np.arange(new_starts[-1])
    return np.pad(content[places], (0, SLACK)), new_starts, uses > 0


class ModelJson:
    """The "model" object of a tokenizer.json, with its vocabulary and merges as arrays.

    Token `i` of the vocabulary is written `content[starts[i]:starts[i + 1]]`, and has the id `ids[i]`.
    """

    def __init__(self, model: SavedModel) -> None:
        text = model.text or json.dumps(model.read()).encode()
        self._content = np.empty(len(text) + SLACK, np.uint8)
        table = np.empty((text.count(b'"') // 2 + 1, 4), np.int32)
        count = kernels().read_json_strings(np.frombuffer(text, np.uint8), self._content, table)
        if count < 0:
            model.read()  # which names the fault
            raise NotCovered("its model is not valid JSON")
        self._table = table = table[:count]
        self._starts = np.append(0, table[:, STOP]).astype(np.int64)
        keys = np.flatnonzero((table[:, DEPTH] == 1) & (table[:, NUMBER] != NO_KEY)).tolist()
        places = [*table[keys, PLACE].tolist(), len(text)]
        self.settings: dict[str, Any] = {}
        """All but the vocabulary and the merges."""
        self._rows: dict[bytes, slice] = {}
        for (key, next_key), (start, stop) in zip(pairwise([*keys, count]), pairwise(places), strict=True):
            name = self._content[self._starts[key] : self._starts[key + 1]].tobytes()
            self._rows[name] = slice(key + 1, next_key)
            if name not in (b"vocab", b"merges"):
                self.settings |= json.loads(b"{" + text[start:stop].rstrip()[:-1] + b"}")
        self.content, self.starts, self.ids = self._strings(b"vocab")

    @property
    def kind(self) -> str:
        """The oldest files do not name it, and are known by what they hold."""
        marks = {b"merges": "BPE", b"max_input_chars_per_word": "WordPiece", b"unk_id": "Unigram"}
        return self.settings.get("type") or next(
            (marks[key] for key in marks if key in self._rows), "WordLevel"
        )

    def _strings(self, key: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = self._rows.get(key, slice(0, 0))
        starts = self._starts[rows.start : rows.stop + 1]
        return self._content[starts[0] :], starts - starts[0], self._table[rows, NUMBER].copy()

    def merges(self) -> np.ndarray:
        """Rows of (left id, right id, merged id), best first."""
        content, starts, _ = self._strings(b"merges")
        if len(starts) > 1 and self._table[self._rows[b"merges"].start, DEPTH] == 2:
            content, starts = _as_pairs(content, starts)
        if len(starts) // 2 >= ABSENT:
            raise NotCovered("its model has over four million merges")
        memo = new_memo(len(self.ids), self.starts[-1], len(self.ids))
        kernels().remember_spellings(self.content, self.starts, self.ids, memo)

        def ids_of(content: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
            ids = np.empty(len(starts), np.int32)
            if len(stops) != len(ids) or not kernels().recall_spellings(
                content, starts.copy(), stops.copy(), memo, ids
            ):
                raise NotCovered("its merges do not fit its vocabulary")
            return ids.astype(np.int64)

        if (self.ids < 0).any() or (
            ids_of(self.content, self.starts[:-1], self.starts[1:]) != self.ids
        ).any():
            raise NotCovered("its model does not give each token one id")
        first, middle, last = starts[:-1:2], starts[1::2], starts[2::2]
        left, right = ids_of(content, first, middle), ids_of(content, middle, last)
        merges = np.stack([left, right, ids_of(content, first, last)], axis=1)
        # Where a pair is listed twice, `tokenizers` keeps the later rank.
        from_end = np.unique((left << 32 | right)[::-1], return_index=True)[1]
        return merges[np.sort(len(merges) - 1 - from_end)]


def _as_pairs(content: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Older files write a merge as one string, "left right". Gives the two sides of each, end to end."""
    if content[starts[0] : starts[1]].tobytes().startswith(b"#version"):
        starts = starts[1:]
    lines, starts = content[starts[0] : starts[-1]], starts - starts[0]
    spaces = np.flatnonzero(lines == ord(" "))
    if len(spaces) != len(starts) - 1 or (spaces < starts[:-1]).any() or (spaces >= starts[1:]).any():
        raise NotCovered("its merges do not fit its vocabulary")
    sides = np.empty(2 * len(spaces) + 1, np.int64)
    sides[::2], sides[1::2] = starts - np.arange(len(starts)), spaces - np.arange(len(spaces))
    return np.pad(np.delete(lines, spaces), (0, SLACK)), sides

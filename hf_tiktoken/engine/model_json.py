"""Reads the "model" object of a tokenizer.json without making a Python object of each token."""

import hashlib
import json
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken.convert.live import LiveModel
from hf_tiktoken.engine.coverage import NotCovered
from hf_tiktoken.engine.kernels.structures import (
    ABSENT,
    DECLINED,
    DEPTH,
    NO_KEY,
    NUMBER,
    PLACE,
    SLACK,
    STOP,
    Memo,
)
from hf_tiktoken.engine.library import kernels
from hf_tiktoken.engine.tables import new_memo, pack
from hf_tiktoken.vocab.spec import SavedModel


def saved_model(text: bytes, digest: str | None = None, is_live: bool = True) -> SavedModel:
    """From the JSON of a "model" object: a live model's, unless `is_live` says that it is a file's."""
    kind = LiveModel if is_live else SavedModel
    return kind(digest or hashlib.sha256(text).hexdigest(), partial(json.loads, text), text)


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
        self._starts = np.concatenate([[0], table[:, STOP]], dtype=np.int64)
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

    @lazy
    def _memo(self) -> Memo:
        memo = new_memo(len(self.ids), self.starts[-1], len(self.ids))
        kernels().remember_spellings(self.content, self.starts, self.ids, memo)
        return memo

    def _find(self, content: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray | None:
        """The id of each stretch of `content`; None unless they are all tokens."""
        ids = np.empty(len(starts), np.int32)
        recall = partial(kernels().recall_spellings, content, starts.copy(), stops.copy(), self._memo, ids)
        return ids if len(stops) == len(ids) and recall() else None

    def id_of(self, token: str) -> int:
        """DECLINED if it is none."""
        content, starts = pack([token.encode()])
        ids = self._find(content, starts[:1], starts[1:])
        return DECLINED if ids is None else ids.item()

    def checked_ids(self) -> np.ndarray:
        found = self._find(self.content, self.starts[:-1], self.starts[1:])
        if found is None or (self.ids < 0).any() or (found != self.ids).any():
            raise NotCovered("its model does not give each token one id")
        return self.ids

    def merges(self) -> np.ndarray:
        """Rows of (left id, right id, merged id), best first."""
        content, starts, _ = self._strings(b"merges")
        if len(starts) > 1 and self._table[self._rows[b"merges"].start, DEPTH] == 2:
            content, starts = _as_pairs(content, starts)
        if len(starts) // 2 >= ABSENT:
            raise NotCovered("its model has over four million merges")
        first, middle, last = starts[:-1:2], starts[1::2], starts[2::2]
        sides = [self._find(content, *ends) for ends in ((first, middle), (middle, last), (first, last))]
        if any(ids is None for ids in sides):
            raise NotCovered("its merges do not fit its vocabulary")
        merges = np.stack(sides, axis=1, dtype=np.int64)  # type: ignore[arg-type]
        # Where a pair is listed twice, `tokenizers` keeps the later rank.
        from_end = np.unique((merges[:, 0] << 32 | merges[:, 1])[::-1], return_index=True)[1]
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

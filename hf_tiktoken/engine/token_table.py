"""What each id stands for: its bytes, its spelling and its length in characters."""

from collections.abc import Callable, Sequence

import numpy as np

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken.engine.kernels.structures import TokenBytes
from hf_tiktoken.engine.library import kernels
from hf_tiktoken.engine.tables import Alphabet, ModelTables, pack
from hf_tiktoken.engine.tokens import margins_of
from hf_tiktoken.vocab.spec import UNASSIGNED, AddedToken


class _FilledOnDemand:
    """A table by id whose entries are worked out when they are first read, since a job reads few of them."""

    def __init__(self, entries: np.ndarray, compute: Callable[[np.ndarray], np.ndarray]) -> None:
        self._entries, self._compute, self._is_known = entries, compute, np.zeros(len(entries), bool)

    def take(self, ids: np.ndarray) -> np.ndarray:
        is_known = self._is_known.take(ids)
        if not is_known.all():
            new = np.array(list(set(ids[~is_known].tolist())))
            self._entries[new] = self._compute(new)
            self._is_known[new] = True
        return self._entries.take(ids, axis=0)


class TokenTable:
    """Tables by id, for the model's tokens, the added ones, and the names that fill a rank file's gaps."""

    def __init__(self, tables: ModelTables, added: Sequence[AddedToken], alphabet: Alphabet) -> None:
        self._alphabet, starts = alphabet, tables.model.starts
        self._special_ids = [token.id for token in added if token.special]
        self._names = {token.id: token.content for token in added}
        n_model_ids = len(tables.assigned)
        self.n_ids = max(n_model_ids, max(self._names, default=0) + 1)
        self.is_token = np.pad(tables.assigned, (0, self.n_ids - n_model_ids))
        self._gaps = [id_ for id_ in np.flatnonzero(~self.is_token).tolist() if id_ not in self._names]
        if tables.from_ranks:
            self._names |= {id_: UNASSIGNED.format(id_) for id_ in self._gaps}
        named = list(self._names)
        self._is_named = np.zeros(self.n_ids, bool)
        self.is_token[named] = self._is_named[named] = True
        spans = np.zeros((self.n_ids, 2), np.uint32)
        spans[:n_model_ids, 0], spans[:n_model_ids, 1] = starts[:-1], np.diff(starts)
        content, starts = pack([name.encode() for name in self._names.values()])
        spans[named, 0], spans[named, 1] = starts[:-1] + len(tables.content), np.diff(starts)
        self.all_bytes = TokenBytes(np.concatenate([tables.content, content]), spans)
        self.character_counts = np.empty(self.n_ids, np.int32)
        kernels().count_characters(self.all_bytes, self.character_counts)

    bytes_without_special_tokens = lazy(lambda self: self._without(self._special_ids))
    bytes_without_gaps = lazy(lambda self: self._without(self._gaps))

    def _without(self, ids: list[int]) -> TokenBytes:
        """The same table, but with no bytes for `ids`."""
        spans = self.all_bytes.spans.copy()
        spans[ids, 1] = 0
        return self.all_bytes._replace(spans=spans)

    @lazy
    def spellings(self) -> _FilledOnDemand:
        """Each token as the vocabulary writes it, such as "Ġworld"."""
        return _FilledOnDemand(np.empty(self.n_ids, object), lambda ids: np.array(self._spell(ids), object))

    @lazy
    def margins(self) -> _FilledOnDemand:
        return _FilledOnDemand(np.zeros((self.n_ids, 2), np.int32), self._margins_of)

    def _margins_of(self, ids: np.ndarray) -> np.ndarray:
        """Most tokens have one space at their start or none at all, so only the others are spelled out."""
        if self._alphabet is not Alphabet.BYTES:
            return margins_of(self._spell(ids))
        content, (starts, lengths) = self.all_bytes.content, self.all_bytes.spans[ids].T.astype(np.int64)
        first, second, last = (content[starts + place] == ord(" ") for place in (0, 1, lengths - 1))
        margins = np.stack([first, last], axis=1).astype(np.int32)
        others = np.flatnonzero((first & second) | last | self._is_named[ids])
        margins[others] = margins_of(self._spell(ids[others]))
        return margins

    def bytes_of(self, ids: np.ndarray) -> list[bytes]:
        content = self.all_bytes.content.data
        return [bytes(content[start : start + n]) for start, n in self.all_bytes.spans[ids].tolist()]

    def _spell(self, ids: np.ndarray) -> list[str]:
        pairs = zip(ids.tolist(), self.bytes_of(ids), strict=True)
        return [self._names.get(id_) or self._alphabet.spell(token) for id_, token in pairs]

"""What each id stands for, and the way from ids back to text for byte-level tokenizers."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken.engine.kernels.structures import SLACK, TokenBytes
from hf_tiktoken.engine.library import kernels
from hf_tiktoken.engine.tables import Alphabet, ModelTables, pack
from hf_tiktoken.engine.tokens import margins_of
from hf_tiktoken.vocab import steps
from hf_tiktoken.vocab.spec import UNASSIGNED, AddedToken, Spec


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

    def spelling_of(self, id_: int) -> str | None:
        if id_ >= self.n_ids or not self.is_token[id_]:
            return None
        start, n = self.all_bytes.spans[id_].tolist()
        return self._names.get(id_) or self._alphabet.spell(
            self.all_bytes.content[start : start + n].tobytes()
        )

    def _spell(self, ids: np.ndarray) -> list[str]:
        pairs = zip(ids.tolist(), self.bytes_of(ids), strict=True)
        return [self._names.get(id_) or self._alphabet.spell(token) for id_, token in pairs]


ListDecoder = Callable[[object], Any]
"""Gives the text or the bytes of a list of ints, and None for whatever it cannot decode."""
# Room for the ids and the text of one list. The kernel holds the GIL, so all threads can share it.
_SCRATCH = np.empty(2**16, np.int64), np.empty(2**20, np.uint8)


class Decoder(Protocol):
    """The methods mean what they do in `Encoder`, but the last two raise KeyError for an unknown id."""

    def list_decoders(self) -> tuple[ListDecoder, ...]: ...

    def strict_list_decoder(self, as_bytes: bool) -> ListDecoder: ...

    def decode(
        self, ids: np.ndarray, row_starts: np.ndarray, skip_special: bool, errors: str
    ) -> list[str]: ...

    def decode_bytes(self, ids: np.ndarray, row_starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

    def token_bytes(self, ids: Sequence[int]) -> list[bytes]: ...


def is_byte_level(spec: Spec) -> bool:
    """Whether decoding is just joining the tokens' bytes.

    It is not if the decoder would misread an added token such as "café" and has no step to prevent that.
    """
    misread = filter(steps.misread_by_decoder, (token.content for token in spec.added_tokens))
    return steps.respelled_tokens(spec.decoder) == set(misread)


class ByteDecoder:
    """Joins the bytes of tokens. `text_decoder` makes the text where that takes more than joining them."""

    def __init__(self, table: TokenTable, text_decoder: Decoder | None) -> None:
        self._table, self._text_decoder = table, text_decoder

    def list_decoders(self) -> tuple[ListDecoder, ...]:
        if self._text_decoder:
            return self._text_decoder.list_decoders()
        return _list_decoder(self._table.all_bytes), _list_decoder(self._table.bytes_without_special_tokens)

    def strict_list_decoder(self, as_bytes: bool) -> ListDecoder:
        return _list_decoder(self._table.bytes_without_gaps, True, as_bytes)

    def decode(self, ids: np.ndarray, row_starts: np.ndarray, skip_special: bool, errors: str) -> list[str]:
        if self._text_decoder:
            return self._text_decoder.decode(ids, row_starts, skip_special, errors)
        table = self._table
        tokens = table.bytes_without_special_tokens if skip_special else table.all_bytes
        content, starts = _join(tokens, ids, row_starts)
        view = content.data
        return [str(view[start:stop], "utf-8", errors) for start, stop in pairwise(starts.tolist())]

    def decode_bytes(self, ids: np.ndarray, row_starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _join(self._table.all_bytes, self._checked(ids), row_starts)

    def token_bytes(self, ids: Sequence[int]) -> list[bytes]:
        return self._table.bytes_of(self._checked(np.array(ids, object)))

    def _checked(self, ids: np.ndarray) -> np.ndarray:
        n_ids = len(self._table.is_token)
        if len(ids) and not 0 <= ids.min() <= ids.max() < n_ids:
            raise KeyError(ids[(ids < 0) | (ids >= n_ids)][0])
        ids = ids.astype(np.uint32, copy=False)
        if not (is_token := self._table.is_token.take(ids)).all():
            raise KeyError(ids[~is_token][0])
        return ids


def _list_decoder(tokens: TokenBytes, strict: bool = False, as_bytes: bool = False) -> ListDecoder:
    return partial(kernels().decode_list, tokens, *_SCRATCH, strict, as_bytes)


def _join(tokens: TokenBytes, ids: np.ndarray, row_starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of all rows, and where each row starts in them. Unknown ids are dropped."""
    ids, row_starts = np.ascontiguousarray(ids, np.uint32), np.ascontiguousarray(row_starts, np.int64)
    text_starts, size = np.empty_like(row_starts), 6 * len(ids)
    while True:  # the size is a guess at first; the kernel returns the true one
        text = np.empty(size + SLACK, np.uint8)
        room, size = size, kernels().fill_bytes(ids, row_starts, tokens, text, text_starts)
        if size <= room:
            return text[:size], text_starts

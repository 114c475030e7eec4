"""From ids back to text and bytes. The engine does it for byte-level tokenizers, the fallback for others."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from hf_tiktoken.engine.kernels.structures import SLACK, TokenBytes
from hf_tiktoken.engine.library import kernels
from hf_tiktoken.engine.token_table import TokenTable
from hf_tiktoken.vocab import steps
from hf_tiktoken.vocab.spec import Spec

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
            return ()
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

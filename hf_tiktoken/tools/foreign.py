"""Tokenizers with no `tokenizers` backend, given just enough of an Encoder to be shown and compared."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeAlias, cast

import numpy as np

from hf_tiktoken import vocab
from hf_tiktoken._support.extras import require
from hf_tiktoken._support.tokens import FlatTokens, starts_of
from hf_tiktoken.engine import Encoder, open_encoder
from hf_tiktoken.engine.texts import repaired_in_place
from hf_tiktoken.transformers.tokenizer_like import TokenizerLike
from hf_tiktoken.vocab.spelling import piece_bytes

if TYPE_CHECKING:
    from sentencepiece import SentencePieceProcessor
    from transformers import PreTrainedTokenizerBase


class AnyEncoder(Protocol):
    """The part of an `Encoder` that viewing and comparing need."""

    @property
    def unknown_id(self) -> int | None: ...

    def encode_plain(
        self, texts: Sequence[str], *, offsets: bool = False, word_ids: bool = False
    ) -> FlatTokens: ...

    def token_bytes(self, ids: Iterable[int]) -> list[bytes]: ...


AnyTokenizer: TypeAlias = "TokenizerLike | SentencePieceProcessor | AnyEncoder"
"""A name or path that `load` takes, a SentencePiece file, or a tokenizer of any of these libraries."""

# transformers replaces its own module as it is imported, so a second thread could be left with the old one.
_IMPORTING_TRANSFORMERS = threading.Lock()


def open_any(tokenizer: AnyTokenizer) -> AnyEncoder:
    """As `open_encoder`, but also for SentencePiece models and transformers' slow tokenizers."""
    if isinstance(tokenizer, str | os.PathLike):
        encoder = open_source(tokenizer)
        if isinstance(encoder, Encoder):
            encoder.spec.warn_of_assumption()
        return encoder
    if isinstance(tokenizer, PythonEncoder | SentencePieceEncoder):
        return tokenizer
    if hasattr(tokenizer, "convert_ids_to_tokens") and not hasattr(type(tokenizer), "backend_tokenizer"):
        return PythonEncoder(cast("PreTrainedTokenizerBase", tokenizer))
    if hasattr(tokenizer, "id_to_piece"):
        return SentencePieceEncoder(cast("SentencePieceProcessor", tokenizer))
    return open_encoder(tokenizer)


def open_source(source: vocab.Source, family: str | None = None, pattern: str | None = None) -> AnyEncoder:
    """`open_any` for a name or a path. `family` and `pattern` describe a rank file."""
    try:
        return open_encoder(source, family=family, pattern=pattern)
    except vocab.NoVocabulary:
        if os.path.isdir(source) and not Path(source, "tokenizer_config.json").is_file():
            raise
    except vocab.SentencePieceFile as error:
        sentencepiece = require("sentencepiece", "sentencepiece")
        with naming_failures(error.path):
            return SentencePieceEncoder(sentencepiece.SentencePieceProcessor(str(error.path)))
    with _IMPORTING_TRANSFORMERS:
        from transformers import AutoTokenizer
    with naming_failures(source):
        return open_any(AutoTokenizer.from_pretrained(source, trust_remote_code=False))


@contextmanager
def naming_failures(source: vocab.Source) -> Iterator[None]:
    """Other libraries report a damaged file with any kind of exception, and seldom name the file."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"Could not open {source} as a tokenizer: {error}") from error


def _flat_ids(rows: Sequence[Sequence[int]]) -> FlatTokens:
    return FlatTokens(np.fromiter(chain.from_iterable(rows), np.int32), starts_of(list(map(len, rows))))


class PythonEncoder:
    """A transformers tokenizer with no backend. It knows no offsets, so each token covers the whole text."""

    def __init__(self, tokenizer: "PreTrainedTokenizerBase") -> None:
        self._tokenizer = tokenizer
        self.unknown_id = tokenizer.unk_token_id

    def encode_plain(
        self, texts: Sequence[str], *, offsets: bool = False, word_ids: bool = False
    ) -> FlatTokens:
        encode = partial(
            self._tokenizer.encode, add_special_tokens=False, split_special_tokens=True, verbose=False
        )
        flat = _flat_ids([encode(repaired_in_place(text)) for text in texts])
        spans = np.array([(0, len(text)) for text in texts], np.int32).reshape(-1, 2)
        return flat._replace(
            offsets=spans.repeat(np.diff(flat.row_starts), axis=0) if offsets else None,
            word_ids=np.zeros_like(flat.ids) if word_ids else None,
        )

    def token_bytes(self, ids: Iterable[int]) -> list[bytes]:
        return [self._bytes_of(piece) for piece in self._tokenizer.convert_ids_to_tokens(list(ids))]

    def _bytes_of(self, piece: str) -> bytes:
        # ByT5 and its kind write a byte as the character of that number, which does not decode to itself.
        is_byte = (
            len(piece) == 1 and piece <= "\xff" and self._tokenizer.convert_tokens_to_string([piece]) != piece
        )
        return piece.encode("latin-1") if is_byte else piece_bytes(piece)


class SentencePieceEncoder:
    """A `sentencepiece.SentencePieceProcessor`. A word begins at each piece that begins with a space."""

    def __init__(self, processor: "SentencePieceProcessor") -> None:
        self._processor = processor
        self.unknown_id = processor.unk_id()

    def encode_plain(
        self, texts: Sequence[str], *, offsets: bool = False, word_ids: bool = False
    ) -> FlatTokens:
        texts = list(map(repaired_in_place, texts))
        if not (offsets or word_ids):  # counting is much quicker without them
            return _flat_ids(self._processor.encode(texts, add_bos=False, add_eos=False))
        rows = list(map(self._processor.encode_as_offset_mapping, texts))
        spans = [span for row in rows for span in self._offsets(row)]
        words = [word for row in rows for word in self._word_ids(row["pieces"])]
        return _flat_ids([row["ids"] for row in rows])._replace(
            offsets=np.array(spans, np.int32).reshape(-1, 2) if offsets else None,
            word_ids=np.array(words, np.int32) if word_ids else None,
        )

    def token_bytes(self, ids: Iterable[int]) -> list[bytes]:
        return [piece_bytes(self._processor.id_to_piece(id_)) for id_ in ids]

    def _offsets(self, row: dict[str, list]) -> list[tuple[int, int]]:
        # SentencePiece gives a character to the last of its byte pieces, and nothing to the others.
        return [
            (start, max(end, start + self._processor.is_byte(id_)))
            for id_, (start, end) in zip(row["ids"], row["offsets"], strict=True)
        ]

    @staticmethod
    def _word_ids(pieces: list[str]) -> list[int]:
        return np.cumsum([index > 0 and piece.startswith("▁") for index, piece in enumerate(pieces)]).tolist()

"""The path through `tokenizers`, for whatever the engine does not cover."""

import functools
import re
from collections.abc import Callable, Sequence
from itertools import islice, pairwise
from typing import TYPE_CHECKING

import numpy as np

from hf_tiktoken._support.tokens import starts_of
from hf_tiktoken.convert.live import SharedParts, SpecBackends
from hf_tiktoken.engine.decoding import ListDecoder, is_byte_level
from hf_tiktoken.engine.texts import Texts, as_strings, repaired_in_place
from hf_tiktoken.engine.tokens import Allowed, ShortCall, Tokens, from_encodings
from hf_tiktoken.vocab.spec import SavedModel, Spec
from hf_tiktoken.vocab.spelling import decoded, piece_bytes

if TYPE_CHECKING:
    from tokenizers import Tokenizer

MAX_RUN = 3_000_000
"""Oniguruma panics after ten million steps back, and some patterns take up to three for a character."""
_LONG_RUN = re.compile(rf"(?<!\s)\s{{{MAX_RUN}}}|(?<!\S)\S{{{MAX_RUN}}}")
_END_OF_WORD = re.compile(r"[^\W_](?=\W)")
_SEARCHED, _TRIAL_CONTEXT, _MAX_TRIALS = 2048, 64, 32
"""Trying cuts out is slower than encoding, so the search soon gives up."""


def check_runs(texts: Sequence[str]) -> None:
    """Raises ValueError for a text on which `tokenizers` could panic."""
    if max(map(len, texts), default=0) >= MAX_RUN and any(map(_LONG_RUN.search, texts)):
        raise ValueError(
            f"A text has {MAX_RUN:,} or more characters in a row that are all white space or all not, "
            "which is more than the `tokenizers` path can split. Divide it, or use a tokenizer that the "
            "engine serves: see engine_status()."
        )


class Fallback:
    """Runs a Spec on `tokenizers`. It is an `EncodingPath`, and its own `Decoder`."""

    spelling_of: Callable[[int], str | None] | None = None
    """The engine's own `id_to_token`, which spares building a backend for that alone."""

    def __init__(self, spec: Spec, shared: SharedParts | None) -> None:
        self._spec, self._backends = spec, SpecBackends(spec, shared)

    @property
    def decoder(self) -> "Fallback":
        return self

    def backend(self, allowed: Allowed = None) -> "Tokenizer":
        """It is kept for later calls, so the caller must not change it."""
        return self._backends.get(allowed)

    def encode(self, texts: Texts, allowed: Allowed, offsets: bool = True) -> Tokens:
        strings = as_strings(texts)
        check_runs(strings)
        try:
            return from_encodings(self.backend(allowed).encode_batch(strings, add_special_tokens=False))
        except TypeError:
            "".join(strings).encode()  # `tokenizers` reports a surrogate as a wrong type
            raise

    def short_call(self, allowed: Allowed, gives: int) -> ShortCall:
        return lambda text: None

    def find_cut(self, text: str, start: int) -> int | None:
        """No cut can be proved here, so ends of words are tried out, and one that changes no token counts."""
        encode = functools.partial(self.backend(frozenset()).encode_batch_fast, add_special_tokens=False)
        window = repaired_in_place(text[start : start + _SEARCHED])
        ends = _END_OF_WORD.finditer(window, _TRIAL_CONTEXT, len(window) - _TRIAL_CONTEXT)
        for place in (match.end() for match in islice(ends, _MAX_TRIALS)):
            before, after = window[place - _TRIAL_CONTEXT : place], window[place : place + _TRIAL_CONTEXT]
            together, first, second = encode([before + after, before, after])
            if together.ids == first.ids + second.ids:
                return start + place
        return None

    @property
    def n_ids(self) -> int:
        return max(self.backend().get_vocab().values()) + 1

    @property
    def unknown_id(self) -> int | None:
        if not isinstance(self._spec.model, SavedModel):
            return None
        model = self._spec.model.read()
        return model["vocab"].get(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")

    def list_decoders(self) -> tuple[ListDecoder, ...]:
        return functools.partial(self._text_of_list, False), functools.partial(self._text_of_list, True)

    def _text_of_list(self, skip_special: bool, ids: object) -> str | None:
        try:
            return self.backend().decode(ids, skip_special) if type(ids) is list else None
        except (TypeError, OverflowError):  # rows of ids, or numbers that are no ids
            return None

    def strict_list_decoder(self, as_bytes: bool) -> ListDecoder:
        return lambda ids: None

    def decode(self, ids: np.ndarray, row_starts: np.ndarray, skip_special: bool, errors: str) -> list[str]:
        rows = [ids[start:stop].tolist() for start, stop in pairwise(row_starts.tolist())]
        if errors == "replace":
            return self.backend().decode_batch(rows, skip_special)
        if not is_byte_level(self._spec):
            raise ValueError(f"errors={errors!r} needs a byte-level tokenizer. Leave it out.")
        skipped = {token.id for token in self._spec.added_tokens if token.special and skip_special}
        kept = (self._bytes_of([id_ for id_ in row if id_ not in skipped]) for row in rows)
        return [b"".join(filter(None, tokens)).decode("utf-8", errors) for tokens in kept]

    def decode_bytes(self, ids: np.ndarray, row_starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tokens = self.token_bytes(ids.tolist())
        return np.frombuffer(b"".join(tokens), np.uint8), starts_of(list(map(len, tokens)))[row_starts]

    def token_bytes(self, ids: Sequence[int]) -> list[bytes]:
        tokens = self._bytes_of(ids)
        if None in tokens:
            raise KeyError(ids[tokens.index(None)])
        return tokens  # type: ignore[return-value]

    def _bytes_of(self, ids: Sequence[int]) -> list[bytes | None]:
        """None for an id that is no token."""
        steps = (*self._spec.pre_tokenizer, *self._spec.decoder)
        spells_bytes = any(step["type"] == "ByteLevel" for step in steps)
        read = (lambda spelling: decoded([spelling])[0]) if spells_bytes else piece_bytes
        added = {token.id: token.content.encode() for token in self._spec.added_tokens}
        spelling_of = self.spelling_of or self.backend().id_to_token
        pairs = ((id_, spelling_of(id_) if 0 <= id_ < 2**32 else None) for id_ in ids)
        return [None if spelling is None else added.get(id_) or read(spelling) for id_, spelling in pairs]

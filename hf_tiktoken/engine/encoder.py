"""`Encoder`: one immutable tokenizer, which alone chooses between the engine and the fallback."""

import io
import json
import pickle
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken._support.tokens import FlatTokens, starts_of
from hf_tiktoken.convert.live import LiveModel, SharedParts
from hf_tiktoken.engine.compiled import MAX_RULE_SETS, Engine
from hf_tiktoken.engine.coverage import EngineStatus, NotCovered
from hf_tiktoken.engine.decoding import Decoder, ListDecoder, is_byte_level
from hf_tiktoken.engine.fallback import Fallback
from hf_tiktoken.engine.kernels.structures import GIVES_COUNT, GIVES_IDS, GIVES_OFFSETS_TOO
from hf_tiktoken.engine.model_json import saved_model
from hf_tiktoken.engine.template import Markers, read_markers
from hf_tiktoken.engine.texts import Texts, as_strings, before_repair, own_texts, repaired
from hf_tiktoken.engine.tokens import Allowed, ShortCall, Tokens, as_lists
from hf_tiktoken.vocab.spec import SavedModel, Spec

NO_SPECIAL_TOKENS: frozenset[str] = frozenset()
_UNREACHABLE = "\ufdd0 "
"""A noncharacter, and a space, which SentencePiece's steps never leave in a text."""


class EncodingPath(Protocol):
    """A way from text to tokens: `Engine` or `Fallback`. The methods mean what they do in `Encoder`."""

    def encode(self, texts: Texts, allowed: Allowed, offsets: bool) -> Tokens:
        """Raises UnicodeEncodeError if a text holds a surrogate."""

    def short_call(self, allowed: Allowed, gives: int) -> ShortCall: ...

    def find_cut(self, text: str, start: int) -> int | None: ...

    @property
    def decoder(self) -> Decoder: ...

    @property
    def n_ids(self) -> int: ...

    @property
    def unknown_id(self) -> int | None: ...


class Encoder:
    """Encodes and decodes by a Spec. Threads can share it, and its results never change.

    It adds no BOS or EOS and trims no offsets; `markers` and the layers above see to those. Wherever a method
    takes `allowed`, only those special tokens are matched in text, and None allows them all.

    Args:
        spec: What to run.
        parts: What the fallback may share with a live backend that the Spec was read from. Without them it
            builds its own from the Spec, when it is first needed.
        use_engine: False keeps every call on the fallback.
    """

    def __init__(self, spec: Spec, parts: SharedParts | None = None, use_engine: bool = True) -> None:
        self.spec, self._use_engine, self.fallback = spec, use_engine, Fallback(spec, parts)
        self._path: EncodingPath = self.fallback
        self.status = EngineStatus(False, 'engine="tokenizers" was asked for')
        if use_engine:
            try:
                self._path, self.status = Engine(spec, self.fallback), EngineStatus(True)
            except (NotCovered, ImportError) as reason:  # tiktoken compiles patterns, and may be missing
                self.status = EngineStatus(False, str(reason))
        self._listers: dict[Allowed, ShortCall] = {}

    def described(self, **facts: object) -> "Encoder":
        """The same encoder, with other values for fields of its Spec that no token depends on.

        Those are `name`, `roles` and `post_processor`.
        """
        other = object.__new__(Encoder)
        other.__dict__ = self.__dict__ | {"spec": replace(self.spec, **facts)}  # type: ignore[arg-type]
        other.__dict__.pop("_pickled", None)
        return other

    def encode(self, texts: Iterable[str], allowed: Allowed = None, offsets: bool = False) -> Tokens:
        """The tokens of each text. Arrow arrays are read in place, and surrogates repaired as in tiktoken.

        `offsets` says that they will be read. They always can be, but for some tokenizers that takes a
        second pass unless it is known now.
        """
        own = own_texts(texts)
        try:
            return self._path.encode(own, allowed, offsets)
        except UnicodeEncodeError:
            strings = as_strings(own)
            tokens = self._path.encode(repaired(strings), allowed, offsets)
            return before_repair(tokens, strings)

    def encode_plain(
        self, texts: Iterable[str], *, offsets: bool = False, word_ids: bool = False
    ) -> FlatTokens:
        """As `encode`, but as flat arrays, and with the names of special tokens read as plain text."""
        return self.encode(texts, NO_SPECIAL_TOKENS, offsets).flat(offsets, word_ids)

    def encode_without_special_tokens(self, texts: Texts, offsets: bool = False) -> Tokens:
        """As `encode` with none allowed, but a Unigram model does not find them among its own pieces either.

        `tokenizers` does, as in "<s>10</s>". SentencePiece does not, and a corpus must get no false EOS.
        """
        tokens, is_special = self.encode(texts, NO_SPECIAL_TOKENS, offsets), self._is_special_piece
        rows = [] if is_special is None else tokens.rows_with(is_special.take(tokens.ids))
        if not rows or (plain := self._without_special_pieces) is None:
            return tokens
        strings = as_strings(own_texts(texts))
        return tokens.with_rows(rows, plain.encode([strings[row] for row in rows], NO_SPECIAL_TOKENS))

    @lazy
    def _is_special_piece(self) -> np.ndarray | None:
        """By id, whether it is a special token that other pieces could spell. None for a model of bytes."""
        if any(step["type"] == "ByteLevel" for step in self.spec.pre_tokenizer):
            return None
        is_special = np.zeros(self.n_ids, bool)
        for token in self.spec.added_tokens:
            is_special[token.id] = token.special and len(token.content) > 1 and token.id != self.unknown_id
        return is_special

    @lazy
    def _without_special_pieces(self) -> "Encoder | None":
        """The same ids, but those have names that no text can reach. None unless the model is Unigram."""
        model, is_special = self.spec.model, self._is_special_piece
        if is_special is None or not isinstance(model, SavedModel):
            return None
        if not isinstance((saved := model.read())["vocab"], list):
            return None

        def renamed(id_: int, name: str) -> str:
            return _UNREACHABLE + name if is_special[id_] else name

        saved["vocab"] = [(renamed(id_, name), score) for id_, (name, score) in enumerate(saved["vocab"])]
        added = tuple(t._replace(content=renamed(t.id, t.content)) for t in self.spec.added_tokens)
        model = saved_model(json.dumps(saved).encode(), is_live=False)
        return Encoder(replace(self.spec, model=model, added_tokens=added), use_engine=False)

    def ids_of(self, text: str, allowed: Allowed = None) -> list[int]:
        """The ids of one text."""
        lister = self._listers.get(allowed)
        if lister is None:
            if len(self._listers) >= MAX_RULE_SETS:
                self._listers.clear()
            lister = self._listers[allowed] = self.short_call(allowed)
        ids = lister(text)
        if ids is None:
            tokens = self.encode([text], allowed)
            (ids,) = as_lists(tokens.ids, tokens.row_starts)
        return ids

    def count(self, text: str) -> int:
        """The number of tokens, with the names of special tokens read as plain text."""
        count = self._counter(text)
        return len(self.encode([text], NO_SPECIAL_TOKENS).ids) if count is None else count

    @lazy
    def _counter(self) -> ShortCall:
        return self.short_call(NO_SPECIAL_TOKENS, only_count=True)

    def short_call(self, allowed: Allowed, only_count: bool = False) -> ShortCall:
        """A function that gives a short string's ids, or their number, in one call into the library.

        For any text that it cannot handle it returns None, and the caller must use `encode`.
        """
        return self._path.short_call(allowed, GIVES_COUNT if only_count else GIVES_IDS)

    def short_call_with_offsets(self, allowed: Allowed) -> ShortCall:
        """As `short_call`, but the function gives two lists: the ids, and a (start, end) for each."""
        return self._path.short_call(allowed, GIVES_OFFSETS_TOO)

    def markers(self, eos: bool) -> Markers:
        """The ids that the tokenizer puts around one text; with `eos`, ending in exactly one EOS."""
        before, after = read_markers(self.spec.post_processor)
        if not eos:
            return Markers(before, after)
        name = self.spec.roles.get("eos_token")
        id_ = next((token.id for token in self.spec.added_tokens if token.content == name), None)
        if id_ is None and (name is None or (id_ := self.fallback.backend().token_to_id(name)) is None):
            raise ValueError(
                f"{self.spec.name or 'This tokenizer'} has no end-of-sequence token to put between "
                "documents. Set its eos_token first."
            )
        return Markers(before, after if after[-1:] == [id_] else [*after, id_])

    def find_cut(self, text: str, start: int = 0) -> int | None:
        """The first place found from `start` on where the text can be cut without changing a token."""
        return self._path.find_cut(text, start)

    @lazy
    def special_tokens(self) -> frozenset[str]:
        return frozenset(token.content for token in self.spec.added_tokens if token.special)

    @lazy
    def unknown_id(self) -> int | None:
        """The id that stands for text which the vocabulary cannot spell."""
        return self._path.unknown_id

    @lazy
    def n_ids(self) -> int:
        """The top id plus one."""
        return self._path.n_ids

    @lazy
    def is_byte_level(self) -> bool:
        """Whether decoding is just joining the tokens' bytes."""
        return is_byte_level(self.spec)

    @lazy
    def list_decoders(self) -> tuple[ListDecoder, ...]:
        """Two functions from a list of ints to its text, of which the second skips special tokens.

        Each is one call into a library. It returns None for anything else, which needs `decode`.
        """
        return self._path.decoder.list_decoders()

    def strict_list_decoder(self, as_bytes: bool) -> ListDecoder:
        """As one of `list_decoders`, but an id that tiktoken would not know also gives None."""
        return self._path.decoder.strict_list_decoder(as_bytes)

    def text_of(self, ids: list[int], skip_special_tokens: bool = False, errors: str = "replace") -> str:
        """The text of `ids`, without unknown ones. `errors` means what it does for `bytes.decode`."""
        text = self.list_decoders[skip_special_tokens](ids) if errors == "replace" else None
        if text is None:
            array = np.array(ids, np.uint32)
            (text,) = self.decode(array, starts_of([len(ids)]), skip_special_tokens, errors)
        return text

    def decode(
        self,
        ids: np.ndarray,
        row_starts: np.ndarray,
        skip_special_tokens: bool = False,
        errors: str = "replace",
    ) -> list[str]:
        """The text of each row, as for `text_of`."""
        return self._path.decoder.decode(ids, row_starts, skip_special_tokens, errors)

    def decode_bytes(self, ids: np.ndarray, row_starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bytes of all rows, and where each starts in them. Raises ValueError for an unknown id."""
        try:
            return self._path.decoder.decode_bytes(ids, row_starts)
        except KeyError as error:
            raise self._no_such_token(error) from None

    def token_bytes(self, ids: Iterable[int]) -> list[bytes]:
        """The bytes that each id stands for. Raises ValueError for an unknown id."""
        numbers = list(map(int, ids))
        try:
            return self._path.decoder.token_bytes(numbers)
        except KeyError as error:
            raise self._no_such_token(error) from None

    def _no_such_token(self, error: KeyError) -> ValueError:
        return ValueError(f"{self.spec.name or 'This tokenizer'} has no token with id {error.args[0]}.")

    @lazy
    def _pickled(self) -> bytes:
        """One string of bytes that is the same in every process, which `datasets` can hash quickly."""
        stream = io.BytesIO()
        pickler = pickle.Pickler(stream, 5)
        pickler.fast = True  # otherwise the bytes depend on which equal strings are one object
        model: object = replace(self.spec.model)  # without the ranks that it may have parsed
        if isinstance(model, SavedModel):
            # With no text it is a copied backend's, whose digest may be that of the rank file behind it.
            saved = model if model.text else saved_model(json.dumps(model.read()).encode())
            model = saved.text, saved.digest, isinstance(model, LiveModel)
        pickler.dump(vars(self.spec) | {"model": model})
        return stream.getvalue()

    def __reduce__(self) -> tuple[Callable[[bytes, bool], "Encoder"], tuple[bytes, bool]]:
        return _unpickle, (self._pickled, self._use_engine)


def _unpickle(pickled: bytes, use_engine: bool) -> Encoder:
    fields: dict[str, Any] = pickle.loads(pickled)
    if isinstance(fields["model"], tuple):
        fields["model"] = saved_model(*fields["model"])
    return Encoder(Spec(**fields), use_engine=use_engine)

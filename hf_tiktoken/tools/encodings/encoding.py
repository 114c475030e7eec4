"""`Encoding`: tiktoken's class on our engine.

`tiktoken.Encoding` checks its arguments in Python and leaves the work to a Rust object, `_core_bpe`. Our
subclass puts an `EngineCore` in that place, so its defaults and errors are tiktoken's own. It overrides only
the calls that programs make most, to shorten their path.
"""

import contextlib
import functools
import os
from collections.abc import Callable, Collection, Iterable, Sequence, Set
from typing import Literal, SupportsIndex, cast

import numpy as np
import tiktoken
from numpy.typing import NDArray
from tiktoken._tiktoken import CoreBPE

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken.engine import Encoder
from hf_tiktoken.engine.encoder import NO_SPECIAL_TOKENS
from hf_tiktoken.engine.tokens import as_lists
from hf_tiktoken.vocab import FAMILIES
from hf_tiktoken.vocab.ranked import without_gap_padding
from hf_tiktoken.vocab.sources import resolve_encoding
from hf_tiktoken.vocab.spec import RankModel

AllowedSpecial = Literal["all"] | Set[str]
DisallowedSpecial = Literal["all"] | Collection[str]

BUILT_IN_NAMES = ("gpt2", "r50k_base", "p50k_base", "p50k_edit", "cl100k_base", "o200k_base", "o200k_harmony")
# tiktoken gives this id two names. The engine knows only the other, so text with this one goes to tiktoken.
_SECOND_NAMES = {"o200k_harmony": {"<|reserved_200018|>": 200018}}
_CHARACTERS_FOR_THREADS = 2**22
"""A smaller batch is done on one thread before a second thread has set up its cache."""
_IDS_AT_ONCE = 4096
"""So many ids, and their bytes, fit the buffers of the engine's list decoder."""


def _decline(argument: object) -> None:
    return None


def _concern_only_special_tokens(allowed: AllowedSpecial, disallowed: DisallowedSpecial) -> bool:
    """Whether these arguments are valid, and can make no difference to a text without special tokens."""
    return (disallowed == "all" or not disallowed) and (
        isinstance(allowed, (frozenset, set)) or allowed == "all"
    )


class EngineCore:
    """Stands in for tiktoken's Rust object. That is built only for a rare method, or to raise its errors."""

    def __init__(
        self, encoder: Encoder, special_names: Collection[str], build: Callable[[], CoreBPE]
    ) -> None:
        self._encoder = encoder
        self._names = frozenset(token.content for token in encoder.spec.added_tokens)
        self._second_names = frozenset(special_names) - self._names
        self._build = build
        self._bytes_of = encoder.strict_list_decoder(as_bytes=True)

    @lazy
    def _rust(self) -> CoreBPE:
        return self._build()

    def __getattr__(self, name: str) -> object:
        return getattr(self._rust, name)

    def encode_ordinary(self, text: str) -> list[int]:
        return self._encoder.ids_of(text, NO_SPECIAL_TOKENS)

    def encode(self, text: str, allowed: Set[str]) -> list[int]:
        if self._needs_rust(text, allowed):
            return self._rust.encode(text, allowed)
        return self._encoder.ids_of(text, self._names.intersection(allowed))

    def encode_to_tiktoken_buffer(self, text: str, allowed: Set[str]) -> NDArray[np.int32]:
        if self._needs_rust(text, allowed):
            return self._rust.encode_to_tiktoken_buffer(text, allowed)
        return self._encoder.encode([text], self._names.intersection(allowed)).ids

    def _needs_rust(self, text: str, allowed: Set[str]) -> bool:
        if not isinstance(text, str) or not isinstance(allowed, set | frozenset):
            return True
        return any(name in allowed and name in text for name in self._second_names)

    def decode_bytes(self, tokens: Sequence[int]) -> bytes:
        content = self._bytes_of(tokens)
        if content is None:
            ids = tokens.tolist() if isinstance(tokens, np.ndarray) else tokens
            if isinstance(ids, list | tuple):
                starts = range(0, len(ids), _IDS_AT_ONCE)
                parts = [self._bytes_of(list(ids[start : start + _IDS_AT_ONCE])) for start in starts]
                content = None if None in parts else b"".join(parts)
        return self._rust.decode_bytes(tokens) if content is None else content

    def decode_single_token_bytes(self, token: int) -> bytes:
        id_ = token.item() if isinstance(token, np.integer) else token
        return self._bytes_of([id_]) or self._rust.decode_single_token_bytes(token)


class Encoding(tiktoken.Encoding):
    """A `tiktoken.Encoding` that encodes and decodes on our engine. `get_encoding` gives the usual ones.

    Where the engine cannot take the pattern or the ranks, tiktoken does the work.

    Args:
        name: A name for the encoding.
        pat_str: The pattern that splits text into pieces.
        mergeable_ranks: Each token's bytes and its rank, which is also its id.
        special_tokens: Each special token's text and id.
        explicit_n_vocab: If given, the number of tokens that there must be.

    Raises:
        ValueError: The pattern is not valid.
        AssertionError: The number of tokens is not `explicit_n_vocab`.

    Example:
        >>> ranks = {bytes([byte]): byte for byte in range(256)} | {b"ab": 256}
        >>> Encoding("tiny", pat_str=r"\\S+|\\s+", mergeable_ranks=ranks, special_tokens={}).encode("abc")
        [256, 99]
    """

    _model: RankModel | None = None
    """Only a built-in encoding has one. It parses the ranks if they are ever needed."""
    _engine: Encoder | None = None
    # Each of these is one call into the engine, and gives None for what it cannot do.
    _quick_ids: Callable[[str], list[int] | None] = staticmethod(_decline)
    _quick_text: Callable[[Sequence[int]], str | None] = staticmethod(_decline)

    def __init__(
        self,
        name: str,
        *,
        pat_str: str,
        mergeable_ranks: dict[bytes, int],
        special_tokens: dict[str, int],
        explicit_n_vocab: int | None = None,
    ) -> None:
        super().__init__(
            name,
            pat_str=pat_str,
            mergeable_ranks=mergeable_ranks,
            special_tokens=special_tokens,
            explicit_n_vocab=explicit_n_vocab,
        )
        self._try_engine()

    @classmethod
    def _like(cls, original: tiktoken.Encoding) -> "Encoding":
        """Skips `__init__`, to share the Rust object that `original` has built already."""
        self = cls.__new__(cls)
        vars(self).update(vars(original))
        self._try_engine()
        return self

    def _try_engine(self) -> None:
        rust = self._core_bpe
        with contextlib.suppress(ValueError):  # such as a pattern under which tiktoken drops text
            self._use_engine(Encoder(without_gap_padding(resolve_encoding(self))), lambda: rust)

    @classmethod
    def _built_in(cls, name: str) -> "Encoding":
        """Skips `__init__`: parsing the ranks and building the Rust object take longer than most jobs."""
        self = cls.__new__(cls)
        encoder = Encoder(without_gap_padding(resolve_encoding(name)))
        self.name, self._pat_str = name, FAMILIES[name].pattern
        self._model = cast(RankModel, encoder.spec.model)
        self._special_tokens = {**FAMILIES[name].special_tokens, **_SECOND_NAMES.get(name, {})}
        self._special_token_values = set(self._special_tokens.values())
        top_rank = encoder.n_ids - 1 if encoder.status.running else max(self._mergeable_ranks.values())
        self.max_token_value = max(top_rank, *self._special_token_values)
        self._use_engine(encoder, lambda: CoreBPE(self._mergeable_ranks, self._special_tokens, self._pat_str))
        return self

    def _use_engine(self, encoder: Encoder, build_rust: Callable[[], CoreBPE]) -> None:
        if not encoder.status.running:
            self._core_bpe = build_rust()
            return
        self._engine, self._core_bpe = encoder, EngineCore(encoder, self._special_tokens, build_rust)
        self._quick_ids = encoder.short_call(NO_SPECIAL_TOKENS)
        self._quick_text = encoder.strict_list_decoder(as_bytes=False)

    @lazy
    def _mergeable_ranks(self) -> dict[bytes, int]:
        assert self._model
        return self._model.ranks

    @lazy
    def _special_prefix(self) -> str:
        """What every special token starts with, usually "<|"."""
        return os.path.commonprefix(list(self._special_tokens))  # noqa: RUF071

    def encode(
        self,
        text: str,
        *,
        allowed_special: AllowedSpecial = NO_SPECIAL_TOKENS,
        disallowed_special: DisallowedSpecial = "all",
    ) -> list[int]:
        """The ids of a text, as `tiktoken.Encoding.encode` gives them.

        Args:
            text: The text.
            allowed_special: The special tokens to encode as such, or "all".
            disallowed_special: The texts that are an error. By default, every special token not allowed.

        Returns:
            The ids.

        Raises:
            ValueError: The text holds something disallowed.

        Example:
            >>> from hf_tiktoken import get_encoding
            >>> get_encoding("gpt2").encode("hello<|endoftext|>", allowed_special="all")
            [31373, 50256]
        """
        # Searching for one short prefix is far quicker than tiktoken's search for each special token.
        if self._special_prefix not in text and _concern_only_special_tokens(
            allowed_special, disallowed_special
        ):
            return self._quick_ids(text) or super().encode_ordinary(text)
        return super().encode(text, allowed_special=allowed_special, disallowed_special=disallowed_special)

    def encode_ordinary(self, text: str) -> list[int]:
        """The ids of a text in which the names of special tokens are plain text.

        Args:
            text: The text.

        Returns:
            The ids.

        Raises:
            TypeError: `text` is no string.

        Example:
            >>> from hf_tiktoken import get_encoding
            >>> get_encoding("gpt2").encode_ordinary("hello world")
            [31373, 995]
        """
        return self._quick_ids(text) or super().encode_ordinary(text)

    def encode_batch(
        self,
        text: Iterable[str],
        *,
        num_threads: int = 8,
        allowed_special: AllowedSpecial = NO_SPECIAL_TOKENS,
        disallowed_special: DisallowedSpecial = "all",
    ) -> list[list[int]]:
        """`encode` for each of several texts. The engine chooses its own number of threads.

        Args:
            text: The texts.
            num_threads: Accepted, as tiktoken has it, but not needed.
            allowed_special: As for `encode`.
            disallowed_special: As for `encode`.

        Returns:
            A list of ids for each text.

        Raises:
            ValueError: A text holds something disallowed.

        Example:
            >>> from hf_tiktoken import get_encoding
            >>> get_encoding("gpt2").encode_batch(["hello", "hello world"])
            [[31373], [31373, 995]]
        """
        texts, prefix = list(text), self._special_prefix
        if _concern_only_special_tokens(allowed_special, disallowed_special) and not any(
            prefix in t for t in texts
        ):
            return self.encode_ordinary_batch(texts, num_threads=num_threads)
        return [
            self.encode(t, allowed_special=allowed_special, disallowed_special=disallowed_special)
            for t in texts
        ]

    def encode_ordinary_batch(self, text: Iterable[str], *, num_threads: int = 8) -> list[list[int]]:
        """`encode_ordinary` for each of several texts. The engine chooses its own number of threads.

        Args:
            text: The texts.
            num_threads: Accepted, as tiktoken has it, but not needed.

        Returns:
            A list of ids for each text.

        Raises:
            TypeError: A text is no string.

        Example:
            >>> from hf_tiktoken import get_encoding
            >>> get_encoding("gpt2").encode_ordinary_batch(["hello", "hello world"])
            [[31373], [31373, 995]]
        """
        texts = list(text)
        if self._engine is None:
            return super().encode_ordinary_batch(texts, num_threads=num_threads)
        if sum(map(len, texts)) < _CHARACTERS_FOR_THREADS:
            return list(map(self.encode_ordinary, texts))
        tokens = self._engine.encode(texts, NO_SPECIAL_TOKENS)
        return as_lists(tokens.ids, tokens.row_starts)

    def decode(self, tokens: Sequence[int], errors: str = "replace") -> str:
        """The text of some ids.

        Args:
            tokens: The ids.
            errors: What to do with a broken character, as for `bytes.decode`.

        Returns:
            The text, with the names of any special tokens.

        Raises:
            KeyError: No token has one of the ids.

        Example:
            >>> from hf_tiktoken import get_encoding
            >>> get_encoding("gpt2").decode([31373, 995])
            'hello world'
        """
        return (errors == "replace" and self._quick_text(tokens)) or super().decode(tokens, errors)

    def decode_batch(
        self, batch: Iterable[Sequence[int]], *, errors: str = "replace", num_threads: int = 8
    ) -> list[str]:
        """`decode` for each of several lists of ids. Threads would only slow it, so it uses none.

        Args:
            batch: A list of ids for each text.
            errors: As for `decode`.
            num_threads: Accepted, as tiktoken has it, but not needed.

        Returns:
            The texts.

        Raises:
            KeyError: No token has one of the ids.

        Example:
            >>> from hf_tiktoken import get_encoding
            >>> get_encoding("gpt2").decode_batch([[31373], [995]])
            ['hello', ' world']
        """
        return [self.decode(tokens, errors) for tokens in batch]

    def decode_bytes_batch(self, batch: Iterable[Sequence[int]], *, num_threads: int = 8) -> list[bytes]:
        """As `decode_batch`, but gives bytes.

        Args:
            batch: A list of ids for each text.
            num_threads: Accepted, as tiktoken has it, but not needed.

        Returns:
            The bytes of each text.

        Raises:
            KeyError: No token has one of the ids.

        Example:
            >>> from hf_tiktoken import get_encoding
            >>> get_encoding("gpt2").decode_bytes_batch([[31373], [995]])
            [b'hello', b' world']
        """
        return [self.decode_bytes(tokens) for tokens in batch]

    def decode_tokens_bytes(self, tokens: Sequence[int]) -> list[bytes]:
        if self._engine and type(tokens) is list:
            bytes_of = self._core_bpe._bytes_of
            if all(parts := [bytes_of([token]) for token in tokens]):
                return parts
        return super().decode_tokens_bytes(tokens)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        if self._model is not None:
            return built_in_encoding, (self.name,)
        return super().__reduce_ex__(protocol)


@functools.cache
def built_in_encoding(name: str) -> Encoding:
    """The one `Encoding` for a name in `BUILT_IN_NAMES`."""
    return Encoding._built_in(name)

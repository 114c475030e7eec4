"""The backend's own path, for small jobs and for whatever the engine does not cover."""

import functools
import re
from collections.abc import Sequence

from tokenizers import Tokenizer

from hf_tiktoken.engine.found import Found, from_encodings

MAX_RUN = 3_000_000
"""Oniguruma panics after ten million steps back, and some patterns take up to three for a character."""
_LONG_RUN = re.compile(rf"(?<!\s)\s{{{MAX_RUN}}}|(?<!\S)\S{{{MAX_RUN}}}")


def twin_of(backend: Tokenizer, allowed: frozenset[str] | None = None) -> Tokenizer:
    """A tokenizer with no post-processor and no call state, which shares the backend's model.

    Only the special tokens in `allowed` are matched; None allows them all.
    """
    twin = Tokenizer(backend.model)
    twin.normalizer, twin.pre_tokenizer = backend.normalizer, backend.pre_tokenizer
    tokens = [token for _, token in sorted(backend.get_added_tokens_decoder().items())]
    if allowed is not None:
        twin.encode_special_tokens = True
        for token in tokens:
            token.special = token.special and token.content not in allowed
    twin.add_tokens(tokens)
    return twin


def check_runs(texts: Sequence[str]) -> None:
    if max(map(str.__len__, texts), default=0) >= MAX_RUN and any(map(_LONG_RUN.search, texts)):
        raise ValueError(
            f"A text has {MAX_RUN:,} or more characters in a row that are all white space or all not, "
            "which is more than the `tokenizers` path can split. Divide it, or use an unedited tokenizer "
            "with engine='auto'."
        )


class Reference:
    def __init__(self, backend: Tokenizer) -> None:
        self._twin = functools.lru_cache(maxsize=8)(functools.partial(twin_of, backend))

    def encode(self, texts: Sequence[str], allowed: frozenset[str] | None) -> Found:
        check_runs(texts)
        twin = self._twin(allowed)
        return from_encodings(twin.encode_batch(texts, add_special_tokens=False))

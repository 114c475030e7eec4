"""Repairing the surrogates of a text before it is encoded, and moving offsets back to the text as given."""

import re
from collections.abc import Sequence

import numpy as np

from hf_tiktoken.engine.tokens import Tokens

_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")


def repaired(texts: Sequence[str]) -> list[str]:
    """As in tiktoken, each pair of surrogates becomes its character, and each lone one U+FFFD."""
    return [text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for text in texts]


def repaired_in_place(text: str) -> str:
    """Every surrogate becomes U+FFFD, which moves no character."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


def before_repair(tokens: Tokens, texts: Sequence[str]) -> Tokens:
    """The tokens of `repaired(texts)`, with offsets into `texts`."""

    def offsets() -> np.ndarray:
        moved = tokens.offsets.copy()
        for row, text in enumerate(texts):
            joined = [pair.start() - earlier for earlier, pair in enumerate(_SURROGATE_PAIR.finditer(text))]
            own = moved[tokens.row_starts[row] : tokens.row_starts[row + 1]]
            own += np.searchsorted(joined, own).astype(np.int32)
        return moved

    result = tokens.replacing(offsets=offsets)
    result.had_surrogates = True
    return result

"""Python strings may hold surrogates, which UTF-8 cannot. They are repaired as tiktoken repairs them."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from hf_tiktoken.engine.found import Found, with_offsets

_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")


def repaired(texts: Sequence[str]) -> list[str]:
    """Each pair of surrogates becomes its character, and each lone one U+FFFD."""
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(f"Every text must be a str, but one is {type(text).__name__}.") from None
    return [text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for text in texts]


def encode_repairing(encode: Callable[..., Found], texts: Sequence[str], *options: object) -> Found:
    """Offsets index the caller's strings. Good text is not looked at twice."""
    try:
        return encode(texts, *options)
    except (UnicodeEncodeError, TypeError):
        found = encode(repaired(texts), *options)

    def offsets() -> np.ndarray:
        moved = found.offsets.copy()
        for row, text in enumerate(texts):
            joined = [pair.start() - earlier for earlier, pair in enumerate(_PAIR.finditer(text))]
            own = moved[found.row_starts[row] : found.row_starts[row + 1]]
            own += np.searchsorted(joined, own).astype(np.int32)
        return moved

    return with_offsets(found, offsets)

"""What splitting and truncating share: checking a budget, and measuring a text against it."""

import operator
from bisect import bisect_left, bisect_right

from hf_tiktoken.engine import Encoder
from hf_tiktoken.engine.encoder import NO_SPECIAL_TOKENS

_BYTES_A_TOKEN = 5
"""A little above the average of ordinary text in any language."""


def check_text(text: object) -> None:
    """Refuse anything but one string."""
    if not isinstance(text, str):
        raise TypeError(f"The text must be one str, not {type(text).__name__}.")


def whole_number(name: str, value: int) -> int:
    """`value` as an int; NumPy's integers are accepted too."""
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is a whole number of tokens, not {value!r}.") from None


def room_for_text(encoder: Encoder, max_tokens: int, add_special_tokens: bool, least: int) -> int:
    """How many of `max_tokens` are left for text, which must be at least `least`."""
    n_added = sum(map(len, encoder.markers(eos=False))) if add_special_tokens else 0
    room = whole_number("max_tokens", max_tokens) - n_added
    if room < least:
        reason = f", since the tokenizer adds {n_added}" if n_added else ""
        raise ValueError(f"The token budget must be at least {least + n_added}{reason}, but is {max_tokens}.")
    return room


def count_if_it_clearly_fits(encoder: Encoder, text: str, budget: int) -> int | None:
    """The count of a short text that fits the budget. None if it does not fit, or is too long to try.

    Counting takes a quarter of the time of finding where the tokens are, which only cutting needs.
    """
    most_bytes = _BYTES_A_TOKEN * budget
    if len(text) > most_bytes or len(text.encode(errors="surrogatepass")) > most_bytes:
        return None
    n_tokens = encoder.count(text)
    return n_tokens if n_tokens <= budget else None


class SpanCounter:
    """Encodes a document once, to estimate how far a budget reaches, and counts spans of it exactly.

    The estimate is not enough, because a span encoded on its own can have other tokens at its edges than it
    has within the document.
    """

    def __init__(self, encoder: Encoder, text: str) -> None:
        self._encoder = encoder
        self._text = text
        offsets = encoder.encode([text], NO_SPECIAL_TOKENS, offsets=True).offsets
        # bisect on a memoryview costs a fraction of a NumPy call, and makes no object per token.
        self._starts, self._ends = offsets[:, 0].data, offsets[:, 1].data
        self.n_tokens = len(offsets)

    def token_at(self, position: int) -> int:
        """The index of the first token that ends after `position`."""
        return bisect_right(self._ends, position)

    def tokens_before(self, position: int) -> int:
        """How many tokens start before `position`."""
        return bisect_left(self._starts, position)

    def start_of(self, token: int) -> int:
        """Where a token starts; the end of the text for any beyond the last."""
        return self._starts[token] if token < self.n_tokens else len(self._text)

    def end_of(self, token: int) -> int:
        """Where a token ends; the start of the text for any before the first."""
        return self._ends[token] if token >= 0 else 0

    def count(self, start: int, end: int) -> int:
        """The number of tokens in `text[start:end]`, encoded on its own."""
        return self._encoder.count(self._text[start:end])

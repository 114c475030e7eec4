"""Token counts of a document's spans: guessed from one encoding of the whole, then measured in batches."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from hf_tiktoken.counting import count_tokens
from hf_tiktoken.tokens import Encoder

# The start and end of a span, a budget, and whether the span was taken to fit it.
Guess = tuple[int, int, int, bool]


class Ruler:
    """A span encoded on its own can differ at its edges from the same span within the document.

    So `fits` answers from the document's tokens and notes the guess, until `measure` has the span's count.
    """

    def __init__(self, tokenizer: Encoder, text: str) -> None:
        self._tokenizer = tokenizer
        self._text = text
        offsets = tokenizer.encode_plain([text], offsets=True).offsets
        assert offsets is not None
        # bisect on a memoryview costs a fraction of a NumPy call, and makes no object per token.
        self._starts, self._ends = offsets[:, 0].data, offsets[:, 1].data
        self.n_tokens = len(offsets)
        self.counts = {(0, len(text)): self.n_tokens}
        self._guesses: list[Guess] = []

    def token_at(self, position: int) -> int:
        """The index of the first token that ends after `position`."""
        return bisect_right(self._ends, position)

    def tokens_before(self, position: int) -> int:
        """How many tokens start before `position`."""
        return bisect_left(self._starts, position)

    def start_of(self, token: int) -> int:
        """Where a token starts; the end of the text for any beyond the last."""
        return self._starts[token] if token < self.n_tokens else len(self._text)

    def fits(self, start: int, end: int, budget: int, guess: bool) -> bool:
        """Whether the span fits the budget, if it has been measured, and otherwise `guess`."""
        count = self.counts.get((start, end))
        if count is not None:
            return count <= budget
        self._guesses.append((start, end, budget, guess))
        return guess

    def take_guesses(self) -> list[Guess]:
        """The guesses made since the last call."""
        guesses, self._guesses = self._guesses, []
        return guesses

    def measure(self, guesses: Iterable[Guess]) -> None:
        """Encode the guessed spans, each on its own."""
        spans = list(dict.fromkeys(guess[:2] for guess in guesses))
        counts = count_tokens(self._tokenizer, (self._text[start:end] for start, end in spans))
        self.counts.update(zip(spans, counts, strict=True))

    def were_right(self, guesses: Iterable[Guess]) -> bool:
        """Whether measuring bore all of these out."""
        return all((self.counts[start, end] <= budget) == guess for start, end, budget, guess in guesses)

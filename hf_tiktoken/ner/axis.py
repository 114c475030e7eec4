"""One number line for a whole batch, so that a single sorted search serves every example."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from hf_tiktoken.tokens import starts_of

# U+3000 is the last white space character; the entry after it stands for all later code points.
_IS_VISIBLE = np.array([not chr(code).isspace() for code in range(0x3002)])


class Axis:
    """Places characters (or words) of example `i` from `bases[i]` on, one free position apart."""

    def __init__(self, examples: Sequence[Any], *, words: bool) -> None:
        self.examples = examples
        self.words = words
        self.lengths = np.fromiter(map(len, examples), np.int64, len(examples))
        self.bases = starts_of(self.lengths + 1)

    def example_at(self, positions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.bases, positions, "right") - 1

    def trim(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ranges without white space at their edges. A blank range comes back empty."""
        if self.words or not len(starts):
            return starts, ends
        visible = self._visible_positions
        first, stop = np.searchsorted(visible, starts), np.searchsorted(visible, ends)
        blank = first >= stop
        return np.where(blank, starts, visible[first]), np.where(blank, starts, visible[stop - 1] + 1)

    @functools.cached_property
    def _visible_positions(self) -> np.ndarray:
        # The full stop lies past every range and keeps each search inside the array.
        joined = " ".join([*self.examples, "."]).encode("utf-32-le", "surrogatepass")
        return np.flatnonzero(_IS_VISIBLE.take(np.frombuffer(joined, np.uint32), mode="clip"))


def concatenated_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`start, start + 1, ...` for each start and length, in one array."""
    placed = starts_of(lengths)
    return np.repeat(starts - placed[:-1], lengths) + np.arange(placed[-1])

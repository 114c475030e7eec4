"""What the layers of this package hand to each other: tokens as flat arrays, their offsets, and spans."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class FlatTokens(NamedTuple):
    """Text `i` has the tokens `row_starts[i]:row_starts[i + 1]`."""

    ids: NDArray[np.int32]
    """One for each token."""
    row_starts: NDArray[np.int64]
    """One more than there are texts."""
    offsets: NDArray[np.int32] | None = None
    """The (start, end) of each token, in characters of its own text."""
    word_ids: NDArray[np.int32] | None = None
    """The index, within its own text, of the pattern piece that each token belongs to."""


def starts_of(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Row starts for rows of these lengths."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=starts[1:], dtype=np.int64)
    return starts


def lengths_of(starts: np.ndarray) -> np.ndarray:
    """The inverse of `starts_of`. `np.diff` takes several times as long on a few rows."""
    return starts[1:] - starts[:-1]


def trimmed_offsets(
    offsets: NDArray[np.int32],
    margins: NDArray[np.int32],
    row_starts: NDArray[np.int64],
    keep_prefix_space: bool,
) -> NDArray[np.int32]:
    """Take the spaces at each token's ends off its offsets, as `trim_offsets` does in `tokenizers`.

    `margins` counts those spaces. `keep_prefix_space` spares a row's first.
    """
    (starts, ends), (leading, trailing) = offsets.T, margins.T
    if keep_prefix_space:
        is_first = starts == 0
        is_first[row_starts[row_starts < len(is_first)]] = True
        leading = np.where(is_first & (leading == 1), 0, leading)
    starts = np.minimum(starts + leading, ends)
    return np.stack([starts, np.where(ends >= trailing, np.maximum(ends - trailing, starts), ends)], axis=1)


class Span(NamedTuple):
    """`text[start:end]`, or `words[start:end]` for pre-split input, is an entity of type `label`.

    Attributes:
        start: The index of its first character or word.
        end: The index after its last.
        label: The type, such as "PER", with no "B-" or "I-".

    Example:
        >>> span = Span(0, 2, "LOC")
        >>> "東京に行く"[span.start : span.end], span == (0, 2, "LOC")
        ('東京', True)
    """

    start: int
    end: int
    label: str

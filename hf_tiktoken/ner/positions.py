"""Where a batch's characters, words and tokens lie.

The *axis* lays all the examples of a batch end to end, so that one sorted search serves them all. For the
texts `["in Rome", "no"]`, the first has the positions 0 to 6 and the second 8 and 9. Position 7 stays free,
so that a span at the end of one example never touches the next. Words can take the place of characters.

A *token* is a piece of a text. A *cell* is a place in a row of the batch, and may hold padding or BOS.
Overlapping windows show one token in several cells.
"""

import unicodedata
from collections.abc import Iterable, Sequence, Sized
from typing import Protocol, cast

import numpy as np
from numpy.typing import ArrayLike

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken._support.texts import each_text
from hf_tiktoken._support.tokens import lengths_of, starts_of
from hf_tiktoken.ner.characters import MARK, SPACE, UNSPACED, WORD, code_points_of, kinds_of, without_space


class Axis:
    """The positions of a batch's characters, or of its words if `words` is true."""

    def __init__(self, examples: Sequence[Sequence[str]], *, words: bool) -> None:
        self.examples = examples
        self.words = words

    @lazy
    def lengths(self) -> np.ndarray:
        """The number of characters or words in each example."""
        return lengths_of_rows(self.examples)

    @lazy
    def bases(self) -> np.ndarray:
        """The position at which each example starts, and one more entry for the end of the axis."""
        return starts_of(self.lengths + 1)

    @property
    def texts(self) -> Sequence[str]:
        """The examples, where they are known to be texts and not lists of words."""
        return cast("Sequence[str]", self.examples)

    @lazy
    def text(self) -> str:
        """All texts in one string, in which an index is a position. The free positions hold a space."""
        return " ".join([*self.texts, ""])

    def example_at(self, positions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.bases, positions, "right") - 1

    def kinds_at(self, positions: np.ndarray) -> np.ndarray:
        """The kind of character at each position, as `characters.py` defines it."""
        return kinds_of(self._code_points.take(positions, mode="wrap"))

    def trim(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ranges without white space at their edges. A blank range comes back empty."""
        if self.words or not len(starts):
            return starts, ends
        # Most ranges have at most one space, at the start. Only the others need a loop.
        starts = starts + ((self.kinds_at(starts) & SPACE != 0) & (starts < ends))
        ends = ends.copy()
        for at in np.flatnonzero((self.kinds_at(starts) | self.kinds_at(ends - 1)) & SPACE).tolist():
            starts[at], ends[at] = without_space(self.text, starts[at], ends[at])
        return starts, ends

    @lazy
    def _code_points(self) -> np.ndarray:
        return code_points_of(self.text)


def axis_of(given: Iterable[Sequence[str]], argument: str, *, words: bool) -> Axis:
    """The axis of a caller's texts or lists of words. Errors call them by the name `argument`."""
    kinds, wanted = ((list, tuple), "a list of words") if words else ((str,), "a string")
    if isinstance(given, str):
        raise TypeError(
            f"{argument} must be a list with {wanted} for each example. For one, put it in a list."
        )
    examples = given[:] if type(given) is list else list(each_text(cast("Iterable[str]", given)))
    if not set(map(type, examples)).issubset(kinds):
        # pandas holds a column of lists as arrays.
        examples = [example.tolist() if isinstance(example, np.ndarray) else example for example in examples]
        for index, example in enumerate(examples):
            if not isinstance(example, kinds):
                raise TypeError(
                    f"Example {index} of {argument} is {type(example).__name__}, but must be {wanted}."
                )
    return Axis(examples, words=words)


def lengths_of_rows(rows: Sequence[Sized]) -> np.ndarray:
    return np.fromiter(map(len, rows), np.int64, len(rows))


def concatenated_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Ranges in one array: the starts `[5, 20]` with the lengths `[3, 2]` give `[5, 6, 7, 20, 21]`."""
    placed = starts_of(lengths)
    return np.repeat(starts - placed[:-1], lengths) + np.arange(placed[-1])


class CellColumns(Protocol):
    """A batch's cells in flat arrays: row `i` is `row_starts[i]:row_starts[i + 1]`, and -1 means none."""

    @property
    def row_starts(self) -> np.ndarray: ...
    @property
    def sequence_ids(self) -> np.ndarray: ...
    @property
    def attention_mask(self) -> np.ndarray: ...
    @property
    def offsets(self) -> np.ndarray: ...
    @property
    def word_ids(self) -> np.ndarray: ...


class TokenMap:
    """Numbers the tokens of a whole batch in the order of its texts, counting each token once.

    Attributes:
        starts, ends: For each token, its positions on the axis.
        best_cells: For each token, the cell that shows it with the most context.
        example_starts: For each example, the number of its first token; and one more entry for the end.
        row_starts: For each row, its first cell; and one more entry for the end.
        row_examples: For each row, the example that it comes from.
        row_first_cells, row_first_tokens, row_counts: For each row, the first cell that holds a token of the
            example, the number of that token, and how many such tokens the row holds.
        row_fill: For each row, its tokens of text, with those of the question if it has one.
    """

    def __init__(
        self,
        flat: CellColumns,
        row_examples: ArrayLike | None,
        axis: Axis,
        *,
        sequence: int = 0,
        stride: int = 0,
        from_left: bool = False,
    ) -> None:
        """`row_examples` is None if each example has one row. `sequence` is 1 if questions come first."""
        self.axis = axis
        self.row_starts = flat.row_starts
        rows = len(flat.row_starts) - 1
        self.row_examples = np.arange(rows) if row_examples is None else np.asarray(row_examples, np.int64)

        from_text = (flat.sequence_ids >= 0) & (flat.attention_mask != 0)
        self.cells = np.flatnonzero(from_text & (flat.sequence_ids == sequence))
        bounds = np.searchsorted(self.cells, flat.row_starts)
        self.row_counts = lengths_of(bounds)
        self.row_first_cells = self.cells.take(bounds[:-1], mode="clip") if len(self.cells) else bounds[:-1]
        self.row_fill = (
            np.diff(np.searchsorted(np.flatnonzero(from_text), flat.row_starts))
            if sequence
            else self.row_counts
        )

        self.windowed = rows > len(axis.examples)
        self._cells_are_tokens = not self.windowed and len(self.cells) == flat.row_starts[-1]
        if self.windowed:
            self._join_windows(stride, from_left)
        else:
            self.example_starts, self.row_first_tokens, self.best_cells = bounds, bounds[:-1], self.cells

        bases = np.repeat(axis.bases[:-1], lengths_of(self.example_starts))
        if axis.words:
            self.starts = bases + flat.word_ids[self.best_cells]
            self.ends = self.starts + 1
        else:
            offsets = flat.offsets if self._cells_are_tokens else flat.offsets.take(self.best_cells, axis=0)
            self.starts, self.ends = bases + offsets[:, 0], bases + offsets[:, 1]
            self._close_gaps()

    def _join_windows(self, stride: int, from_left: bool) -> None:
        """Number the tokens, and give each the cell that has the most context on its shorter side."""
        examples, counts = self.row_examples, self.row_counts
        order = np.arange(len(examples))
        if from_left:  # such windows run from the end of their text to its start
            order = np.lexsort((-order, examples))
        opens = np.diff(examples, prepend=-1) != 0
        skipped = np.where(opens, 0, (stride + 1) // 2)
        kept = counts[order] - skipped - np.where(np.roll(opens, -1), 0, stride // 2)
        kept_starts = starts_of(kept)
        self.best_cells = concatenated_ranges(self.row_first_cells[order] + skipped, kept)
        self.example_starts = kept_starts[np.append(np.flatnonzero(opens), len(opens))]
        self.row_first_tokens = np.empty_like(counts)
        self.row_first_tokens[order] = kept_starts[:-1] - skipped

    def _close_gaps(self) -> None:
        """Give an accent that NFC absorbed, and so is in no token's offsets, to the token before it.

        Characters that a tokenizer just drops, as BERT's does a zero-width space, stay outside every token.
        """
        starts, ends, axis = self.starts, self.ends, self.axis
        if (starts[1:] < starts[:-1]).any():  # trim_offsets can put a space's token after the next one
            starts[:] = np.minimum.accumulate(starts[::-1])[::-1]
        examples = np.flatnonzero(lengths_of(self.example_starts))
        last = self.example_starts[examples + 1] - 1
        last_ends = ends[last] - axis.bases[examples]
        for index in np.flatnonzero(last_ends < axis.lengths[examples]).tolist():
            last_ends[index] = _end_of_composition(axis.texts[examples[index]], int(last_ends[index]))
        gaps = np.flatnonzero(ends[:-1] < starts[1:])
        gaps = gaps[axis.kinds_at(ends[gaps]) & (MARK | WORD) != 0]  # NFC also composes Korean letters
        ends[gaps] = starts[gaps + 1]
        ends[last] = last_ends + axis.bases[examples]
        if (ends[1:] < ends[:-1]).any():
            np.maximum.accumulate(ends, out=ends)

    def first_tokens_of_words(self) -> np.ndarray:
        """The tokens that start a word. In raw Chinese, Japanese or Thai, all that start a character do."""
        continues = np.zeros(len(self.starts), bool)
        continues[1:] = self.starts[1:] < self.ends[:-1]  # tokens of one given word, or of one character
        if not self.axis.words and len(continues):
            before, after = self.axis.kinds_at(self.starts - 1), self.axis.kinds_at(self.starts)
            inside = (after & WORD != 0) & (before & (WORD | MARK) != 0) & (before & UNSPACED == 0)
            inside |= (after & MARK != 0) & (before & SPACE == 0)
            inside[self.example_starts[self.example_starts < len(inside)]] = False
            continues |= inside
        return np.flatnonzero(~continues)

    def spread(self, token_values: np.ndarray, elsewhere: int) -> np.ndarray:
        """A value for every cell, from one for every token. Cells that hold no token get `elsewhere`."""
        if self._cells_are_tokens:
            return token_values
        if self.windowed:
            token_values = token_values[concatenated_ranges(self.row_first_tokens, self.row_counts)]
        values = np.full(self.row_starts[-1], elsewhere, np.int64)
        values[self.cells] = token_values
        return values


def _end_of_composition(text: str, end: int) -> int:
    """Move `end` past the characters that NFC folds into the one before it."""
    start = max(end - 1, 0)
    while end < len(text) and len(unicodedata.normalize("NFC", text[start : end + 1])) == 1:
        end += 1
    return end

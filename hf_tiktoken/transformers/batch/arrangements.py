"""The format that a call wants for its rows, and which token or padding each cell then holds.

A row is a series of runs: padding, then one run for each slot of the template, then padding. For example,
"<s> a b c <pad> <pad>" has runs of 0, 1, 3 and 2 cells. A column such as the attention mask has one value for
each run, which is repeated. A column such as the ids is gathered from the texts' tokens.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken._support.tokens import starts_of
from hf_tiktoken.engine.kernels import windows
from hf_tiktoken.engine.kernels.windows import PADDING
from hf_tiktoken.engine.library import find_library
from hf_tiktoken.engine.template import Slot, Template

Filler = Callable[[Slot], int | str]
"""Gives a column's value in the cell of a special token or of padding."""

_BARE = Template().single


class StrideTooLong(ValueError):
    """The stride leaves a window no room. `tokenizers` panics on this."""


class Truncation(NamedTuple):
    max_length: int = windows.BEYOND
    stride: int = 0
    strategy: str = "longest_first"
    side: str = "right"

    def error(self, fault: int, sample: int, room: int) -> ValueError:
        """For a fault that `windows.fit` reported in the example numbered `sample`."""
        if fault == windows.STRIDE_TOO_LONG:
            return StrideTooLong(
                f"stride={self.stride} must be less than the {room} tokens that a window has room for in "
                f"example {sample}. Lower stride or raise max_length."
            )
        cause = (
            "Second sequence not provided" if fault == windows.NO_SECOND else "Sequence to truncate too short"
        )
        return ValueError(
            f"Truncation error: {cause}. Example {sample} cannot fit max_length={self.max_length} with "
            f"truncation={self.strategy!r}; raise max_length or use truncation='longest_first'."
        )


class Padding(NamedTuple):
    length: int | None
    """The length to pad to; None for that of the longest row."""
    multiple: int | None
    side: str
    slot: Slot

    def width(self, longest: int) -> int:
        length = longest if self.length is None else self.length
        return int(length + -length % self.multiple if self.multiple else length)


class RowFormat(NamedTuple):
    """The special tokens, truncation and padding of a call's rows."""

    template: Template
    truncation: Truncation | None = None
    padding: Padding | None = None
    overflow: bool = False
    """Whether what truncation cuts off becomes further rows."""


NO_TRUNCATION = Truncation()


class Arrangement(Protocol):
    """Turns a value for each of the texts' tokens into a value for each cell of the rows."""

    row_starts: np.ndarray

    @property
    def samples(self) -> np.ndarray:
        """The example that each row comes from."""

    def run_starts(self) -> np.ndarray:
        """The first cell of each run."""

    def gather(self, of_tokens: np.ndarray, filler: Filler, dtype: DTypeLike | None = None) -> np.ndarray:
        """A value for each cell, from `of_tokens` where it holds a text's token and otherwise from `filler`.

        With a `dtype` the result is a new array. Without one it may be `of_tokens` itself.
        """

    def by_sequence(self, values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        """For each cell, one of four `values`: for sequence 0, sequence 1, padding and special tokens."""

    def type_ids(self, dtype: DTypeLike) -> np.ndarray: ...


def arrange(starts: np.ndarray, is_pair: np.ndarray | None, row_format: RowFormat) -> Arrangement:
    """Lay out sequences, of which number `i` has the tokens `starts[i]:starts[i + 1]`.

    `is_pair` says of each example whether it has two sequences; None means that none has.
    """
    template, cut, padding, _ = row_format
    if (
        is_pair is None
        and not padding
        and template.single == _BARE
        and not (cut and starts[-1] > cut.max_length)
    ):
        return PlainRows(starts)
    return FormattedRows(starts, np.zeros(len(starts) - 1, bool) if is_pair is None else is_pair, row_format)


class PlainRows:
    """The rows are the sequences, with nothing added or cut. This spares a short call a third of its time."""

    def __init__(self, starts: np.ndarray) -> None:
        self.row_starts = starts

    @property
    def samples(self) -> np.ndarray:
        return np.arange(len(self.row_starts) - 1)

    def run_starts(self) -> np.ndarray:
        return self.row_starts

    def gather(self, of_tokens: np.ndarray, filler: Filler, dtype: DTypeLike | None = None) -> np.ndarray:
        return of_tokens if dtype is None else of_tokens.astype(dtype)

    def by_sequence(self, values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        return values[:1].astype(dtype).repeat(self.row_starts[-1])

    def type_ids(self, dtype: DTypeLike) -> np.ndarray:
        return np.zeros(self.row_starts[-1], dtype)


class FormattedRows:
    """Any rows. The loops in `kernels/windows.py` find their runs, and run as Python if need be."""

    def __init__(self, starts: np.ndarray, is_pair: np.ndarray, row_format: RowFormat) -> None:
        template, cut, padding = (
            row_format.template,
            row_format.truncation or NO_TRUNCATION,
            row_format.padding,
        )
        self._slots = *template.single, *template.pair, padding.slot if padding else Slot(PADDING, 0)
        plan = np.empty((len(is_pair), 2, 4), np.int64)
        loops: Any = find_library() or windows
        outcome = np.zeros(2, np.int64)
        limits = cut.max_length, cut.stride, windows.STRATEGIES.index(cut.strategy)
        n_special = template.n_special(False), template.n_special(True)
        if fault := loops.fit(starts, is_pair, *n_special, *limits, row_format.overflow, plan, outcome):
            raise cut.error(fault, *outcome.tolist())
        n_rows, longest = outcome.tolist()
        slots = _slot_table(template, self._slots[-1].type_id)
        runs = np.empty((4, n_rows, slots.shape[1]), np.int64)
        self.samples, self.row_starts = np.empty(n_rows, np.int64), np.zeros(n_rows + 1, np.int64)
        width, pad_left = (padding.width(longest), padding.side == "left") if padding else (0, False)
        loops.fill_runs(
            plan,
            is_pair,
            slots,
            template.types_every_window,
            cut.stride,
            cut.side == "left",
            width,
            pad_left,
            int(starts[-1]),
            runs,
            self.samples,
            self.row_starts,
        )
        self._runs = runs.reshape(4, -1)

    def run_starts(self) -> np.ndarray:
        return starts_of(self._runs[windows.LENGTH])

    def gather(self, of_tokens: np.ndarray, filler: Filler, dtype: DTypeLike | None = None) -> np.ndarray:
        appendix = np.empty((len(self._slots), *of_tokens.shape[1:]), of_tokens.dtype)
        appendix.T[:] = list(map(filler, self._slots))
        if of_tokens.dtype == np.int32 and (library := find_library()):
            cells = np.empty((self.row_starts[-1], *of_tokens.shape[1:]), np.int32)
            library.gather_cells(
                self._runs, of_tokens.ravel(), appendix.ravel(), of_tokens.ndim, cells.ravel()
            )
        else:
            # Padding points beyond the end, and so is clipped to the last slot.
            cells = np.concatenate([of_tokens, appendix]).take(self._sources, axis=0, mode="clip")
        return cells if dtype is None else cells.astype(dtype, copy=False)

    def by_sequence(self, values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        return self._repeat(values.take(self._runs[windows.SEQUENCE]).astype(dtype, copy=False))

    def type_ids(self, dtype: DTypeLike) -> np.ndarray:
        return self._repeat(self._runs[windows.TYPE_ID].astype(dtype, copy=False))

    def _repeat(self, of_runs: np.ndarray) -> np.ndarray:
        return of_runs.repeat(self._runs[windows.LENGTH])

    @lazy
    def _sources(self) -> np.ndarray:
        """For each cell, the index of its token. Indices past the last token stand for the slots."""
        sources = self._repeat(self._runs[windows.SHIFT])
        sources += np.arange(len(sources))
        return sources


@functools.lru_cache(maxsize=64)
def _slot_table(template: Template, pad_type_id: int) -> np.ndarray:
    """The sequence, type id and slot number of each run: first for a single text, and then for a pair."""
    shapes = template.single, template.pair
    table = np.full((2, 2 + max(map(len, shapes)), 3), (PADDING, pad_type_id, 0), np.int64)
    for is_pair, slots in enumerate(shapes):
        first = is_pair * len(template.single)
        table[is_pair, 1 : 1 + len(slots)] = [(s.sequence, s.type_id, first + i) for i, s in enumerate(slots)]
    return table

"""Places tokens, special tokens and padding in rows. Lists, tensors and row objects all read from here.

A row is a series of runs: padding, then one run for each slot of the template, then padding. A column that is
constant within a run is a repeat; any other is one gather.
"""

import functools
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from hf_tiktoken.batch import windows
from hf_tiktoken.batch.rows import Cells
from hf_tiktoken.batch.template import NO_SEQUENCE, PADDING, Slot, Template
from hf_tiktoken.engine.found import Found
from hf_tiktoken.lazy import lazy
from hf_tiktoken.tokens import starts_of


class Truncation(NamedTuple):
    max_length: int = windows.BEYOND
    stride: int = 0
    strategy: str = "longest_first"
    side: str = "right"

    def error(self, fault: int, sample: int, room: int) -> ValueError:
        if fault == windows.STRIDE_TOO_LONG:
            return ValueError(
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
    """None pads to the longest row."""
    multiple: int | None
    side: str
    slot: Slot

    def width(self, longest: int) -> int:
        length = longest if self.length is None else self.length
        return int(length + -length % self.multiple if self.multiple else length)


_NO_TRUNCATION, _BARE = Truncation(), Template().single
# For sequence 0, sequence 1, PADDING and NO_SEQUENCE, which index from the end.
_BY_SEQUENCE = {
    "attention_mask": np.array([1, 1, 0, 1]),
    "special_tokens_mask": np.array([0, 0, 1, 1]),
    "sequence_ids": np.array([0, 1, -1, -1]),
}


class Arrangement(NamedTuple):
    runs: np.ndarray
    """As `windows.fill_runs` writes them, with the rows end to end."""
    samples: np.ndarray
    row_starts: np.ndarray


@functools.lru_cache(maxsize=64)
def _slot_table(template: Template, pad_type_id: int) -> np.ndarray:
    """The runs of a single row and of a pair, filled out with empty padding to the same number."""
    shapes = template.single, template.pair
    table = np.full((2, 2 + max(map(len, shapes)), 3), (PADDING, pad_type_id, 0), np.int64)
    for is_pair, slots in enumerate(shapes):
        first = is_pair * len(template.single)
        table[is_pair, 1 : 1 + len(slots)] = [(s.sequence, s.type_id, first + i) for i, s in enumerate(slots)]
    return table


@dataclass(eq=False, repr=False)
class Layout(Cells):
    found: Found
    template: Template
    is_pair: np.ndarray | None = None
    word_starts: np.ndarray | None = None
    separator_length: int = 0
    truncation: Truncation | None = None
    padding: Padding | None = None
    overflow: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Layout, tuple(getattr(self, field.name) for field in fields(self))

    def single_row(self) -> list[int]:
        """The ids of one sequence with no truncation or padding, without the fixed cost of arrays."""
        ids: list[int] = []
        for slot in self.template.single:
            ids += [slot.id] if slot.sequence == NO_SEQUENCE else self.found.ids.tolist()
        return ids

    def n_sequences(self, row: int) -> int:
        return 1 if self.is_pair is None else 1 + int(self.is_pair[self.samples[row]])

    def overflowing(self, row: int) -> tuple[Cells, range]:
        sample = self.samples[row]
        if self.truncation is None or (row and self.samples[row - 1] == sample):
            return self, range(0)
        first, stop = self._with_overflow.samples.searchsorted([sample, sample + 1])
        return self._with_overflow, range(first + 1, stop)

    @lazy
    def _with_overflow(self) -> "Layout":
        return replace(self, overflow=True)

    @lazy
    def _sequence_starts(self) -> np.ndarray:
        return self.found.row_starts if self.word_starts is None else self.found.row_starts[self.word_starts]

    @lazy
    def _slots(self) -> tuple[Slot, ...]:
        return (
            *self.template.single,
            *self.template.pair,
            self.padding.slot if self.padding else Slot(PADDING, 0),
        )

    @lazy
    def _arrangement(self) -> Arrangement | None:
        """None where the rows are the sequences just as they were found."""
        template, padding, cut = self.template, self.padding, self.truncation or _NO_TRUNCATION
        starts, n_tokens, compiled = self._sequence_starts, len(self.found.ids), self.found.speedups.compiled
        if self.is_pair is None and not padding and n_tokens <= cut.max_length and template.single == _BARE:
            return None
        is_pair = np.zeros(len(starts) - 1, bool) if self.is_pair is None else self.is_pair
        plan, strategy = np.empty((len(is_pair), 2, 4), np.int64), windows.STRATEGIES.index(cut.strategy)
        n_special = template.n_special(False), template.n_special(True)
        outcome = compiled(windows.fit)(starts, is_pair, n_special, *cut[:2], strategy, self.overflow, plan)
        fault, n_rows, longest = outcome
        if fault:
            raise cut.error(*outcome)
        slots = _slot_table(template, self._slots[-1].type_id)
        runs = np.empty((4, n_rows, slots.shape[1]), np.int64)
        samples, row_starts = np.empty(n_rows, np.int64), np.zeros(n_rows + 1, np.int64)
        width, pad_left = (padding.width(longest), padding.side == "left") if padding else (0, False)
        compiled(windows.fill_runs)(
            plan,
            is_pair,
            slots,
            cut.stride,
            cut.side == "left",
            width,
            pad_left,
            n_tokens,
            runs,
            samples,
            row_starts,
        )
        return Arrangement(runs.reshape(4, -1), samples, row_starts)

    @lazy
    def row_starts(self) -> np.ndarray:
        return self._arrangement.row_starts if self._arrangement else self._sequence_starts

    @lazy
    def samples(self) -> np.ndarray:
        """The example that each row comes from."""
        return self._arrangement.samples if self._arrangement else np.arange(len(self.row_starts) - 1)

    def _repeat(self, of_runs: np.ndarray) -> np.ndarray:
        assert self._arrangement
        return of_runs.repeat(self._arrangement.runs[windows.LENGTH])

    @lazy
    def _sources(self) -> np.ndarray:
        assert self._arrangement
        sources = self._repeat(self._arrangement.runs[windows.SHIFT])
        sources += np.arange(len(sources))
        return sources

    def _gather(self, of_tokens: np.ndarray, of_slots: Any, dtype: Any = None) -> np.ndarray:
        if self._arrangement is None:
            return of_tokens if dtype is None else of_tokens.astype(dtype)
        appendix = np.empty((len(self._slots), *of_tokens.shape[1:]), of_tokens.dtype)
        appendix[:] = of_slots
        # Padding points beyond the end, and so is clipped to the last slot.
        cells = np.concatenate([of_tokens, appendix]).take(self._sources, axis=0, mode="clip")
        return cells if dtype is None else cells.astype(dtype, copy=False)

    def column(self, name: str, dtype: Any = None) -> np.ndarray:
        """With a `dtype`, the array is the caller's own."""
        if name == "ids":
            return self._gather(self.found.ids, [slot.id for slot in self._slots], dtype)
        if name == "tokens":
            return self._gather(self.found.spellings, [slot.token for slot in self._slots])
        if name == "word_ids":
            return self._gather(self._word_ids(), -1, dtype)
        if name == "offsets":
            return self._offsets() if dtype is None else self._offsets().astype(dtype)
        if self._arrangement is None:
            return np.full(len(self.found.ids), name == "attention_mask", dtype or np.int8)
        if name == "type_ids":
            return self._repeat(self._arrangement.runs[windows.TYPE_ID])
        sequences = self._arrangement.runs[windows.SEQUENCE]
        return self._repeat(_BY_SEQUENCE[name].take(sequences).astype(dtype or np.int8, copy=False))

    def _word_ids(self) -> np.ndarray:
        if self.word_starts is None:
            return self.found.word_ids
        firsts = np.repeat(self.word_starts[:-1], np.diff(self.word_starts))
        return np.repeat((np.arange(len(firsts)) - firsts).astype(np.int32), np.diff(self.found.row_starts))

    def _offsets(self) -> np.ndarray:
        offsets = self._gather(self.found.offsets, 0)
        if self.template.trim_offsets:
            offsets = self._trimmed(offsets)
        if self.separator_length:
            offsets = np.maximum(offsets - np.int32(self.separator_length) * (self.word_ids > 0)[:, None], 0)
        return offsets

    def _trimmed(self, offsets: np.ndarray) -> np.ndarray:
        (starts, ends), (leading, trailing) = offsets.T, self._gather(self.found.margins, 0).T
        if self.template.keep_prefix_space:
            first = starts == 0
            run_starts = (
                self.row_starts
                if self._arrangement is None
                else starts_of(self._arrangement.runs[windows.LENGTH])
            )
            first[run_starts[run_starts < len(first)]] = True
            leading = np.where(first & (leading == 1), 0, leading)
        starts = np.minimum(starts + leading, ends)
        return np.stack(
            [starts, np.where(ends >= trailing, np.maximum(ends - trailing, starts), ends)], axis=1
        )

"""Places tokens, special tokens and padding in rows. Lists, tensors and row objects all read from here.

A row is a series of runs: padding, then one run for each slot of the template, then padding. A column that is
constant within a run is a repeat; any other is one gather.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from hf_tiktoken.batch.rows import Cells
from hf_tiktoken.batch.template import NO_SEQUENCE, Slot, Template
from hf_tiktoken.batch.windows import Truncation, Windows, cut_windows, kept_lengths
from hf_tiktoken.engine.found import Found
from hf_tiktoken.lazy import lazy
from hf_tiktoken.tokens import starts_of

PADDING = -2
_BEYOND = 2**62


class Padding(NamedTuple):
    length: int | None
    """None pads to the longest row."""
    multiple: int | None
    side: str
    slot: Slot

    def width(self, longest: int) -> int:
        length = longest if self.length is None else self.length
        return length + -length % self.multiple if self.multiple else length


class Runs(NamedTuple):
    """Each has a line for each row and a column for each run."""

    lengths: np.ndarray
    sources: np.ndarray
    """Where the run starts in the tokens, which are followed by the template's slots and then the padding."""
    sequences: np.ndarray
    type_ids: np.ndarray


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
        return 1 if self.is_pair is None else 1 + int(self.is_pair[self.windows.samples[row]])

    def overflowing(self, row: int) -> tuple[Cells, range]:
        if self.truncation is None or self.windows.numbers[row].any():
            return self, range(0)
        everything, sample = self._with_overflow, self.windows.samples[row]
        first, stop = everything.windows.samples.searchsorted([sample, sample + 1])
        return everything, range(first + 1, stop)

    @lazy
    def _with_overflow(self) -> "Layout":
        return replace(self, overflow=True)

    @lazy
    def _sequence_starts(self) -> np.ndarray:
        return self.found.row_starts if self.word_starts is None else self.found.row_starts[self.word_starts]

    @lazy
    def _pairs(self) -> np.ndarray:
        """1 for each sample that is a pair, else 0."""
        return (
            np.zeros(len(self._sequence_starts) - 1, np.intp)
            if self.is_pair is None
            else self.is_pair.astype(np.intp)
        )

    @lazy
    def _edges(self) -> np.ndarray:
        """Where each sample's first sequence starts, where its second starts, and where that ends."""
        firsts = starts_of(self._pairs + 1)
        return self._sequence_starts[np.stack([firsts[:-1], firsts[:-1] + 1, firsts[1:]], axis=1)]

    @lazy
    def windows(self) -> Windows:
        lengths = kept = self._edges[:, 1:] - self._edges[:, :-1]
        if self.truncation:
            n_special = np.array([self.template.n_special(False), self.template.n_special(True)])
            kept = kept_lengths(lengths, self._pairs, n_special[self._pairs], self.truncation)
        return cut_windows(lengths, kept, self.truncation, self.overflow)

    @lazy
    def _slots(self) -> tuple[Slot, ...]:
        return (
            *self.template.single,
            *self.template.pair,
            self.padding.slot if self.padding else Slot(PADDING, 0),
        )

    @lazy
    def _runs(self) -> Runs | None:
        """None where the rows are the sequences just as they were found."""
        single, pair = self.template[:2]
        if (
            len(single) == 1
            and self.is_pair is None
            and not (self.truncation or self.padding or single[0].type_id)
        ):
            return None
        windows, slots = self.windows, self._slots
        shapes = [list(range(len(single))), list(range(len(single), len(slots) - 1))][
            : 1 + (self.is_pair is not None)
        ]
        n_runs = max(map(len, shapes)) + 2
        numbers = np.array([[-1, *shape, *[-1] * (n_runs - 1 - len(shape))] for shape in shapes])
        numbers = numbers[self._pairs[windows.samples]]
        sequences = np.array([slot.sequence for slot in slots])[numbers]
        type_ids = np.array([slot.type_id for slot in slots])[numbers]
        lengths = (sequences == NO_SEQUENCE).astype(np.int64)
        sources = np.where(sequences == PADDING, _BEYOND, len(self.found.ids) + numbers)
        for sequence in range(len(shapes)):
            here = np.nonzero(sequences == sequence)
            rows = here[0]
            lengths[here] = windows.lengths[rows, sequence]
            sources[here] = self._edges[windows.samples[rows], sequence] + windows.starts[rows, sequence]
            # The template's type ids reach only the first window of a sequence.
            type_ids[here] = np.where(windows.numbers[rows, sequence] > 0, sequence, type_ids[here])
        if self.padding:
            totals = lengths.sum(axis=1)
            width = self.padding.width(int(totals[~windows.numbers.any(axis=1)].max(initial=0)))
            lengths[:, 0 if self.padding.side == "left" else -1] = np.maximum(width - totals, 0)
        return Runs(lengths, sources, sequences, type_ids)

    @lazy
    def row_starts(self) -> np.ndarray:
        return self._sequence_starts if self._runs is None else starts_of(self._runs.lengths.sum(axis=1))

    @lazy
    def _sources(self) -> np.ndarray:
        assert self._runs is not None
        lengths = self._runs.lengths.ravel()
        sources = np.repeat(self._runs.sources.ravel() - starts_of(lengths)[:-1], lengths)
        sources += np.arange(len(sources))
        return sources

    def _gather(self, of_tokens: np.ndarray, of_slots: Any, dtype: Any = None) -> np.ndarray:
        if self._runs is None:
            return of_tokens if dtype is None else of_tokens.astype(dtype)
        appendix = np.empty((len(self._slots), *of_tokens.shape[1:]), of_tokens.dtype)
        appendix[:] = of_slots
        # Padding points beyond the end, and so is clipped to the last slot.
        cells = np.concatenate([of_tokens, appendix]).take(self._sources, axis=0, mode="clip")
        return cells if dtype is None else cells.astype(dtype, copy=False)

    def column(self, name: str, dtype: Any = None) -> np.ndarray:
        """With a `dtype`, the array is the caller's own."""
        if name == "ids":
            return self._gather(self.found.ids, self._runs and [slot.id for slot in self._slots], dtype)
        if name == "tokens":
            return self._gather(self.found.spellings, [slot.token for slot in self._slots])
        if name == "word_ids":
            return self._gather(self._word_ids(), -1, dtype)
        if name == "offsets":
            return self._offsets() if dtype is None else self._offsets().astype(dtype)
        if self._runs is None:
            return np.full(len(self.found.ids), name == "attention_mask", dtype or np.int8)
        sequences = self._runs.sequences
        of_runs = {
            "attention_mask": sequences != PADDING,
            "special_tokens_mask": sequences < 0,
            "sequence_ids": np.maximum(sequences, NO_SEQUENCE),
            "type_ids": self._runs.type_ids,
        }[name]
        dtype = dtype or (np.int64 if name == "type_ids" else np.int8)
        return np.repeat(of_runs.astype(dtype).ravel(), self._runs.lengths.ravel())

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
            run_starts = self.row_starts if self._runs is None else starts_of(self._runs.lengths.ravel())
            first[run_starts[run_starts < len(first)]] = True
            leading = np.where(first & (leading == 1), 0, leading)
        starts = np.minimum(starts + leading, ends)
        return np.stack(
            [starts, np.where(ends >= trailing, np.maximum(ends - trailing, starts), ends)], axis=1
        )

"""Fitting labelled chats to a length: refusing, dropping or truncating the long ones, and packing."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from hf_tiktoken._support.tokens import lengths_of, starts_of
from hf_tiktoken.corpus.rows import LABELS, NOT_LEARNED, TokenRows, with_position_ids

TooLong = Literal["raise", "drop", "truncate"]


class Losses(NamedTuple):
    """How many chats did not reach the rows whole."""

    too_long: int = 0
    """Dropped for their length."""
    nothing_to_learn: int = 0
    """Dropped because no token has a label, or none that truncation would keep."""
    truncated: int = 0

    def plus(self, other: "Losses") -> "Losses":
        return Losses(*map(sum, zip(self, other, strict=True)))

    def sentences(self) -> list[str]:
        forms = "Dropped {} over the length limit.", "Dropped {} with nothing to learn.", "Truncated {}."
        counts = (f"{n:,} {'chat' if n == 1 else 'chats'}" for n in self)
        return [form.format(count) for form, count, n in zip(forms, counts, self, strict=True) if n]


@dataclass(frozen=True)
class LengthRule:
    max_length: int | None = None
    too_long: TooLong = "raise"
    pack: bool = False

    def __post_init__(self) -> None:
        if self.too_long not in get_args(TooLong):
            raise ValueError(f"too_long must be 'raise', 'drop' or 'truncate', not {self.too_long!r}.")
        if self.max_length is None:
            if self.pack or self.too_long != "raise":
                raise ValueError(f"{'pack' if self.pack else 'too_long'} needs a max_length.")
        elif not isinstance(self.max_length, int | np.integer) or self.max_length < 2:
            raise ValueError(f"max_length must be a whole number from 2 up, not {self.max_length!r}.")

    def apply(self, chats: TokenRows, refusal: Callable[[int, int], str]) -> tuple[TokenRows, Losses]:
        """Rows that each have something to learn. `refusal` words the error for a row and its length."""
        lengths, starts = lengths_of(chats.row_starts), chats.row_starts[:-1]
        kept_lengths = np.minimum(lengths, min(self.max_length or len(chats.ids), len(chats.ids)))
        is_long = kept_lengths < lengths
        if self.too_long == "raise" and is_long.any():
            raise ValueError(refusal(row := int(is_long.argmax()), int(lengths[row])))
        is_dropped = is_long & (self.too_long == "drop")
        teaches = has_labels(chats, kept_lengths)
        is_kept = teaches & ~is_dropped
        counted = is_dropped, ~teaches & ~is_dropped, is_long & is_kept
        losses = Losses(*(int(chosen.sum()) for chosen in counted))
        starts, kept_lengths = starts[is_kept], kept_lengths[is_kept]
        if self.pack and self.max_length:
            return _packed(chats, starts, kept_lengths, self.max_length), losses
        return _gathered(chats, starts, kept_lengths) if any(losses) else chats, losses


def has_labels(chats: TokenRows, lengths: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Whether each row has a label among so many of its tokens. Nothing predicts a row's first token."""
    labelled, starts = np.flatnonzero(chats.extras[LABELS] != NOT_LEARNED), chats.row_starts[:-1]
    return np.asarray(labelled.searchsorted(starts + lengths) > labelled.searchsorted(starts + 1))


def _gathered(rows: TokenRows, starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> TokenRows:
    row_starts = starts_of(lengths)
    places = np.repeat(starts - row_starts[:-1], lengths) + np.arange(row_starts[-1])
    return TokenRows(rows.ids[places], row_starts, {LABELS: rows.extras[LABELS][places]})


def _packed(chats: TokenRows, starts: NDArray[np.int64], lengths: NDArray[np.int64], size: int) -> TokenRows:
    rows = _best_fit(lengths.tolist(), size)
    order = [chat for row in rows for chat in row]
    packed = with_position_ids(_gathered(chats, starts[order], lengths[order]))
    packed.extras[LABELS][packed.row_starts[:-1]] = NOT_LEARNED  # the chat before must not predict it
    return packed._replace(row_starts=packed.row_starts[starts_of(list(map(len, rows)))])


def _best_fit(lengths: list[int], size: int) -> list[list[int]]:
    """The chats of each row. Longest first, each goes into the fullest row that has room for it."""
    rows: list[list[int]] = []
    rooms: list[tuple[int, int]] = []
    for chat in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        place = bisect.bisect_left(rooms, (lengths[chat], 0))
        room, row = rooms.pop(place) if place < len(rooms) else (size, len(rows))
        if row == len(rows):
            rows.append([])
        rows[row].append(chat)
        if room > lengths[chat]:
            bisect.insort(rooms, (room - lengths[chat], row))
    return sorted(map(sorted, rows))  # otherwise the longest chats would all come first

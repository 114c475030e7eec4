"""Truncation: which tokens of each sequence go in which row. The rules are those of `tokenizers`."""

from typing import NamedTuple

import numpy as np


class Truncation(NamedTuple):
    max_length: int
    stride: int
    strategy: str
    side: str


class Windows(NamedTuple):
    """One entry for each row. The last three have a column for each sequence of a pair."""

    samples: np.ndarray
    numbers: np.ndarray
    """0 for a sequence's first window, and so on."""
    starts: np.ndarray
    lengths: np.ndarray


def kept_lengths(
    lengths: np.ndarray, is_pair: np.ndarray, n_special: np.ndarray | int, truncation: Truncation
) -> np.ndarray:
    """How long a window of each sequence is."""
    totals = lengths[:, 0] + lengths[:, 1]
    # A limit below the number of special tokens is ignored.
    budgets = np.where(n_special > truncation.max_length, totals, truncation.max_length - n_special)
    excess = totals - budgets
    over = excess > 0
    if not over.any():
        return lengths
    if truncation.strategy == "longest_first":
        shorter = np.minimum(lengths.min(axis=1), budgets // 2)
        first = np.where(lengths[:, 0] > lengths[:, 1], budgets - shorter, shorter)
        kept = np.minimum(np.stack([first, budgets - first], axis=1), lengths)
    else:
        target = int(truncation.strategy == "only_second")
        kept = lengths * (budgets > 0)[:, None]
        kept[:, target] = np.maximum(kept[:, target] - excess, 0)
        if (impossible := over & (budgets > 0) & (kept[:, target] == 0)).any():
            sample = impossible.argmax()
            cause = (
                "Sequence to truncate too short"
                if is_pair[sample] or not target
                else "Second sequence not provided"
            )
            raise ValueError(
                f"Truncation error: {cause}. Example {sample} cannot fit max_length={truncation.max_length} with "
                f"truncation={truncation.strategy!r}; raise max_length or use truncation='longest_first'."
            )
    kept = np.where(over[:, None], kept, lengths)
    if truncation.stride and (stuck := (kept < lengths) & (kept > 0) & (kept <= truncation.stride)).any():
        raise ValueError(
            f"stride={truncation.stride} must be less than the {kept[stuck][0]} tokens that a window has room for "
            f"in example {stuck.any(axis=1).argmax()}. Lower stride or raise max_length."
        )
    return kept


def cut_windows(
    lengths: np.ndarray, kept: np.ndarray, truncation: Truncation | None, overflow: bool
) -> Windows:
    samples, numbers = np.arange(len(lengths)), np.zeros_like(lengths)
    if truncation is None or kept is lengths:
        return Windows(samples, numbers, numbers, lengths)
    starts, sizes = numbers, kept
    if overflow:
        # With no room at all, the first window is empty and the second holds the whole sequence.
        steps = np.where(kept == 0, lengths, kept - truncation.stride).clip(min=1)
        samples, numbers = _combine(1 - (kept - lengths) // steps)
        lengths, kept = lengths[samples], kept[samples]
        starts = np.where(kept == 0, 0, numbers * steps[samples])
        sizes = np.where(kept == 0, numbers * lengths, np.minimum(kept, lengths - starts))
    if truncation.side == "left":
        starts = lengths - starts - sizes
    return Windows(samples, numbers, starts, sizes)


def _combine(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every window of the first sequence with every one of the second: (0, 0), (1, 0), (1, 1) ... (0, 1) ..."""
    totals = counts.prod(axis=1)
    samples = np.repeat(np.arange(len(counts)), totals)
    places = np.arange(len(samples)) - (totals.cumsum() - totals)[samples]
    seconds, totals = counts[samples, 1], totals[samples]
    # That is the natural order with its entries 1 to seconds - 1 moved to the end.
    natural = np.where(places == 0, 0, (places + seconds - 2) % np.maximum(totals - 1, 1) + 1)
    return samples, np.stack(np.divmod(natural, seconds), axis=1)

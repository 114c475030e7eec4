"""Turns a label for each token back into spans, for our batches, a tokenizer's, or a dataset's columns."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, pairwise
from typing import Literal, NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from hf_tiktoken._support.tokens import Span, lengths_of, starts_of
from hf_tiktoken.ner.placing import covered
from hf_tiktoken.ner.positions import (
    Axis,
    CellColumns,
    TokenMap,
    axis_of,
    concatenated_ranges,
    lengths_of_rows,
)
from hf_tiktoken.ner.scheme import IGNORED, Labels, Scheme, scheme_of
from hf_tiktoken.ner.tokenizing import AlignedBatch
from hf_tiktoken.transformers.batch import cells, split_rows

Columns: TypeAlias = Mapping[str, ArrayLike]
"""A batch, or the columns of a dataset, by name."""
Unit: TypeAlias = Literal["token", "word"]
"""What gets one decision: each token, or each word."""

# No name starts or ends with one of these. A full stop is not among them, because of "Inc." and "U.S.".
_SEPARATORS = frozenset(",;:，、；：。､｡،؛।")


def decode_spans(
    batch: Columns,
    label_ids: ArrayLike,
    labels: Labels,
    *,
    texts: Iterable[str] | Iterable[Sequence[str]] | None = None,
    by: Unit = "token",
) -> list[list[Span]]:
    """Read the entities of each input from a label id for each place in a batch. Windows are merged.

    Args:
        batch: What `encode_spans`, `encode_words` or the tokenizer returned; or columns that include
            "offset_mapping", such as `dataset[:]` after `datasets.map`.
        label_ids: A row of ids for each row of the batch, as lists, an array or a tensor. Rows may be padded.
        labels: The label names in the order of their ids.
        texts: The input, if the batch does not come straight from `encode_spans` or `encode_words`.
        by: "token" reads every token, and so undoes `encode_spans` exactly. "word" suits a model's
            predictions: it reads each word's first token, so no entity stops in mid-word, and it leaves out
            commas at an entity's edges. In Chinese, Japanese and Thai each token counts as a word.

    Returns:
        For each input, its spans in order. They count characters, or words if the input was lists of words.

    Raises:
        ValueError: `label_ids` or `texts` does not match the batch, or an id is not in `labels`.
        TypeError: The batch needs `texts`.

    Example:
        >>> from hf_tiktoken import load, ner
        >>> batch = ner.encode_spans(load("gpt2"), ["Xerxes left"])  # X, er, xes, left
        >>> decode_spans(batch, [[1, 0, 0, 0]], ["O", "B-PER", "I-PER"], by="word")
        [[Span(start=0, end=6, label='PER')]]
    """
    scheme = scheme_of(labels)
    check_unit(by)
    token_map = batch.token_map if isinstance(batch, AlignedBatch) else _token_map_of(batch, texts)
    units = Units(token_map, by)
    ids = _flatten(label_ids, token_map.row_starts)[units.cells]
    unknown = ((ids < 0) & (ids != IGNORED)) | (ids >= len(scheme.names))
    if unknown.any():
        at = unknown.argmax()
        raise ValueError(
            f"Example {token_map.axis.example_at(units.starts[at])} has the label id {ids[at]}, "
            f"but labels has {len(scheme.names)} names."
        )
    return units.entities(ids, scheme)[0]


def check_unit(by: Unit) -> None:
    if by not in ("token", "word"):
        raise ValueError(f'by must be "token" or "word", not {by!r}.')


class Units:
    """The words or tokens of a batch, whichever get one label each.

    Unit `i` holds the tokens `bounds[i]:bounds[i + 1]`. It starts at `starts[i]` on the axis, and
    `cells[i]` is the cell of its first token.
    """

    def __init__(self, token_map: TokenMap, by: Unit) -> None:
        self._token_map = token_map
        self._drops_separators = by == "word" and not token_map.axis.words
        n_tokens = len(token_map.starts)
        by_word = by == "word" or token_map.axis.words
        firsts = token_map.first_tokens_of_words() if by_word else np.arange(n_tokens)
        self.bounds = np.append(firsts, n_tokens)
        self.starts, self.cells = token_map.starts[firsts], token_map.best_cells[firsts]
        self.example_starts = np.searchsorted(firsts, token_map.example_starts)

    def entities(
        self, ids: np.ndarray, scheme: Scheme, breaks: Sequence[int] = ()
    ) -> tuple[list[list[Span]], np.ndarray, np.ndarray]:
        """Each example's spans, from a label id for each unit; and each span's units, `firsts:stops`.

        No span reaches across one of `breaks`, which are positions on the axis.
        """
        token_map, axis = self._token_map, self._token_map.axis
        after_breaks = self.bounds.searchsorted(token_map.ends.searchsorted(breaks, "right"))
        firsts, stops, types = scheme.read(ids, np.append(self.example_starts, after_breaks))
        lows, highs = covered(axis, token_map.starts, token_map.ends, self.bounds[firsts], self.bounds[stops])
        if self._drops_separators and not scheme.tags_every_word:
            lows, highs = _without_separators(axis, lows, highs)
        filled = lows < highs
        lows, highs = lows[filled], highs[filled]
        bases = axis.bases[axis.example_at(lows)]
        names = map(scheme.types.__getitem__, types[filled].tolist())
        spans = list(map(Span, (lows - bases).tolist(), (highs - bases).tolist(), names))
        return split_rows(spans, np.searchsorted(lows, axis.bases)), firsts[filled], stops[filled]


def _without_separators(axis: Axis, lows: np.ndarray, highs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    text = axis.text
    for at, (low, high) in enumerate(zip(lows.tolist(), highs.tolist(), strict=True)):
        while low < high and (text[high - 1] in _SEPARATORS or text[high - 1].isspace()):
            highs[at] = high = high - 1
        while low < high and (text[low] in _SEPARATORS or text[low].isspace()):
            lows[at] = low = low + 1
    return lows, highs


def _flatten(label_ids: ArrayLike, row_starts: np.ndarray) -> np.ndarray:
    """One id for each cell. Rows may be longer than the batch's, as `Trainer.predict` pads them."""
    if hasattr(label_ids, "cpu"):
        label_ids = label_ids.cpu().numpy(force=True)
    rows, wanted = cast("Iterable[Sequence[int]]", label_ids), lengths_of(row_starts)
    try:
        given = np.fromiter(map(len, rows), np.int64)
    except TypeError:
        raise ValueError("label_ids must hold a list of ids for each row of the batch.") from None
    if len(given) != len(wanted):
        raise ValueError(f"The batch has {len(wanted)} rows, but label_ids has {len(given)}.")
    if (given < wanted).any():
        row = (given < wanted).argmax()
        raise ValueError(f"Row {row} has {wanted[row]} tokens, but only {given[row]} label ids.")
    if isinstance(label_ids, np.ndarray) and label_ids.dtype != object:
        flat = label_ids.reshape(-1, *label_ids.shape[2:])
    else:
        flat = np.array(list(chain.from_iterable(rows)))
    if flat.ndim != 1 or (len(flat) and flat.dtype.kind not in "iu"):
        raise ValueError(
            "label_ids must be integers, one for each token. For logits, pass logits.argmax(-1)."
        )
    return flat[concatenated_ranges(np.cumsum(given) - given, wanted)].astype(np.int64)


class _StoredCells(NamedTuple):
    """`CellColumns` rebuilt from a dataset's columns. Texts need only offsets, and words only word ids."""

    row_starts: np.ndarray
    sequence_ids: np.ndarray
    attention_mask: np.ndarray
    offsets: np.ndarray = np.zeros((0, 2), np.int64)
    word_ids: np.ndarray = np.zeros(0, np.int64)


def _token_map_of(batch: Columns, texts: Iterable[Sequence[str]] | None) -> TokenMap:
    """Finds the tokens of a batch that does not remember its input."""
    if texts is None:
        raise TypeError("This batch does not hold its input. Pass it as texts=[...], or use encode_spans.")
    if hasattr(batch, "column_names"):  # a whole Dataset
        batch = batch[:]  # type: ignore[index, assignment]
    first = next(iter(texts), None) if not hasattr(texts, "__next__") else None
    axis = axis_of(texts, "texts", words=isinstance(first, list | tuple | np.ndarray))
    if getattr(batch, "encodings", None) is not None:
        flat: CellColumns = cells(batch)
    else:
        flat = _word_columns(batch, axis) if axis.words else _offset_columns(batch)

    n_rows = len(flat.row_starts) - 1
    if n_rows == len(axis.examples):
        token_map = TokenMap(flat, None, axis)
    elif n_rows < len(axis.examples) or axis.words:
        raise _mismatch(n_rows, axis)
    else:
        token_map = _map_of_windows(flat, batch.get("overflow_to_sample_mapping"), axis)
    if not axis.words:
        limits = np.repeat(axis.lengths, lengths_of(token_map.example_starts))
        if (beyond := flat.offsets[token_map.best_cells, 1] > limits).any():
            example = np.searchsorted(token_map.example_starts, beyond.argmax(), "right") - 1
            raise ValueError(
                f"Example {example} has tokens beyond the end of its text. Pass the texts that the batch "
                "was made from, in the same order."
            )
    return token_map


def _offset_columns(batch: Columns) -> _StoredCells:
    if "offset_mapping" not in batch:
        raise ValueError(
            'This batch has no "offset_mapping" column. Pass return_offsets_mapping=True to encode_spans '
            "or the tokenizer, inside the function that you map."
        )
    rows = _as_lists(batch["offset_mapping"])
    offsets = np.array(list(chain.from_iterable(rows)), np.int64).reshape(-1, 2)
    is_text = offsets[:, 1] > 0  # BOS, EOS and padding have the offsets (0, 0)
    return _StoredCells(starts_of(lengths_of_rows(rows)), is_text - 1, is_text, offsets=offsets)


def _word_columns(batch: Columns, axis: Axis) -> _StoredCells:
    """Offsets start again in each word and cannot tell words apart, so this counts the labelled tokens."""
    rows = _as_lists(batch.get("labels", []))
    row_starts = starts_of(lengths_of_rows(rows))
    is_first = np.fromiter(chain.from_iterable(rows), np.int64) != IGNORED
    if not np.array_equal(lengths_of(starts_of(is_first)[row_starts]), axis.lengths):
        raise ValueError(
            'To decode lists of words from columns, "labels" must have one label for each word. Otherwise '
            "make the batch again with encode_words(tokenizer, words), with the same options, and pass that."
        )
    word_ids = np.full(len(is_first), -1)
    word_ids[is_first] = concatenated_ranges(np.zeros_like(axis.lengths), axis.lengths)
    return _StoredCells(row_starts, is_first - 1, is_first, word_ids=word_ids)


def _as_lists(column: ArrayLike) -> list[Sequence[int]]:
    rows = cast("Iterable[Sequence[int]]", column)
    return [row.tolist() if hasattr(row, "tolist") else row for row in rows]


def _map_of_windows(flat: CellColumns, mapping: ArrayLike | None, axis: Axis) -> TokenMap:
    """Works out which rows are windows of one text, and how far they overlap."""
    is_text = (flat.sequence_ids == 0) & (flat.attention_mask != 0)
    ends = flat.offsets[is_text, 1].tolist()
    rows = [ends[start:stop] for start, stop in pairwise(starts_of(is_text)[flat.row_starts].tolist())]
    # datasets.map numbers the texts afresh in each of its batches, so only a change of number can be trusted.
    numbers = np.zeros(len(rows)) if mapping is None else np.array(_as_lists(mapping))
    same_number = numbers[1:] == numbers[:-1]
    moves_on = np.array([_moves_on(*pair) for pair in pairwise(rows)], bool)
    # Where one such batch holds a single text, the number does not change either, so offsets must help.
    for continues in (same_number, same_number & moves_on):
        if len(rows) - continues.sum() == len(axis.examples):
            break
    else:
        raise _mismatch(len(rows), axis)
    pairs = [(rows[row], rows[row + 1]) for row in np.flatnonzero(continues).tolist()]
    from_left = any(_moves_on(later, earlier) for earlier, later in pairs)
    if from_left and any(_moves_on(*pair) for pair in pairs):
        raise _mismatch(len(rows), axis)
    stride = min(_overlap(*(pair[::-1] if from_left else pair)) for pair in pairs)
    return TokenMap(flat, starts_of(~continues), axis, stride=stride, from_left=from_left)


def _moves_on(earlier: list[int], later: list[int]) -> bool:
    """Whether the second row, given as the ends of its tokens, lies further into a text than the first."""
    return (
        bool(earlier and later) and earlier[0] <= later[0] and earlier[-1] <= later[-1] and earlier != later
    )


def _overlap(earlier: list[int], later: list[int]) -> int:
    """How many tokens the first row ends with that the second starts with."""
    sizes = range(min(len(earlier), len(later)) - 1, 0, -1)
    return next((size for size in sizes if earlier[-size] == later[0] and earlier[-size:] == later[:size]), 0)


def _mismatch(n_rows: int, axis: Axis) -> ValueError:
    return ValueError(
        f"The batch has {n_rows} rows for {len(axis.examples)} texts. Pass the texts that it was made from. "
        'If the rows are windows, keep the "overflow_to_sample_mapping" column, or make the batch again with '
        "encode_spans or encode_words and pass that."
    )

"""A layout as the `BatchEncoding` that the stock class would return."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from transformers.tokenization_utils_base import BatchEncoding

from hf_tiktoken._support.tokens import lengths_of
from hf_tiktoken.engine.tokens import as_lists
from hf_tiktoken.transformers.batch.layout import Layout
from hf_tiktoken.transformers.batch.rows import Rows

COLUMNS = {
    "input_ids": "ids",
    "token_type_ids": "type_ids",
    "attention_mask": "attention_mask",
    "special_tokens_mask": "special_tokens_mask",
    "offset_mapping": "offsets",
}


def as_tensor(array: np.ndarray, tensor_type: str | None) -> object:
    if tensor_type == "np":
        return array
    import torch

    return torch.from_numpy(array)


def _lists(layout: Layout, name: str) -> list[list[Any]]:
    return as_lists(layout.column(name), layout.row_starts)


def build_batch(layout: Layout, keys: Sequence[str], tensor_type: str | None) -> BatchEncoding:
    """Many rows, or one as a tensor. `keys` name the outputs that are wanted, in order."""
    lengths = lengths_of(layout.row_starts).tolist()
    # Ragged and empty rows have odd results as tensors, which BatchEncoding's own conversion gives.
    direct = tensor_type in ("np", "pt") and len(set(lengths)) == 1 and lengths[0] > 0
    data: dict[str, Any] = dict.fromkeys(keys)
    # Making many lists sets off the garbage collector, which reads every item of those made so far. So the
    # ids are made last, and each mask is only filled after that.
    masks: list[list[list[int]]] = []
    for key in reversed(keys):
        if key == "length":
            data[key] = lengths
        elif key == "overflow_to_sample_mapping":
            data[key] = layout.samples.tolist()
        elif direct:
            values = layout.column(COLUMNS[key], np.int64)
            data[key] = as_tensor(values.reshape(len(lengths), -1, *values.shape[1:]), tensor_type)
        elif (constant := layout.constant(key)) is not None:
            data[key] = [[constant] for _ in lengths]
            masks.append(data[key])
        else:
            data[key] = _lists(layout, COLUMNS[key])
    for rows in masks:
        for row, length in zip(rows, lengths, strict=True):
            row *= length
    n_sequences = layout.n_sequences(0) if lengths else None
    batch = new_batch(data, Rows(layout, len(lengths)), n_sequences)
    is_done = tensor_type is None or (direct and data.keys() <= COLUMNS.keys())
    return batch if is_done else batch.convert_to_tensors(tensor_type)


def build_row(
    layout: Layout,
    keys: Sequence[str],
    ids: list[int] | None = None,
    offsets: list[tuple[int, int]] | None = None,
) -> BatchEncoding:
    """One example, as plain lists and not lists of lists. What is already known saves work."""
    ids = _lists(layout, "ids")[0] if ids is None else ids
    data: dict[str, list[Any]] = {"input_ids": ids}
    for key in keys[1:]:
        if (constant := layout.constant(key)) is not None:
            data[key] = [constant] * len(ids)
        elif key == "offset_mapping" and offsets is not None:
            data[key] = offsets
        else:
            data[key] = [len(ids)] if key == "length" else _lists(layout, COLUMNS[key])[0]
    return new_batch(data, Rows(layout, 1), layout.n_sequences(0))


def new_batch(data: dict[str, Any], rows: Rows, n_sequences: int | None) -> BatchEncoding:
    """Bypasses the constructor, which takes as long to copy `data` as a sentence takes to encode."""
    batch = BatchEncoding.__new__(BatchEncoding)
    batch.data, batch._encodings, batch._n_sequences = data, rows, n_sequences  # type: ignore[assignment]
    return batch

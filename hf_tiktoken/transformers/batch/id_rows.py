"""Rows of ids that a caller hands back, as lists, arrays or tensors: padding them, and decoding them."""

import struct
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from transformers.tokenization_utils_base import BatchEncoding

from hf_tiktoken._support.tokens import starts_of
from hf_tiktoken.engine.encoder import Encoder
from hf_tiktoken.transformers.batch.arrangements import Padding
from hf_tiktoken.transformers.batch.outputs import as_tensor


def pad_to_tensors(
    examples: Any, padding: Padding, with_mask: bool, tensor_type: str
) -> BatchEncoding | None:
    """What the stock `pad` would give for lists of examples. None for any input that is unusual."""
    if isinstance(examples, list | tuple) and examples and isinstance(examples[0], Mapping):
        examples = {key: [example[key] for example in examples] for key in examples[0]}
    ids = examples.get("input_ids") if isinstance(examples, Mapping) else None
    if not isinstance(ids, list) or not ids or not all(map(_is_integer_row, ids)):
        return None
    lengths = list(map(len, ids))
    width = padding.width(max(lengths))
    if not 0 < max(lengths) <= width or not all(
        isinstance(v, list) and len(v) == len(ids) for v in examples.values()
    ):
        return None
    filled = np.arange(width) < np.array(lengths)[:, None]
    filled = filled[:, ::-1] if padding.side == "left" else filled
    fillers = {"input_ids": padding.slot.id, "token_type_ids": padding.slot.type_id, "special_tokens_mask": 1}
    fillers |= {"attention_mask": 0} if with_mask else {}
    data = {}
    for key, rows in examples.items():
        if key not in fillers:
            data[key] = (
                rows if isinstance(ids[0], list) else [getattr(r, "tolist", lambda r=r: r)() for r in rows]
            )
            continue
        if not all(map(_is_integer_row, rows)) or list(map(len, rows)) != lengths:
            return None
        table = np.full(filled.shape, fillers[key], np.int64)
        try:
            table[filled] = _flatten(rows)
        except (struct.error, TypeError):
            return None
        data[key] = as_tensor(table, tensor_type)
    if with_mask and "attention_mask" not in data:
        data["attention_mask"] = as_tensor(filled.astype(np.int64), tensor_type)
    return BatchEncoding(data, tensor_type=tensor_type)


def decode_other_shapes(encoder: Encoder, value: Any, skip: bool) -> str | list[str] | None:
    """Decode one id, several rows, an array or a very long list. None leaves it to the stock method."""
    decode_list = encoder.list_decoders[skip]
    if type(value) is int:
        return decode_list([value])
    is_one_row = _n_dimensions(value) == 1 or (type(value) is list and type(value[0]) is int)
    rows: Any = ([value] if type(value) is list else value[None]) if is_one_row else value
    if not is_rows(rows):
        return None
    if type(rows) is list:
        texts: list[Any] = list(map(decode_list, rows))
        if None not in texts:
            return texts[0] if is_one_row else texts
        try:
            ids, lengths = _join_rows(rows, "I"), list(map(len, rows))
        except (OverflowError, TypeError, struct.error):
            return None
    else:
        ids = np.asarray(rows.cpu() if hasattr(rows, "cpu") else rows).ravel()
        lengths = [rows.shape[1]] * len(rows)
        if not 0 <= ids.min(initial=0) <= ids.max(initial=0) < 2**32:
            return None
    texts = encoder.decode(ids, starts_of(lengths), skip)
    return texts[0] if is_one_row else texts


def is_rows(value: Any) -> bool:
    """Whether it is one or more lists, or a table of integers."""
    if type(value) is list:
        return set(map(type, value)) == {list}
    return _n_dimensions(value) == 2 and len(value) > 0 and _is_integer(value.dtype)


def _n_dimensions(value: Any) -> int | None:
    """None unless it is an array or a tensor. pandas' objects have an `ndim` too, but index by label."""
    return value.ndim if hasattr(value, "reshape") else None


def _is_integer_row(row: Any) -> bool:
    if isinstance(row, list):
        return not row or type(row[0]) is int
    return getattr(row, "ndim", 0) == 1 and _is_integer(row.dtype)


def _flatten(rows: list[Any]) -> np.ndarray:
    if all(isinstance(row, list) for row in rows):
        return _join_rows(rows, "q")
    return np.concatenate([np.asarray(row, np.int64) for row in rows])


@cache
def _is_integer(dtype: object) -> bool:
    """For a dtype of NumPy or PyTorch. Cached, since NumPy is slow to name one."""
    return "int" in str(dtype)


def _join_rows(rows: Sequence[Sequence[int]], code: str) -> np.ndarray:
    """Lists of integers as one array of a `struct` type. Raises `struct.error` for anything else."""
    return np.frombuffer(bytearray().join([struct.pack(f"{len(row)}{code}", *row) for row in rows]), code)

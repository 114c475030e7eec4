"""The records of chats in a batch or a file, as plain JSON values without the nulls that Arrow fills in."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from itertools import pairwise
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from hf_tiktoken._support.extras import require
from hf_tiktoken.corpus.batches import Column
from hf_tiktoken.corpus.chats.layouts import KEYS
from hf_tiktoken.corpus.reading import (
    STANDARD_INPUT,
    Advance,
    BadRecords,
    CorpusFile,
    FileRecord,
    Format,
    json_records,
    read_records,
)
from hf_tiktoken.corpus.reading.blocks import no_progress

if TYPE_CHECKING:
    import pyarrow

_SCALARS = (str, int, float, bool, type(None))


class _NotJson:
    """Takes the place of an object whose methods a template must not reach, such as an image or a date."""

    def __init__(self, value: object) -> None:
        self._kind = type(value).__name__

    def __str__(self) -> NoReturn:
        raise ValueError(f"a value is a {self._kind}, which is not JSON")

    def __repr__(self) -> str:
        return f"a {self._kind}"


def plain_values(column: Column) -> list[object]:
    if hasattr(column, "chunks"):
        return [value for chunk in column.chunks for value in _from_arrow(chunk)]
    return _from_arrow(column) if hasattr(column, "null_count") else list(map(plain, column))


def plain(value: object, keeps_nulls: bool = False) -> object:
    """A copy. Streaming datasets and Ray pass dicts that came from Arrow, so a None in one is suspect."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, dict | Mapping):
        return {str(k): plain(v, keeps_nulls) for k, v in value.items() if keeps_nulls or v is not None}
    if isinstance(value, list | tuple):
        keeps_nulls = keeps_nulls or _are_unfilled_messages(value)
        return [plain(item, keeps_nulls) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, str):
        return str.__str__(value)
    return plain(value.model_dump()) if hasattr(value, "model_dump") else _NotJson(value)


def _are_unfilled_messages(items: Sequence[object]) -> bool:
    """Arrow would have given `tool_calls` to every message, as None to those that had none."""
    calls = [item.get("tool_calls", ...) for item in items if isinstance(item, dict)]
    return {call is ... for call in calls} == {True, False} and all(call is not None for call in calls)


def _from_arrow(array: "pyarrow.Array") -> list[object]:
    """A field at a time, which is several times as fast as `to_pylist`. JSON text keeps its own nulls."""
    pa = require("pyarrow", "arrow")
    if pa.types.is_struct(array.type):
        rows: list[dict[str, object]] = [{} for _ in range(len(array))]
        for field, values in zip(array.type, array.flatten(), strict=True):
            if values.null_count < len(values):
                name = field.name
                for row, value in zip(rows, _from_arrow(values), strict=True):
                    if value is not None:
                        row[name] = value
        return _with_nulls(list(rows), array)
    if pa.types.is_list(array.type) or pa.types.is_large_list(array.type):
        ends = array.offsets.to_pylist() if len(array) else [0]
        items = _from_arrow(array.values[ends[0] : ends[-1]])
        return _with_nulls([items[start - ends[0] : end - ends[0]] for start, end in pairwise(ends)], array)
    if getattr(array.type, "extension_name", None) == "arrow.json":
        return list(json.loads(f"[{','.join(text or 'null' for text in array.storage.to_pylist())}]"))
    values = array.to_pylist()
    return values if array.type in (pa.string(), pa.large_string()) else list(map(plain, values))


def _with_nulls(values: list[object], array: "pyarrow.Array") -> list[object]:
    if not array.null_count:
        return values
    return [None if is_null else v for v, is_null in zip(values, array.is_null().to_pylist(), strict=True)]


def chat_records(
    file: CorpusFile,
    text_encoding: str,
    advance: Advance = no_progress,
    bad: BadRecords | None = None,
    column: str | None = None,
) -> Iterator[FileRecord]:
    """Plain text holds no chats, so a file that is not named as a table is read as JSON."""
    if file.format in (Format.PARQUET, Format.ARROW):
        return (
            row._replace(value=plain(row.value)) for row in read_records(file, text_encoding, advance, bad)
        )
    if file.has_columns and file.format != Format.JSONL:
        return read_records(file, text_encoding, advance, bad, [*KEYS, column] if column else KEYS)
    if _starts_with_array_of_chats(file, text_encoding):
        records = json_records(file.path, text_encoding, advance, bad)
    else:
        records = _unpacked(json_records(file.path, text_encoding, advance, bad, unpack_array=False))
    return (row._replace(value=plain(row.value)) if _was_filled(row.value) else row for row in records)


def _was_filled(record: object) -> bool:
    """A parameter's schema is never null, except in JSON that was written from Arrow, as by `to_json`."""
    tools = record.get("tools") or record.get("functions") if isinstance(record, dict) else None
    for tool in tools if isinstance(tools, list) else ():
        with suppress(AttributeError, KeyError, TypeError):  # `read_chat` reports a malformed tool
            if None in tool.get("function", tool)["parameters"]["properties"].values():
                return True
    return False


def _starts_with_array_of_chats(file: CorpusFile, text_encoding: str) -> bool:
    """Such a file is read an item at a time, unless it is a pipe and can only be opened once."""
    if file.path == STANDARD_INPUT or not file.path.is_file():
        return False
    with suppress(ValueError), closing(json_records(file.path, text_encoding)) as records:  # type: ignore[type-var]
        return any(first.item and not _is_message(first.value) for first in [next(records, _NOTHING)])
    return False


_NOTHING = FileRecord(None, "", 0)


def _unpacked(records: Iterator[FileRecord]) -> Iterator[FileRecord]:
    for record in records:
        if isinstance(items := record.value, list) and items and not _is_message(items[0]):
            yield from (record._replace(value=item, item=number) for number, item in enumerate(items, 1))
        else:
            yield record


def _is_message(value: object) -> bool:
    """An array of these is one chat."""
    is_chat = isinstance(value, list) or (isinstance(value, dict) and not KEYS.isdisjoint(value))
    return not is_chat or (isinstance(value, dict) and ("role" in value or "from" in value))

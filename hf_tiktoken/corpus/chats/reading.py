"""The records of a file of chats, for `encode`, `count` and `show`."""

from collections.abc import Iterator
from contextlib import closing, suppress

from hf_tiktoken.corpus.chats.layouts import KEYS
from hf_tiktoken.corpus.chats.plain_data import plain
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


def chat_records(
    file: CorpusFile, text_encoding: str, advance: Advance = no_progress, bad: BadRecords | None = None
) -> Iterator[FileRecord]:
    """Plain text holds no chats, so a file that is not named as a table is read as JSON."""
    if file.format in (Format.PARQUET, Format.ARROW):
        return (
            row._replace(value=plain(row.value)) for row in read_records(file, text_encoding, advance, bad)
        )
    if file.has_columns and file.format != Format.JSONL:
        return read_records(file, text_encoding, advance, bad)
    if _starts_with_array_of_chats(file, text_encoding):
        return json_records(file.path, text_encoding, advance, bad)
    return _unpacked(json_records(file.path, text_encoding, advance, bad, unpack_array=False))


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

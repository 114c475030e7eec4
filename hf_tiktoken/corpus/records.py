"""Documents and rows of ids from lines of text. Every error names its file and line."""

import json
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import AbstractContextManager
from typing import TextIO, TypeVar

Record = TypeVar("Record", bound=Sized)
Lines = Iterator[tuple[int, str]]

BATCH_SIZE = 1 << 22
# What a record costs beyond its content, so that a run of empty ones also fills a batch.
_RECORD_OVERHEAD = 32


def in_batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Lists of whole records, each of about `BATCH_SIZE` characters."""
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record) + _RECORD_OVERHEAD
        if size >= BATCH_SIZE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def numbered(opened: AbstractContextManager[TextIO], advance: Callable[[float], None]) -> Lines:
    """A file's lines with their numbers. `advance` is given their sizes; undecodable bytes get their line."""
    number = 0
    try:
        with opened as stream:
            for number, line in enumerate(stream, 1):
                advance(len(line) if line.isascii() else len(line.encode("utf-8", "replace")))
                yield number, line
    except ValueError as error:
        cause = error.__cause__
        if not isinstance(cause, UnicodeDecodeError):
            raise
        number += 1 + cause.object.count(b"\n", 0, cause.start)
        raise ValueError(f"Line {number} of {error}") from cause


def text_documents(lines: Lines, name: str, *, refuse_json: bool) -> Iterator[str]:
    """Each line, without its line end, is a document."""
    for number, line in lines:
        if refuse_json and line.strip():
            if _is_json_object(line):
                raise ValueError(
                    f"{name}, line {number} is a JSON object. Pass --format jsonl to encode one of its "
                    "fields, or --format text to encode the line as it is."
                )
            refuse_json = False
        yield line.rstrip("\r\n")


def json_documents(lines: Lines, name: str, column: str) -> Iterator[str]:
    """Each line that is not blank is a JSON object with its document under `column`."""
    for number, line in lines:
        if line.isspace():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            reason = (
                f"{error.msg} at column {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
            )
            raise ValueError(
                f"{name}, line {number}: not valid JSON ({reason}). Each line must be one whole object."
            ) from None
        if not isinstance(record, dict):
            raise ValueError(f'{name}, line {number}: expected an object such as {{"{column}": "..."}}.')
        if column not in record:
            raise ValueError(
                f"{name}, line {number}: no field {column!r}. Give --column one of {list(record)[:20]}."
            )
        if not isinstance(text := record[column], str):
            raise ValueError(f"{name}, line {number}: {column!r} is {json.dumps(text):.60}, not a string.")
        yield text


def id_rows(lines: Lines, name: str) -> Iterator[tuple[str, list[int]]]:
    """Where each line is, and its ids, which may be written as a list: `[1, 2]` or `1 2`."""
    for number, line in lines:
        try:
            yield f"{name}, line {number}", list(map(int, line.strip().strip("[]").replace(",", " ").split()))
        except ValueError as error:
            culprit = str(error).partition(": ")[2]
            raise ValueError(
                f"{name}, line {number}: {culprit:.60} is not a token id. Give whole numbers with "
                "spaces or commas between them."
            ) from None


def _is_json_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False

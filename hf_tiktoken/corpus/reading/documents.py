"""Reading a file by its format, as documents or as records. The two formats of plain text are here too."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from hf_tiktoken.corpus.columns import Texts, string_array
from hf_tiktoken.corpus.reading.blocks import (
    LINE_FEED,
    Advance,
    NotTextError,
    TextBlock,
    codec_name,
    name_of,
    no_progress,
    read_blocks,
)
from hf_tiktoken.corpus.reading.delimited import delimited_documents, delimited_records
from hf_tiktoken.corpus.reading.files import CorpusFile, Format
from hf_tiktoken.corpus.reading.json_files import json_documents, json_records
from hf_tiktoken.corpus.reading.records import BadRecords, FileRecord
from hf_tiktoken.corpus.reading.tables import table_documents, table_records

DEFAULT_COLUMN = "text"


def read_documents(
    file: CorpusFile,
    column: str | None = None,
    text_encoding: str = "utf-8",
    advance: Advance = no_progress,
    bad: BadRecords | None = None,
) -> Iterator[Texts]:
    """A file's documents in batches of a few megabytes, each a list of str or an Arrow array of strings.

    Args:
        file: One of the results of `find_files`.
        column: The field that holds the text in a file of records. The default is "text".
        text_encoding: How the file is saved, unless it is Parquet or Arrow.
        advance: Is told how many more bytes of the file have been read.
        bad: Is told of each record that gives no document. By default the first one raises.

    Raises:
        ValueError: At once if an option does not apply to the file's format; later, naming the file and the
            line or row, for what cannot be read.
    """
    if column is not None and not file.has_columns:
        raise ValueError(
            f"{name_of(file.path)} is read as plain text, which has no column {column!r}. Leave out "
            "--column, or give --format jsonl, csv, tsv, parquet or arrow."
        )
    column, bad = DEFAULT_COLUMN if column is None else column, bad or BadRecords()
    if _is_table(file, text_encoding):
        return table_documents(file, column, advance, bad)
    if file.format == Format.JSONL:
        return json_documents(file.path, column, text_encoding, advance, bad)
    blocks = read_blocks(file.path, text_encoding, advance)
    if file.has_columns:
        return delimited_documents(file, blocks, column, bad)
    if file.by_default:
        blocks = _refusing_json(blocks)
    return _whole(blocks, bad) if file.format == Format.WHOLE else (_lines(block, bad) for block in blocks)


def read_records(
    file: CorpusFile,
    text_encoding: str = "utf-8",
    advance: Advance = no_progress,
    bad: BadRecords | None = None,
    columns: Iterable[str] = (),
) -> Iterator[FileRecord]:
    """A file's JSON values, or its rows as dicts, each with its place. See `read_documents` for the rest.

    A CSV file's header may name the `columns` in any letter case.
    """
    if not file.has_columns:
        raise ValueError(
            f"{name_of(file.path)} is read as plain text, which has no records. Give --format jsonl, csv, "
            "tsv, parquet or arrow."
        )
    if _is_table(file, text_encoding):
        return table_records(file, advance)
    if file.format == Format.JSONL:
        return json_records(file.path, text_encoding, advance, bad)
    blocks = read_blocks(file.path, text_encoding, advance)
    return delimited_records(file, blocks, columns, bad or BadRecords())


def _is_table(file: CorpusFile, text_encoding: str) -> bool:
    is_table = file.format in (Format.PARQUET, Format.ARROW)
    if is_table and codec_name(text_encoding) != "utf-8":
        raise ValueError(f"The text in {name_of(file.path)} is always UTF-8. Leave out --text-encoding.")
    return is_table


def _whole(blocks: Iterable[TextBlock], bad: BadRecords) -> Iterator[Texts]:
    try:
        yield ["".join(block.text() for block in blocks)]
    except NotTextError as error:
        bad.add(error)


def _lines(block: TextBlock, bad: BadRecords) -> Texts:
    with suppress(ValueError):
        return _lines_in_arrow(block.content) if block.suits_arrow() else block.lines()
    return [line for _, line in block.numbered_lines(bad)]


def _lines_in_arrow(content: bytes) -> Texts:
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    ends = np.flatnonzero(np.frombuffer(content, np.uint8) == LINE_FEED)
    if not content.endswith(b"\n"):
        ends = np.append(ends, len(content))
    lines = string_array(content.replace(b"\n", b""), np.append(0, ends - np.arange(len(ends))))
    lines.validate(full=True)
    return lines


def _refusing_json(blocks: Iterator[TextBlock]) -> Iterator[TextBlock]:
    """JSON Lines under another name would otherwise be encoded with its braces and escapes."""
    for block in blocks:
        if content := block.content.lstrip():
            if _is_json_object(content.split(b"\n", 1)[0]):
                line = block.line_at(len(block.content) - len(content))
                raise ValueError(
                    f"{block.name}, line {line} is a JSON object. Pass --format jsonl to read one of its "
                    "fields, or --format text or whole to take it as it is."
                )
            yield block
            break
        yield block
    yield from blocks


def _is_json_object(line: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        return line.startswith(b"{") and json.loads(line) is not None
    return False

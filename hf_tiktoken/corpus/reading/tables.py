"""Parquet and Arrow files, in parts of a few megabytes."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hf_tiktoken._support import texts
from hf_tiktoken._support.extras import require
from hf_tiktoken.corpus.columns import NotTextRow, Texts, as_strings, lengths_in_bytes
from hf_tiktoken.corpus.reading.blocks import STANDARD_INPUT, Advance
from hf_tiktoken.corpus.reading.files import CorpusFile, Format
from hf_tiktoken.corpus.reading.records import BadRecords, FileRecord, chat_advice
from hf_tiktoken.corpus.rows import ends_of_batches

if TYPE_CHECKING:
    import pyarrow
    import pyarrow.parquet

_MOST_ROWS_A_READ = 16_384


def table_documents(file: CorpusFile, column: str, advance: Advance, bad: BadRecords) -> Iterator[Texts]:
    """The strings in `column`. A null is a bad record, and a column of another type an error."""
    first = 1
    for batch in _batches(file, column, advance):
        values = batch.column(column)
        if values.null_count:
            for row, is_null in enumerate(values.is_null().to_pylist(), first):
                if is_null:
                    bad.add(ValueError(f"{file.path}, row {row}: {column!r} is null, not a string."))
            values = values.cast("large_string") if values.type == "string_view" else values  # to be filtered
            values = values.drop_null()
        try:
            strings, start = as_strings(values), 0
        except NotTextRow as error:
            raise ValueError(
                f"{file.path}, row {first + error.row}: {column!r} is {shown(error.value)}, not a string"
                f"{chat_advice([column])}."
            ) from None
        for end in ends_of_batches(lengths_in_bytes(strings)):
            yield strings[start:end]
            start = end
        first += len(batch)


def table_records(file: CorpusFile, advance: Advance) -> Iterator[FileRecord]:
    """Each row as a dict."""
    rows = (
        row
        for batch in _batches(file, None, advance)
        for start in range(0, len(batch), _MOST_ROWS_A_READ)
        for row in batch.slice(start, _MOST_ROWS_A_READ).to_pylist()
    )
    return (FileRecord(row, str(file.path), number, unit="row") for number, row in enumerate(rows, 1))


def _batches(file: CorpusFile, column: str | None, advance: Advance) -> Iterator["pyarrow.RecordBatch"]:
    """The rows, with only `column` if one is given."""
    if file.path == STANDARD_INPUT:
        raise ValueError(f"{file.format.title()} cannot be read from standard input. Give the file's name.")
    return (_parquet_batches if file.format == Format.PARQUET else _arrow_batches)(file.path, column, advance)


def shown(value: object) -> str:
    """The start of a table's value, for a message."""
    return "null" if value is None else f"{value!r:.60}"


@contextmanager
def open_parquet(path: Path) -> Iterator["pyarrow.parquet.ParquetFile"]:
    parquet = require("pyarrow.parquet", "arrow")
    with open(path, "rb") as file, _reporting_damage(path, "Parquet"):
        # Without a buffer size, a whole row group is read at once, and that can be the whole file.
        yield parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)


def parquet_column(path: Path, column: str, advance: Advance) -> Iterator["pyarrow.Array"]:
    return (batch.column(0) for batch in _parquet_batches(path, column, advance))


def _parquet_batches(path: Path, column: str | None, advance: Advance) -> Iterator["pyarrow.RecordBatch"]:
    with open_parquet(path) as file:
        _check_column(path, column, file.schema_arrow)
        bytes_a_row, n_rows = path.stat().st_size / max(file.metadata.num_rows, 1), 1
        for batch in file.iter_batches(
            n_rows, columns=None if column is None else [column], use_threads=False
        ):
            batch.validate(full=True)
            yield batch
            advance(bytes_a_row * len(batch))
            # Sizes on disk say little about compressed rows, so each read is sized by the one before it.
            fitting = len(batch) * texts.BATCH_CHARACTERS // (batch.get_total_buffer_size() + 1) + 1
            n_rows = min(fitting, 4 * n_rows, _MOST_ROWS_A_READ)
            file.reader.set_batch_size(n_rows)


def _arrow_batches(path: Path, column: str | None, advance: Advance) -> Iterator["pyarrow.RecordBatch"]:
    """Arrow has a file format, which Feather is, and a stream format, which `datasets` writes."""
    pa = require("pyarrow", "arrow")
    with open(path, "rb") as file, _reporting_damage(path, "Arrow"):
        is_stream, size = file.read(6) != b"ARROW1", path.stat().st_size
        # Mapped, because one record batch can be the whole file.
        source = pa.BufferReader(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else b"")
        reader = pa.ipc.open_stream(source) if is_stream else pa.ipc.open_file(source)
        _check_column(path, column, reader.schema)
        for batch in reader if is_stream else map(reader.get_batch, range(reader.num_record_batches)):
            wanted = batch if column is None else batch.select([column])
            wanted.validate(full=True)
            yield wanted
            advance(share := min(batch.get_total_buffer_size(), size))
            size -= share


def _check_column(path: Path, column: str | None, schema: "pyarrow.Schema") -> None:
    if column is not None and schema.names.count(column) != 1:
        how_many = "more than one" if column in schema.names else "no"
        advice = chat_advice(schema.names)
        raise ValueError(f"{path} has {how_many} column {column!r}; its columns are {schema.names}{advice}.")


@contextmanager
def _reporting_damage(path: Path, format_name: str) -> Iterator[None]:
    try:
        yield
    except (require("pyarrow", "arrow").ArrowException, OSError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not a readable {format_name} file: {error}") from None

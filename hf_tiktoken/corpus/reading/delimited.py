"""CSV and TSV files whose first row names the columns."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from hf_tiktoken._support.texts import in_batches
from hf_tiktoken._support.tokens import starts_of
from hf_tiktoken.corpus.columns import Texts, lengths_in_bytes
from hf_tiktoken.corpus.reading.blocks import LINE_FEED, NotTextError, TextBlock
from hf_tiktoken.corpus.reading.files import CorpusFile, Format, unpacked_suffix
from hf_tiktoken.corpus.reading.records import BadRecords, FileRecord

if TYPE_CHECKING:
    import pyarrow

# Without a limit, one unclosed quote would read the rest of the file into a cell, at four bytes a character.
MOST_CHARACTERS_A_CELL = 1 << 24
_QUOTE, _TAB = b'"\t'
_BOM = "\ufeff"
_ASK_ABOUT_QUOTES = (
    "If quotes are ordinary characters in this file, give --format tsv. If they enclose cells, give "
    "--format csv."
)


class _TableStyle(NamedTuple):
    """How a file's rows are written, as its header shows."""

    delimiter: str
    has_quoting: bool
    quoting_is_assumed: bool
    """Programs differ on whether a quote means anything between tabs, and the user has not said."""
    is_spaced: bool = False
    """A space follows each delimiter, as people type it."""
    names: tuple[str, ...] = ()
    header_cells: frozenset[str] = frozenset()
    """What the header's cells are read as if it comes again, as it does in files that were joined."""

    def parse(self, lines: Iterable[str]) -> Iterator[list[str]]:
        quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if self.has_quoting else csv.QUOTE_NONE
        return csv.reader(
            lines, delimiter=self.delimiter, quoting=quoting, skipinitialspace=self.is_spaced, strict=True
        )

    def find(self, column: str) -> list[int]:
        """The columns of this name. One in another letter case counts only if none is exact."""
        similar = [n for n, name in enumerate(self.names) if name.casefold() == column.strip().casefold()]
        return [n for n in similar if self.names[n] == column] or similar


def delimited_documents(
    file: CorpusFile, blocks: Iterator[TextBlock], column: str, bad: BadRecords
) -> Iterator[Texts]:
    """pyarrow reads until it meets a block that it might misread. Python reads from there to the end."""
    if (first := _first_filled(blocks)) is None:
        return
    style, unread = _read_header(file, first, column)
    if len(found := style.find(column)) > 1:
        raise ValueError(f"{first.name} has several columns named {column!r}. Rename all but one.")
    if not found:
        raise ValueError(
            f"{first.name}, line {first.first_line}: no column {column!r}. The first row must name the "
            f"columns; give --column one of {list(style.names[:20])!r:.400}."
        )
    while unread.suits_arrow() and not style.is_spaced:
        rows, rest = unread.split(_end_of_whole_rows(unread.content, style))
        if not rows.content or (texts := _read_with_arrow(rows.content, style, found[0])) is None:
            break
        yield texts
        following = next(blocks, None)
        unread = rest._replace(content=rest.content + following.content) if following else rest
    yield from in_batches(row[found[0]] for _, row in _rows(unread, blocks, style, bad))


def delimited_records(
    file: CorpusFile, blocks: Iterator[TextBlock], columns: Iterable[str], bad: BadRecords
) -> Iterator[FileRecord]:
    """Each row as a dict of strings, in which any of `columns` is spelled as it is there."""
    if (first := _first_filled(blocks)) is None:
        return
    style, unread = _read_header(file, first, None)
    spellings = {index: column for column in columns for index in style.find(column)}
    names = [spellings.get(index, name) for index, name in enumerate(style.names)]
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise ValueError(f"{first.name} has several columns named {repeated[0]!r}. Rename all but one.")
    for line, row in _rows(unread, blocks, style, bad):
        yield FileRecord(dict(zip(names, row, strict=True)), first.name, line)


def _first_filled(blocks: Iterator[TextBlock]) -> TextBlock | None:
    """The first block, from its first line that is not blank."""
    for block in blocks:
        if content := block.content.lstrip():
            blank = block.content[: -len(content)]
            return block.split(max(blank.rfind(b"\n"), blank.rfind(b"\r")) + 1)[1]
    return None


def _read_header(file: CorpusFile, block: TextBlock, column: str | None) -> tuple[_TableStyle, TextBlock]:
    """The style, and the block after the header.

    The delimiter is the one under which the header names `column`, or else has the most names.
    """
    csv.field_size_limit(MOST_CHARACTERS_A_CELL)
    has_quoting = file.format == Format.CSV
    delimiters = "\t,;|" if unpacked_suffix(file.path) == ".tsv" else ",\t;|"
    headers = []
    for delimiter in delimiters if has_quoting else "\t":
        style, lines = _TableStyle(delimiter, has_quoting, file.by_default and delimiter == "\t"), list[str]()
        with suppress(csv.Error):
            names = next(style.parse(_lines_of([block], lines)))
            if len(names) > 1 and all(name.startswith(" ") for name in names[1:]):
                style, lines = style._replace(is_spaced=True), []
                names = next(style.parse(_lines_of([block], lines)))
            # After a BOM, a quote no longer opens the cell.
            cells = frozenset(cell for name in names for cell in (name, _BOM + name, f'{_BOM}"{name}"'))
            style = style._replace(names=tuple(map(str.strip, names)), header_cells=cells)
            headers.append((style, len(_as_saved(lines))))
    if not headers:
        raise ValueError(f"{block.name}, line {block.first_line}: the header has a quote out of place.")
    named = [header for header in headers if column is not None and header[0].find(column)]
    style, size = max(named or headers, key=lambda header: len(header[0].names))
    header, rest = block.split(size)
    header.text()
    return style, rest


def _lines_of(blocks: Iterable[TextBlock], taken: list[str]) -> Iterator[str]:
    """The lines with their ends, each also added to `taken`. The caller checks that they are text."""
    for block in blocks:
        for line in io.TextIOWrapper(io.BytesIO(block.content), "utf-8", "surrogateescape", newline=""):
            taken.append(line)
            yield line


def _as_saved(lines: list[str]) -> bytes:
    return "".join(lines).encode(errors="surrogateescape")


def _rows(
    first: TextBlock, rest: Iterable[TextBlock], style: _TableStyle, bad: BadRecords
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is neither blank nor bad, with its first line."""
    is_all_text = True

    def checked(block: TextBlock) -> TextBlock:
        nonlocal is_all_text
        try:
            block.text()
        except NotTextError:
            is_all_text = False  # from here on, each row is checked
        return block

    lines: list[str] = []
    rows = style.parse(_lines_of(map(checked, chain([first], rest)), lines))
    line, n_columns, header_cells = first.first_line, len(style.names), style.header_cells
    while True:
        line += len(lines)
        lines.clear()
        try:
            if (row := next(rows, None)) is None:
                return
            if not is_all_text:
                TextBlock(_as_saved(lines), first.name, line, 0, first.saved_as).text()
        except NotTextError as error:
            bad.add(error)
            continue
        except csv.Error as error:
            # Either nothing shows where the next row starts, or the row is good and quotes are text in all.
            if len(lines) > 1 or _is_over_limit(error) or style.quoting_is_assumed:
                raise _invalid_row(first.name, line, error, style) from None
            bad.add(_invalid_row(first.name, line, error, style))
            continue
        if len(lines) > 1 and style.quoting_is_assumed and _are_rows_too(lines, n_columns):
            raise ValueError(
                f"{first.name}, lines {line} to {line + len(lines) - 1} are one row with a quoted cell, or "
                f"a row each. {_ASK_ABOUT_QUOTES}"
            )
        if len(row) == n_columns:
            if header_cells.issuperset(row) and _is_header(row, style, f"{first.name}, line {line}", bad):
                continue
            if n_columns == 1 or any(map(str.strip, row) if style.is_spaced else row):
                yield line, row
        elif any(map(str.strip, row)):
            bad.add(
                _invalid_row(first.name, line, f"{len(row)} cells, where the header has {n_columns}", style)
            )


def _is_header(row: list[str], style: _TableStyle, place: str, bad: BadRecords) -> bool:
    """Whether a row that holds only the columns' names is the header again."""
    names = tuple((cell[1:].strip('"') if cell.startswith(_BOM) else cell).strip() for cell in row)
    if sorted(names) != sorted(style.names):
        return False
    if names != style.names:
        raise ValueError(
            f"{place}: the header comes again with its columns in another order. If files were joined, give "
            "them separately."
        )
    if len(row) == 1 and not row[0].startswith(_BOM):
        bad.add(
            ValueError(
                f"{place}: {row[0]!r} is the header again, or a document. If files were joined, give them "
                "separately or give --skip-bad. Otherwise rename the column."
            )
        )
    return True


def _are_rows_too(lines: list[str], n_columns: int) -> bool:
    is_full = lines[-1].count("\t") == n_columns - 1  # this settles nearly every row
    return is_full and all(line.count("\t") == n_columns - 1 for line in lines if line.strip("\r\n"))


def _is_over_limit(cause: csv.Error | str) -> bool:
    return str(cause).startswith("field larger")


def _invalid_row(name: str, line: int, cause: csv.Error | str, style: _TableStyle) -> ValueError:
    if _is_over_limit(cause):
        cause = f"a cell is over the limit of {MOST_CHARACTERS_A_CELL:,} characters, or a quote is not closed"
    message = f"{name}, line {line}: not a valid row ({cause})."
    if style.has_quoting:
        message += (
            f" A cell with a quote, a line break or {style.delimiter!r} must be in quotes, with its own "
            "quotes doubled."
        )
    return ValueError(f"{message} {_ASK_ABOUT_QUOTES}" if style.quoting_is_assumed else message)


def _end_of_whole_rows(content: bytes, style: _TableStyle) -> int:
    """Where the last whole row ends; or 0 if the rows hold something that only Python would refuse."""
    padded = np.frombuffer(b"\n" + content + b"\n", np.uint8)
    quotes = np.flatnonzero(padded == _QUOTE) if style.has_quoting else np.zeros(0, np.int64)
    neighbours = np.concatenate([padded[quotes[0::2] - 1], padded[quotes[1::2] + 1]])
    if neighbours.tobytes().translate(None, f'{style.delimiter}"\r\n'.encode()):
        return 0
    line_ends = np.flatnonzero(padded[:-1] == LINE_FEED)
    ends_row = np.searchsorted(quotes, line_ends) % 2 == 0
    if style.quoting_is_assumed and not ends_row.all():
        # A row of several lines can only be mistaken if its first and last each have the tabs of a whole row.
        is_full = np.diff(np.searchsorted(np.flatnonzero(padded == _TAB), line_ends)) == len(style.names) - 1
        firsts, lasts = is_full[ends_row[:-1] & ~ends_row[1:]], is_full[ends_row[1:] & ~ends_row[:-1]]
        if (firsts[: len(lasts)] & lasts).any():
            return 0
    return int(line_ends[ends_row][-1])


def _read_with_arrow(content: bytes, style: _TableStyle, column: int) -> "Texts | None":
    import pyarrow as pa
    import pyarrow.csv

    names, quote = list(map(str, range(len(style.names)))), style.has_quoting and '"'
    try:
        texts = pyarrow.csv.read_csv(
            pa.BufferReader(b"\n" + content),  # or pyarrow would drop a U+FEFF that starts the first row
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content) + 2, column_names=names),
            pyarrow.csv.ParseOptions(delimiter=style.delimiter, quote_char=quote, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                include_columns=[names[column]], column_types={names[column]: "string"}
            ),
        ).column(0)
    except (pa.ArrowException, OverflowError):
        return None
    # Only its other cells can tell whether a row is a spreadsheet's blank one, or the header again.
    doubtful = [cell.encode() for cell in {"", *style.header_cells}]
    return None if any(_holds_any(chunk, doubtful) for chunk in texts.chunks) else texts


def _holds_any(strings: "pyarrow.Array", cells: list[bytes]) -> bool:
    """In NumPy, since importing pyarrow.compute would add 30 ms to the command."""
    lengths = lengths_in_bytes(strings)
    starts, content = starts_of(lengths), np.frombuffer(strings.buffers()[2], np.uint8)
    for cell in cells:
        places = starts[np.flatnonzero(lengths == len(cell))]
        for offset, byte in enumerate(cell):
            if len(places):
                places = places[content[places + offset] == byte]
        if len(places):
            return True
    return False

"""JSON files: a value on each line, values laid out over many lines, or one array of records."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from hf_tiktoken._support.texts import in_batches
from hf_tiktoken.corpus.columns import Texts
from hf_tiktoken.corpus.reading.blocks import Advance, TextBlock, after_last_line, no_progress, read_blocks
from hf_tiktoken.corpus.reading.records import BadRecords, FileRecord, chat_advice

_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff]|\Z")  # files that were joined with `cat` have a BOM each
_FIRST_LINE_AND_NEXT_CHARACTER = re.compile(rb"\s*([^\r\n]*)\s*(.?)")


def json_records(
    path: Path,
    text_encoding: str = "utf-8",
    advance: Advance = no_progress,
    bad: BadRecords | None = None,
    *,
    unpack_array: bool = True,
) -> Iterator[FileRecord]:
    """Each value of a JSON or JSON Lines file, whatever its name.

    With `unpack_array`, a file that starts with "[" is one array, whose items are the records. Without it,
    an array is a record, as a list of messages is.
    """
    return _records(
        _json_blocks(path, text_encoding, advance, unpack_array), unpack_array, bad or BadRecords()
    )


def json_records_in(text: str, name: str, *, unpack_array: bool = True) -> Iterator[FileRecord]:
    """`json_records` for the text of a file that has been read already, and is called `name` in messages."""
    return _records(iter([TextBlock(text.encode(), name, 1, text.count("\n"))]), unpack_array, BadRecords())


def json_documents(
    path: Path, column: str, text_encoding: str, advance: Advance, bad: BadRecords
) -> Iterator[Texts]:
    """The field `column` of each record. In an array, a string is itself a document."""
    records, line_blocks = _by_layout(_json_blocks(path, text_encoding, advance, True), True)
    yield from in_batches(_texts(records, column, bad))
    for block in line_blocks:
        texts = _read_with_arrow(block, column) if block.suits_arrow() else None
        yield list(_texts(_line_records(block, bad), column, bad)) if texts is None else texts


def _json_blocks(path: Path, text_encoding: str, advance: Advance, unpack_array: bool) -> Iterator[TextBlock]:
    opening = b""

    def find_end(chunk: bytes) -> int:
        nonlocal opening
        opening = opening or chunk.lstrip(b"\xef\xbb\xbf \t\r\n")[:1]
        # An array is often written on one line.
        return chunk.rfind(b",") + 1 if unpack_array and opening == b"[" else after_last_line(chunk)

    return read_blocks(path, text_encoding, advance, find_end)


def _records(blocks: Iterator[TextBlock], unpack_array: bool, bad: BadRecords) -> Iterator[FileRecord]:
    records, line_blocks = _by_layout(blocks, unpack_array)
    yield from records
    for block in line_blocks:
        yield from _line_records(block, bad)


def _by_layout(
    blocks: Iterator[TextBlock], unpack_array: bool
) -> tuple[Iterable[FileRecord], Iterable[TextBlock]]:
    """The blocks if they are JSON Lines, and otherwise their records. The other of the pair is empty."""
    first = next((block for block in blocks if block.content.strip()), None)
    if first is None:
        return (), ()
    line, following = next(_FIRST_LINE_AND_NEXT_CHARACTER.finditer(first.content)).groups()
    if unpack_array and line.startswith(b"["):
        return _JsonStream(first, blocks).items(), ()
    # An object can only go on in a "{" after one of these, so otherwise the first line is a damaged record.
    may_go_on = following != b"{" or line.rstrip().endswith((b"[", b",", b":"))
    if may_go_on and _is_unfinished(line.decode(errors="replace")):
        return _JsonStream(first, blocks).values(), ()
    return (), chain([first], blocks)


def _is_unfinished(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError) as error:
        return isinstance(error, json.JSONDecodeError) and error.pos >= len(text.rstrip())
    return False


def _line_records(block: TextBlock, bad: BadRecords) -> Iterator[FileRecord]:
    decode, name = json.JSONDecoder().decode, block.name
    for number, line in block.numbered_lines(bad):
        if (line := line.removeprefix("\ufeff")) and not line.isspace():
            try:
                yield FileRecord(decode(line), name, number)
            except (ValueError, RecursionError) as error:
                bad.add(ValueError(f"{name}, line {number}: {_invalid(error, with_column=True)}."))


def _invalid(error: Exception, *, with_column: bool = False) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({'nested too deeply' if isinstance(error, RecursionError) else error})"
    column = f" at column {error.colno}" if with_column else ""
    return f"not valid JSON ({error.msg.removesuffix(' at')}{column})"


def _texts(records: Iterable[FileRecord], column: str, bad: BadRecords) -> Iterator[str]:
    for record in records:
        value = record.value
        text = value.get(column) if isinstance(value, dict) else value if record.item else None
        if isinstance(text, str):
            yield text
        else:
            bad.add(ValueError(f"{record.place}: {_why_no_text(value, column)}."))


def _why_no_text(value: object, column: str) -> str:
    if not isinstance(value, dict):
        return f'expected an object such as {{"{column}": "..."}}'
    if column not in value:
        return f"no field {column!r}. Give --column one of {list(value)[:20]}{chat_advice(value)}"
    return f"{column!r} is {json.dumps(value[column]):.60}, not a string{chat_advice([column])}"


def _read_with_arrow(block: TextBlock, column: str) -> "Texts | None":
    """None leaves the block to Python, which reports an error by its line and takes a few more forms."""
    import pyarrow as pa
    import pyarrow.json

    if not block.content.startswith(b"{"):  # a first value of null crashes pyarrow 21 to 26
        return None
    try:
        texts = pyarrow.json.read_json(
            pa.BufferReader(block.content),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.content) + 1),
            pyarrow.json.ParseOptions(
                explicit_schema=pa.schema([(column, pa.string())]), unexpected_field_behavior="ignore"
            ),
        ).column(0)
        texts.validate(full=True)
    except (pa.ArrowException, OverflowError):
        return None
    # pyarrow pays no attention to line ends, and reads a missing field as null.
    is_one_a_line = len(texts) == block.n_line_ends + (not block.content.endswith((b"\n", b"\r")))
    return texts if is_one_a_line and not texts.null_count else None


class _JsonStream:
    """Reads JSON that pays no attention to line ends, holding only the text around the current value."""

    def __init__(self, first: TextBlock, rest: Iterable[TextBlock]) -> None:
        self._name, self._line, self._blocks = first.name, first.first_line, chain([first], rest)
        self._text, self._position, self._counted_to = "", 0, 0
        self._decode = json.JSONDecoder().raw_decode

    def values(self) -> Iterator[FileRecord]:
        """The values that follow each other in the file."""
        while self._peek():
            yield self._next_record(0)

    def items(self) -> Iterator[FileRecord]:
        """The items of the one array that the file is."""
        self._take("[")
        number, is_open = 0, self._peek() != "]" or not self._take("]")
        while is_open:
            self._peek()
            yield self._next_record(number := number + 1)
            is_open = self._take(",]") == ","
        if self._peek():
            raise self._error("more follows the array. The file must be one array, or an object a line")

    def _next_record(self, item: int) -> FileRecord:
        start = self._current_line()
        while True:
            try:
                value, self._position = self._decode(self._text, self._position)
                return FileRecord(value, self._name, start, item)
            except json.JSONDecodeError as error:
                # Blocks end with a comma or a line, so a value that is only incomplete fails in a string or
                # at the end.
                is_cut_off = error.msg.startswith("Unterminated") or error.pos >= len(self._text) - 1
                if not (is_cut_off and self._read_more()):
                    self._position = error.pos
                    # A missing bracket is only noticed on a later line.
                    since = f", in the value that starts on line {start}" * (start < self._current_line())
                    raise self._error(_invalid(error) + since) from None
            except (ValueError, RecursionError) as error:
                raise self._error(_invalid(error)) from None

    def _peek(self) -> str:
        """The next character that is not white space, or "" at the end of the file."""
        while found := _NOT_SPACE.search(self._text, self._position):
            self._position = found.start()
            if character := found[0]:
                return character
            if not self._read_more():
                break
        return ""

    def _take(self, expected: str) -> str:
        found = "," if self._text.startswith(",", self._position) else self._peek()
        if not found or found not in expected:
            raise self._error(f"not valid JSON (expected {' or '.join(map(repr, expected))})")
        self._position += 1
        return found

    def _current_line(self) -> int:
        self._line += self._text.count("\n", self._counted_to, self._position)
        self._counted_to = self._position
        return self._line

    def _read_more(self) -> bool:
        """At least doubles the unread text, so that a very long value is not parsed over and over."""
        parts, added = [self._text[self._position :]], 0
        for block in self._blocks:
            parts.append(block.text())
            if (added := added + len(parts[-1])) >= len(parts[0]):
                break
        if added:
            self._current_line()
            self._text, self._position, self._counted_to = "".join(parts), 0, 0
        return added > 0

    def _error(self, problem: str) -> ValueError:
        return ValueError(f"{self._name}, line {self._current_line()}: {problem}.")

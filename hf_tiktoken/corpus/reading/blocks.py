"""A file or standard input as text, whatever its compression and encoding, in blocks that know their line."""

import codecs
import importlib
import io
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np

from hf_tiktoken._support import texts
from hf_tiktoken._support.extras import require
from hf_tiktoken.corpus.reading.records import BadRecords

if TYPE_CHECKING:
    from bz2 import BZ2Decompressor
    from lzma import LZMADecompressor

    from _typeshed import WriteableBuffer

Advance = Callable[[float], None]
"""Is told how many more bytes of a file have been read, for a progress bar."""

STANDARD_INPUT = Path("-")
LINE_FEED = ord("\n")
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd")
# Python reads about this much in the time that importing pyarrow takes.
ARROW_FROM_BYTES = 1 << 20
_PACKED_BYTES_A_READ = 1 << 15
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class NotTextError(ValueError):
    """An input is binary, or is text in another encoding. `problem` is the message without its advice."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.problem = problem

    def __str__(self) -> str:
        return (
            f"{self.problem}. If it is text, name its encoding with --text-encoding (such as utf-16, "
            "utf-16le, gb18030, cp932 or cp1252). If it is compressed, unpack it."
        )


def name_of(path: Path) -> str:
    """What to call an input in a message."""
    return "standard input" if path == STANDARD_INPUT else str(path)


def size_of(path: Path) -> int:
    """An input's size in bytes, or 0 for standard input and pipes."""
    return 0 if path == STANDARD_INPUT else path.stat().st_size


def no_progress(n_bytes: float) -> None:
    """The `Advance` of a caller that shows no progress."""


def read_text(path: Path, text_encoding: str = "utf-8") -> str:
    """The whole of a file, or of standard input for "-": unpacked, without its BOM, with its own line ends.

    Raises:
        NotTextError: At a NUL, or at bytes that `text_encoding` does not allow.
    """
    return "".join(stream_text(path, text_encoding))


def stream_text(path: Path, text_encoding: str = "utf-8", advance: Advance = no_progress) -> Iterator[str]:
    """What `read_text` gives, in parts of a few megabytes that may end anywhere in a line."""
    return map(TextBlock.text, read_blocks(path, text_encoding, advance, _after_last_character))


class TextBlock(NamedTuple):
    """A stretch of a file, as UTF-8 that ends at a whole character. Only `text` checks that it is text."""

    content: bytes
    name: str
    first_line: int
    n_line_ends: int
    saved_as: str = "utf-8"

    def text(self) -> str:
        try:
            # NUL is valid UTF-8, so UTF-16 and many binary formats would otherwise pass for text.
            if (position := self.content.find(b"\0")) < 0:
                return self.content.decode()
            cause = ": it holds NUL bytes"
        except UnicodeDecodeError as error:
            position, cause = error.start, ""
        raise NotTextError(f"{self.name}, line {self.line_at(position)}: not {self.saved_as} text{cause}")

    def line_at(self, position: int) -> int:
        return self.first_line + count_line_ends(self.content[:position])

    def split(self, position: int) -> tuple["TextBlock", "TextBlock"]:
        before, after = self.content[:position], self.content[position:]
        n_before = count_line_ends(before)
        return (
            TextBlock(before, self.name, self.first_line, n_before, self.saved_as),
            TextBlock(after, self.name, self.first_line + n_before, count_line_ends(after), self.saved_as),
        )

    def lines(self) -> list[str]:
        """The lines without their ends. Unlike `str.splitlines`, only CR and LF end a line."""
        text = self.text()
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        return text.removesuffix("\n").split("\n")

    def numbered_lines(self, bad: BadRecords) -> Iterator[tuple[int, str]]:
        """The lines that are text, with their numbers. The others go to `bad`."""
        try:
            yield from enumerate(self.lines(), self.first_line)
        except NotTextError:
            for number, line in enumerate(self.content.splitlines(), self.first_line):
                try:
                    yield number, TextBlock(line, self.name, number, 0, self.saved_as).text()
                except NotTextError as error:
                    bad.add(error)

    def suits_arrow(self) -> bool:
        """Whether pyarrow is installed and would pay. It does not refuse NUL, so Python gets those blocks."""
        if len(self.content) >= ARROW_FROM_BYTES and b"\0" not in self.content:
            with suppress(ImportError):
                return bool(importlib.import_module("pyarrow"))
        return False


def count_line_ends(content: bytes) -> int:
    feeds = int(np.count_nonzero(np.frombuffer(content, np.uint8) == LINE_FEED))
    return feeds + content.count(b"\r") - content.count(b"\r\n") if b"\r" in content else feeds


def after_last_line(chunk: bytes) -> int:
    """Where the chunk's last whole line ends, or 0. A final CR may yet be followed by its LF."""
    return chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1


def _after_last_character(chunk: bytes) -> int:
    if chunk[-1:].isascii():
        return len(chunk.removesuffix(b"\r"))
    return max(len(chunk.rstrip(_CONTINUATION_BYTES)) - 1, 0)


def read_blocks(
    path: Path, text_encoding: str, advance: Advance, find_end: Callable[[bytes], int] = after_last_line
) -> Iterator[TextBlock]:
    """The file without its BOM, in blocks of a few megabytes. None of them is empty.

    `find_end` gives the last place in a chunk of the file where a block may end, or 0 if there is none.
    """
    name, line = name_of(path), 1
    # Larger buffers come fresh from the system each time, which is slow.
    chunks = read_chunks(path, texts.BATCH_CHARACTERS // 2, advance)
    if codec_name(text_encoding) not in ("utf-8", "utf-8-sig"):
        chunks = _as_utf8(chunks, name, text_encoding)
    for number, content in enumerate(_recut(chunks, find_end)):
        if number == 0 and not (content := content.removeprefix(codecs.BOM_UTF8)):
            continue
        yield TextBlock(content, name, line, n_line_ends := count_line_ends(content), text_encoding)
        line += n_line_ends


def codec_name(text_encoding: str) -> str:
    """Python's own name for an encoding of text. Raises ValueError if it knows none."""
    try:
        "a".encode(text_encoding)  # also refuses codecs that are not for text, such as base64
    except LookupError:
        raise ValueError(
            f"--text-encoding {text_encoding} is not a text encoding. Use one such as utf-8, utf-16 or "
            "gb18030; the tokenizer is chosen with --encoding."
        ) from None
    return codecs.lookup(text_encoding).name


def _recut(chunks: Iterable[bytes], find_end: Callable[[bytes], int]) -> Iterator[bytes]:
    held: list[bytes | memoryview] = []
    for chunk in chunks:
        if end := find_end(chunk):
            content, held = b"".join([*held, memoryview(chunk)[:end]]), [chunk[end:]]
            yield content
        else:
            held.append(chunk)
    content, held = b"".join(held), []
    if content:
        yield content


def _as_utf8(chunks: Iterator[bytes], name: str, text_encoding: str) -> Iterator[bytes]:
    try:
        yield from (text.encode() for text in codecs.iterdecode(chunks, text_encoding))
    except UnicodeError:
        raise NotTextError(f"{name} is not {text_encoding} text") from None


def read_chunks(path: Path, size: int, advance: Advance = no_progress) -> Iterator[bytes]:
    """The bytes of a file or of standard input, unpacked, `size` at a time."""
    suffix, reported = path.suffix.lower(), 0
    with ExitStack() as cleanup:
        if path == STANDARD_INPUT:
            file = stream = _standard_input()
        else:
            file = stream = opened = cleanup.enter_context(open(path, "rb"))
            if suffix in COMPRESSED_SUFFIXES:
                stream = cleanup.enter_context(_unpacked(opened, suffix))
        while True:
            try:
                chunk = stream.read(size)
            except Exception as error:  # each decompressor has exceptions of its own
                if stream is file:
                    raise
                raise ValueError(f"{path} is not a whole {suffix} file: {error}") from None
            if not chunk:
                return
            position = file.tell() if file.seekable() else 0
            advance(position - reported)
            reported = position
            yield chunk
            if len(chunk) < size and file.isatty():
                return  # another read would wait for a second Ctrl-D


def _standard_input() -> BinaryIO:
    if sys.stdin.isatty():
        print("Reading standard input. End it with Ctrl-D (Ctrl-Z and Enter on Windows).", file=sys.stderr)
    return sys.stdin.buffer


def _unpacked(file: io.BufferedReader, suffix: str) -> BinaryIO:
    if not file.peek(1):  # gzip would take this, the result of a failed download, for an empty text
        raise ValueError(f"{file.name} is not a whole {suffix} file: it has 0 bytes.")
    if suffix == ".gz":
        return importlib.import_module("gzip").open(file)
    if suffix == ".bz2":
        return io.BufferedReader(_AllStreams(file, importlib.import_module("bz2").BZ2Decompressor))
    if suffix == ".xz":
        return io.BufferedReader(_AllStreams(file, importlib.import_module("lzma").LZMADecompressor))
    zstd = require("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd", "arrow")
    # Large dumps are made with `zstd --long=31`, whose window is refused by default.
    window = zstd.DecompressionParameter.window_log_max
    return zstd.open(file, options={window: window.bounds()[1]})


class _AllStreams(io.RawIOBase):
    """Unpacks streams that follow each other, as pbzip2 and `cat` leave them.

    `bz2.open` and `lzma.open` end without an error at padding, or at damage near the start of a later stream.
    """

    def __init__(self, file: BinaryIO, new_stream: "type[BZ2Decompressor | LZMADecompressor]") -> None:
        self._file, self._new_stream, self._stream = file, new_stream, new_stream()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        room, unpacked = memoryview(buffer), b""
        while not unpacked:
            packed = b""
            if self._stream.eof:
                packed = self._stream.unused_data
                while not (packed := packed.lstrip(b"\0")):
                    if not (packed := self._file.read(_PACKED_BYTES_A_READ)):
                        return 0
                self._stream = self._new_stream()
            elif self._stream.needs_input and not (packed := self._file.read(_PACKED_BYTES_A_READ)):
                raise EOFError("it is cut short")
            unpacked = self._stream.decompress(packed, len(room))
        room[: len(unpacked)] = unpacked
        return len(unpacked)

"""Reading a file or standard input as text. A path of None or "-" means standard input."""

import codecs
import io
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

from hf_tiktoken.cli.options import DEFAULT_TEXT_ENCODING
from hf_tiktoken.cli.output import note

STANDARD_INPUT = Path("-")
BLOCK_CHARACTERS = 1 << 20


def name_of(path: Path | None) -> str:
    """What to call an input in a message."""
    return "standard input" if path in (None, STANDARD_INPUT) else str(path)


def size_of(path: Path | None) -> int:
    """An input's size in bytes, or 0 for standard input and pipes."""
    return 0 if path is None or path == STANDARD_INPUT else path.stat().st_size


@contextmanager
def open_text(path: Path | None, text_encoding: str = DEFAULT_TEXT_ENCODING) -> Iterator[TextIO]:
    """Open an input with its BOM dropped and its line ends kept."""
    with ExitStack() as cleanup:
        if path is None or path == STANDARD_INPUT:
            if sys.stdin.isatty():
                note("Reading standard input. End it with Ctrl-D (Ctrl-Z and Enter on Windows).")
            binary = sys.stdin.buffer
        else:
            binary = cleanup.enter_context(open(path, "rb"))
        stream = io.TextIOWrapper(binary, _codec(text_encoding), newline="")
        cleanup.callback(stream.detach)  # or it would close standard input
        try:
            yield stream
        except UnicodeError as error:
            if isinstance(error, UnicodeEncodeError):
                raise
            raise ValueError(
                f"{name_of(path)} is not {text_encoding} text. If it is text, name its encoding with "
                "--text-encoding (such as utf-16, gb18030, cp932 or cp1252). If it is compressed, unpack it."
            ) from error


def read_text(path: Path | None, text_encoding: str = DEFAULT_TEXT_ENCODING) -> str:
    """The whole of an input."""
    with open_text(path, text_encoding) as stream:
        return stream.read()


def read_blocks(
    path: Path | None,
    text_encoding: str = DEFAULT_TEXT_ENCODING,
    advance: Callable[[float], None] = lambda n_bytes: None,
) -> Iterator[str]:
    """An input in blocks that may end anywhere in a line. `advance` is told of the bytes read from a file."""
    with open_text(path, text_encoding) as stream:
        reported = 0
        while block := stream.read(BLOCK_CHARACTERS):
            yield block
            position = stream.buffer.tell() if stream.seekable() else 0
            advance(position - reported)
            reported = position


def _codec(text_encoding: str) -> str:
    try:
        "a".encode(text_encoding)  # also refuses codecs that are not for text, such as base64
    except LookupError:
        raise ValueError(
            f"--text-encoding {text_encoding} is not a text encoding. Use one such as utf-8, utf-16 or "
            "gb18030; the tokenizer is chosen with --encoding."
        ) from None
    return "utf-8-sig" if codecs.lookup(text_encoding).name == "utf-8" else text_encoding


def files_under(path: Path) -> Iterator[Path]:
    """`path` itself, or a folder's files at any depth in order of name, without hidden ones such as .git."""
    if path == STANDARD_INPUT or not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        # A link to a folder could lead in a circle, and a pipe or socket would never end.
        if not child.name.startswith(".") and (
            child.is_file() or (child.is_dir() and not child.is_symlink())
        ):
            yield from files_under(child)

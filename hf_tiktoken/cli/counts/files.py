"""Counting whole files, and the files of folders."""

import codecs
import glob
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from hf_tiktoken._support.text_files import STANDARD_INPUT, NotTextError, name_of, size_of
from hf_tiktoken.cli import inputs
from hf_tiktoken.cli.counts.result import Result
from hf_tiktoken.cli.output import note, progress, report
from hf_tiktoken.corpus.reading import blocks
from hf_tiktoken.corpus.reading.files import Format, format_of
from hf_tiktoken.corpus.reading.folders import IgnorePatterns, files_under, is_excluded
from hf_tiktoken.engine import Encoder
from hf_tiktoken.tools.counting import count_streams

_TWO_JSON_LINES = re.compile(r'\s*\{"[^\n]*\}\s*\n\{"')
_JSON_LINES_SUFFIXES = {".jsonl", ".ndjson"}
_NAMES_IN_A_NOTE = 3
_BYTES_TO_INSPECT = 8000
_CONTROL_BYTE = re.compile(rb"[\x00-\x06\x0e-\x1a\x1c-\x1f]")  # all but bell, backspace, escape and spacing
_WIDE_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)  # UTF-32LE's starts as the first


def find_text_files(
    paths: list[Path], exclude: IgnorePatterns | None, use_gitignore: bool
) -> dict[Path, bool]:
    """The files that `paths` stand for, each once, and for each whether the user named it."""
    spellings: dict[str, Path] = {}
    files: dict[Path, bool] = {}
    for path in (match for given in paths for match in _matches(given)):
        if path != STANDARD_INPUT and path.is_dir():
            found = dict.fromkeys(files_under(path, exclude, use_gitignore), False)
        else:
            found = {} if is_excluded(path, exclude) else {path: True}
        for file, is_named in found.items():
            first = spellings.setdefault(os.path.abspath(file), file)
            files[first] = is_named or files.get(first, False)
    return files


def _matches(path: Path) -> list[Path]:
    """What a shell would make of a glob, since those of Windows leave it to the program."""
    if path == STANDARD_INPUT or path.exists():
        return [path]
    return sorted(map(Path, glob.glob(str(path), recursive=True))) or [path]


def count_files(encoder: Encoder, files: dict[Path, bool], text_encoding: str) -> Result:
    """Count each file as one text. Only a binary file in a folder is passed over without an error."""
    errors: dict[Path, Exception] = {}
    json_lines: list[Path] = []

    def read(file: Path, advance: Callable[[float], None]) -> Iterator[str]:
        try:
            for number, block in enumerate(_blocks_of(file, files[file], text_encoding, advance)):
                if number == 0 and (_is_named_as_json_lines(file) or _TWO_JSON_LINES.match(block)):
                    json_lines.append(file)
                yield block
        except (ValueError, OSError) as error:  # one such file should not cost the counts of the others
            errors[file] = error

    with progress("Counting", sum(map(size_of, files))) as advance:
        counts = count_streams(encoder, (read(file, advance) for file in files))
    rows = [(file, tokens) for file, tokens in zip(files, counts, strict=True) if file not in errors]
    binary = [
        file
        for file, error in errors.items()
        if isinstance(error, NotTextError) and not files[file] and _is_binary(file)
    ]
    for file in binary:
        del errors[file]
    if errors and not rows:
        raise next(iter(errors.values()))
    for error in errors.values():
        report(error)
    if binary:
        note(f"Passed over {_some(binary)} as binary.")
    if json_lines:
        note(f"Counted the JSON Lines syntax too, in {_some(json_lines)}. For the text alone, give --column.")
    return {
        "tokens": sum(tokens for _, tokens in rows),
        "files": [{"path": str(file), "tokens": tokens} for file, tokens in rows],
        "unread": [str(file) for file in errors],
        "skipped": [str(file) for file in binary],
    }


def _blocks_of(
    file: Path, is_named: bool, text_encoding: str, advance: Callable[[float], None]
) -> Iterator[str]:
    if is_named and format_of(file) in (Format.PARQUET, Format.ARROW):
        raise ValueError(f"{file} is a table. Name the column to count, such as --column text.")
    if is_named and file.suffix.lower() in blocks.DECOMPRESSORS:
        return (block.text() for block in blocks.read_blocks(file, text_encoding, advance))
    return inputs.read_blocks(file, text_encoding, advance)


def _is_binary(file: Path) -> bool:
    """Whether a file that could not be decoded is no text in another encoding either."""
    with file.open("rb") as stream:
        start = stream.read(_BYTES_TO_INSPECT)
    return start.startswith(b"%PDF") or bool(_CONTROL_BYTE.search(start) and not start.startswith(_WIDE_BOMS))


def _is_named_as_json_lines(file: Path) -> bool:
    return any(suffix.lower() in _JSON_LINES_SUFFIXES for suffix in file.suffixes)


def _some(files: list[Path]) -> str:
    """Such as "5 files (a.png, b.png, c.png, ...)"."""
    names = [*map(name_of, files[:_NAMES_IN_A_NOTE]), *["..."] * (len(files) > _NAMES_IN_A_NOTE)]
    return f"{len(files):,} {'file' if len(files) == 1 else 'files'} ({', '.join(names)})"

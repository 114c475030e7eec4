"""From the files, folders and globs that a user names to a list of files and their formats."""

import codecs
import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path, PurePath
from typing import NamedTuple

from hf_tiktoken.corpus.reading.blocks import (
    COMPRESSED_SUFFIXES,
    STANDARD_INPUT,
    codec_name,
    name_of,
    read_chunks,
)

# What the Hub, `datasets` and Spark keep beside a corpus's own files. `Dataset.map` leaves a copy of the
# documents there, as a cache.
_SIDE_FILE = re.compile(
    r"(readme|license)(\.(md|txt))?|(dataset_infos?|dataset_dict|state)\.json|_success|_(common_)?metadata"
    r"|cache-[0-9a-f]{16}(_[0-9]+_of_[0-9]+)?\.arrow",
    re.IGNORECASE,
)
_NAMES_IN_A_NOTE = 3
_BYTES_TO_INSPECT = 8000
# All control characters but bell, backspace, escape and spacing.
_CONTROL_BYTES = bytes([*range(0x07), *range(0x0E, 0x1B), *range(0x1C, 0x20)])
_WIDE_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)  # UTF-32LE's starts as the first


class Format(StrEnum):
    """What a document is: a line (text), a file (whole), or one field of a record (the rest)."""

    TEXT = "text"
    WHOLE = "whole"
    JSONL = "jsonl"
    CSV = "csv"
    TSV = "tsv"
    """Cells between tabs, in which a quote is an ordinary character."""
    PARQUET = "parquet"
    ARROW = "arrow"


_FORMATS = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), Format.JSONL),
    **dict.fromkeys((".csv", ".tsv"), Format.CSV),
    **dict.fromkeys((".parquet", ".pq"), Format.PARQUET),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), Format.ARROW),
}


class CorpusFile(NamedTuple):
    """One input. `by_default` says that its format comes from its name, and not from the user."""

    path: Path
    format: Format
    by_default: bool = False

    @property
    def has_columns(self) -> bool:
        return self.format not in (Format.TEXT, Format.WHOLE)

    @property
    def is_lines_by_default(self) -> bool:
        """Whether each line is taken for a document, though the file might as well be one, such as a book."""
        return self.by_default and self.format == Format.TEXT


def unpacked_suffix(path: Path) -> str:
    """The suffix in lower case, without that of any compression: ".jsonl" for `a.JSONL.gz`."""
    return (Path(path.stem) if path.suffix.lower() in COMPRESSED_SUFFIXES else path).suffix.lower()


def format_of(path: Path) -> Format | None:
    """The format of records that a file's name gives, or None."""
    return _FORMATS.get(unpacked_suffix(path))


def find_files(
    paths: Iterable[Path],
    format: Format | None = None,
    note: Callable[[str], None] = lambda message: None,
    *,
    text_encoding: str = "utf-8",
    exclude: Sequence[str] = (),
    use_gitignore: bool = False,
    binary: list[Path] | None = None,
) -> list[CorpusFile]:
    """The files of `list_files` with their formats, but without a folder's binary files and side files.

    Args:
        paths: Files, folders, globs, or "-" for standard input.
        format: The format of every file. By default the name decides. Of plain text, a pipe and a named
            `.txt` file have a document on each line, and any other file is one document.
        note: Is told of the files that were left out.
        text_encoding: How text is saved, which tells it from binary files.
        exclude: As for `list_files`.
        use_gitignore: As for `list_files`.
        binary: A list to which the binary files are added.

    Raises:
        ValueError: If a folder or glob has no files, or a folder mixes formats and `format` is None.
    """
    codec = codec_name(text_encoding)
    groups: dict[Path, list[CorpusFile]] = {}
    passed_over = []
    for path, folder in list_files(paths, note, exclude=exclude, use_gitignore=use_gitignore).items():
        file = CorpusFile(path, format or _default_format(path, is_named=folder is None), format is None)
        # In a corpus, a .txt file that holds no text is damaged data, which must be reported.
        must_be_text = file.has_columns or (not use_gitignore and unpacked_suffix(path) == ".txt")
        if folder and not must_be_text and _is_binary(path, codec):
            passed_over.append(path)
        else:
            groups.setdefault(folder or path, []).append(file)
    if passed_over and not (groups or use_gitignore):
        raise ValueError(
            f"Found no text, only {some_files(passed_over)}. Give --format for tables, or --text-encoding."
        )
    if passed_over:
        note(f"Passed over {some_files(passed_over)} as binary.")
    if binary is not None:
        binary += passed_over
    return [file for folder, files in groups.items() for file in _of_one_format(folder, files, note)]


def list_files(
    paths: Iterable[Path],
    note: Callable[[str], None] = lambda message: None,
    *,
    exclude: Sequence[str] = (),
    use_gitignore: bool = False,
) -> dict[Path, Path | None]:
    """Each file that `paths` stand for, once, with the folder that it was found in, or None if it was named.

    A glob names what it would in a shell. A folder gives its files at any depth, in order of name, without
    hidden ones and, with `use_gitignore`, those that Git ignores. `exclude` holds .gitignore patterns.
    `note` is told of links to folders, which are not followed.
    """
    excluded = IgnorePatterns(line.removeprefix("./") for line in exclude) if exclude else None
    spellings: dict[str, Path] = {}
    found: dict[Path, Path | None] = {}
    for given in paths:
        n_files = 0
        for path in _matches(given):
            is_folder = path != STANDARD_INPUT and path.is_dir()
            files = [] if is_excluded(path, excluded) else [path]
            for file in files_under(path, excluded, use_gitignore) if is_folder else files:
                if is_folder and not use_gitignore and file.is_dir():
                    note(f"Passed over {file}, a link to a folder. Name it to read it.")
                    continue
                n_files += 1
                first = spellings.setdefault(os.path.abspath(file), file)
                found[first] = found.get(first, path) if is_folder else None
        if not (n_files or ((exclude or use_gitignore) and _matches(given))):
            raise ValueError(f"Found no files in {given}.")
    return found


def some_files(files: Sequence[Path]) -> str:
    """Such as "5 files (a.png, b.png, c.png, ...)"."""
    names = [*map(name_of, files[:_NAMES_IN_A_NOTE]), *["..."] * (len(files) > _NAMES_IN_A_NOTE)]
    return f"{len(files):,} {'file' if len(files) == 1 else 'files'} ({', '.join(names)})"


def _matches(path: Path) -> list[Path]:
    """What a shell would make of a glob, since those of Windows leave it to the program."""
    if not re.search(r"[*?[]", str(path)) or os.path.exists(path):
        return [path]
    matches = set(map(Path, glob.glob(str(path), recursive=True)))
    # `docs/**` matches a folder and all that is in it. The folder stands for the rest.
    # Paths themselves sort without regard to case on Windows, which would give another corpus there.
    return sorted((match for match in matches if match.parent not in matches), key=lambda match: match.parts)


def _default_format(path: Path, *, is_named: bool) -> Format:
    is_stream = is_named and (path == STANDARD_INPUT or not path.is_file())
    is_lines = is_stream or (is_named and unpacked_suffix(path) == ".txt")
    return format_of(path) or (Format.TEXT if is_lines else Format.WHOLE)


def _is_binary(path: Path, codec: str) -> bool:
    """Whether a file is no text in any encoding. Text in an unexpected one must be reported, not dropped."""
    try:
        start = next(read_chunks(path, _BYTES_TO_INSPECT), b"")
    except (OSError, ValueError, ImportError):
        return False  # reading it will say what is wrong
    if start.startswith(b"%PDF-"):
        return True
    if start.startswith(_WIDE_BOMS) or len(start.translate(None, _CONTROL_BYTES)) == len(start):
        return False
    with suppress(UnicodeError):
        return "\0" in codecs.getincrementaldecoder(codec)().decode(start)
    return True


def _of_one_format(folder: Path, files: list[CorpusFile], note: Callable[[str], None]) -> list[CorpusFile]:
    kept = [file for file in files if not _SIDE_FILE.fullmatch(file.path.name)]
    if not any(file.has_columns for file in kept):
        kept = files
    examples = {file.format: file.path for file in kept}
    if len(examples) > 1:
        first, second, *_ = examples.values()
        pattern = os.path.join(folder, "**", "*" + first.suffix)
        raise ValueError(
            f"{folder} mixes formats, such as {first} and {second}. Choose its files with a glob such as "
            f"'{pattern}', or read them all in one way, such as with --format whole."
        )
    if left_out := sorted({file.path.name for file in set(files) - set(kept)}):
        note(f"Left out of {folder}: {', '.join(left_out)}.")
    return kept


class IgnorePatterns:
    """Lines in the syntax of .gitignore, for the paths that start with `prefix`."""

    def __init__(self, lines: Iterable[str], prefix: str = "") -> None:
        from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

        self._prefix = prefix
        self._last_first = []
        for line in reversed(list(lines)):
            with suppress(ValueError):  # Git passes over a malformed line too
                pattern = GitIgnoreBasicPattern(line)
                if pattern.regex and pattern.include is not None:
                    self._last_first.append((pattern.regex.search, pattern.include, _depth_of(line)))

    def verdict(self, path: str) -> bool | None:
        """True to leave a path out, False to keep it, None if no line is about it. A folder ends in "/"."""
        # pathspec also matches all that is inside a matching folder, so "!*/" would bring back every
        # file. Git tries each line on the entry alone, and the checks of depth do the same.
        path = path.removeprefix(self._prefix)
        name, depth = path[path.rfind("/", 0, -1) + 1 :], path.count("/", 0, -1) + 1
        for search, leave_out, wanted_depth in self._last_first:
            if search(name) if wanted_depth == 0 else (wanted_depth in (depth, None) and search(path)):
                return leave_out
        return None


def _depth_of(line: str) -> int | None:
    """How many parts a path that the line matches has: 0 if it matches names, None if any number."""
    line = line.removeprefix("!").rstrip().removesuffix("/")
    if "/" not in line:
        return 0
    return None if "**" in line else line.removeprefix("/").count("/") + 1


def is_excluded(file: Path, exclude: IgnorePatterns | None) -> bool:
    """Whether --exclude matches a file's path as it is printed, or one of the folders in that path."""
    paths = [file.as_posix(), *map(_as_prefix, file.parents[:-1])]
    return exclude is not None and any(map(exclude.verdict, paths))


def files_under(folder: Path, exclude: IgnorePatterns | None, use_gitignore: bool) -> Iterator[Path]:
    """A folder's files at any depth, in order of name. Outside a repository, links to folders are among them.

    `exclude` is tried on each path as it is printed, and on its part below `folder`.
    """
    top = _as_prefix(folder.resolve())

    def walk(shown: Path, prefix: str, ignores: Sequence[IgnorePatterns]) -> Iterator[Path]:
        if use_gitignore:
            ignores = [*ignores, *_read(shown / ".gitignore", prefix)]
        with os.scandir(shown) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            # A link to a folder could lead in a circle, and a pipe or socket would never end. Such a
            # link or a broken one may be missing data, to be reported; in a repository it is only a link.
            is_folder = entry.is_dir(follow_symlinks=False)
            is_file = entry.is_file() or (not use_gitignore and (entry.is_dir() or not os.path.exists(entry)))
            if entry.name.startswith(".") or not (is_folder or is_file):
                continue
            path, ending = shown / entry.name, "/" * is_folder
            whole = prefix + entry.name + ending
            if _is_ignored(whole, ignores) or (
                exclude
                and (exclude.verdict(whole.removeprefix(top)) or exclude.verdict(path.as_posix() + ending))
            ):
                continue
            yield from walk(path, whole, ignores) if is_folder else [path]

    above = _ignores_above(folder.resolve()) if use_gitignore else []
    # A folder that the user names is wanted, even if Git ignores it.
    return walk(folder, top, [] if _is_ignored(top, above) else above)


def _is_ignored(path: str, ignores: Sequence[IgnorePatterns]) -> bool:
    verdicts = (patterns.verdict(path) for patterns in reversed(ignores))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _ignores_above(folder: Path) -> list[IgnorePatterns]:
    """The rules that a folder inherits from the repository that it is in, outermost first."""
    root = next((path for path in (folder, *folder.parents) if os.path.exists(path / ".git")), None)
    if root is None:
        return []
    ignores = _read(root / ".git/info/exclude", _as_prefix(root))
    for parent in reversed(folder.parents):
        if parent.is_relative_to(root):
            ignores += _read(parent / ".gitignore", _as_prefix(parent))
    return ignores


def _read(file: Path, prefix: str) -> list[IgnorePatterns]:
    if not file.is_file():
        return []
    return [IgnorePatterns(file.read_text("utf-8-sig", "surrogateescape").split("\n"), prefix)]


def _as_prefix(folder: PurePath) -> str:
    return folder.as_posix().removesuffix("/") + "/"

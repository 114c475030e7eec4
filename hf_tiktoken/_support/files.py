"""Writing files so that a full disk or a kill leaves earlier output whole."""

import errno
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def scratch_folder(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder inside `folder`, and remove it afterwards.

    The user never sees that folder, so an OSError names the place that its file was meant for.
    """
    scratch = folder.absolute() / f".{os.urandom(5).hex()}.partial"
    try:
        # On Windows a private folder would make its files private, even after they have left it.
        scratch.mkdir(0o777 if sys.platform == "win32" else 0o700)
    except OSError as error:
        error.filename = os.fspath(folder)
        raise
    try:
        yield scratch
    except OSError as error:
        if isinstance(error.filename, str) and Path(error.filename).is_relative_to(scratch):
            error.filename = os.fspath(folder / Path(error.filename).relative_to(scratch))
            error.filename2 = None
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def require_replaceable(files: Iterable[Path]) -> None:
    """Windows will not replace an open, mapped or read-only file. Ask before the first of a set moves."""
    for file in filter(Path.is_file, files) if sys.platform == "win32" else ():
        if not os.access(file, os.W_OK):
            raise PermissionError(errno.EACCES, "It is read-only, so nothing was replaced.", str(file))
        try:
            file.rename(file)
        except PermissionError:
            message = (
                "It is in use or protected, so nothing was replaced. Close the program that has it open."
            )
            raise PermissionError(errno.EACCES, message, str(file)) from None


def move_into_place(staged: Path, destination: Path) -> None:
    """Rename `staged`, and give it the mode of any file that it replaces."""
    with suppress(FileNotFoundError):
        shutil.copymode(destination, staged)
    staged.replace(destination)


def link_target(path: Path) -> Path:
    """The file that `path` links to, or else `path`."""
    return path.resolve() if path.is_symlink() else path


def folder_holding(path: Path, candidates: Iterable[Path]) -> Path | None:
    """The first of `candidates` that is a folder, and is `path` or has it somewhere inside."""
    return next((c for c in candidates if c.is_dir() and path.resolve().is_relative_to(c.resolve())), None)


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yield a hidden scratch folder whose files move into `folder` once the block ends without an error.

    A file that is replaced keeps its mode. A link is itself replaced, because the files of a Hub snapshot
    are links to blobs that other snapshots share.
    """
    with scratch_folder(folder) as scratch:
        yield scratch
        files = sorted(filter(Path.is_file, scratch.rglob("*")))
        destinations = [folder / staged.relative_to(scratch) for staged in files]
        require_replaceable(destinations)
        for staged, destination in zip(files, destinations, strict=True):
            destination.parent.mkdir(parents=True, exist_ok=True)
            move_into_place(staged, destination)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path`, or of the file that it links to."""
    target = link_target(path)
    with staging(target.parent) as scratch:
        yield scratch / target.name

"""The record of the files that a command wrote, so that a later run replaces those and no others."""

import json
import os
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hf_tiktoken._support.files import replacing

_FIRST_LINE = b'{"written_by": "hf_tiktoken"}'
_LAST_LINE = b'\n{"finished": true}\n'


class Fingerprint(NamedTuple):
    """Tells a file from an edited one. Unlike a time, it survives a copy."""

    size: int
    crc32: int


def _state_of(path: Path) -> tuple[int, int, int]:
    """Stays the same when a file is renamed, but not when it is edited or replaced."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def fingerprint(path: Path) -> Fingerprint:
    size = crc32 = 0
    with open(path, "rb", buffering=0) as file:
        while content := file.read(1 << 18):
            size, crc32 = size + len(content), zlib.crc32(content, crc32)
    return Fingerprint(size, crc32)


class Manifest:
    """A file of JSON Lines with the name and fingerprint of each file that a command wrote beside it.

    A run adds a line for a file before it moves that file into place, and removes no line until it finishes.
    So whenever it is killed, both the earlier run's files and its own are listed.

    Raises FileExistsError if something else is at `path`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stored = path.read_bytes() if path.is_file() else b""
        is_ours = path.is_file() and self._stored[: len(_FIRST_LINE)] in (_FIRST_LINE, b"")
        if os.path.lexists(path) and not is_ours:
            raise FileExistsError(f"{path} should list the files of an earlier run, but does not. Move it.")
        self._listed: dict[str, list[Fingerprint]] = {}
        self._found: dict[tuple[str, int, int, int], Fingerprint] = {}
        for line in self._stored.splitlines():
            with suppress(ValueError, KeyError, TypeError):  # a full disk can cut a line short
                entry = json.loads(line)
                if Path(name := entry["name"]).name == name:
                    self._listed.setdefault(name, []).append(Fingerprint(entry["size"], entry["crc32"]))

    @property
    def files(self) -> list[Path]:
        """Every listed file, whether or not it is still there."""
        return [self.path.parent / name for name in self._listed]

    @property
    def was_interrupted(self) -> bool:
        return bool(self._stored) and self._stored.split()[-2:] != _LAST_LINE.split()

    def owns(self, file: Path, *, newest: bool = False) -> bool:
        """Whether `file` is listed and unchanged; with `newest`, as the last of its name to be written."""
        listed = self._listed.get(file.name)
        if not (listed and file.is_file()):
            return False
        # A run can take hours, in which the user or another run may change a file that was read before.
        if (key := (file.name, *_state_of(file))) not in self._found:
            self._found[key] = fingerprint(file)
        return self._found[key] in (listed[-1:] if newest else listed)

    def claim(self, contents: Mapping[Path, Path]) -> None:
        """List each key as having the content that its value has now."""
        entries = [(file.name, fingerprint(content)) for file, content in contents.items()]
        with open(self.path, "ab") as stream:
            stream.write((b"" if stream.tell() else _FIRST_LINE) + _lines(entries))
        for name, found in entries:
            self._listed.setdefault(name, []).append(found)

    def finish(self, files: Iterable[Path]) -> None:
        """List only these files, each as it was last written."""
        entries = [(name, self._listed[name][-1]) for name in sorted(file.name for file in files)]
        self._write(_FIRST_LINE + _lines(entries) + _LAST_LINE)

    def restore(self) -> None:
        """Take back this run's claims."""
        if self._stored:
            self._write(self._stored)
        else:
            self.path.unlink(missing_ok=True)

    def _write(self, content: bytes) -> None:
        with replacing(self.path) as scratch:
            scratch.write_bytes(content)


def _lines(entries: Iterable[tuple[str, Fingerprint]]) -> bytes:
    """Each starts with its line end, so that it cannot run on from a line that was cut short."""
    return "".join("\n" + json.dumps({"name": name, **found._asdict()}) for name, found in entries).encode()

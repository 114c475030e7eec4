"""A disk cache that is safe to lose: a missing, damaged or unwritable entry only costs time.

An entry is a checksum and then plain data, never code or a pickle.
"""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import platformdirs

from hf_tiktoken._support.files import replacing

MAX_BYTES = 2**29
"""Past this, the entries that were used longest ago are removed."""
_ALIGNMENT = 64
"""The checksum is padded to this size, and each array starts at a multiple of it."""
_ROW_WORDS = 512
_ENTRY_NAME = re.compile("[0-9a-f]{32}")


def _path(key: str) -> Path:
    folder = os.environ.get("HF_TIKTOKEN_CACHE_DIR") or platformdirs.user_cache_dir("hf_tiktoken")
    return Path(os.path.expanduser(folder), hashlib.sha256(key.encode()).hexdigest()[:32])


def _checksum(key: str, content: bytes | memoryview) -> bytes:
    """Of the sums of the content's rows and columns, which takes a tenth of the time of hashing it all."""
    n_rows, digest = len(content) // (8 * _ROW_WORDS), hashlib.sha256(f"{key} {len(content)}".encode())
    grid = np.frombuffer(content, "<u8", n_rows * _ROW_WORDS).reshape(n_rows, _ROW_WORDS)
    for part in (grid.sum(axis=1).data, grid.sum(axis=0).data, content[grid.nbytes :]):
        digest.update(part)
    return digest.digest().ljust(_ALIGNMENT)


def _load(key: str) -> memoryview | None:
    """A copy, not a mapping: writing over a mapped file would change it after its check, or crash us."""
    path = _path(key)
    try:
        with path.open("rb") as file:
            room = np.empty(os.fstat(file.fileno()).st_size + _ALIGNMENT, np.uint8)
            aligned = room[-room.ctypes.data % _ALIGNMENT :].data
            whole = aligned[: file.readinto(aligned)].toreadonly()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return whole[_ALIGNMENT:] if whole[:_ALIGNMENT] == _checksum(key, whole[_ALIGNMENT:]) else None


def read(key: str) -> bytes | None:
    """What was written under `key`, which must name everything that the content depends on."""
    content = _load(key)
    return None if content is None else bytes(content)


def write(key: str, content: bytes) -> None:
    path = _path(key)
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_bytes(_checksum(key, content) + content)
        _remove_oldest(path.parent)


def _remove_oldest(folder: Path) -> None:
    entries = [(path.stat(), path) for path in folder.iterdir() if _ENTRY_NAME.fullmatch(path.name)]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        total += max(status.st_size, 2**16)  # which also bounds the number of files
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)


def read_arrays(key: str) -> list[np.ndarray] | None:
    """What `write_arrays` stored, read-only."""
    content = _load(key)
    if content is None:
        return None
    size = int.from_bytes(content[:8], "little")
    arrays, offset = [], 8 + size
    for dtype, shape in json.loads(bytes(content[8:offset])):
        offset += -offset % _ALIGNMENT
        arrays.append(np.frombuffer(content, dtype, int(np.prod(shape)), offset).reshape(shape))
        offset += arrays[-1].nbytes
    return arrays


def write_arrays(key: str, arrays: Sequence[np.ndarray]) -> None:
    header = json.dumps([(array.dtype.str, array.shape) for array in arrays]).encode()
    content = bytearray(len(header).to_bytes(8, "little") + header)
    for array in arrays:
        content += bytes(-len(content) % _ALIGNMENT) + array.tobytes()
    write(key, bytes(content))

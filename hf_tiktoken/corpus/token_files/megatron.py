"""The `.idx` of Megatron's indexed datasets.

After its header come three arrays: the length of each sequence in ids (int32), the byte of the `.bin` at
which each starts (int64), and the number of each document's first sequence, then one past the last (int64).
"""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hf_tiktoken._support import texts as batching
from hf_tiktoken._support.tokens import starts_of
from hf_tiktoken.corpus.decoding import IdBlock
from hf_tiktoken.corpus.reading import Advance

_MAGIC, _VERSION = b"MMIDIDX\0\0", 1
# The magic, the version, the code of the ids' type, and the lengths of the first and third arrays.
_HEADER = struct.Struct("<9sQBQQ")
_DTYPES = {1: "u1", 2: "i1", 3: "<i2", 4: "<i4", 5: "<i8", 8: "<u2"}
_ENTRIES_A_STEP = 1 << 18


def dtype_for(vocab_size: int) -> np.dtype[np.integer]:
    """Megatron's own choice, so that its tools can merge these files with theirs. It has no uint32."""
    return np.dtype("<u2" if vocab_size < 65_500 else "<i4")


def is_index(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


@contextmanager
def writing_index(path: Path, dtype: np.dtype[np.integer]) -> Iterator[Callable[[NDArray[np.int64]], object]]:
    """Yield a function that takes the lengths of the next documents, each of which is one sequence."""
    with open(path, "wb") as file:
        file.seek(_HEADER.size)
        yield lambda lengths: file.write(lengths.astype("<i4").data)
        count, n_ids = (file.tell() - _HEADER.size) // 4, 0
        file.flush()
        steps = [
            range(start, min(start + _ENTRIES_A_STEP, count)) for start in range(0, count, _ENTRIES_A_STEP)
        ]
        for step in steps:
            starts = n_ids + starts_of(_read(path, _HEADER.size, "<i4", step.start, step.stop))
            file.write((starts[:-1] * dtype.itemsize).astype("<i8").data)
            n_ids = starts[-1]
        for step in [*steps, range(count, count + 1)]:
            file.write(np.arange(step.start, step.stop, dtype="<i8").data)
        code = next(code for code, name in _DTYPES.items() if dtype == name)
        file.seek(0)
        file.write(_HEADER.pack(_MAGIC, _VERSION, code, count, count + 1))


def read_ids(ids_path: Path, index_path: Path, advance: Advance) -> Iterator[IdBlock]:
    """A row for each document, which Megatron's own tools may have stored as several sequences."""
    dtype, document_ends = _read_index(ids_path, index_path)
    n_read, first = 0, 1
    with open(ids_path, "rb") as file:
        for ends in document_ends:
            while len(ends):
                count = min(int(ends[-1]) - n_read, batching.BATCH_CHARACTERS)
                ids = np.frombuffer(file.read(count * dtype.itemsize), dtype)
                if len(ids) < count:
                    raise ValueError(f"{ids_path} is shorter than {index_path} says. It may be cut off.")
                ended, ends = np.split(ends, [np.searchsorted(ends, n_read + count, "right")])
                yield IdBlock(ids, ended - n_read, f"{ids_path}, document", first)
                advance(ids.nbytes)
                n_read, first = n_read + count, first + len(ended)
        if file.read(1):
            raise ValueError(f"{ids_path} is longer than {index_path} says. They are not a pair.")


def _read_index(ids_path: Path, path: Path) -> tuple[np.dtype[np.integer], Iterator[NDArray[np.int64]]]:
    """The type of the ids, and where each document ends, counted in ids."""
    damaged = ValueError(f"{path} is not a whole Megatron index of the token ids in {ids_path}.")
    with open(path, "rb") as file:
        header = file.read(_HEADER.size).ljust(_HEADER.size, b"\xff")
    magic, version, code, n_sequences, n_edges = _HEADER.unpack(header)
    edges_at = _HEADER.size + 12 * n_sequences
    if (magic, version) != (_MAGIC, _VERSION) or code not in _DTYPES:
        raise damaged
    if path.stat().st_size < edges_at + 8 * n_edges:
        raise damaged
    dtype = np.dtype(_DTYPES[code])

    def document_ends() -> Iterator[NDArray[np.int64]]:
        n_ids = 0
        for start in range(0, n_edges - 1, _ENTRIES_A_STEP):
            edges = _read(path, edges_at, "<i8", start, min(start + _ENTRIES_A_STEP + 1, n_edges))
            if edges[0] < 0 or edges[-1] > n_sequences or (np.diff(edges) < 0).any():
                raise damaged
            lengths = _read(path, _HEADER.size, "<i4", edges[0], edges[-1])
            pointers = _read(path, _HEADER.size + 4 * n_sequences, "<i8", edges[0], edges[-1])
            starts = n_ids + starts_of(lengths)
            if (lengths < 0).any() or (pointers != starts[:-1] * dtype.itemsize).any():
                raise damaged
            yield starts[edges[1:] - edges[0]]
            n_ids = starts[-1]

    return dtype, document_ends()


def _read(path: Path, array_at: int, dtype: str, start: int, stop: int) -> NDArray[np.integer]:
    return np.fromfile(path, dtype, stop - start, offset=array_at + start * np.dtype(dtype).itemsize)

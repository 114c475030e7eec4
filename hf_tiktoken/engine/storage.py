"""Keeps the engine's tables, which are nested named tuples of arrays and ints, in memory and on disk."""

import functools
import hashlib
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from hf_tiktoken._support import cache
from hf_tiktoken.engine.kernels.naming import source_digest

Tables = TypeVar("Tables", bound=tuple)
HUGE_PAGE, CACHE_LINE = 2**21, 64


@functools.cache
def _code_digest() -> str:
    """Of the code that builds tables, so that a change to it never meets tables from before."""
    package = Path(__file__).parents[1]
    paths = sorted(
        path for part in ("engine", "pattern", "convert") for path in (package / part).glob("*.py")
    )
    return source_digest() + hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()


def _flatten(tables: Any) -> list[np.ndarray]:
    return (
        [a for part in tables for a in _flatten(part)] if isinstance(tables, tuple) else [np.asarray(tables)]
    )


def _rebuild(kind: Any, arrays: Iterator[np.ndarray]) -> Any:
    if hasattr(kind, "_fields"):
        return kind._make([_rebuild(member, arrays) for member in typing.get_type_hints(kind).values()])
    return int(next(arrays)) if kind is int else next(arrays)


def load(kind: type[Tables], key: str) -> Tables | None:
    arrays = cache.read_arrays(f"{kind.__name__} {_code_digest()} {key}")
    return None if arrays is None else _rebuild(kind, iter(arrays))


def store(tables: tuple, key: str) -> None:
    cache.write_arrays(f"{type(tables).__name__} {_code_digest()} {key}", _flatten(tables))


def zeros_on_huge_pages(n_words: int) -> np.ndarray:
    """A table that is read at random is quicker there. NumPy asks for them, but does not align to them."""
    block = np.zeros(n_words + 2 * HUGE_PAGE // 8, np.uint64)
    return block[-block.ctypes.data % HUGE_PAGE // 8 :][:n_words]

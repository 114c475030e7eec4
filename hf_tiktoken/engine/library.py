"""Loads the compiled kernels. Without them everything gives the same results, at the stock speed."""

import ctypes
import functools
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from hf_tiktoken.engine.kernels import naming
from hf_tiktoken.engine.kernels.structures import SHARED_INTS, SHARED_STARTS, SHARED_WIDTHS, SharedObjects

ASCII_HEADER = sys.getsizeof("aa") - 3
"""The bytes of an ASCII string that come before its characters."""
SHARED = SharedObjects(np.zeros(SHARED_INTS, np.int64), np.zeros(SHARED_STARTS * SHARED_WIDTHS, np.int64))
NO_LIBRARY = "the compiled library is missing or does not fit this Python"
_HOW_TO_BUILD = (
    "In a checkout, run `python -m hf_tiktoken.engine.kernels.build`. Otherwise, on Linux with glibc, macOS "
    "on Apple silicon or Windows on x86-64, install the package again with `pip install -v`, which shows why "
    "a build fails. Other systems have no engine."
)
_FAST_CALL = 0x80


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class _Import(ctypes.Structure):
    """A row of the table that `kernels/imports.py` writes."""

    _fields_ = (("name", ctypes.c_char_p), ("slot", ctypes.POINTER(ctypes.c_void_p)))


class Library:
    """Each kernel is an attribute: a built-in function, which costs a tenth of a call through ctypes."""

    def __init__(self, path: Path) -> None:
        self._exports = ctypes.PyDLL(str(path))
        rows = ctypes.cast(self._exports["imports"], ctypes.POINTER(_Import))
        index = 0
        while name := rows[index].name:
            rows[index].slot[0] = _address_of(name.decode())
            index += 1

    def __getattr__(self, name: str) -> Callable[..., Any]:
        entry = ctypes.cast(getattr(self._exports, f"entry_{name}"), ctypes.c_void_p)
        definition = _MethodDefinition(name.encode(), entry, _FAST_CALL)
        # CPython reads the definition until the function is freed, which may be during shutdown.
        ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))(definition)
        prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
        make = prototype(("PyCFunction_NewEx", ctypes.pythonapi))
        function = self.__dict__[name] = make(ctypes.addressof(definition), np.ndarray, None)
        return function


@functools.cache
def find_library() -> Library | None:
    """None, after one warning, if there is no library that works here."""
    if sys.implementation.name != "cpython" or object.__basicsize__ != 16 or sys.byteorder != "little":
        _warn("The engine needs a 64-bit CPython that is not free-threaded: use one for full speed.")
        return None
    path = naming.library_path(_best_target())
    try:
        library = Library(path)
    except OSError as error:
        _warn(f"It is there, but cannot be loaded: {error}" if path.exists() else _HOW_TO_BUILD)
        return None
    if not _reads_strings(library):
        _warn("The engine does not know this Python's strings: upgrade hf_tiktoken, or use an older Python.")
        return None
    return library


def kernels() -> Library:
    """For code that runs only once the library has been found."""
    library = find_library()
    assert library is not None
    return library


def pack(structure: tuple, memory: np.ndarray) -> None:
    """Write a named tuple into `memory` as the kernels hold it. That is valid only while the tuple lives."""
    getattr(kernels(), f"pack_{type(structure).__name__}")(memory, structure)


def _warn(advice: str) -> None:
    message = f"hf_tiktoken runs at the stock speed, since {NO_LIBRARY}. {advice}"
    warnings.warn(message, stacklevel=1)


def _address_of(name: str) -> int | None:
    """Of a function or variable of CPython's, or of C's `memmove` or `memset`."""
    symbol = getattr(ctypes, name) if name in ("memmove", "memset") else ctypes.pythonapi[name]
    return ctypes.cast(symbol, ctypes.c_void_p).value


def _best_target() -> str:
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    supported = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    return naming.MODERN if "X86_V3" in supported or {"AVX2", "FMA3"} <= supported else naming.BASELINE


def _reads_strings(library: Library) -> bool:
    """The kernels read lists and strings in place, so try that on some whose content is known."""
    samples = {"ab": "ascii", "aé": "latin-1", "a猫": "utf-16-le", "a🦜": "utf-32-le"}
    table = np.zeros((len(samples), 3), np.int64)
    return library.locate_strings(list(samples), ASCII_HEADER, table) == 2 * len(samples) and all(
        ctypes.string_at(address, length * max(width, 1)) == text.encode(codec)
        for (text, codec), (address, length, width) in zip(samples.items(), table.tolist(), strict=True)
    )

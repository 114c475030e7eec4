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
_FAST_CALL = 0x80


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class Library:
    """Each kernel is an attribute: a built-in function, which costs a tenth of a call through ctypes."""

    def __init__(self, path: Path) -> None:
        self._exports = ctypes.PyDLL(str(path))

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
    try:
        library = Library(naming.library_path(_best_target()))
        _check_layouts(library)
    except OSError as error:
        warnings.warn(
            f"hf_tiktoken runs at the stock speed, since {NO_LIBRARY} ({error}). Reinstall the package; "
            "in a checkout, run: python -m hf_tiktoken.engine.kernels.build",
            stacklevel=1,
        )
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


def _best_target() -> str:
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    supported = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    return naming.TARGETS[0] if "X86_V3" in supported or {"AVX2", "FMA3"} <= supported else naming.BASELINE


def _check_layouts(library: Library) -> None:
    """The kernels read lists and strings in place, so try that on some whose content is known."""
    if sys.implementation.name != "cpython" or object.__basicsize__ != 16 or sys.byteorder != "little":
        raise OSError("it needs a 64-bit little-endian CPython with the GIL")
    samples = {"ab": "ascii", "aé": "latin-1", "a猫": "utf-16-le", "a🦜": "utf-32-le"}
    table = np.zeros((len(samples), 3), np.int64)
    if library.locate_strings(list(samples), ASCII_HEADER, table) != 2 * len(samples) or any(
        ctypes.string_at(address, length * max(width, 1)) != text.encode(codec)
        for (text, codec), (address, length, width) in zip(samples.items(), table.tolist(), strict=True)
    ):
        raise OSError("strings have an unknown layout")

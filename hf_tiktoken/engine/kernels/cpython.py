"""CPython as kernels see it: objects are addresses, and a function that fails gives 0.

The functions belong to the stable interface. The three layouts that are read directly (an object's header, a
list's items and a string's characters) are tried out when the library is loaded.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from hf_tiktoken.engine.kernels.machine import array_at, expanded, i64, inlined, intrinsic

WORD = ir.IntType(64)
REFERENCE_COUNT, TYPE, SIZE, LIST_ITEMS, STRING_STATE = range(5)
"""Places in an object, in words."""


def call_function(builder: Any, name: str, *arguments: Any) -> Any:
    kind = ir.FunctionType(WORD, [WORD] * len(arguments))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def address_of(builder: Any, name: str) -> Any:
    """Of a global variable of CPython's."""
    variable = builder.module.globals.get(name) or ir.GlobalVariable(builder.module, WORD, name)
    return builder.ptrtoint(variable, WORD)


def _function(name: str, n_arguments: int) -> Any:
    """Compiled code calls the result with a tuple of int64."""

    @intrinsic
    def call(_: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return call_function(builder, name, *cgutils.unpack_tuple(builder, values[0]))

        return types.int64(types.UniTuple(types.int64, n_arguments)), generate

    return call


def _constant(name: str) -> Any:
    @intrinsic
    def get(_: Any) -> Any:
        return types.int64(), lambda context, builder, *_: address_of(builder, name)

    return get


new_list, new_tuple = _function("PyList_New", 1), _function("PyTuple_New", 1)
set_tuple_item, hide_from_collector = _function("PyTuple_SetItem", 3), _function("PyObject_GC_UnTrack", 1)
new_int, int_value = _function("PyLong_FromSsize_t", 1), _function("PyLong_AsLongLongAndOverflow", 2)
decode_utf8, release = _function("PyUnicode_DecodeUTF8", 3), _function("Py_DecRef", 1)
new_bytes = _function("PyBytes_FromStringAndSize", 2)
bytes_address, bytes_size = _function("PyBytes_AsString", 1), _function("PyBytes_Size", 1)
_call = _function("PyObject_CallObject", 2)
# The first takes no argument, and ignores the one that a call must give it.
take_gil, give_gil_back = _function("PyGILState_Ensure", 1), _function("PyGILState_Release", 1)
int_type, str_type, list_type = map(_constant, ("PyLong_Type", "PyUnicode_Type", "PyList_Type"))
_none = _constant("_Py_NoneStruct")


@inlined
def field(value: int, place: int) -> int:
    return array_at(value, place + 1, np.int64)[place]


@expanded
def items_of(values: int) -> np.ndarray:
    """The addresses of a list's items. Writing one hands a reference over to the list."""
    return array_at(field(values, LIST_ITEMS), field(values, SIZE), np.int64)


@inlined
def new_reference(value: int) -> int:
    # From Python 3.12 on, bit 31 of the count marks an object that is never freed and is not counted.
    header = array_at(value, 1, np.int64)
    header[REFERENCE_COUNT] += ~header[REFERENCE_COUNT] >> 31 & 1
    return i64(value)


@inlined
def none() -> int:
    return new_reference(_none())


@inlined
def call_with_bytes(function: int, address: int, n: int) -> int:
    arguments = new_tuple((i64(1),))
    content = new_bytes((address, n)) if arguments else 0
    result = 0
    if content:
        set_tuple_item((arguments, i64(0), content))
        result = _call((function, arguments))
    release((arguments,))
    return result

"""Gives each kernel an entry point that CPython can call like a built-in function.

An entry point checks and unpacks the arguments (ints, arrays, and named tuples of those), calls the kernel,
and returns its result as an object. Doing that in machine code keeps a call well under a microsecond.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from hf_tiktoken.engine.kernels.cpython import TYPE, WORD, address_of, call_function
from hf_tiktoken.engine.kernels.machine import Kernel, numba_type
from hf_tiktoken.engine.kernels.structures import RAISED, Object, annotations_of

# Places in a NumPy 2 array and in its dtype, in bytes. NumPy keeps them fixed for compiled extensions.
_DATA, _N_DIMENSIONS, _SHAPE, _DTYPE, _FLAGS = 16, 24, 32, 56, 64
_KIND, _ITEM_SIZE = 24, 40
_C_CONTIGUOUS = 1


class _EntryWriter:
    """Writes `entry(array_type, arguments, n_arguments)`, in CPython's fast calling convention."""

    def __init__(self, name: str, context: Any) -> None:
        self.context, self.module = context, context.create_module(name)
        function = ir.Function(self.module, ir.FunctionType(WORD, [WORD] * 3), f"entry_{name}")
        self.array_type, self.arguments, self.n_arguments = function.args
        self.builder = ir.IRBuilder(function.append_basic_block())
        self._refusal = function.append_basic_block()
        with self.builder.goto_block(self._refusal):
            self.fail("PyExc_TypeError", f"The kernel {name} was given arguments of the wrong types.")

    def fail(self, error: str, message: str) -> None:
        text = self.builder.ptrtoint(self.context.insert_const_string(self.module, message), WORD)
        call_function(self.builder, "PyErr_SetString", self.read(address_of(self.builder, error), 0), text)
        self.builder.ret(WORD(0))

    def read(self, address: Any, offset: int, bits: int = 64) -> Any:
        place = self.builder.add(address, WORD(offset))
        return self.builder.load(self.builder.inttoptr(place, ir.IntType(bits).as_pointer()))

    def require(self, value: Any, comparison: str, other: Any) -> None:
        other = value.type(other) if isinstance(other, int) else other
        following = self.builder.append_basic_block()
        self.builder.cbranch(self.builder.icmp_signed(comparison, value, other), following, self._refusal)
        self.builder.position_at_end(following)

    def unpack(self, value: Any, annotation: Any) -> Any:
        builder, kind = self.builder, numba_type(annotation)
        if annotation is Object:
            return value
        if annotation is int:
            number = call_function(builder, "PyLong_AsLongLong", value)
            with builder.if_then(builder.icmp_signed("==", number, WORD(-1)), likely=False):
                self.require(call_function(builder, "PyErr_Occurred"), "==", 0)
            return number
        if isinstance(kind, types.Array):
            return self._unpack_array(value, kind)
        members = []
        for index, member in enumerate(annotations_of(annotation).values()):
            item = call_function(builder, "PyTuple_GetItem", value, WORD(index))
            self.require(item, "!=", 0)
            members.append(self.unpack(item, member))
        return self.context.make_tuple(builder, kind, members)

    def _unpack_array(self, value: Any, kind: Any) -> Any:
        builder, dtype = self.builder, np.dtype(str(kind.dtype))
        self.require(self.read(value, 8 * TYPE), "==", self.array_type)
        self.require(self.read(value, _N_DIMENSIONS, 32), "==", kind.ndim)
        self.require(builder.and_(self.read(value, _FLAGS, 8), ir.IntType(8)(_C_CONTIGUOUS)), "!=", 0)
        self.require(self.read(self.read(value, _DTYPE), _KIND, 8), "==", ord(dtype.kind))
        self.require(self.read(self.read(value, _DTYPE), _ITEM_SIZE), "==", dtype.itemsize)
        shape = [self.read(self.read(value, _SHAPE), 8 * axis) for axis in range(kind.ndim)]
        strides = [WORD(dtype.itemsize)]
        for length in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], length))
        array = self.context.make_array(kind)(self.context, builder)
        data = builder.inttoptr(self.read(value, _DATA), array.data.type)
        self.context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=dtype.itemsize, meminfo=None
        )
        return array._getvalue()


def compile_with_entry(name: str, kernel: Kernel) -> list[str]:
    """The LLVM modules of a kernel and of its entry point. A kernel returns an int, an Object or nothing."""
    *parameters, returned = annotations_of(kernel.compiled.py_func).values()
    signature = tuple(map(numba_type, parameters))
    kernel.compiled.compile(types.void(*signature) if returned is type(None) else types.int64(*signature))
    compiled = kernel.compiled.overloads[signature]
    writer = _EntryWriter(name, compiled.target_context)
    builder = writer.builder
    writer.require(writer.n_arguments, "==", len(parameters))
    values = [writer.unpack(writer.read(writer.arguments, 8 * i), kind) for i, kind in enumerate(parameters)]
    thread = call_function(builder, "PyEval_SaveThread") if kernel.releases_gil else None
    status, result = writer.context.call_internal_no_propagate(
        builder, compiled.fndesc, compiled.signature, values
    )
    if thread:
        call_function(builder, "PyEval_RestoreThread", thread)
    with cgutils.if_unlikely(builder, status.is_error):
        writer.fail("PyExc_IndexError", f"The kernel {name} went out of bounds.")
    if returned is int:
        with cgutils.if_unlikely(builder, builder.icmp_signed("==", result, WORD(RAISED))):
            builder.ret(WORD(0))
    if returned is not Object:
        result = call_function(builder, "PyLong_FromLongLong", result if returned is int else WORD(0))
    builder.ret(result)
    return [str(writer.module), compiled.library.get_llvm_str()]

"""The decorators that mark compiled functions, and the few machine operations that Numba does not offer."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numba.extending
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from hf_tiktoken.engine.kernels import structures
from hf_tiktoken.engine.kernels.naming import BOUNDS_CHECKS
from hf_tiktoken.engine.kernels.structures import I64, Object, annotations_of, array_form, n_words

# An unsigned index spares the test for a negative one, and unsigned arithmetic may wrap.
u64 = np.uint64
i64: Any = np.int64
# Typed loosely, since compiled code calls an intrinsic without its first parameter.
intrinsic: Any = numba.extending.intrinsic
GOLDEN = u64(structures.GOLDEN)

# Kernels allocate nothing, so they can do without Numba's reference counts.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "boundscheck": BOUNDS_CHECKS,
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}


class Kernel(NamedTuple):
    compiled: Any
    releases_gil: bool


KERNELS: dict[str, Kernel] = {}


def step(function: Callable[..., Any]) -> Any:
    """A compiled function that only other compiled functions call."""
    return numba.njit(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A step that is copied into its callers."""
    return numba.njit(forceinline=True, **_OPTIONS)(function)


def expanded(function: Callable[..., Any]) -> Any:
    """A step that is pasted into its callers before Numba types them, so that it may return a new array."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def kernel(function: Callable[..., Any], releases_gil: bool = True) -> Any:
    """A function that the library exports. Its annotations give the types of its arguments and result."""
    KERNELS[function.__name__] = Kernel(step(function), releases_gil)
    return KERNELS[function.__name__].compiled


def kernel_with_gil(function: Callable[..., Any]) -> Any:
    """A kernel that touches Python objects, or is too brief to be worth letting other threads run."""
    return kernel(function, releases_gil=False)


def item_pointer(context: Any, builder: Any, kinds: Any, arguments: Any, pointee: Any, size: int) -> Any:
    """For an intrinsic that takes (array, index): a pointer to the `size` bytes from that item on."""
    array_type, index_type = kinds[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], index_type, types.intp)
    if BOUNDS_CHECKS:
        last = builder.add(index, index.type((8 * size - 1) // array_type.dtype.bitwidth))
        for position in (index, last):
            cgutils.do_boundscheck(context, builder, position, array.nitems)
    return builder.bitcast(builder.gep(array.data, [index]), pointee.as_pointer())


def numba_type(annotation: Any) -> Any:
    if annotation in (int, Object):
        return types.int64
    if hasattr(annotation, "_fields"):
        members = [numba_type(member) for member in annotations_of(annotation).values()]
        return types.BaseTuple.from_types(members, annotation)
    dtype, ndim = array_form(annotation)
    return types.Array(numba.from_dtype(dtype), ndim, "C")


def packing(structure: Any) -> Any:
    """Exports a kernel that writes a named tuple into an array, and gives the intrinsic that reads it back.

    So its members are checked and unpacked once and not on every call, and one table can hold tuples of
    different kinds. Whoever holds the array must keep the tuple alive.
    """
    kind = numba_type(structure)

    def pointer(context: Any, builder: Any, memory: Any, array: Any) -> Any:
        layout, place = context.get_value_type(kind), [array, ir.IntType(64)(0)]
        size = context.get_abi_sizeof(layout)
        assert size <= 8 * n_words(structure)
        return item_pointer(context, builder, (memory, types.int64), place, layout, size)

    @intrinsic
    def write(_: Any, memory: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            builder.store(arguments[1], pointer(context, builder, memory, arguments[0]))
            return context.get_dummy_value()

        return types.void(memory, kind), generate

    @intrinsic
    def read(_: Any, memory: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(pointer(context, builder, memory, arguments[0]))

        return kind(memory), generate

    def pack(memory: I64, value: structure) -> None:
        write(memory, value)

    pack.__name__ = f"pack_{structure.__name__}"
    kernel_with_gil(pack)
    return read


@intrinsic
def load64(_: Any, array: Any, index: Any) -> Any:
    """The eight bytes from `array[index]` on, lowest first."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(
            item_pointer(context, builder, signature.args, arguments, ir.IntType(64), 8), align=1
        )

    return types.uint64(array, index), generate


@intrinsic
def store64(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = item_pointer(context, builder, signature.args, arguments, ir.IntType(64), 8)
        builder.store(arguments[2], pointer, align=1)
        return context.get_dummy_value()

    return types.void(array, index, types.uint64), generate


@intrinsic
def array_at(_: Any, address: Any, length: Any, dtype: Any) -> Any:
    """The memory at an address as an array of this length and NumPy type."""
    kind = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, size = context.make_array(kind)(context, builder), kind.dtype.bitwidth // 8
        data = builder.inttoptr(arguments[0], array.data.type)
        strides = [arguments[1].type(size)]
        context.populate_array(
            array, data=data, shape=[arguments[1]], strides=strides, itemsize=size, meminfo=None
        )
        return array._getvalue()

    return kind(types.int64, types.int64, dtype), generate


@intrinsic
def prefetch_address(_: Any, address: Any) -> Any:
    """Start to bring memory into the processor's cache. It is only a hint, so any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, int32 = builder.inttoptr(arguments[0], cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, int32(0), int32(3), int32(1)])
        return context.get_dummy_value()

    return types.void(types.int64), generate


@inlined
def prefetch(array: np.ndarray, index: int) -> None:
    prefetch_address(np.int64(array.ctypes.data) + np.int64(index) * array.itemsize)


@inlined
def load_bytes(text: np.ndarray, start: int, count: int) -> np.uint64:
    """The first `count` (1 or more) bytes from `start`, up to eight of them."""
    return load64(text, start) & (~u64(0) >> u64(64 - 8 * min(count, 8)))


@inlined
def copy_bytes(text: np.ndarray, start: int, stop: int, target: np.ndarray, size: int) -> int:
    """Append `text[start:stop]` to the `size` bytes of `target`. Returns the new size."""
    for index in range(stop - start):
        target[u64(size + index)] = text[u64(start + index)]
    return size + stop - start

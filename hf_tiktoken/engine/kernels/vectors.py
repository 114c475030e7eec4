"""Operations on many items at once. LLVM gives each the widest instructions that the target processor has."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from hf_tiktoken.engine.kernels.machine import intrinsic, item_pointer

_BYTE, _INT = ir.IntType(8), ir.IntType(32)


def _repeated(builder: Any, value: Any, kind: ir.VectorType) -> Any:
    one = builder.insert_element(kind(None), builder.trunc(value, kind.element), _INT(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_INT, kind.count)(None))


def _pointer(context: Any, builder: Any, kinds: Any, values: Any, vector: ir.VectorType) -> Any:
    """To the vector that starts at an item. `kinds` and `values` start with the array and the index."""
    return item_pointer(context, builder, kinds, values, vector, vector.count * vector.element.width // 8)


@intrinsic
def bytes_between(_: Any, text: Any, position: Any, low: Any, high: Any) -> Any:
    """Bit `i` says whether `low <= text[position + i] <= high`, for 64 bytes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(_BYTE, 64)
        block = builder.load(_pointer(context, builder, signature.args, arguments, kind), align=1)
        first, last = (_repeated(builder, bound, kind) for bound in arguments[2:])
        inside = builder.icmp_unsigned("<=", builder.sub(block, first), builder.sub(last, first))
        return builder.bitcast(inside, ir.IntType(64))

    return types.uint64(text, position, types.int64, types.int64), generate


@intrinsic
def least_of_32(_: Any, values: Any, index: Any) -> Any:
    """The smallest of the 32 int32 from `values[index]` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(_INT, 32)
        block = builder.load(_pointer(context, builder, signature.args, arguments, kind), align=4)
        name = "llvm.vector.reduce.smin.v32i32"
        reduce = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_INT, [kind]), name)
        return builder.zext(builder.call(reduce, [block]), ir.IntType(64))

    return types.int64(values, index), generate


@intrinsic
def copy_8(_: Any, source: Any, start: Any, target: Any, at: Any, addend: Any) -> Any:
    """`target[at : at + 8] = source[start : start + 8] + addend`, for items of 32 bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(_INT, 8)
        block = builder.load(_pointer(context, builder, signature.args, arguments, kind), align=4)
        destination = _pointer(context, builder, signature.args[2:], arguments[2:], kind)
        builder.store(builder.add(block, _repeated(builder, arguments[4], kind)), destination, align=4)
        return context.get_dummy_value()

    return types.void(source, start, target, at, types.int64), generate


@intrinsic
def narrow_16(_: Any, points: Any, index: Any, text: Any, size: Any) -> Any:
    """Write the lowest byte of 16 code points from `text[size]` on. Returns whether all are ASCII."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, narrow = ir.VectorType(ir.IntType(points.dtype.bitwidth), 16), ir.VectorType(_BYTE, 16)
        block = builder.load(_pointer(context, builder, signature.args, arguments, kind), align=1)
        destination = _pointer(context, builder, signature.args[2:], arguments[2:], narrow)
        builder.store(builder.trunc(block, narrow), destination, align=1)
        others = builder.bitcast(builder.icmp_unsigned(">", block, kind(0x7F)), ir.IntType(16))
        return builder.icmp_unsigned("==", others, others.type(0))

    return types.boolean(points, index, text, size), generate


def _bit_count(name: str) -> Any:
    @intrinsic
    def count(_: Any, bits: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, name)(arguments[0], *[cgutils.false_bit] * (name != "ctpop"))

        return types.int64(types.uint64), generate

    return count


# Of 64 bits. Zero has 64 leading zeros and 64 trailing ones.
count_ones, leading_zeros, trailing_zeros = map(_bit_count, ("ctpop", "ctlz", "cttz"))

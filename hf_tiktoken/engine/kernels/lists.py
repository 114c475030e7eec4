"""Step 6: ids as Python lists of ready-made ints, in one pass. NumPy's object arrays take three."""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from hf_tiktoken.engine.kernels.jit import kernel_with_gil, u64

N_SHARED_INTS = 2**18


def _python_api(name: str, n_arguments: int) -> Any:
    """A function of CPython's stable interface. Objects are passed by address."""

    @intrinsic
    def call(_: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            word = ir.IntType(64)
            function = cgutils.get_or_insert_function(
                builder.module, ir.FunctionType(word, [word] * n_arguments), name
            )
            return builder.call(function, cgutils.unpack_tuple(builder, values[0]))

        return types.int64(types.UniTuple(types.int64, n_arguments)), generate

    return call


_new_list, _new_int = _python_api("PyList_New", 1), _python_api("PyLong_FromSsize_t", 1)
_new_reference, _set_item = _python_api("Py_NewRef", 1), _python_api("PyList_SetItem", 3)


@kernel_with_gil
def _fill_lists(rows: int, ids: np.ndarray, row_starts: np.ndarray, shared: np.ndarray) -> bool:
    """False if memory ran out. Setting an item hands its reference to the list."""
    for row in range(len(row_starts) - 1):
        start, n = row_starts[row], row_starts[row + 1] - row_starts[row]
        items = _new_list((n,))
        if not items:
            return False
        _set_item((rows, row, items))
        for index in range(n):
            id_ = np.int64(ids[u64(start + index)])
            item = _new_reference((shared[u64(id_)],)) if u64(id_) < u64(len(shared)) else _new_int((id_,))
            if not item:
                return False
            _set_item((items, index, item))
    return True


@functools.cache
def _shared_ints() -> tuple[list[int], np.ndarray]:
    """The list keeps alive the objects whose addresses the array holds."""
    ints = list(range(N_SHARED_INTS))
    return ints, np.fromiter(map(id, ints), np.int64, len(ints))


def id_lists(ids: np.ndarray, row_starts: np.ndarray) -> list[list[int]]:
    rows: list[Any] = [None] * (len(row_starts) - 1)
    shared = _shared_ints()
    if not _fill_lists(id(rows), ids, row_starts, shared[1]):
        raise MemoryError
    return rows

"""A memory prefetch intrinsic for numba kernels.

On a large network, cache misses dominate a kernel's run time. Prefetching the rows of the next pairs hides the latency.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

PREFETCH_DISTANCE = 8
"""The number of items by which a loop prefetches ahead."""
CACHE_LINE_ITEMS = 16
"""The number of 4-byte values in a cache line."""


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Define `prefetch(array, index)`, where `index` is a flat index into a contiguous array, safe if out of bounds."""

    def generate_code(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, [arguments[1]]), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        read_access, max_locality, data_cache = map(cgutils.int32_t, (0, 3, 1))
        llvm_prefetch = builder.module.declare_intrinsic("llvm.prefetch", [address.type], function_type)
        builder.call(llvm_prefetch, [address, read_access, max_locality, data_cache])

    return types.void(array, types.intp), generate_code


prefetch: Any = intrinsic(_prefetch)

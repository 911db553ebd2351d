"""Asks the processor to start loading an array's element, which numba has no function for."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function, int32_t, voidptr_t
from numba.extending import intrinsic

_FOR_READING, _KEEP_IN_ALL_CACHES, _DATA = int32_t(0), int32_t(3), int32_t(1)


def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        element = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        kind = ir.FunctionType(ir.VoidType(), [voidptr_t, int32_t, int32_t, int32_t])
        function = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(
            function, [builder.bitcast(element, voidptr_t), _FOR_READING, _KEEP_IN_ALL_CACHES, _DATA]
        )

    return types.void(array, index), emit


prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)

"""A minimum that numba's loops can vectorise. With the built-in `min` they go one element at a time."""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic


def _smaller(typing_context: Any, first: Any, second: Any) -> Any:
    """The lesser of two floats of one type, neither of them NaN."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = values[0].type
        function = builder.module.declare_intrinsic(
            "llvm.minnum", [kind], ir.FunctionType(kind, [kind, kind])
        )
        return builder.call(function, values, fastmath=("nnan", "nsz"))

    return first(first, first), generate


smaller: Any = intrinsic(_smaller)  # called with the two floats alone

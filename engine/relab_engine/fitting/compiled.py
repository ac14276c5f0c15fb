"""How every Numba kernel is compiled.

Numba's cache notices a change only in a kernel's own file, so kernels that call each other
share a file.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """A cache that cannot be read or written, as under a full quota, only costs time."""

    def load_overload(self, *arguments: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(*arguments)
        return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile on first use and cache on disk. Sums may be reordered; NaN keeps its meaning."""
    # Without the GIL, so that the heartbeat and Ctrl-C need not wait for a long kernel.
    compiled = numba.njit(
        function, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz", "arcp"}
    )
    with suppress(RuntimeError):  # Numba found no folder that it may write to
        compiled._cache = _OptionalCache(function)  # as cache=True does with Numba's own class
    return cast(Function, compiled)


def prefetch(builder: Any, pointer: Any) -> None:
    """For intrinsics: asks for that memory to be brought to the second-level cache."""
    int32 = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
    call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(call, [builder.bitcast(pointer, cgutils.voidptr_t), *map(int32, (0, 2, 1))])


def arrays_among(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """For intrinsics: the arguments that are arrays."""
    return [
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args, arguments, strict=True)
        if isinstance(kind, numba.types.Array)
    ]

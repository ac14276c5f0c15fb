"""How every Numba kernel is compiled, so that it gives the same bits fresh and from the cache."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import getfile, unwrap
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite import binding, ir
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile on first use and cache on disk. Sums may be reordered; NaN keeps its meaning."""
    compiled = numba.njit(
        function,
        nogil=True,  # so that the heartbeat and Ctrl-C need not wait for a long kernel
        error_model="numpy",
        fastmath={"reassoc", "contract", "nsz", "arcp"},
        pipeline_class=_KernelCompiler,
    )
    with suppress(RuntimeError):  # Numba found no folder that it may write to
        compiled._cache = _KernelCache(function)  # as cache=True does with Numba's own class
    return cast(Function, compiled)


class _SelfContained(JITCodeLibrary):  # type: ignore[misc]
    """Machine code that calls only its own copies of other kernels and of NumPy's functions.

    Each caller optimises its copies again, which may reorder their sums. Numba lets the copy that a
    process loads first serve all callers, so results would depend on what was in the cache.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = binding.Linkage.internal
        super()._optimize_final_module()


class _KernelCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _SelfContained(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """A cache that cannot be read or written, as under a full quota, only costs time."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        # Numba itself notices a change only in the kernel's own file.
        files = {__file__, *_source_files(function)}
        self._cache_file._source_stamp = sorted(map(_digest, files))

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            loaded = super().load_overload(signature, context)
            # Two processes that save different signatures at once may take the same file.
            if loaded is not None and loaded.signature.args == signature:
                return loaded
        return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


def _source_files(function: Any) -> set[str]:
    """Its file, and those of the kernels and intrinsics that the file imports, in turn."""
    files = {getfile(function)}
    for value in function.__globals__.values():
        if isinstance(value, Dispatcher | _Intrinsic) and value.__module__ != function.__module__:
            files |= _source_files(unwrap(value))
    return files


@cache
def _digest(file: str) -> bytes:
    return hashlib.sha256(Path(file).read_bytes()).digest()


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

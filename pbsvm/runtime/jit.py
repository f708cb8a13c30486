"""Compilation of the inner loops. Modules that import this one are imported through `load`."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

from pbsvm.runtime.loading import LOADING

#: False under NUMBA_DISABLE_JIT, where loops run as Python and intrinsics cannot be called.
IS_COMPILING = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]


def compiled(*fastmath: str) -> Callable[[Callable[..., Any]], Any]:
    """Compile a serial function that releases the GIL, with the given LLVM fast-math flags."""

    def decorate(function: Callable[..., Any]) -> Any:
        if not IS_COMPILING:
            return function
        jit: Any = numba.njit(nogil=True, error_model="numpy", fastmath=set(fastmath))
        cached, uncached = jit(function), jit(function)
        with suppress(RuntimeError, OSError):  # No folder may be writable.
            cached.enable_caching()
        compile_with_cache = cached.compile

        def compile_safely(signature: Any) -> Any:
            with LOADING:
                with suppress(Exception):  # A damaged cache file can raise any error.
                    return compile_with_cache(signature)
                if not cached.signatures:
                    with suppress(OSError):
                        cached.recompile()  # This empties the cache, for the next process to fill.
                if signature not in cached.signatures:
                    uncached.compile(signature)
                    cached.add_overload(uncached.overloads[signature])
                return compile_with_cache(signature)

        cached.compile = compile_safely
        return cached

    return decorate

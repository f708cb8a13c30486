"""Imports and compilation on first use, which a fork never cuts in two.

A child has none of its parent's other threads, so it would wait for ever on the locks of a module
that one of them was importing, or of a function that one of them was compiling.
"""

import gc
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

#: Held while anything is imported or compiled. A fork waits for it.
LOADING = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOADING.acquire, after_in_parent=LOADING.release, after_in_child=LOADING.release
    )


@contextmanager
def _loading() -> Iterator[None]:
    """Hold the lock, and put off garbage collection.

    numba makes so many lasting objects as it starts that the whole heap would be searched in vain.
    """
    with LOADING:
        was_enabled = gc.isenabled()
        try:
            gc.disable()
            yield
        finally:
            if was_enabled:
                gc.enable()


@cache
def load(module: str) -> ModuleType:
    with _loading():
        return import_module(module)


def is_compiling() -> bool:
    """False under NUMBA_DISABLE_JIT, where loops run as Python and intrinsics cannot be called."""
    return not load("numba").config.DISABLE_JIT


def compiled(*fastmath: str) -> Callable[[Callable[..., Any]], Any]:
    """Compile a serial function that releases the GIL, with these LLVM fast-math flags.

    This imports numba, so a module that uses it is imported through `load`. A function that
    Python calls must not return an array in a tuple, or numba turns a Ctrl-C into a SystemError.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        if not is_compiling():
            return function
        jit = load("numba").njit(nogil=True, error_model="numpy", fastmath=set(fastmath))
        cached = jit(function)
        uncached = jit(function)
        with suppress(RuntimeError, OSError):  # No folder may be writable.
            cached.enable_caching()
        compile_with_cache = cached.compile

        def compile_safely(signature: object) -> object:
            with _loading():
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

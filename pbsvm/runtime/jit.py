"""Compilation of the inner loops. Modules that import this one are themselves imported lazily."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(*fastmath: str) -> Callable[[Callable[..., Any]], Any]:
    """Compile a serial function that releases the GIL, with the given LLVM fast-math flags."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": set(fastmath)}

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # no cache folder is writable
            return numba.njit(**options)(function)

    return decorate

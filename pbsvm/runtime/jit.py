"""Compilation of the inner loops. Modules that import this one are imported through `load`."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.serialize import dumps

from pbsvm.runtime.loading import LOADING

#: False under NUMBA_DISABLE_JIT, where loops run as Python and intrinsics cannot be called.
IS_COMPILING = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]


class _ForgivingFiles:
    """numba's cache files, where a damaged entry is a miss and a failed write is no error."""

    def __init__(self, files: Any) -> None:
        self.files, self.stamp = files, files._source_stamp

    def _checksum(self, key: Any, payload: bytes) -> int:
        # Damaged machine code would crash, and a half-done write can leave another key's code.
        return zlib.crc32(payload, zlib.crc32(repr((key, self.stamp)).encode()))

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            checksum, payload = self.files.load(key)
            if checksum == self._checksum(key, payload):
                return pickle.loads(payload)
        return None

    def save(self, key: Any, data: Any) -> None:
        payload = dumps(data)
        entry = self._checksum(key, payload), payload
        try:
            self.files.save(key, entry)
        except Exception:  # saving reads the index first
            self.flush()
            self.files.save(key, entry)

    def flush(self) -> None:
        self.files.flush()


def _enable_cache(dispatcher: Any) -> None:
    dispatcher.enable_caching()
    cache = dispatcher._cache
    cache._cache_file = _ForgivingFiles(cache._cache_file)
    cache.save_overload = _despite_errors(cache.save_overload)


def _despite_errors(function: Callable[..., None]) -> Callable[..., None]:
    def call(*arguments: Any) -> None:
        with suppress(Exception):
            function(*arguments)

    return call


def compiled(*fastmath: str) -> Callable[[Callable[..., Any]], Any]:
    """Compile a serial function that releases the GIL, with the given LLVM fast-math flags."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(nogil=True, error_model="numpy", fastmath=set(fastmath))(
            function
        )
        if dispatcher is function:  # NUMBA_DISABLE_JIT
            return function
        # No folder may be writable, and numba has no public way to handle a damaged cache.
        with suppress(RuntimeError, OSError, AttributeError):
            _enable_cache(dispatcher)
        compile_now = dispatcher.compile

        def compile_unforked(signature: Any) -> Any:
            with LOADING:
                return compile_now(signature)

        dispatcher.compile = compile_unforked
        return dispatcher

    return decorate

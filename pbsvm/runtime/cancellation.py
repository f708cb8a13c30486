"""A way to stop work in other threads, which Ctrl-C never reaches."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any


class Cancelled(BaseException):
    """Like KeyboardInterrupt, it must pass through `except Exception`."""


class CancelToken:
    """Workers run inside `with token.watch():`, and the caller stops them with `token.cancel()`.

    A copy, such as the one that another process receives, is a new and unrelated token.
    """

    def __init__(self) -> None:
        self.is_cancelled = False

    def cancel(self) -> None:
        self.is_cancelled = True

    @contextmanager
    def watch(self) -> Iterator[None]:
        outer = _watched.get()
        try:
            _watched.set((*outer, self))
            check_cancelled()
            yield
        finally:
            _watched.set(outer)

    def __reduce__(self) -> tuple[Any, ...]:
        return CancelToken, ()


_watched: ContextVar[tuple[CancelToken, ...]] = ContextVar("watched", default=())


def check_cancelled() -> None:
    """Raise `Cancelled` if a token that this thread watches has been cancelled."""
    for token in _watched.get():
        if token.is_cancelled:
            raise Cancelled

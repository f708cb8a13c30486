"""Threads for kernel tiles, within the limits set by threadpoolctl or joblib.

BLAS is held to one thread while we work and its allowance is spent on whole tiles instead. Work is
always cut and summed in the same order, so results do not depend on the number of threads.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def _allowed_threads() -> int:
    """The lower of the BLAS and OpenMP limits.

    Within each, the highest counts: cvxpy's solvers bring a BLAS that only ever has one thread.
    """
    limits: dict[str, int] = {}
    for library in _controller().info():
        kind = library["user_api"]
        limits[kind] = max(limits.get(kind, 1), library["num_threads"] or 1)
    return min(limits.values(), default=1)


class _Allowance:
    """The process's threads, shared by every caller that is at work."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.callers: list[int] = []
        self.threads = 1
        self.pool: ThreadPoolExecutor | None = None
        self.limiter: Any = None

    def enter(self) -> None:
        with self.lock:
            if not self.callers:
                self.threads = _allowed_threads()
                self.pool = ThreadPoolExecutor(self.threads, thread_name_prefix="pbsvm")
                self.limiter = _controller().select(user_api="blas").limit(limits=1)
            self.callers.append(threading.get_ident())

    def leave(self) -> None:
        with self.lock:
            self.callers.remove(threading.get_ident())
            if not self.callers and self.pool is not None:
                self.limiter.restore_original_limits()
                self.pool.shutdown(cancel_futures=True)
                self.pool = None

    def share(self) -> int:
        return self.threads // max(len(set(self.callers)), 1)


_allowance = _Allowance()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_allowance.reset)


@contextmanager
def managed_threads() -> Iterator[None]:
    """Take over BLAS's threads for `ordered_map`. May be nested, and used as a decorator."""
    _allowance.enter()
    try:
        yield
    finally:
        _allowance.leave()


def ordered_map(function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """Yield `function(task)` in order; serially unless inside `managed_threads`."""
    pool, threads = _allowance.pool, _allowance.share()
    is_ours = threading.get_ident() in _allowance.callers
    if pool is None or not is_ours or threads < 2 or len(tasks) < 2:
        yield from map(function, tasks)
        return
    # A short queue bounds both the memory held in results and the wait after Ctrl-C.
    pending: deque[Future[Result]] = deque()
    for task in tasks:
        pending.append(pool.submit(function, task))
        if len(pending) > 2 * threads:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()

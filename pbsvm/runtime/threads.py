"""Threads for kernel tiles, within the limits set by threadpoolctl or joblib.

BLAS is held to one thread while we work and its allowance is spent on whole tiles instead. Work is
always cut and summed in the same order, so results do not depend on the number of threads.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from pbsvm.runtime.workers import Result, Task, Workers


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
        self.callers: dict[object, int] = {}
        self.threads = 1
        self.pool: Workers | None = None
        self.limiter: Any = None

    def enter(self, call: object) -> None:
        with self.lock:
            if not self.callers:
                self.threads = _allowed_threads()
                blas = _controller().select(user_api="blas")
                self.limiter = blas.limit()  # only records the limits, before any is changed
                self.pool = Workers(self.threads)
                blas.limit(limits=1)
            self.callers[call] = threading.get_ident()

    def leave(self, call: object) -> None:
        """Safe to repeat, and safe after an `enter` that was cut short."""
        with self.lock:
            self.callers.pop(call, None)
            if not self.callers and self.pool is not None:
                self.limiter.restore_original_limits()
                self.pool.close()
                self.pool = None

    def share(self) -> int:
        """The threads that this thread may use."""
        at_work = set(self.callers.copy().values())
        return self.threads // len(at_work) if threading.get_ident() in at_work else 1


_allowance = _Allowance()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_allowance.reset)


@contextmanager
def managed_threads() -> Iterator[None]:
    """Take over BLAS's threads for `ordered_map`. May be nested, and used as a decorator."""
    call = object()
    try:
        _allowance.enter(call)
        yield
    finally:
        try:
            _allowance.leave(call)
        except KeyboardInterrupt:  # or else BLAS would keep to one thread for good
            _allowance.leave(call)
            raise


def ordered_map(function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """Yield `function(task)` in order; serially unless inside `managed_threads`."""
    pool, threads = _allowance.pool, _allowance.share()
    if pool is None or threads < 2 or len(tasks) < 2:
        yield from map(function, tasks)
        return
    # A short queue bounds both the memory held in results and the wait after Ctrl-C.
    pending: deque[Callable[[], Result]] = deque()
    for task in tasks:
        pending.append(pool.submit(function, task))
        if len(pending) > 2 * threads:
            yield pending.popleft()()
    while pending:
        yield pending.popleft()()

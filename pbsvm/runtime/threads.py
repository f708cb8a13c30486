"""Threads for kernel tiles, within the limits set by threadpoolctl or joblib.

BLAS is held to one thread while we work and its allowance is spent on whole tiles instead. Work is
always cut and summed in the same order, so results do not depend on the number of threads.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from pbsvm.runtime import blas
from pbsvm.runtime.cancellation import check_cancelled
from pbsvm.runtime.workers import Result, Task, Workers


class _Caller:
    """A thread that is inside `managed_threads`."""

    def __init__(self) -> None:
        self.saved: dict[blas.Library, int] = {}
        self.pool = Workers(1)


class _Allowance:
    """The process's threads, shared by every caller that is at work."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.callers: dict[int, _Caller] = {}
        self.saved: dict[blas.Library, int] = {}

    def enter(self, thread: int) -> None:
        blas.libraries()  # This may wait for a compilation, so it is outside the lock.
        with self.lock:
            caller = self.callers[thread] = _Caller()
            blas.hold(self.saved, is_local=False)
            caller.pool = Workers(blas.allowed_threads(self.saved), _prepare_worker)
            blas.hold(caller.saved, is_local=True)  # This is last, as it can limit OpenMP too.

    def leave(self, thread: int) -> None:
        """Safe to repeat, and safe after an `enter` that was cut short."""
        if caller := self.callers.get(thread):
            caller.pool.close()
            blas.release(caller.saved)
        with self.lock:
            self.callers.pop(thread, None)
            if not self.callers:
                blas.release(self.saved)

    def after_fork(self) -> None:
        """Only the thread that forked lives on in the child."""
        caller = self.callers.get(threading.get_ident())
        self.lock, self.callers = threading.Lock(), {}
        if caller is None:
            blas.release(self.saved)
        else:
            caller.pool = Workers(1)
            self.callers[threading.get_ident()] = caller


def _prepare_worker() -> None:
    blas.hold({}, is_local=True)


_allowance = _Allowance()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_allowance.after_fork)


@contextmanager
def managed_threads() -> Iterator[None]:
    """Take over BLAS's threads for `ordered_map`. May be nested, and used as a decorator."""
    thread = threading.get_ident()
    if thread in _allowance.callers:
        yield
        return
    try:
        _allowance.enter(thread)
        yield
    finally:
        try:
            _allowance.leave(thread)
        except KeyboardInterrupt:  # Without this, BLAS would keep to one thread for good.
            _allowance.leave(thread)
            raise


def serial_map(function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
    """`map`, but it can be cancelled."""
    for task in tasks:
        check_cancelled()
        yield function(task)


def ordered_map(function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """Yield `function(task)` in order; serially unless inside `managed_threads`."""
    caller = _allowance.callers.get(threading.get_ident())
    threads = caller.pool.count // len(_allowance.callers) if caller else 1
    if caller is None or threads < 2 or len(tasks) < 2:
        yield from serial_map(function, tasks)
        return
    # A short queue bounds the memory held in results, and keeps a caller to its share of threads.
    longest = 2 * threads + 1 if threads == caller.pool.count else threads
    pending: deque[Callable[[], Result]] = deque()
    for task in tasks:
        check_cancelled()
        pending.append(caller.pool.submit(function, task))
        if len(pending) == longest:
            yield pending.popleft()()
    while pending:
        yield pending.popleft()()

"""Threads for kernel tiles, within the limits set by threadpoolctl or joblib.

BLAS is held to one thread while we work and its allowance is spent on whole tiles instead. Work is
always cut and summed in the same order, so results do not depend on the number of threads.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from pbsvm.runtime import blas

Task = TypeVar("Task")
Result = TypeVar("Result")


class Cancelled(BaseException):
    """Like KeyboardInterrupt, it must pass through `except Exception`."""


class CancelToken:
    """A way to stop work in other threads, which Ctrl-C never reaches.

    Workers run inside `with token.watch():`, and the caller stops them with `token.cancel()`.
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

    def __reduce__(self) -> tuple[type["CancelToken"], tuple[()]]:
        return CancelToken, ()


_watched: ContextVar[tuple[CancelToken, ...]] = ContextVar("watched", default=())


def check_cancelled() -> None:
    """Raise `Cancelled` if a token that this thread watches has been cancelled."""
    for token in _watched.get():
        if token.is_cancelled:
            raise Cancelled


class Workers:
    """A pool of threads that Ctrl-C cannot deadlock.

    `concurrent.futures` takes its locks in Python code, where a KeyboardInterrupt can leave one
    held for good. `SimpleQueue` does its locking in C.
    """

    def __init__(self, count: int, prepare: Callable[[], None] = lambda: None) -> None:
        """Up to `count` threads start as they are needed, and each calls `prepare` first."""
        self.count = count
        self._prepare = prepare
        self._threads: list[threading.Thread] = []
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._is_closed = False

    def submit(self, function: Callable[[Task], Result], task: Task) -> Callable[[], Result]:
        """Queue `function(task)`. Call what this returns, once, to wait for the result."""
        if len(self._threads) < self.count:
            self._threads.append(_start(self._serve))
        reply: SimpleQueue[Any] = SimpleQueue()
        self._jobs.put(partial(_run, function, task, reply))
        return partial(_receive, reply)

    def close(self) -> None:
        """Drop the jobs that have not begun, and wait for the others."""
        self._is_closed = True
        self._jobs.put(None)
        for thread in self._threads:
            thread.join()

    def _serve(self) -> None:
        self._prepare()
        while (job := self._jobs.get()) is not None and not self._is_closed:
            job()
            del job  # Its arrays may be large.
        self._jobs.put(None)  # This wakes the next thread.


def _start(target: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=target, name="pbsvm", daemon=True)
    try:
        thread.start()
    except RuntimeError as error:
        # When interrupted, `start` can trip over its own lock and hide the cause.
        if isinstance(error.__context__, KeyboardInterrupt):
            raise error.__context__ from None
        raise
    return thread


def _run(function: Callable[[Task], object], task: Task, reply: SimpleQueue[Any]) -> None:
    try:
        reply.put((function(task), None))
    except BaseException as error:
        reply.put((None, error))


def _receive(reply: SimpleQueue[Any]) -> Any:
    result, error = reply.get()
    if error is not None:
        raise error
    return result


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
            caller = _Caller()
            self.callers[thread] = caller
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
        self.lock = threading.Lock()
        self.callers = {}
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


def map_long_tasks(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """`ordered_map` in the caller's context, for tasks that must stop when the caller does."""
    token = CancelToken()
    with token.watch():
        context = copy_context()
    try:
        return list(ordered_map(lambda task: context.copy().run(function, task), tasks))
    finally:
        token.cancel()

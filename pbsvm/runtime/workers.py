"""A pool of threads that Ctrl-C cannot deadlock.

`concurrent.futures` takes its locks in Python code, where a KeyboardInterrupt can leave one held
for good. `SimpleQueue` does its locking in C.
"""

import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


class Workers:
    def __init__(self, count: int, prepare: Callable[[], None] = lambda: None) -> None:
        """Up to `count` threads start as they are needed, and each calls `prepare` first."""
        self.count, self._prepare = count, prepare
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


def _run(function: Callable[[Task], Any], task: Task, reply: SimpleQueue[Any]) -> None:
    try:
        reply.put((function(task), None))
    except BaseException as error:
        reply.put((None, error))


def _receive(reply: SimpleQueue[Any]) -> Any:
    result, error = reply.get()
    if error is not None:
        raise error
    return result

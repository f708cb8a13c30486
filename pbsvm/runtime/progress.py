"""What `verbose` prints."""

import sys
import time

_PAUSE = 0.5


class SolverLog:
    """A line for a solver's first round, and then at most two a second."""

    def __init__(self, is_on: bool) -> None:
        self.is_on = is_on
        self.began = time.monotonic()
        self.last = -_PAUSE

    def say(self, message: str) -> None:
        if self.is_on:
            self.last = time.monotonic() - self.began
            print(f"[PriorSVC {self.last:6.1f}s] {message}", flush=True)

    def round(self, number: int, violation: float) -> None:
        if self.is_on and time.monotonic() - self.began - self.last >= _PAUSE:
            self.say(f"round {number}: worst violation {violation:.2e}")


class ProgressBar:
    """One line on stderr that is redrawn as candidates finish."""

    def __init__(self, name: str, total: int, is_on: bool) -> None:
        self.name = name
        self.total = total
        self.is_on = is_on
        self.done = 0
        self.began = time.monotonic()
        self.advance(0)

    def advance(self, count: int) -> None:
        self.done += count
        if self.is_on:
            bar = ("#" * (30 * self.done // self.total)).ljust(30, ".")
            seconds = time.monotonic() - self.began
            line = f"\r{self.name} [{bar}] {self.done}/{self.total} candidates, {seconds:.1f}s"
            print(line, end="\n" if self.done == self.total else "", file=sys.stderr, flush=True)

"""Markdown tables, and the machine that they were measured on."""

import os
import platform
import warnings
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any


def header(title: str, columns: Sequence[str]) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def bound_and_error(pair: Sequence[float]) -> str:
    return f"{pair[0]:.3f} ({pair[-1]:.3f})".replace("nan", "none")


def quietly(function: Callable[..., Any]) -> Callable[..., Any]:
    """Without the advice that is given on hard tasks, in whichever process it runs."""

    def call(*arguments: Any, **named: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The search's winner|No threshold passed")
            return function(*arguments, **named)

    return call


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    packages = ", ".join(f"{name} {version(name)}" for name in ("scikit-learn", "numpy", "numba"))
    processor = names[0] if names else platform.processor()
    return f"{processor}, {os.cpu_count()} cores; Python {platform.python_version()}, {packages}"

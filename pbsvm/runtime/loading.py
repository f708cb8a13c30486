"""Imports on first use, which a fork never cuts in two.

A child has none of its parent's other threads, so it would wait for ever on the locks of a module
that one of them was importing, or of a function that one of them was compiling.
"""

import os
import threading
from functools import cache
from importlib import import_module
from typing import Any

#: Held while anything is imported or compiled. A fork waits for it.
LOADING = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOADING.acquire, after_in_parent=LOADING.release, after_in_child=LOADING.release
    )


@cache
def load(module: str) -> Any:
    with LOADING:
        return import_module(module)

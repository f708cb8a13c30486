"""The two checks with which a certificate's terms are verified."""

import math
from typing import Any


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(f"The certificate does not add up: {problem}.")


def agree(name: str, stated: Any, redone: Any) -> None:
    if isinstance(redone, dict):
        require(stated.keys() == redone.keys(), f"{name} should list {sorted(redone)}")
        for key in redone:
            agree(f"{name}: {key}", stated[key], redone[key])
    elif isinstance(redone, tuple):
        require(len(stated) == len(redone), f"{name} should have {len(redone)} entries")
        for pair in zip(stated, redone, strict=True):
            agree(name, *pair)
    else:
        is_close = isinstance(redone, float) and math.isclose(
            stated, redone, rel_tol=1e-9, abs_tol=1e-12
        )
        require(is_close or stated == redone, f"{name} is {stated!r}, but works out at {redone!r}")

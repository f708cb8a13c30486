"""Notes that are also given as warnings, for a user who reads nothing but the figure."""

import warnings


def warned(note: str) -> tuple[str, ...]:
    warnings.warn(note, UserWarning, stacklevel=4)
    return (note,)

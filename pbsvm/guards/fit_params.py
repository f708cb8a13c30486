"""Fit parameters that would hand the held-out rows, or a model of them, to the estimator."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from pbsvm.data.overlap import Overlap, comparable
from pbsvm.data.sample import Sample
from pbsvm.guards.fitted_state import refuse_fitted


def check_fit_params(params: dict[str, Any], sample: Sample) -> tuple[str, ...]:
    """Check the parameters that reach `fit` whole, and return what is assumed of them.

    The sample's reserved rows are those for training.
    """
    names = [name for name, value in params.items() if not isinstance(value, bool | None)]
    if not names:
        return ()
    held_out = comparable(sample.X)[np.flatnonzero(~sample.reserved)]
    for name in names:
        subject = f"CertifiedClassifier cannot certify a fit with {name}"
        refuse_fitted(params[name], subject)
        for value in _leaves(params[name]):
            is_file = isinstance(value, str | os.PathLike) and os.path.isfile(value)
            if hasattr(value, "predict") or is_file or isinstance(value, bytes | bytearray):
                raise ValueError(
                    f"{subject}: it is a fitted model or a file, which may have been made from the "
                    "held-out rows. Leave it out, or fit by hand and use holdout_bound on new rows."
                )
            if _has_rows(value) and _holds_held_out_rows(value, held_out, sample):
                raise ValueError(
                    f"{subject}: it holds the held-out rows or their labels. Pass other rows, or "
                    "let the estimator split a validation set off its training rows."
                )
    return (f"The fit parameters {sorted(names)} carry no trace of the held-out rows.",)


def _leaves(value: Any) -> Iterator[Any]:
    """The arrays, tables and other things inside any containers."""
    if isinstance(value, dict):
        value = tuple(value.values())
    if isinstance(value, list | tuple) and not _has_rows(value):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _has_rows(value: Any) -> bool:
    if not isinstance(value, list | tuple):
        return len(getattr(value, "shape", ())) > 0 and min(value.shape) > 0
    # A pair is more likely to be (X, y) than a table.
    rows = (row if isinstance(row, list | tuple) else [row] for row in value)
    return len(value) > 2 and all(np.isscalar(cell) or cell is None for row in rows for cell in row)


def _holds_held_out_rows(value: Any, held_out: Any, sample: Sample) -> bool:
    table = comparable(value)
    # The labels give away a table of all the rows that has been scaled or encoded.
    if table.shape == (len(sample), 1) and not abs(table - comparable(sample.y)).max():
        return True
    if table.shape[1] != held_out.shape[1]:
        return False
    overlap = Overlap.of_tables(table, held_out)
    is_all_of_X = overlap.is_at(np.flatnonzero(~sample.reserved))
    return is_all_of_X or overlap.is_surprising or overlap.compare_with_chance() > 0

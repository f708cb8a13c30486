"""Estimators and fit parameters that were made beforehand, perhaps from the counted rows."""

import os
from collections.abc import Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from pbsvm._typing import Estimator, Matrix, Table
from pbsvm.data.overlap import Overlap, comparable
from pbsvm.data.sample import Sample
from pbsvm.reports.statements import Remarks, assumed, on_fit_params
from pbsvm.svm.state import BasePriorSVC
from pbsvm.wrapping.parts import reached_by_calling, tunable
from pbsvm.wrapping.steps import FittedStep

_DEEPEST = 12
# Every fit records these, even one that learns nothing.
SHAPE_ONLY = {"n_features_in_", "feature_names_in_"}


def _find_fitted(thing: object) -> str | None:
    """The class of a fitted or frozen estimator that the thing holds or calls, if one is seen."""
    level = [] if isinstance(thing, FittedStep) else [thing]
    seen = {id(thing): thing}
    for _ in range(_DEEPEST):
        for item in level:
            if _has_learned(item):
                return type(item).__name__
        found = {id(part): part for item in level for part in _parts(item) if id(part) not in seen}
        seen |= found
        # A given prior and its steps are fitted on purpose, and have a guard of their own.
        level = [part for part in found.values() if not isinstance(part, FittedStep)]
    return None


def refuse_fitted(thing: object, subject: str) -> None:
    if name := _find_fitted(thing):
        raise ValueError(
            f"{subject}: it holds a {name} that is frozen or already fitted, perhaps on the "
            "counted rows. Pass it unfitted or, if other data trained it, use adapt or "
            "transform X first."
        )


def _has_learned(thing: Estimator) -> bool:
    if not hasattr(type(thing), "fit"):
        return False
    if isinstance(thing, FrozenEstimator):
        return True
    names = _fitted_names(thing)
    # Some libraries set such attributes when an estimator is made, so a new one shows which.
    if names:
        with suppress(Exception):
            names -= _fitted_names(type(thing)(**thing.get_params(deep=False)))
    return bool(names)


def _fitted_names(thing: object) -> set[str]:
    return {
        name
        for name, value in getattr(thing, "__dict__", {}).items()
        if name.endswith("_") and not name.startswith("__") and name not in SHAPE_ONLY
        if not (value is None or value is False or (isinstance(value, dict | list) and not value))
    }


def _parts(thing: object) -> list[Any]:
    if isinstance(thing, list | tuple | set | frozenset):
        return list(thing)
    if isinstance(thing, dict):
        return tunable(thing)
    if isinstance(thing, BasePriorSVC):
        return tunable(dict(vars(thing)))
    if isinstance(thing, type | ModuleType):
        return []
    return [*getattr(thing, "__dict__", {}).values(), *reached_by_calling(thing)]


def check_fit_params(params: dict[str, Any], sample: Sample) -> Remarks:
    """Check the parameters that reach `fit` whole, and return what is assumed of them.

    The sample's reserved rows are those for training.
    """
    names = [name for name, value in params.items() if not isinstance(value, bool | None)]
    if not names:
        return Remarks()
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
    return assumed(on_fit_params(names))


def _leaves(value: object) -> Iterator[Any]:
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


def _holds_held_out_rows(value: Table, held_out: Matrix, sample: Sample) -> bool:
    table = comparable(value)
    # The labels give away a table of all the rows that has been scaled or encoded.
    if table.shape == (len(sample), 1) and not abs(table - comparable(sample.y)).max():
        return True
    if table.shape[1] != held_out.shape[1]:
        return False
    overlap = Overlap.of_tables(table, held_out)
    is_all_of_X = overlap.is_at(np.flatnonzero(~sample.reserved))
    return is_all_of_X or overlap.is_surprising or overlap.compare_with_chance() > 0

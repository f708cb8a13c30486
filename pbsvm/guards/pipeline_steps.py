"""Steps that were fitted on the same rows as the classifier behind them.

A step is taken to have learned from those rows, unless it is frozen, holds no state, or is listed
here. A subclass of a listed step may do anything, so the types must match exactly.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator

from pbsvm._typing import Estimator, Table
from pbsvm.data.missing import is_missing
from pbsvm.data.validation import spaced_rows
from pbsvm.guards.fitted_state import SHAPE_ONLY
from pbsvm.guards.predict import depend_on_batch
from pbsvm.wrapping.containers import CONTAINERS, SCALERS, inner_steps, keeps_values, leaves
from pbsvm.wrapping.enclosing import library_name, picks_columns_by_value
from pbsvm.wrapping.parts import is_skipped
from pbsvm.wrapping.steps import FittedStep, transform

_IMPUTERS = ("SimpleImputer", "KNNImputer", "IterativeImputer")
# scikit-learn keeps a step's configuration under names that start so.
_CONFIGURATION = ("_sklearn", "_metadata")
# A step sets one of these to True only to tell scikit-learn that it has been fitted.
_FITTED_FLAGS = ("is_fitted_", "_is_fitted", "fitted_")
_N_PROBED = 64


def _has_given_categories(encoder: Estimator) -> bool:
    has_limits = encoder.min_frequency is not None or encoder.max_categories is not None
    return not (isinstance(encoder.categories, str) or has_limits)


def _fills_with_a_constant(imputer: Estimator) -> bool:
    # A column is dropped if the rows have no value in it.
    keeps_columns = len(imputer.get_feature_names_out()) == imputer.n_features_in_
    return imputer.strategy == "constant" and keeps_columns and not imputer.add_indicator


_ALWAYS_IGNORE_ROWS = (
    *("FunctionTransformer", "Normalizer", "Binarizer", "PolynomialFeatures"),
    *("HashingVectorizer", "FeatureHasher", "GaussianRandomProjection", "SparseRandomProjection"),
    *("AdditiveChi2Sampler", "SkewedChi2Sampler", "PolynomialCountSketch", "SparseCoder"),
)
#: The steps that take nothing from the rows if their options pass this test.
_IGNORES_ROWS: dict[str | None, Callable[[Any], bool]] = {
    **dict.fromkeys(_ALWAYS_IGNORE_ROWS, lambda step: True),
    "OneHotEncoder": _has_given_categories,
    "OrdinalEncoder": _has_given_categories,
    "RBFSampler": lambda step: step.gamma != "scale",
    "SplineTransformer": lambda step: not isinstance(step.knots, str),
    "CountVectorizer": lambda step: step.vocabulary is not None,
    "TfidfVectorizer": lambda step: step.vocabulary is not None and not step.use_idf,
    "TfidfTransformer": lambda step: not step.use_idf,
    "SimpleImputer": _fills_with_a_constant,
    "MissingIndicator": lambda step: step.features == "all",
}


class Steps(NamedTuple):
    """What some steps, which were all fitted on the classifier's rows, mean for its certificate."""

    #: The class name of a column scaler among them.
    scaler: str | None = None
    #: What a step did that no bound on those rows can account for.
    leak: str | None = None
    is_resampled: bool = False
    depend_on_batch: bool = False


class _Leak(Exception):
    """Its message says what a step did."""


def read_steps(steps: Sequence[Estimator], X: Table) -> Steps:
    """X is the rows that the first step was fitted on.

    This never raises: steps that cannot be read count as having learned.
    """
    try:
        scaler = _scaler_among(steps)
        found = [leaf for step in steps for leaf in leaves(step)]
        _check_imputers(steps, [leaf for leaf in found if _learned_fill_values(leaf)], X)
        names = [type(leaf).__name__ for leaf in found if _runs_own_code(leaf)]
        if names and _depend_on_batch(steps, X):
            leak = f"the output of {names[0]} depends on the other rows in a batch, or on chance"
            return Steps(leak=leak, depend_on_batch=True)
    except _Leak as leak:
        return Steps(leak=str(leak), is_resampled=any(map(_resamples, steps)))
    except Exception:
        names = [type(step).__name__ for step in steps]
        return Steps(leak=f"{' or '.join(names)} may have learned from these rows")
    return Steps(scaler)


def _scaler_among(steps: Sequence[Estimator]) -> str | None:
    """For steps that come one after another. Only steps that keep the columns may follow it."""
    scaler = None
    for step in steps:
        found = _scaler_in(step)
        if scaler and not keeps_columns(step):
            name = type(step).__name__
            raise _Leak(f"{scaler} learned from these rows, and {name} comes after it")
        scaler = scaler or found
    return scaler


def _scaler_in(step: Estimator) -> str | None:
    """The name of a scaler in the step, if it has one. Any other learning raises `_Leak`."""
    name = type(step).__name__
    listed = library_name(step)
    if listed == "Pipeline":
        return _scaler_among(list(inner_steps(step)))
    if listed == "ColumnTransformer" and picks_columns_by_value(step):
        raise _Leak(f"a function in {name} picked columns after seeing these rows")
    if listed in CONTAINERS:
        scalers = [_scaler_in(part) for part in inner_steps(step)]
        return next(filter(None, scalers), None)
    if is_skipped(step) or _is_frozen(step) or _ignores_rows(step) or _learned_fill_values(step):
        return None
    if _is_scaler(step):
        return name
    if listed in SCALERS:
        raise _Leak(f"{name} learned from these rows, and clips its output")
    if _resamples(step):
        raise _Leak(f"{name} resampled these rows")
    if listed:
        raise _Leak(f"{name} learned from these rows")
    if _holds_state(step):
        raise _Leak(
            f"{name} holds state, which it may have learned from these rows (a step that learns "
            "nothing can be a FunctionTransformer)"
        )
    return None


def _is_frozen(step: Estimator) -> bool:
    return type(step) in (FrozenEstimator, FittedStep)


def _ignores_rows(step: Estimator) -> bool:
    test = _IGNORES_ROWS.get(library_name(step))
    return test is not None and test(step)


def _is_scaler(step: Estimator) -> bool:
    return library_name(step) in SCALERS and not getattr(step, "clip", False)


def _resamples(step: Estimator) -> bool:
    return hasattr(type(step), "fit_resample")


def _holds_state(step: Estimator) -> bool:
    """A parameter counts too, as `fit` may have written to it."""
    state = object.__getstate__(step) or {}
    if not isinstance(state, dict):  # It has slots.
        return True
    held = {name for name, value in state.items() if value is not None}
    held -= SHAPE_ONLY | {name for name in _FITTED_FLAGS if state.get(name) is True}
    return any(not name.startswith(_CONFIGURATION) for name in held)


def _learned_fill_values(step: Estimator) -> bool:
    """Whether it is an imputer that is harmless if it filled no cell.

    One that works in place would leave no trace of the cells that it filled.
    """
    if library_name(step) not in _IMPUTERS or _ignores_rows(step):
        return False
    looks_for_nan = step.missing_values is not None and is_missing(step.missing_values)
    return looks_for_nan and getattr(step, "copy", True)


def _check_imputers(steps: Sequence[Estimator], imputers: list[Estimator], X: Table) -> None:
    """The rows go through a copy of the steps, in which the imputers refuse a missing value."""

    def if_complete(name: str, method: Callable[[Table], Table], rows: Table) -> Table:
        indicator = MissingIndicator(features="all").set_output(transform="default")
        if indicator.fit_transform(rows).sum():
            raise _Leak(f"{name} learned from these rows, and filled their missing values")
        return method(rows)

    if imputers:
        steps, imputers = deepcopy((steps, imputers))
        for imputer in imputers:
            imputer.transform = partial(if_complete, type(imputer).__name__, imputer.transform)
        transform(steps, X)


def _runs_own_code(step: Estimator) -> bool:
    """Every other step that passes is known to treat each row alone."""
    is_function = library_name(step) == "FunctionTransformer" and not keeps_values(step)
    return is_function or _is_frozen(step) or library_name(step) is None


def _depend_on_batch(steps: Sequence[Estimator], X: Table) -> bool:
    probed = spaced_rows(X, _N_PROBED)
    return depend_on_batch(steps, probed, transform(steps, probed))


def keeps_columns(step: Estimator) -> bool:
    """Whether each column that the step gives is one of its input, shifted and scaled."""
    if _is_frozen(step):
        return all(keeps_values(leaf) or _is_scaler(leaf) for leaf in leaves(step.estimator))
    if library_name(step) in CONTAINERS:
        return all(map(keeps_columns, inner_steps(step)))
    return keeps_values(step) or _is_scaler(step) or _learned_fill_values(step)

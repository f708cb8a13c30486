"""Steps that were fitted on the same rows as the classifier behind them.

Such a step learns nothing, or is a column scaler that an SVM's bound can pay for, or voids it.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import kernel_approximation, preprocessing, random_projection
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags

from pbsvm._typing import Estimator, Table
from pbsvm.data.fingerprint import as_table
from pbsvm.data.missing import is_missing
from pbsvm.data.scaling import mark_of_scaling
from pbsvm.guards.fitted_state import SHAPE_ONLY, has_learned
from pbsvm.reports.statements import NOT_SCALED
from pbsvm.wrapping.fitting import has_tags
from pbsvm.wrapping.parts import is_skipped
from pbsvm.wrapping.steps import transform

# Each of these maps a column x to (x − c) / s, unless it clips. A subclass may do anything.
_SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.RobustScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
)
# scikit-learn keeps a step's configuration under names that start so.
_CONFIGURATION = ("_sklearn", "_metadata")


def _has_given_categories(encoder: Estimator) -> bool:
    has_limits = encoder.min_frequency is not None or encoder.max_categories is not None
    return not (isinstance(encoder.categories, str) or has_limits)


def _fills_with_a_constant(imputer: Estimator) -> bool:
    # A column is dropped if the rows have no value in it.
    keeps_columns = len(imputer.get_feature_names_out()) == imputer.n_features_in_
    return imputer.strategy == "constant" and keeps_columns and not imputer.add_indicator


#: The steps that keep something from `fit`, with the test that none of it comes from the rows.
_IGNORES_ROWS: dict[type, Callable[[Any], bool]] = {
    preprocessing.PolynomialFeatures: lambda step: True,
    preprocessing.OneHotEncoder: _has_given_categories,
    preprocessing.OrdinalEncoder: _has_given_categories,
    random_projection.GaussianRandomProjection: lambda step: True,
    random_projection.SparseRandomProjection: lambda step: True,
    kernel_approximation.PolynomialCountSketch: lambda step: True,
    kernel_approximation.SkewedChi2Sampler: lambda step: True,
    kernel_approximation.RBFSampler: lambda step: step.gamma != "scale",
    CountVectorizer: lambda step: step.vocabulary is not None,
    SimpleImputer: _fills_with_a_constant,
}


class Steps(NamedTuple):
    """What some steps, which were all fitted on the classifier's rows, mean for its certificate."""

    #: The class name of a column scaler among them.
    scaler: str | None = None
    #: What a step did that no bound on those rows can pay for.
    leak: str | None = None
    is_resampled: bool = False
    #: The imputers that learned their fill values, which is harmless if they filled no cell.
    imputers: tuple[Estimator, ...] = ()


def read_steps(steps: Sequence[Estimator], X: Table) -> Steps:
    """X is the rows that the first step was fitted on.

    This never raises: a step that cannot be read counts as one that has learned.
    """
    found = _read_in_turn(steps)
    if found.imputers and not found.leak and _fills_a_cell(steps, found.imputers, X):
        name = type(found.imputers[0]).__name__
        return Steps(leak=f"{name} learned from these rows, and filled their missing values")
    return found


def _fills_a_cell(steps: Sequence[Estimator], imputers: Sequence[Estimator], X: Table) -> bool:
    """The rows go through a copy of the steps, in which the imputers refuse a missing value."""

    def if_complete(method: Callable[[Table], Table], rows: Table) -> Table:
        if (
            MissingIndicator(features="all")
            .set_output(transform="default")
            .fit_transform(rows)
            .sum()
        ):
            raise ValueError("A value is missing.")
        return method(rows)

    try:
        steps, imputers = deepcopy((steps, imputers))
        for imputer in imputers:
            imputer.transform = partial(if_complete, imputer.transform)
        transform(steps, X)
    except Exception:
        return True
    return False


def _read_in_turn(steps: Sequence[Estimator]) -> Steps:
    scaler = None
    imputers: tuple[Estimator, ...] = ()
    for step in steps:
        name = type(step).__name__
        try:
            found = _read_step(step)
            if scaler and not found.leak and not keeps_columns(step, found.imputers):
                return Steps(leak=f"{scaler} learned from these rows, and {name} comes after it")
        except Exception:
            found = Steps(leak=f"{name} may have learned from these rows")
        if found.leak:
            return found._replace(is_resampled=any(map(_resamples, steps)))
        scaler = scaler or found.scaler
        imputers += found.imputers
    return Steps(scaler, imputers=imputers)


def _read_step(step: Estimator) -> Steps:
    name = type(step).__name__
    if is_skipped(step) or isinstance(step, FrozenEstimator):
        return Steps()
    if isinstance(step, Pipeline):
        return _read_in_turn(list(_parts(step)))
    if isinstance(step, ColumnTransformer | FeatureUnion):
        branches = [_read_in_turn([branch]) for branch in _parts(step)]
        leak = next((branch.leak for branch in branches if branch.leak), None)
        scaler = next((branch.scaler for branch in branches if branch.scaler), None)
        imputers = tuple(imputer for branch in branches for imputer in branch.imputers)
        return Steps(scaler, leak, imputers=imputers)
    if _resamples(step):
        return Steps(leak=f"{name} resampled these rows")
    if _is_scaler(step):
        return Steps(scaler=name)
    if type(step) in _SCALERS:
        return Steps(leak=f"{name} learned from these rows, and clips its output")
    if _learns_nothing(step):
        return Steps()
    if _only_fills_nan(step):
        return Steps(imputers=(step,))
    return Steps(leak=f"{name} learned from these rows")


def _parts(step: Estimator) -> Iterator[Estimator]:
    """The fitted steps in a Pipeline, a FeatureUnion or a ColumnTransformer."""
    if isinstance(step, ColumnTransformer):
        for name, part, _ in step.transformers_:
            columns = step.output_indices_[name]
            if columns.stop > columns.start:
                yield part
    else:
        named = step.steps if isinstance(step, Pipeline) else step.transformer_list
        yield from (part for _, part in named)


def _resamples(step: Estimator) -> bool:
    return hasattr(type(step), "fit_resample")


def _only_fills_nan(step: Estimator) -> bool:
    """An imputer that works in place would leave no trace of the cells that it filled."""
    is_imputer = type(step) in (SimpleImputer, KNNImputer) and step.copy
    return is_imputer and step.missing_values is not None and is_missing(step.missing_values)


def _is_scaler(step: Estimator) -> bool:
    return type(step) in _SCALERS and not getattr(step, "clip", False)


def keeps_columns(step: Estimator, imputers: Sequence[Estimator] = ()) -> bool:
    """Whether each column that the step gives is one of its input, shifted and scaled.

    The imputers are taken to fill no cell.
    """
    if isinstance(step, FrozenEstimator):
        return keeps_columns(step.estimator)
    if isinstance(step, Pipeline | ColumnTransformer | FeatureUnion):
        return all(keeps_columns(part, imputers) for part in _parts(step))
    return keeps_values(step) or _is_scaler(step) or step in imputers


def keeps_values(step: Estimator) -> bool:
    is_identity = type(step) is preprocessing.FunctionTransformer and step.func is None
    return is_skipped(step) or is_identity


def _learns_nothing(step: Estimator) -> bool:
    if type(step) in _IGNORES_ROWS:
        return _IGNORES_ROWS[type(step)](step)
    if has_tags(step) and not get_tags(step).requires_fit:
        return not has_learned(step)
    # A user's step need not end the names of what it learns with an underscore.
    parameters = inspect.signature(type(step)).parameters
    kept = {name: value for name, value in vars(step).items() if name not in SHAPE_ONLY}
    for name, value in kept.items():
        if name in parameters:
            is_learned = has_learned(value) and not isinstance(value, FrozenEstimator)
        else:
            is_learned = not (isinstance(value, bool | None) or name.startswith(_CONFIGURATION))
        if is_learned:
            return False
    return True


def refusal_of_steps(steps: Steps, has_search: bool) -> str | None:
    """Why a bound on the training rows would be false, or None."""
    if steps.leak is None:
        return None
    return (
        f"In the pipeline before this SVM, {steps.leak}, so a bound on its training rows could be "
        f"false. {ways_to_certify('pipeline', has_search and not steps.is_resampled)}"
    )


def refuse_scaled_columns(X: Table, scaled: bool | None, caller: str) -> None:
    """For a caller that fits any scaler itself. `scaled` is what the user has stated."""
    if scaled is False:
        return
    cause = "The columns were scaled on these rows"
    if scaled is None:
        table, vocabularies = as_table(X)
        if vocabularies:
            table = np.delete(table, [int(column) for column, *_ in vocabularies], axis=1)
        if (mark := mark_of_scaling(table)) is None:
            return
        cause = f"The columns seem to have been scaled on these rows ({mark})"
    raise ValueError(
        f"{cause}, which would void the certificate. Give {caller} the raw rows, and as its "
        f"estimator make_pipeline(StandardScaler(), PriorSVC()). {NOT_SCALED}"
    )


def ways_to_certify(model: str, has_search: bool) -> str:
    """The lines that do certify a model, which is given as code. BoundSearch needs a PriorSVC."""
    lines = [f"CertifiedClassifier({model}).fit(X, y).certificate_"]
    if has_search:
        lines.append(f"BoundSearch({model}).fit(X, y).certificate_")
    return "Certify the whole pipeline on the raw rows:\n    " + "\nor\n    ".join(lines)

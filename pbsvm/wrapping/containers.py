"""The fitted steps inside scikit-learn's containers, and the parts that treat each row alone."""

from collections.abc import Iterator

from pbsvm._typing import Estimator, Table
from pbsvm.data.validation import naming_date_columns
from pbsvm.wrapping.enclosing import library_name
from pbsvm.wrapping.parts import is_skipped
from pbsvm.wrapping.steps import transform

CONTAINERS = ("Pipeline", "FeatureUnion", "ColumnTransformer")
#: Each of these maps a column x to (x − c) / s, unless it clips.
SCALERS = ("StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler")
# These give a row the very same features in any batch.
_ROW_WISE = (*SCALERS, "SimpleImputer", "OneHotEncoder", "OrdinalEncoder")
# These classifiers run none of a user's code, and score each row from its own values alone.
_ROW_WISE_CLASSIFIERS = (
    *("LogisticRegression", "LinearSVC", "SGDClassifier", "RidgeClassifier", "MLPClassifier"),
    *("DecisionTreeClassifier", "RandomForestClassifier", "ExtraTreesClassifier"),
    "HistGradientBoostingClassifier",
)


def inner_steps(step: Estimator) -> Iterator[Estimator]:
    """The fitted steps in a Pipeline, a FeatureUnion or a ColumnTransformer."""
    if library_name(step) == "ColumnTransformer":
        for name, part, _ in step.transformers_:
            columns = step.output_indices_[name]
            # A part that was given no column is never fitted.
            if columns.stop > columns.start or hasattr(part, "n_features_in_"):
                yield part
    else:
        named = step.steps if library_name(step) == "Pipeline" else step.transformer_list
        yield from (part for _, part in named)


def leaves(step: Estimator) -> Iterator[Estimator]:
    if library_name(step) in CONTAINERS:
        for part in inner_steps(step):
            yield from leaves(part)
    elif not is_skipped(step):
        yield step


def keeps_values(step: Estimator) -> bool:
    is_identity = library_name(step) == "FunctionTransformer" and step.func is None
    return is_skipped(step) or is_identity


def past_row_wise_steps(model: Estimator, X: Table) -> tuple[Estimator, Table]:
    """A classifier and its input, which answers for any of the rows just as the model does.

    Each call to a step costs milliseconds. So where the steps are known to treat each row alone,
    the rows go through them once, however often the classifier is then asked.
    """
    if library_name(model) != "Pipeline" or _is_patched(model) or not hasattr(X, "shape"):
        return model, X
    *steps, last = inner_steps(model)
    if not (hasattr(last, "classes_") and all(map(_is_row_wise, steps))):
        return model, X
    with naming_date_columns(X):
        features = transform([step for step in steps if not is_skipped(step)], X)
    return past_row_wise_steps(last, features)


def is_row_wise_classifier(model: Estimator) -> bool:
    return library_name(model) in _ROW_WISE_CLASSIFIERS and not _is_patched(model)


def _is_row_wise(step: Estimator) -> bool:
    if is_skipped(step):
        return True
    if _is_patched(step):
        return False
    if library_name(step) in CONTAINERS:
        return all(map(_is_row_wise, inner_steps(step)))
    return keeps_values(step) or library_name(step) in _ROW_WISE


def _is_patched(part: Estimator) -> bool:
    """Whether a user has replaced one of its methods."""
    return any(callable(getattr(type(part), name, None)) for name in getattr(part, "__dict__", ()))

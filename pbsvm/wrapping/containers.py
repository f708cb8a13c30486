"""The fitted steps inside scikit-learn's containers of steps."""

from collections.abc import Iterator

from pbsvm._typing import Estimator
from pbsvm.wrapping.enclosing import library_name
from pbsvm.wrapping.parts import is_skipped

CONTAINERS = ("Pipeline", "FeatureUnion", "ColumnTransformer")
#: Each of these maps a column x to (x − c) / s, unless it clips.
SCALERS = ("StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler")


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

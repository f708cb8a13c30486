"""Encoders of categories. skl2onnx's would read a new category 2.5 as 2."""

import numpy as np
from onnx import TensorProto
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from pbsvm._typing import Array, Estimator
from pbsvm.data.missing import is_missing
from pbsvm.export.graph import Graph, Tensor, refusal

# From here on, two whole numbers may be the same float64.
_LEAST_INEXACT = 2**53


def encoded(graph: Graph, encoder: OneHotEncoder | OrdinalEncoder, inputs: list[Tensor]) -> str:
    columns = [
        Tensor(graph.op("Gather", X.name, [index], axis=1), X.rows[:, [index]])
        for X in inputs
        for index in range(X.width)
    ]
    parts = []
    for index, column in enumerate(columns):
        positions = _positions(graph, encoder, encoder.categories_[index], column)
        if encoder.handle_unknown == "error":
            graph.leave_unanswered(graph.op("Less", positions, 0))
        if isinstance(encoder, OneHotEncoder):
            parts.append(_one_hot(graph, encoder, index, positions))
        else:
            parts.append(graph.op("Gather", _ordinal_codes(encoder, index), positions))
    return graph.op("Concat", *parts, axis=1)


def _positions(graph: Graph, encoder: Estimator, categories: Array, column: Tensor) -> str:
    """Each row's position among the categories, or -1 for a new one."""
    _check_categories(graph, encoder, categories, column)
    if column.rows.dtype == object:
        return graph.find(column.name, list(map(str, categories)))
    values = np.array([np.nan if is_missing(value) else value for value in categories], float)
    are_missing = graph.op("And", graph.op("IsNaN", column.name), np.isnan(values))
    is_same = graph.op("Or", graph.op("Equal", column.name, values), are_missing)
    counts = graph.op("Cast", is_same, to=TensorProto.INT64)
    return graph.op("Sub", graph.op("MatMul", counts, np.arange(len(values))[:, None] + 1), 1)


def _check_categories(graph: Graph, encoder: Estimator, categories: Array, column: Tensor) -> None:
    texts = {value for value in categories if isinstance(value, str)}
    markers = [str(value) for value in categories if is_missing(value)]
    if column.rows.dtype == object:
        if same := texts & {*markers, *graph.missing_texts}:
            raise refusal(
                encoder,
                f"the graph could not tell its category {min(same)!r} from a missing value. "
                "Rename that category, or make it a missing value, and fit again.",
            )
    elif texts:
        raise refusal(encoder, "one of its columns of text has none in X. Give more rows.")
    elif len(markers) > 1:
        raise refusal(encoder, f"a float64 cannot tell {markers} apart. Fit with NaN alone.")
    elif any(abs(value) >= _LEAST_INEXACT for value in categories if not is_missing(value)):
        raise refusal(encoder, "a float64 cannot tell its largest categories apart. Use text.")


def _groups(encoder: OneHotEncoder, index: int) -> tuple[Array, bool]:
    """Each category's number, and whether the last number is shared by infrequent ones."""
    categories = encoder.categories_[index]
    infrequent = getattr(encoder, "infrequent_categories_", None)
    if infrequent is None or infrequent[index] is None:
        return np.arange(len(categories)), False
    # As text, NaN equals itself.
    is_frequent = ~np.isin(categories.astype(str), infrequent[index].astype(str))
    return np.where(is_frequent, np.cumsum(is_frequent) - 1, is_frequent.sum()), True


def _one_hot(graph: Graph, encoder: OneHotEncoder, index: int, positions: str) -> str:
    groups, has_infrequent = _groups(encoder, index)
    kept = np.unique(groups)
    if encoder.drop_idx_ is not None and encoder.drop_idx_[index] is not None:
        kept = kept[kept != groups[encoder.drop_idx_[index]]]
    new = -1
    if has_infrequent and encoder.handle_unknown in ("infrequent_if_exist", "warn"):
        new = groups.max()
    group_of_row = graph.op("Gather", np.append(groups, new), positions)
    return graph.as_float(graph.op("Equal", group_of_row, kept))


def _ordinal_codes(encoder: OrdinalEncoder, index: int) -> Array:
    """The code of each category, and then that of a new one."""
    height = len(encoder.categories_[index])
    rows = np.empty((height, len(encoder.categories_)), object)
    rows[:] = [categories[0] for categories in encoder.categories_]
    rows[:, index] = encoder.categories_[index]
    codes = np.asarray(encoder.transform(rows), float)[:, index]
    return np.append(codes, np.nan if encoder.unknown_value is None else encoder.unknown_value)

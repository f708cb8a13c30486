"""The steps before a classifier. Each is checked on its own, so that a refusal can name it.

Only the steps in `STEPS` export. No check could find every row on which another converter errs.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import decomposition, feature_selection, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.random_projection import GaussianRandomProjection
from sklearn.utils import get_tags

from pbsvm._typing import Array, Estimator
from pbsvm.data import columns as kinds
from pbsvm.data.missing import is_missing
from pbsvm.export.check import Output, check_part
from pbsvm.export.encoders import encoded
from pbsvm.export.graph import Graph, Tensor, refusal, unlisted
from pbsvm.export.rounding import binarised
from pbsvm.export.texts import word_counts
from pbsvm.tuning.default_steps import TableEncoder
from pbsvm.wrapping.parts import is_applied
from pbsvm.wrapping.scores import Scorer


def features_of(graph: Graph, scorer: Scorer, inputs: list[Tensor]) -> Tensor:
    """What the classifier is given, after its steps."""
    features, *others = _joined(
        graph, scorer.classifier, _through_steps(graph, scorer.steps, inputs)
    )
    if others or features.rows.dtype == object:
        raise refusal(scorer.classifier, "it is given text, and needs an encoder before it.")
    return features


def _through_steps(graph: Graph, steps: list[Estimator], inputs: list[Tensor]) -> list[Tensor]:
    """The steps' output, whose columns are those of the tensors side by side."""
    for step in filter(is_applied, steps):
        if isinstance(step, FrozenEstimator):
            inputs = _through_steps(graph, [step.estimator], inputs)
        elif isinstance(step, Pipeline):
            inputs = _through_steps(graph, [inner for _, inner in step.steps], inputs)
        elif isinstance(step, ColumnTransformer | FeatureUnion):
            inputs = _side_by_side(graph, step, inputs)
        elif type(step) is TableEncoder:
            inputs = _encoded_table(graph, step, inputs)
        elif not (isinstance(step, preprocessing.FunctionTransformer) and step.func is None):
            inputs = _single_step(graph, step, _joined(graph, step, inputs))
    return inputs


def _joined(graph: Graph, part: Any, inputs: list[Tensor]) -> list[Tensor]:
    """The part's inputs as one tensor, unless they mix text with numbers."""
    for name, rows in inputs:
        if not name:
            raise refusal(part, "it takes a column with no name. Name that column, or drop it.")
        if rows.dtype.kind not in "fO":
            raise refusal(part, f"it takes {name!r}, whose type ONNX lacks.")
    if len(inputs) == 1 or len({tensor.rows.dtype for tensor in inputs}) > 1:
        return inputs
    names, tables = zip(*inputs, strict=True)
    return [Tensor(graph.op("Concat", *names, axis=1), np.hstack(tables))]


def _side_by_side(graph: Graph, step: Estimator, inputs: list[Tensor]) -> list[Tensor]:
    if isinstance(step, FeatureUnion):
        branches = [(name, inner, inputs) for name, inner in step.transformer_list]
    else:
        branches = [
            (name, inner, _selected(graph, step, columns, inputs))
            for name, inner, columns in step.transformers_
            if inner != "drop"
        ]
    outputs = []
    for name, inner, columns in branches:
        if inner == "drop" or not columns:
            continue
        weight = (step.transformer_weights or {}).get(name)
        for tensor in _through_steps(graph, [inner], columns):
            if weight is not None:
                tensor = Tensor(graph.op("Mul", tensor.name, float(weight)), tensor.rows * weight)
            outputs.append(tensor)
    return outputs


def _encoded_table(graph: Graph, step: TableEncoder, inputs: list[Tensor]) -> list[Tensor]:
    names = list(step.kinds_)
    outputs = []
    for kind, transformer, positions in step.transformers_:
        is_text = kind in (kinds.CATEGORIES, kinds.FREE_TEXT)
        columns = inputs
        if not step.only_scales:
            columns = [_selected(graph, step, [position], inputs)[0] for position in positions]
        for position, column in zip(positions, columns, strict=False):
            if kind == kinds.NUMBERS_AS_TEXT or is_text != (column.rows.dtype == object):
                raise refusal(
                    step,
                    f"the column {names[position]!r} held {kind} in fit. In a frame, give numbers "
                    "a numeric type both there and here, and give text some values.",
                )
        if is_text:
            columns = [_with_blank_for_missing(graph, column) for column in columns]
        outputs += _through_steps(graph, [transformer], columns)
    return outputs


def _with_blank_for_missing(graph: Graph, texts: Tensor) -> Tensor:
    is_present = graph.op("Less", graph.find(texts.name, list(kinds.MISSING_TEXTS)), 0)
    blanked = graph.op("Where", is_present, texts.name, np.array([""], object))
    return Tensor(blanked, kinds.as_texts(texts.rows[:, 0])[:, None])


def _selected(graph: Graph, step: Estimator, columns: Any, inputs: list[Tensor]) -> list[Tensor]:
    """The columns of one of a ColumnTransformer's branches, by name, position, slice or mask."""
    names = list(getattr(step, "feature_names_in_", []))
    if isinstance(columns, slice):
        start = names.index(columns.start) if isinstance(columns.start, str) else columns.start
        stop = names.index(columns.stop) + 1 if isinstance(columns.stop, str) else columns.stop
        columns = slice(start, stop, columns.step)
    else:
        columns = [names.index(c) if isinstance(c, str) else c for c in np.atleast_1d(columns)]
    positions = np.arange(step.n_features_in_)[columns]
    # The graph's own inputs are named after the frame's columns, which may come in any order.
    by_name = {tensor.name: tensor for tensor in inputs}
    if names and all(names[position] in by_name for position in positions):
        return [by_name[names[position]] for position in positions]
    selected = []
    starts = np.cumsum([0] + [tensor.width for tensor in inputs])
    owners = np.searchsorted(starts, positions, side="right") - 1
    for run in np.split(np.arange(len(owners)), np.flatnonzero(np.diff(owners)) + 1):
        if len(run):
            name, rows = inputs[owners[run[0]]]
            indices = positions[run] - starts[owners[run]]
            selected.append(Tensor(graph.op("Gather", name, indices, axis=1), rows[:, indices]))
    return selected


def _single_step(graph: Graph, step: Estimator, inputs: list[Tensor]) -> list[Tensor]:
    if type(step) not in STEPS:
        raise unlisted(step, "steps", [kind.__name__ for kind in STEPS])
    for X in inputs:
        if X.rows.dtype != object:
            allows_nan = type(step) in _ENCODERS or get_tags(step).input_tags.allow_nan
            graph.reject_non_finite(X.name, allows_nan)
    if type(step) is SimpleImputer:
        return _imputed(graph, step, inputs)
    if type(step) in _ENCODERS:
        name = encoded(graph, step, inputs)
    else:
        name = _CONVERTERS[type(step)](graph, step, inputs[0])
    results = check_part(graph, step, inputs, {"output": Output(name, step.transform)})
    return [Tensor(name, results["output"])]


def _standardised(graph: Graph, scaler: preprocessing.StandardScaler, X: Tensor) -> str:
    centred = graph.op("Sub", X.name, scaler.mean_.astype(float) if scaler.with_mean else 0.0)
    return graph.op("Div", centred, scaler.scale_.astype(float) if scaler.with_std else 1.0)


def _scaled_by_quantiles(graph: Graph, scaler: preprocessing.RobustScaler, X: Tensor) -> str:
    centre = scaler.center_.astype(float) if scaler.with_centering else 0.0
    scale = scaler.scale_.astype(float) if scaler.with_scaling else 1.0
    return graph.op("Div", graph.op("Sub", X.name, centre), scale)


def _scaled_to_range(graph: Graph, scaler: preprocessing.MinMaxScaler, X: Tensor) -> str:
    scaled = graph.op("Mul", X.name, scaler.scale_.astype(float))
    shifted = graph.op("Add", scaled, scaler.min_.astype(float))
    return _clipped(graph, shifted, *scaler.feature_range) if scaler.clip else shifted


def _scaled_by_max(graph: Graph, scaler: preprocessing.MaxAbsScaler, X: Tensor) -> str:
    scaled = graph.op("Div", X.name, scaler.scale_.astype(float))
    return _clipped(graph, scaled, -1, 1) if getattr(scaler, "clip", False) else scaled


def _clipped(graph: Graph, X: str, low: float, high: float) -> str:
    """ONNX's own Clip need not keep a NaN."""
    raised = graph.op("Where", graph.op("Less", X, float(low)), float(low), X)
    return graph.op("Where", graph.op("Greater", X, float(high)), float(high), raised)


def _kept_columns(graph: Graph, selector: Estimator, X: Tensor) -> str:
    return graph.op("Gather", X.name, selector.get_support(indices=True), axis=1)


def _missing_flags(graph: Graph, indicator: MissingIndicator, X: Tensor) -> str:
    flags = graph.as_float(_is_marked(graph, X, indicator.missing_values))
    if indicator.error_on_new and indicator.features == "missing-only":
        is_new = ~np.isin(np.arange(X.width), indicator.features_)
        graph.leave_unanswered(graph.op("Greater", graph.op("Mul", flags, 1.0 * is_new), 0.0))
    return graph.op("Gather", flags, indicator.features_, axis=1)


def _normalised(graph: Graph, norm: str, X: str) -> str:
    kind = {"l1": "ReduceSum", "l2": "ReduceL2", "max": "ReduceMax"}[norm]
    norms = graph.op(kind, graph.op("Abs", X), [1])
    is_zero = graph.op("Equal", norms, 0.0)
    # scikit-learn divides a sparse row by so small a norm, and not a dense one.
    is_tiny = graph.op("Less", norms, 10 * np.finfo(float).eps)
    graph.leave_unanswered(graph.op("Xor", is_tiny, is_zero))
    return graph.op("Div", X, graph.op("Where", is_zero, 1.0, norms))


def _weighted(graph: Graph, tfidf: Any, counts: str) -> str:
    if tfidf.sublinear_tf:
        logs = graph.op("Add", graph.op("Log", counts), 1.0)
        counts = graph.op("Where", graph.op("Equal", counts, 0.0), 0.0, logs)
    if tfidf.use_idf:
        counts = graph.op("Mul", counts, tfidf.idf_.astype(float))
    return _normalised(graph, tfidf.norm, counts) if tfidf.norm else counts


def _imputed(graph: Graph, imputer: SimpleImputer, inputs: list[Tensor]) -> list[Tensor]:
    """The filled columns, and then any indicators."""
    marker = imputer.missing_values
    fills = np.split(imputer.statistics_, np.cumsum([X.width for X in inputs])[:-1])
    masks = [_is_marked(graph, X, marker) for X in inputs]
    names = []
    for X, mask, values in zip(inputs, masks, fills, strict=True):
        # A column that had no value in training is dropped.
        kept = np.flatnonzero([not is_missing(value) for value in values])
        values = values.astype(str) if X.rows.dtype == object else values
        filled = graph.op("Where", mask, values.astype(X.rows.dtype), X.name)
        names.append(graph.op("Gather", filled, kept, axis=1))
    if imputer.add_indicator:
        indicators = graph.as_float(graph.op("Concat", *masks, axis=1))
        names.append(graph.op("Gather", indicators, imputer.indicator_.features_, axis=1))
    tables = graph.runner(inputs, names)([X.rows for X in inputs])
    ends = np.cumsum([rows.shape[1] for rows in tables])
    outputs = {
        f"columns before {end}": Output(name, _columns_of(imputer, end - rows.shape[1], end))
        for name, rows, end in zip(names, tables, ends, strict=True)
        if rows.size
    }
    check_part(graph, imputer, inputs, outputs)
    return [Tensor(name, rows) for name, rows in zip(names, tables, strict=True) if rows.size]


def _columns_of(step: Estimator, start: int, stop: int) -> Callable[[Array], Array]:
    return lambda X: np.asarray(step.transform(X))[:, start:stop]


def _is_marked(graph: Graph, X: Tensor, marker: Any) -> str:
    if X.rows.dtype == object:
        if not isinstance(marker, str):
            graph.missing_texts.add(str(marker))
        return graph.op("Equal", graph.find(X.name, [str(marker)]), 0)
    if is_missing(marker) or isinstance(marker, str):
        return graph.op("IsNaN", X.name)
    return graph.op("Equal", X.name, float(marker))


_CONVERTERS: dict[type, Callable[[Graph, Any, Tensor], str]] = {
    preprocessing.StandardScaler: _standardised,
    preprocessing.RobustScaler: _scaled_by_quantiles,
    preprocessing.MinMaxScaler: _scaled_to_range,
    preprocessing.MaxAbsScaler: _scaled_by_max,
    preprocessing.Binarizer: lambda graph, step, X: binarised(graph, X.name, step.threshold),
    MissingIndicator: _missing_flags,
    preprocessing.Normalizer: lambda graph, step, X: _normalised(graph, step.norm, X.name),
    feature_selection.SelectKBest: _kept_columns,
    feature_selection.SelectPercentile: _kept_columns,
    feature_selection.SelectFromModel: _kept_columns,
    feature_selection.RFE: _kept_columns,
    feature_selection.RFECV: _kept_columns,
    feature_selection.VarianceThreshold: _kept_columns,
    CountVectorizer: word_counts,
    TfidfTransformer: lambda graph, step, X: _weighted(graph, step, X.name),
    TfidfVectorizer: lambda graph, step, X: _weighted(graph, step, word_counts(graph, step, X)),
    # skl2onnx converts these in float64, and they have no jump at which rounding could matter.
    decomposition.PCA: Graph.splice,
    decomposition.IncrementalPCA: Graph.splice,
    decomposition.KernelPCA: Graph.splice,
    decomposition.TruncatedSVD: Graph.splice,
    GaussianRandomProjection: Graph.splice,
    NeighborhoodComponentsAnalysis: Graph.splice,
}
_ENCODERS = (preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder)
#: Every step that exports. A subclass may do something else, so it is not among them.
STEPS = (*_CONVERTERS, *_ENCODERS, SimpleImputer)

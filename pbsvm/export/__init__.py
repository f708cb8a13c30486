"""A whole model in ONNX: its inputs, steps, scores and labels, checked against `predict`."""

from typing import Any

import numpy as np
from onnx import TensorProto
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError

from pbsvm._typing import Array
from pbsvm.data.labels import as_labels, is_missing
from pbsvm.data.validation import count_rows, select_rows
from pbsvm.export.graph import Graph, Tensors, refusal, session_of
from pbsvm.export.scores import decision_values, probabilities, through_steps
from pbsvm.fitting.scores import is_voting
from pbsvm.fitting.state import BasePriorSVC
from pbsvm.fitting.steps import FittedStep, split_model
from pbsvm.kernels.matrices import dense
from pbsvm.kernels.predictor import incidence

_CHECKED_ROWS = 500


def convert(model: Any, X: Any) -> Any:
    steps, last = split_model(model)
    if not hasattr(last, "classes_"):
        raise NotFittedError(
            f"to_onnx needs a fitted classifier; this {type(last).__name__} is not."
        )
    if not (isinstance(last, BasePriorSVC) or hasattr(model, "certificate_")):
        raise refusal(last, "it is no PriorSVC or CertifiedClassifier. Use skl2onnx itself.")
    X = select_rows(X, np.arange(0, count_rows(X), count_rows(X) // _CHECKED_ROWS + 1))
    expected, classes = (
        as_labels(model.predict(select_rows(X, np.arange(count_rows(X))))),
        _classes(last),
    )
    graph = Graph(_inputs(X, steps[0] if steps else None))
    features = through_steps(graph, steps, graph.inputs)
    if hasattr(last, "decision_function") or hasattr(last, "threshold_"):
        scores = decision_values(graph, last, features)
        index = _decide(graph, last, scores)
    else:
        scores = probabilities(graph, last, features)
        index = graph.op("ArgMax", scores, axis=1, keepdims=0)
    converted = graph.finish(graph.op("Gather", classes, index), classes, scores)
    n_wrong = np.sum(session_of(converted).run(None, graph.inputs)[0] != expected)
    if n_wrong:
        names = ", ".join(
            type(getattr(part, "estimator", part)).__name__ for part in (*steps, last)
        )
        raise refusal(model, f"in ONNX, [{names}] gives {n_wrong} of the rows another class.")
    return converted


def _classes(classifier: Any) -> Array:
    classes = as_labels(classifier.classes_)
    if classes.dtype.kind not in "biufUO":
        raise refusal(classifier, f"ONNX has no type for labels of type {classes.dtype}.")
    return classes.astype(
        {"i": np.int64, "u": np.int64, "U": object}.get(classes.dtype.kind, classes.dtype)
    )


def _decide(graph: Graph, classifier: Any, scores: str) -> str:
    """The index of each row's class."""
    if len(classifier.classes_) == 2:
        is_second = graph.op("Greater", graph.op("Squeeze", scores, [1]), 0.0)
        return graph.op("Cast", is_second, to=TensorProto.INT64)
    if is_voting(classifier):
        pairs = incidence(len(classifier.classes_))
        is_first = graph.op("Cast", graph.op("Greater", scores, 0.0), to=TensorProto.DOUBLE)
        scores = graph.op("Add", graph.op("MatMul", is_first, pairs), np.sum(pairs < 0, 0, float))
    return graph.op("ArgMax", scores, axis=1, keepdims=0)


def _inputs(X: Any, first_step: Any) -> Tensors:
    if not hasattr(X, "columns"):
        return {"X": _tensor(dense(X))}
    names = getattr(X, "column_names", X.columns)
    columns = {str(name): _tensor(np.asarray(X[name]))[:, None] for name in names}
    step = first_step.estimator if isinstance(first_step, FittedStep) else first_step
    if isinstance(step, ColumnTransformer) or any(c.dtype == object for c in columns.values()):
        return columns
    return {"X": np.hstack(list(columns.values()))}


def _tensor(values: Array) -> Array:
    """Text as it is, and numbers as float64."""
    if values.dtype.kind in "biuf":
        return values.astype(float)
    if any(isinstance(cell, str) for cell in values.flat):
        return values.astype(str).astype(object)
    return np.where(np.vectorize(is_missing)(values), np.nan, values).astype(float)

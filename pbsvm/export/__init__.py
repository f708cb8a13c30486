"""A whole model in ONNX. This is imported on first use, as it needs the `onnx` extra."""

import json
import math
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from onnx import ModelProto, helper
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from pbsvm._typing import Array, Estimator, Table
from pbsvm.data.frames import column_names
from pbsvm.data.labels import as_labels, to_jsonable
from pbsvm.data.matrices import dense
from pbsvm.data.missing import is_missing
from pbsvm.data.validation import spaced_rows
from pbsvm.export.check import TOLERANCE, Output, Results, check, check_part
from pbsvm.export.graph import Graph, Tensor, described, refusal
from pbsvm.export.limits import check_size, check_splits, check_wrappers
from pbsvm.export.outputs import kind_of_scores, onnx_classes, outputs_of, with_unanswered
from pbsvm.export.scores import classifiers_in, is_ours
from pbsvm.export.steps import features_of
from pbsvm.tuning.default_steps import TableEncoder
from pbsvm.wrapping.parts import parts_of
from pbsvm.wrapping.scores import Scorer, is_voting
from pbsvm.wrapping.steps import FittedStep, transform

_CHECKED_ROWS = 500
# The check makes its rows dense, so it takes fewer of them if they are very wide.
_CHECKED_ENTRIES = 2**24
# It also takes fewer if they have very many scores, of which it holds several copies.
_CHECKED_SCORES = 2**21
_MEANINGS = {
    "threshold": "the score less its threshold, positive for the second class",
    "sign": "one decision value, positive for the second class",
    "pairs": "a decision value for each pair of classes, (0, 1), (0, 2), ..., (1, 2), ..., "
    "positive for the first of the pair",
    "largest": "a decision value for each class",
    "probabilities": "a probability for each class",
}


def convert(model: Estimator, X: Table) -> ModelProto:
    scorer = _scorer(model)
    classifiers = list(classifiers_in(scorer.classifier))
    check_size(classifiers)
    check_wrappers(model)
    graph = Graph(_most_rows(classifiers))
    X = spaced_rows(X, graph.most_rows)
    model.predict(transform([], X))  # The model's own message is the best for rows that it rejects.
    inputs = _inputs(X, scorer.steps)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # The parts are asked about bare arrays, and about rows unlike any that they know.
        warnings.simplefilter("ignore")
        features = features_of(graph, scorer, inputs)
        check_splits(classifiers, features, transform(scorer.steps, X))
        outputs = outputs_of(graph, scorer, features, _certificate(model))
        check_part(graph, scorer.classifier, [features], outputs)
        inputs = [tensor for tensor in inputs if tensor.name and tensor.rows.dtype.kind in "fO"]
        outputs = with_unanswered(graph, outputs)
        results = _check_whole(graph, model, inputs, outputs, X)
    declared = []
    for name, output in outputs.items():
        # A column of X may already have this name.
        public = f"output_{name}" if any(name == tensor.name for tensor in inputs) else name
        graph.nodes.append(helper.make_node("Identity", [output.tensor], [public]))
        declared.append(described(Tensor(public, results[name])))
    converted = graph.model(inputs, declared)
    helper.set_model_props(converted, _metadata(model, scorer.classifier))
    return converted


def _scorer(model: Estimator) -> Scorer:
    scorer = Scorer.of(model)
    last = scorer.classifier
    if not hasattr(last, "classes_"):
        raise NotFittedError(
            f"to_onnx needs a fitted classifier; this {type(last).__name__} is not."
        )
    if not (_certificate(model) or any(is_ours(part) for part, _ in parts_of(last))):
        raise refusal(last, "it holds no PriorSVC or certificate. Use skl2onnx itself.")
    return scorer


def _most_rows(classifiers: list[Estimator]) -> int:
    """The number of rows whose features and scores take little memory."""
    width = getattr(classifiers[0], "n_features_in_", 1)
    n_pairs = [math.comb(len(one.classes_), 2) for one in classifiers if is_voting(one)]
    most_scored = _CHECKED_SCORES // max(n_pairs, default=1)
    return min(_CHECKED_ROWS, _CHECKED_ENTRIES // width + 1, most_scored + 2)


def _check_whole(
    graph: Graph, model: Estimator, inputs: list[Tensor], outputs: dict[str, Output], X: Table
) -> Results:
    """The parts agree one by one, but they must also be joined as the model joins them."""
    # The classifier's methods get the model's own features, and the labels are the model's own.
    features = transform(Scorer.of(model).steps, X)
    labels = as_labels(model.predict(transform([], X)))
    outputs = outputs | {"label": outputs["label"]._replace(expected=lambda _: labels)}
    trial = ("the given rows", [tensor.rows for tensor in inputs], features)
    # Steps keep float32 rows in float32, so the model is then less exact than its graph.
    is_float32 = any(values.dtype == np.float32 for values in _tables(X).values())
    return check(graph, model, inputs, outputs, [trial], 1e-3 if is_float32 else TOLERANCE)


def _certificate(model: Estimator) -> Any:
    if isinstance(model, Pipeline):
        return _certificate(model.steps[-1][1])
    return getattr(model, "certificate_", None)


def _metadata(model: Estimator, classifier: Estimator) -> dict[str, str]:
    metadata = {
        "classes": json.dumps(to_jsonable(list(onnx_classes(classifier)))),
        "scores": _MEANINGS[kind_of_scores(classifier)],
    }
    if (certificate := _certificate(model)) is not None:
        metadata["certificate"] = certificate.to_json()
    return metadata


def _tables(X: Table) -> dict[str, Array]:
    """Each column of a frame by its name, or else all of X."""
    if (names := column_names(X)) is None:
        return {"X": dense(X)}
    return {str(name): np.asarray(X[name])[:, None] for name in names}


def _inputs(X: Table, steps: list[Estimator]) -> list[Tensor]:
    columns = [Tensor(name, _as_input(values)) for name, values in _tables(X).items()]
    first = steps[0] if steps else None
    first = first.estimator if isinstance(first, FittedStep) else first
    picks_columns = isinstance(first, ColumnTransformer)
    if isinstance(first, TableEncoder):
        picks_columns = not first.only_scales
    if picks_columns or any(column.rows.dtype != float for column in columns):
        return columns
    return [Tensor("X", np.hstack([column.rows for column in columns]))]


def _as_input(values: Array) -> Array:
    """Text as objects, and numbers as float64. Anything else becomes a blank of no ONNX type."""
    if values.dtype.kind in "biuf":
        return values.astype(float)
    if any(isinstance(cell, str) for cell in values.flat):
        return values.astype(object)
    if values.dtype == object:
        with suppress(TypeError, ValueError):
            return np.where(np.vectorize(is_missing)(values), np.nan, values).astype(float)
    return np.zeros(values.shape, np.void)

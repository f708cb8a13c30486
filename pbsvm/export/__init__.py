"""A whole model in ONNX. This is imported on first use, as it needs the `onnx` extra."""

import copy
import json
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from pbsvm._typing import Array, Estimator, Table
from pbsvm.data.frames import column_names
from pbsvm.data.labels import as_labels, is_missing, to_jsonable
from pbsvm.data.matrices import dense
from pbsvm.data.validation import count_rows, select_rows
from pbsvm.export.check import TOLERANCE, Output, Results, check, check_part
from pbsvm.export.graph import Graph, Tensor, described, refusal
from pbsvm.export.scores import (
    class_scores,
    count_weights,
    decision_values,
    is_ours,
    pair_leads,
    probabilities,
)
from pbsvm.export.steps import features_of
from pbsvm.reports.certificate import Certificate
from pbsvm.wrapping.scores import Scorer, Source, is_voting
from pbsvm.wrapping.steps import FittedStep, transform
from pbsvm.wrapping.threshold import ThresholdedClassifier

_CHECKED_ROWS = 500
# The check makes its rows dense, so it takes fewer of them if they are very wide.
_CHECKED_ENTRIES = 2**24
# A protobuf holds at most 2 GB, and the export needs several copies of the weights.
_MOST_MEGABYTES = 500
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
    _check_size(scorer.classifier)
    width = getattr(scorer.classifier, "n_features_in_", 1)
    n_checked = min(_CHECKED_ROWS, _CHECKED_ENTRIES // width + 1)
    X = select_rows(X, np.arange(0, count_rows(X), count_rows(X) // n_checked + 1))
    model.predict(transform([], X))  # The model's own message is the best for rows that it rejects.
    graph = Graph()
    inputs = _inputs(X, scorer.steps)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # The parts are asked about bare arrays, and about rows unlike any that they know.
        warnings.simplefilter("ignore")
        features = features_of(graph, scorer, inputs)
        outputs = _outputs(graph, scorer.classifier, features)
        if (certificate := _certificate(model)) and certificate.acceptance_terms:
            outputs |= _acceptance(graph, scorer, features, outputs["scores"].tensor, certificate)
        check_part(graph, scorer.classifier, [features], outputs)
        inputs = [tensor for tensor in inputs if tensor.rows.dtype.kind in "fO"]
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
    if not (is_ours(last) or _certificate(model)):
        raise refusal(last, "it is no PriorSVC or CertifiedClassifier. Use skl2onnx itself.")
    return scorer


def _check_size(classifier: Estimator) -> None:
    if (megabytes := 8e-6 * count_weights(classifier)) > _MOST_MEGABYTES:
        raise refusal(
            classifier,
            f"its weights would take {megabytes:,.0f} MB as dense float64, and the limit is "
            f"{_MOST_MEGABYTES} MB. Ship for_prediction(model), which keeps sparse rows sparse. Or "
            'fit a smaller model: with eta=0, fewer columns, or kernel="linear" and "ovr".',
        )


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


def _outputs(graph: Graph, classifier: Estimator, X: Tensor) -> dict[str, Output]:
    """The graph's outputs, in order, with the classifier's own method for each."""
    kind = _kind_of_scores(classifier)
    if kind == "probabilities":
        scores = Output(probabilities(graph, classifier, X), classifier.predict_proba)
    else:
        scores = Output(decision_values(graph, classifier, X), partial(_decisions, classifier))
    labels = graph.op("Gather", _classes(classifier), _decide(graph, classifier, scores.tensor))
    label = Output(
        labels, lambda X: as_labels(classifier.predict(X)), partial(_is_tied, classifier)
    )
    return {"label": label, "scores": scores}


def _acceptance(
    graph: Graph, scorer: Scorer, X: Tensor, scores: str, certificate: Certificate
) -> dict[str, Output]:
    """The counterparts of `CertifiedClassifier.confidence` and `accepts`."""
    if certificate.error_terms.sets_threshold:
        confidence = Output(
            _positive_scores(graph, scorer.classifier, X), scorer.classifier.positive_scores
        )
    else:
        confidence = Output(
            _confidence(graph, scorer, X, scores), replace(scorer, steps=[]).confidence
        )
    threshold = np.inf if certificate.threshold is None else certificate.threshold

    def is_tied(expected: Results, actual: Results) -> Array:
        rounding = _rounding(
            scorer.classifier, np.abs(actual["confidence"] - expected["confidence"])
        )
        return np.abs(expected["confidence"] - threshold) < rounding

    is_accepted = graph.op("GreaterOrEqual", confidence.tensor, threshold)
    return {
        "confidence": confidence,
        "accepted": Output(is_accepted, lambda X: confidence.expected(X) >= threshold, is_tied),
    }


def _positive_scores(graph: Graph, model: ThresholdedClassifier, X: Tensor) -> str:
    if model.is_on_probability:
        return graph.op("Gather", probabilities(graph, model.estimator_, X), model.positive, axis=1)
    scores = graph.op("Squeeze", decision_values(graph, model.estimator_, X), [1])
    return scores if model.positive else graph.op("Neg", scores)


def _confidence(graph: Graph, scorer: Scorer, X: Tensor, scores: str) -> str:
    table = class_scores(graph, scorer, X)
    n_classes = len(scorer.classifier.classes_)
    winners = graph.op("Unsqueeze", _decide(graph, scorer.classifier, scores), [1])
    is_winner = graph.op("Equal", winners, np.arange(n_classes))
    own = graph.op("ReduceMax", graph.op("Where", is_winner, table, -np.inf), [1], keepdims=0)
    if scorer.source is not Source.DECISION_VALUES or n_classes == 2:
        return own
    rival = graph.op("ReduceMax", graph.op("Where", is_winner, -np.inf, table), [1], keepdims=0)
    return graph.op("Sub", own, rival)


def _kind_of_scores(classifier: Estimator) -> str:
    """A key of `_MEANINGS`. Decision values are preferred, as `predict` follows them exactly."""
    if isinstance(classifier, ThresholdedClassifier):
        return "threshold"
    if is_voting(classifier):
        return "pairs"
    if not hasattr(classifier, "decision_function"):
        return "probabilities"
    return "sign" if len(classifier.classes_) == 2 else "largest"


def _decisions(classifier: Estimator, X: Table) -> Array:
    if isinstance(classifier, ThresholdedClassifier):
        return classifier.excess(X)
    if is_voting(classifier):
        classifier = copy.copy(classifier).set_params(decision_function_shape="ovo")
    return classifier.decision_function(X)


def _classes(classifier: Estimator) -> Array:
    classes = as_labels(classifier.classes_)
    if classes.dtype.kind not in "biufUO":
        raise refusal(classifier, f"ONNX has no type for labels of type {classes.dtype}.")
    return classes.astype(
        {"i": np.int64, "u": np.int64, "U": object}.get(classes.dtype.kind, classes.dtype)
    )


def _decide(graph: Graph, classifier: Estimator, scores: str) -> str:
    """The index of each row's class."""
    kind = _kind_of_scores(classifier)
    if kind in ("threshold", "sign"):
        # libsvm gives a score of 0 to the second class.
        is_libsvm = hasattr(classifier, "break_ties")
        score = graph.op("Squeeze", scores, [1])
        is_second = graph.op("GreaterOrEqual" if is_libsvm else "Greater", score, 0.0)
        return graph.op("Cast", is_second, to=TensorProto.INT64)
    if kind == "pairs":
        n_classes = len(classifier.classes_)
        is_first = graph.as_float(graph.op("Greater", scores, 0.0))
        votes = graph.op("ReduceSum", pair_leads(graph, is_first, n_classes), [2], keepdims=0)
        # Class k is the second of k pairs, and has their votes unless the first takes them.
        votes = graph.op("Add", votes, np.arange(float(n_classes)))
        if getattr(classifier, "break_ties", False):
            sums = graph.op("ReduceSum", pair_leads(graph, scores, n_classes), [2], keepdims=0)
            limit = graph.op("Mul", graph.op("Add", graph.op("Abs", sums), 1.0), 3.0)
            votes = graph.op("Add", votes, graph.op("Div", sums, limit))
        scores = votes
    return graph.op("ArgMax", scores, axis=1, keepdims=0)


def _is_tied(classifier: Estimator, expected: Results, actual: Results) -> Array:
    """Whether each row is so near a tie that the rounding in its scores explains another label."""
    scores = expected["scores"]
    if _kind_of_scores(classifier) in ("largest", "probabilities"):
        gaps = np.ptp(np.sort(scores, axis=1)[:, -2:], axis=1)
    else:
        gaps = np.abs(scores).min(axis=1)
    return gaps < _rounding(classifier, np.abs(actual["scores"] - scores).max(axis=1))


def _rounding(classifier: Estimator, differences: Array) -> Array:
    """How near a cut-off a row must be for these differences in its score to excuse a decision."""
    if not hasattr(classifier, "decision_function"):
        # Many rows may share a probability, so float32's rounding is no excuse.
        differences = np.minimum(differences, 1e-12)
    return 2 * differences + 1e-14


def _certificate(model: Estimator) -> Any:
    if isinstance(model, Pipeline):
        return _certificate(model.steps[-1][1])
    return getattr(model, "certificate_", None)


def _metadata(model: Estimator, classifier: Estimator) -> dict[str, str]:
    metadata = {
        "classes": json.dumps(to_jsonable(list(_classes(classifier)))),
        "scores": _MEANINGS[_kind_of_scores(classifier)],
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
    if isinstance(first, ColumnTransformer) or any(c.rows.dtype != float for c in columns):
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

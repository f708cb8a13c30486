"""The outputs of a graph: the scores, and the decisions that are made from them."""

import copy
from dataclasses import replace
from functools import partial, reduce

import numpy as np
from onnx import TensorProto

from pbsvm._typing import Array, Estimator, Table
from pbsvm.bounds.rules.acceptance import accepted
from pbsvm.data.labels import as_labels
from pbsvm.export.check import Output
from pbsvm.export.graph import Graph, Tensor, refusal
from pbsvm.export.rounding import Scores
from pbsvm.export.scores import class_scores, decision_values, leads, positive_scores, probabilities
from pbsvm.export.svms import votes
from pbsvm.reports.certificate import Certificate
from pbsvm.wrapping.scores import SATURATED, Scorer, Source, is_voting
from pbsvm.wrapping.threshold import ThresholdedClassifier


def outputs_of(
    graph: Graph, scorer: Scorer, X: Tensor, certificate: Certificate | None
) -> dict[str, Output]:
    """The graph's outputs, in order, with the classifier's own method for each."""
    classifier = scorer.classifier
    if kind_of_scores(classifier) == "probabilities":
        scores = probabilities(graph, classifier, X)
        expected = classifier.predict_proba
    else:
        scores = decision_values(graph, classifier, X)
        expected = partial(_decisions, classifier)
    # Terms that overflow make the limit infinite.
    graph.reject_non_finite(scores.rounding)
    winners = _winners(graph, classifier, scores)
    labels = graph.op("Gather", onnx_classes(classifier), graph.op("Squeeze", winners, [1]))
    outputs = {
        "label": Output(labels, lambda X: as_labels(classifier.predict(X)), is_decision=True),
        "scores": Output(scores.values, expected),
    }
    if certificate and certificate.acceptance_terms:
        outputs |= _acceptance(graph, scorer, X, winners, certificate)
    return outputs


def with_unanswered(graph: Graph, outputs: dict[str, Output]) -> dict[str, Output]:
    """The outputs, with NaN scores and no acceptance for each row that is left unanswered."""
    mask = reduce(partial(graph.op, "Or"), dict.fromkeys(graph.unanswered))
    column = graph.op("Unsqueeze", mask, [1])
    tensors = {name: output.tensor for name, output in outputs.items()}
    tensors["scores"] = graph.op("Where", column, np.nan, tensors["scores"])
    if "accepted" in tensors:
        tensors["confidence"] = graph.op("Where", mask, np.nan, tensors["confidence"])
        tensors["accepted"] = graph.op("And", graph.op("Not", mask), tensors["accepted"])
    return {name: output._replace(tensor=tensors[name]) for name, output in outputs.items()}


def _acceptance(
    graph: Graph, scorer: Scorer, X: Tensor, winners: str, certificate: Certificate
) -> dict[str, Output]:
    """The counterparts of `CertifiedClassifier.confidence` and `accepts`."""
    if certificate.error_terms.sets_threshold:
        values, rounding = positive_scores(graph, scorer.classifier, X)
        expected = scorer.classifier.positive_scores
    else:
        values, rounding = _confidence(graph, scorer, X, winners)
        expected = replace(scorer, steps=[]).confidence
    threshold = np.inf if certificate.threshold is None else float(certificate.threshold)
    must_pass = graph.op("GreaterOrEqual", graph.op("Sub", values, rounding), threshold)
    may_pass = graph.op("GreaterOrEqual", graph.op("Add", values, rounding), threshold)
    graph.leave_unanswered(graph.op("Xor", must_pass, may_pass))
    return {
        "confidence": Output(graph.op("Squeeze", values, [1]), expected),
        "accepted": Output(
            graph.op("Squeeze", must_pass, [1]),
            lambda X: accepted(expected(X), certificate.threshold),
            is_decision=True,
        ),
    }


def _confidence(graph: Graph, scorer: Scorer, X: Tensor, winners: str) -> Scores:
    values, rounding = class_scores(graph, scorer, X)
    if scorer.source is Source.DECISION_VALUES and len(scorer.classifier.classes_) > 2:
        values = leads(graph, values)
    values = graph.op("GatherElements", values, winners, axis=1)
    if not scorer.ranks_saturated:
        return Scores(values, rounding)
    finer = replace(scorer.on_decision_values(), ranks_saturated=False)
    lead = _confidence(graph, finer, X, winners)
    excess = graph.op("Sub", values, SATURATED)
    graph.leave_unanswered(graph.op("Less", graph.op("Abs", excess), rounding))
    is_saturated = graph.op("Greater", excess, 0.0)
    values = graph.op("Where", is_saturated, graph.op("Add", lead.values, 2.0), values)
    return Scores(values, graph.op("Where", is_saturated, lead.rounding, rounding))


def _winners(graph: Graph, classifier: Estimator, scores: Scores) -> str:
    """A column of class indices. A row is left unanswered if rounding could change its class."""
    values, rounding = scores
    kind = kind_of_scores(classifier)
    if kind in ("threshold", "sign"):
        graph.leave_unanswered(graph.op("Less", graph.op("Abs", values), rounding))
        # libsvm and boosted trees give a score of 0 to the second class.
        takes_zero = hasattr(classifier, "break_ties") or hasattr(classifier, "init_")
        is_second = graph.op("GreaterOrEqual" if takes_zero else "Greater", values, 0.0)
        return graph.op("Cast", is_second, to=TensorProto.INT64)
    if kind == "pairs":
        n_classes = len(classifier.classes_)
        breaks_ties = getattr(classifier, "break_ties", False)
        least = votes(graph, values, n_classes, breaks_ties, graph.op("Neg", rounding))
        most = votes(graph, values, n_classes, breaks_ties, rounding)
        values = votes(graph, values, n_classes, breaks_ties, graph.constant(0.0))
    else:
        least = graph.op("Sub", values, rounding)
        most = graph.op("Add", values, rounding)
    winners = graph.op("ArgMax", values, axis=1)
    is_winner = graph.op("Equal", winners, np.arange(len(classifier.classes_)))
    at_worst = graph.op("ArgMax", graph.op("Where", is_winner, least, most), axis=1)
    graph.leave_unanswered(graph.op("Not", graph.op("Equal", winners, at_worst)))
    return winners


def kind_of_scores(classifier: Estimator) -> str:
    """What the scores are. Decision values are preferred, as `predict` follows them exactly."""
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


def onnx_classes(classifier: Estimator) -> Array:
    classes = as_labels(classifier.classes_)
    if classes.dtype.kind not in "biufUO":
        raise refusal(classifier, f"ONNX has no type for labels of type {classes.dtype}.")
    return classes.astype(
        {"i": np.int64, "u": np.int64, "U": object}.get(classes.dtype.kind, classes.dtype)
    )

"""The scores of each classifier that exports, and of a given prior."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pbsvm._typing import Estimator
from pbsvm.export.check import Output, check_part
from pbsvm.export.graph import Graph, Tensor, refusal, unlisted
from pbsvm.export.probabilities import CONVERTERS, logistic, sigmoids
from pbsvm.export.rounding import ROUNDING, Scores, weighted_sums
from pbsvm.export.steps import features_of
from pbsvm.export.svms import (
    least_leads,
    pair_differences,
    predictor_of,
    predictor_scores,
    scores_by_class,
)
from pbsvm.export.trees import FORESTS, TREES, boosted_scores, forest_probabilities
from pbsvm.svm import given, state
from pbsvm.svm.kernels.predictor import PRIOR_ROUNDING
from pbsvm.svm.settings import is_classifier
from pbsvm.wrapping.scores import Scorer, Source, is_voting
from pbsvm.wrapping.threshold import ThresholdedClassifier

# These go by name, as scikit-learn is removing one of them.
_LOGISTIC = ("LogisticRegression", "LogisticRegressionCV", "LinearDiscriminantAnalysis")
_LINEAR = (
    *_LOGISTIC,
    *("LinearSVC", "RidgeClassifier", "RidgeClassifierCV"),
    *("SGDClassifier", "Perceptron", "PassiveAggressiveClassifier"),
)
_LIBSVM = ("SVC", "NuSVC")
#: The name of each of scikit-learn's classifiers that exports.
CLASSIFIERS = (
    *_LINEAR,
    *_LIBSVM,
    *(kind.__name__ for kind in (*TREES, *CONVERTERS)),
    "CalibratedClassifierCV",
)


def is_ours(classifier: Estimator) -> bool:
    """Whether it is a PriorSVC, at any threshold."""
    if isinstance(classifier, ThresholdedClassifier):
        return is_ours(classifier.estimator_)
    return isinstance(classifier, state.BasePriorSVC)


def classifiers_in(classifier: Estimator) -> Iterator[Estimator]:
    """Those whose scores the graph computes. It refuses any that does not export."""
    if isinstance(classifier, ThresholdedClassifier):
        yield from classifiers_in(classifier.estimator_)
        return
    inner = []
    if is_ours(classifier):
        prior = classifier._fit_state.called_prior
        inner = [prior] if is_classifier(prior) else []
    elif _name(classifier) == "CalibratedClassifierCV":
        inner = [member.estimator for member in classifier.calibrated_classifiers_]
    elif _name(classifier) not in CLASSIFIERS:
        raise unlisted(classifier, "classifiers", ["PriorSVC", *CLASSIFIERS])
    yield classifier
    for model in inner:
        yield from classifiers_in(Scorer.of(model).classifier)


def _name(model: Estimator) -> str | None:
    """That of a class of scikit-learn's own. A subclass may predict otherwise, and has none."""
    kind = type(model)
    return kind.__name__ if kind.__module__.startswith("sklearn.") else None


def count_weights(classifier: Estimator) -> int:
    """The floats that the graph must hold for an SVM or a linear model, without its prior."""
    if not hasattr(classifier, "decision_function_shape"):
        return math.prod(np.shape(getattr(classifier, "coef_", [])))
    predictor = predictor_of(classifier)
    if predictor.kernel.is_linear:
        return math.prod(predictor.coef.shape)
    return len(predictor.support) * (predictor.rows.shape[1] + predictor.coef.shape[1])


def decision_values(graph: Graph, model: Estimator, X: Tensor) -> Scores:
    """`decision_function` as a matrix. An SVM that votes has a column for each pair."""
    if isinstance(model, ThresholdedClassifier):
        values, rounding = positive_scores(graph, model, X)
        excess = graph.op("Sub", values, float(model.threshold_))
        return Scores(excess if model.positive else graph.op("Neg", excess), rounding)
    if _name(model) == "GradientBoostingClassifier":
        return boosted_scores(graph, model, X.name)
    graph.reject_non_finite(X.name)
    if _name(model) in _LINEAR:
        return weighted_sums(graph, X.name, model.coef_.reshape(-1, X.width).T, model.intercept_)
    if not (is_ours(model) or _name(model) in _LIBSVM):
        raise refusal(model, "its decision_function has no ONNX form.")
    scores = predictor_scores(graph, predictor_of(model), X.name)
    if not is_ours(model) or (prior := model._fit_state.called_prior) is None:
        return scores
    added = _scaled(graph, _prior_scores(graph, prior, X, model), model._fit_state.settings.eta)
    if is_voting(model):
        differences = pair_differences(graph, added.values, len(model.classes_))
        added = added._replace(values=graph.op("Mul", differences, 0.5))
    # The model makes a tie exact if it is within the prior's rounding.
    largest = graph.op("ReduceMax", graph.op("Abs", added.values), [1])
    rounding = graph.op("Add", added.rounding, graph.op("Mul", largest, 2 * PRIOR_ROUNDING))
    return _added(graph, scores, added._replace(rounding=rounding))


def positive_scores(graph: Graph, model: ThresholdedClassifier, X: Tensor) -> Scores:
    """The counterpart of the model's own method, as one column."""
    if model.is_on_probability:
        both = probabilities(graph, model.estimator_, X)
        return Scores(*(graph.op("Gather", name, [model.positive], axis=1) for name in both))
    values, rounding = decision_values(graph, model.estimator_, X)
    return Scores(values if model.positive else graph.op("Neg", values), rounding)


def probabilities(graph: Graph, model: Estimator, X: Tensor) -> Scores:
    if isinstance(model, ThresholdedClassifier):
        return probabilities(graph, model.estimator_, X)
    if type(model) in FORESTS:
        return forest_probabilities(graph, model, X.name)
    if type(model) in CONVERTERS:
        graph.reject_non_finite(X.name)
        return CONVERTERS[type(model)](graph, model, X.name)
    if _name(model) == "CalibratedClassifierCV":
        return _calibrated(graph, model, X)
    logits = decision_values(graph, model, X)
    loss = getattr(model, "loss", None)
    if _name(model) == "SGDClassifier" and loss == "log_loss":
        return sigmoids(graph, logits, len(model.classes_))
    if _name(model) in _LOGISTIC or loss == "log_loss":
        return logistic(graph, logits, model)
    raise refusal(
        model,
        "its predict_proba has no ONNX form. Use its decision_function, or a logistic loss.",
    )


def _calibrated(graph: Graph, model: Estimator, X: Tensor) -> Scores:
    """The mean of the probabilities that each fold's sigmoids give."""
    total = None
    for member in model.calibrated_classifiers_:
        scorer = Scorer.of(member.estimator)
        inner = scorer.classifier
        gives_pairs = is_voting(inner) and inner.decision_function_shape == "ovo"
        if model.method != "sigmoid" or gives_pairs or not hasattr(inner, "decision_function"):
            raise refusal(
                model,
                'it exports only with method="sigmoid", around a classifier that has a '
                "decision_function with a score for each class.",
            )
        scores = decision_values(graph, inner, features_of(graph, scorer, [X]))
        if is_voting(inner):
            scores = scores_by_class(graph, scores, len(inner.classes_))
        values, rounding = scores
        slopes = np.array([-sigmoid.a_ for sigmoid in member.calibrators], float)
        offsets = np.array([-sigmoid.b_ for sigmoid in member.calibrators], float)
        values = graph.op("Add", graph.op("Mul", values, slopes), offsets)
        rounding = graph.op("Add", graph.op("Mul", rounding, np.abs(slopes).max()), ROUNDING)
        of_member = sigmoids(graph, Scores(values, rounding), len(model.classes_))
        total = of_member if total is None else _added(graph, total, of_member)
    assert total is not None
    count = float(len(model.calibrated_classifiers_))
    return Scores(*(graph.op("Div", name, count) for name in total))


def _scaled(graph: Graph, scores: Scores, factor: float) -> Scores:
    """The factor must not be negative."""
    return Scores(*(graph.op("Mul", name, float(factor)) for name in scores))


def _added(graph: Graph, first: Scores, second: Scores) -> Scores:
    values = graph.op("Add", first.values, second.values)
    return Scores(values, graph.op("Add", first.rounding, second.rounding))


def _prior_scores(graph: Graph, prior: Any, X: Tensor, svc: Estimator) -> Scores:
    """The counterpart of `given.scores`."""
    if not is_classifier(prior):
        if callable(prior):
            raise refusal(prior, "a prior that is a function has no ONNX form.")
        weights = given.in_columns(given.weights_of(prior).T, svc.classes_, None)
        return weighted_sums(graph, X.name, weights, 0.0)
    scorer = Scorer.of_prior(prior)
    X = features_of(graph, scorer, [X])
    values, rounding = class_scores(graph, scorer, X)
    # The outermost PriorSVC's check covers those within it, so a chain is scored only once.
    if not is_ours(scorer.classifier):
        expected = replace(scorer, steps=[]).scores
        check_part(graph, scorer.classifier, [X], {"scores": Output(values, expected)})
    known = given.classes_of(prior)
    own_columns = np.eye(len(scorer.classifier.classes_))
    values = graph.op("MatMul", values, given.in_columns(own_columns, svc.classes_, known))
    return Scores(values, rounding)


def class_scores(graph: Graph, scorer: Scorer, X: Tensor) -> Scores:
    """The counterpart of `Scorer.scores`, after the steps."""
    classifier = scorer.classifier
    n_classes = len(classifier.classes_)
    match scorer.source:
        case Source.PROBABILITY_THRESHOLD:
            values, rounding = _scaled(graph, decision_values(graph, classifier, X), 2)
        case Source.LOG_ODDS_THRESHOLD:
            values, rounding = _scaled(graph, decision_values(graph, classifier, X), 0.5)
            values = graph.op("Tanh", values)
        case Source.DECISION_VALUES:
            values, rounding = decision_values(graph, classifier, X)
        case Source.VOTES:
            values, rounding = decision_values(graph, classifier, X)
            return Scores(least_leads(graph, values, n_classes), rounding)
        case Source.PROBABILITIES:
            values, rounding = probabilities(graph, classifier, X)
            return Scores(leads(graph, values), graph.op("ReduceSum", rounding, [1]))
        case _:
            raise refusal(classifier, "it has no decision_function or predict_proba.")
    if n_classes == 2:
        values = graph.op("Mul", values, [-1.0, 1.0])
    return Scores(values, rounding)


def leads(graph: Graph, table: str) -> str:
    """Each entry, less the largest other one in its row."""
    first = graph.op("ReduceMax", table, [1])
    is_first = graph.op("Equal", table, first)
    second = graph.op("ReduceMax", graph.op("Where", is_first, -np.inf, table), [1])
    is_shared = graph.op("Greater", graph.op("ReduceSum", graph.as_float(is_first), [1]), 1.0)
    second = graph.op("Where", is_shared, first, second)
    return graph.op("Sub", table, graph.op("Where", is_first, second, first))

"""Classifiers' scores, and given priors', in ONNX's plain operators.

ONNX's own SVM and linear operators hold float32 coefficients.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto
from sklearn import ensemble
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from pbsvm._typing import Array, Estimator
from pbsvm.data.matrices import dense
from pbsvm.export.check import Output, check_part
from pbsvm.export.graph import Graph, Tensor, refusal
from pbsvm.export.steps import features_of
from pbsvm.svm import given, state
from pbsvm.svm.kernels.pairwise import PairwisePredictor, pair_numbers, rivals
from pbsvm.svm.kernels.predictor import Predictor
from pbsvm.svm.svc import support_predictor
from pbsvm.wrapping.scores import Scorer, Source, is_voting
from pbsvm.wrapping.threshold import ThresholdedClassifier

_TREES = (
    DecisionTreeClassifier,
    ensemble.RandomForestClassifier,
    ensemble.ExtraTreesClassifier,
    ensemble.GradientBoostingClassifier,
)


def is_ours(classifier: Estimator) -> bool:
    """Whether it is a PriorSVC, at any threshold."""
    if isinstance(classifier, ThresholdedClassifier):
        return is_ours(classifier.estimator_)
    return isinstance(classifier, state.BasePriorSVC)


def decision_values(graph: Graph, model: Estimator, X: Tensor) -> str:
    """`decision_function` as a matrix. An SVM that votes has a column for each pair."""
    if isinstance(model, ThresholdedClassifier):
        if model.is_on_probability:
            signs = [[0.0], [1.0]] if model.positive else [[-1.0], [0.0]]
            scores = graph.op("MatMul", probabilities(graph, model.estimator_, X), signs)
        else:
            scores = decision_values(graph, model.estimator_, X)
        return graph.op("Sub", scores, model.threshold_ if model.positive else -model.threshold_)
    if isinstance(model, state.BasePriorSVC):
        predictor = _of_svm(model)
        scores = _predictor_scores(graph, predictor, X.name)
        if (prior := state.called_prior(model)) is None:
            return scores
        added = graph.op("Mul", _prior_scores(graph, prior, X, model), state.fitted_eta(model))
        if is_voting(model):
            added = graph.op("Mul", _differences(graph, added, len(model.classes_)), 0.5)
        return graph.op("Add", scores, added)
    if hasattr(model, "decision_function_shape"):
        return _predictor_scores(graph, _of_svm(model), X.name)
    if type(model).__module__.startswith("sklearn.") and hasattr(model, "coef_"):
        products = graph.op("MatMul", X.name, _columns(model.coef_))
        return graph.op("Add", products, _floats(model.intercept_))
    raise refusal(model, "its decision_function has no float64 form.")


def probabilities(graph: Graph, model: Estimator, X: Tensor) -> str:
    if isinstance(model, ensemble.HistGradientBoostingClassifier):
        raise refusal(model, "its splits are float64, and skl2onnx rounds them.")
    if isinstance(model, _TREES):
        return _tree_probabilities(graph, model, X)
    if not isinstance(model, LogisticRegression | LinearDiscriminantAnalysis):
        return graph.splice(model, [X], zipmap=False)
    scores = decision_values(graph, model, X)
    if len(model.classes_) == 2:
        scores = graph.op("MatMul", scores, [[0.0, 1.0]])
    return graph.op("Softmax", scores, axis=1)


def _tree_probabilities(graph: Graph, model: Estimator, X: Tensor) -> str:
    # scikit-learn's trees round their input to float32, which decides the rows near a split.
    rounded = Tensor(graph.op("Cast", X.name, to=TensorProto.FLOAT), X.rows.astype(np.float32))
    shares = graph.splice(model, [rounded], zipmap=False)
    # ONNX adds the trees' votes in float32. A whole number of votes is restored, to keep ties.
    n_trees = float(len(getattr(model, "estimators_", [model])))
    whole = graph.op("Div", graph.op("Round", graph.op("Mul", shares, n_trees)), n_trees)
    is_whole = graph.op("Less", graph.op("Abs", graph.op("Sub", shares, whole)), 2e-6)
    return graph.op("Where", is_whole, whole, shares)


def _floats(values: Any) -> Array:
    return np.asarray(dense(values), float)


def _columns(weights: Any) -> Array:
    return np.atleast_2d(_floats(weights)).T


def _of_svm(svm: Estimator) -> Predictor:
    if svm.kernel not in ("rbf", "linear", "poly"):
        kernel = (
            f"the callable kernel {svm.kernel!r:.80}"
            if callable(svm.kernel)
            else f"kernel={svm.kernel!r}"
        )
        raise refusal(svm, f'it has {kernel}, and ONNX takes "rbf", "linear" and "poly".')
    return (
        state.whole_predictor(svm)
        if isinstance(svm, state.BasePriorSVC)
        else support_predictor(svm)
    )


def _predictor_scores(graph: Graph, predictor: Predictor, X: str) -> str:
    kernel = predictor.kernel
    if kernel.is_linear:
        return graph.op("Add", graph.op("MatMul", X, dense(predictor.coef)), predictor.intercept)
    support = predictor.support
    rows = dense(predictor.rows[support])
    if not len(support):
        return graph.op(
            "Add", graph.op("MatMul", X, np.zeros((rows.shape[1], 1))), predictor.intercept
        )
    if kernel.function == "poly":
        base = graph.op("Add", graph.op("MatMul", X, kernel.gamma * rows.T), float(kernel.coef0))
        values = graph.op("Pow", base, float(kernel.degree))
    else:
        distances = _squared_distances(graph, X, rows, kernel.gamma)
        values = graph.op("Exp", graph.op("Mul", distances, -float(kernel.gamma)))
    if isinstance(predictor, PairwisePredictor):
        sums = _pair_sums(graph, values, predictor.coef[support], predictor.labels[support])
    else:
        sums = graph.op("MatMul", values, predictor.coef[support])
    return graph.op("Add", sums, predictor.intercept)


def _pair_sums(graph: Graph, values: str, coef: Array, labels: Array) -> str:
    """Each class's part of its pairs' scores, added up. A table of rows by pairs would be huge."""
    n_classes = coef.shape[1] + 1
    parts = []
    for label in range(n_classes):
        # An empty product is not safe in every runtime, so an absent class gets a row of zeros.
        own = np.flatnonzero(labels == label) if label in labels else np.array([0])
        weights = coef[own] * (labels[own, None] == label)
        parts.append(graph.op("MatMul", _take(graph, values, own), weights))
    table = graph.op("Concat", *parts, axis=1)
    places = np.argsort(pair_numbers(n_classes), axis=None, kind="stable").reshape(-1, 2)
    return graph.op("Add", _take(graph, table, places[:, 0]), _take(graph, table, places[:, 1]))


def _take(graph: Graph, table: str, columns: Array) -> str:
    return graph.op("Gather", table, columns.astype(np.int32), axis=1)


def _differences(graph: Graph, by_class: str, n_classes: int) -> str:
    """For each pair of classes, the first's value less the second's."""
    first, second = np.triu_indices(n_classes, 1)
    return graph.op("Sub", _take(graph, by_class, first), _take(graph, by_class, second))


def pair_leads(graph: Graph, pair_scores: str, n_classes: int) -> str:
    """For each class, its pairs' values, negated where it is the second of the pair."""
    signs = np.sign(rivals(n_classes) - np.arange(n_classes)[:, None]).astype(np.int8)
    table = _take(graph, pair_scores, pair_numbers(n_classes))
    return graph.op("Mul", table, graph.op("Cast", signs, to=TensorProto.DOUBLE))


def _squared_distances(graph: Graph, X: str, rows: Array, gamma: float) -> str:
    """As |x|² - 2x·r + |r|², but for columns so wide that this would lose the digits that count."""
    # Centring keeps the digits of distances between rows that lie far from the origin.
    centre = np.median(rows, axis=0)
    is_wide = gamma * ((rows - centre) ** 2).max(axis=0) > 1e6
    narrow_X = graph.op("Mul", graph.op("Sub", X, centre), 1.0 - is_wide)
    narrow_rows = (rows - centre) * ~is_wide
    squares = graph.op("ReduceSumSquare", narrow_X, [1])
    squares = graph.op("Add", squares, (narrow_rows**2).sum(axis=1))
    distances = graph.op("Sub", squares, graph.op("MatMul", narrow_X, 2 * narrow_rows.T))
    for column in np.flatnonzero(is_wide):
        gaps = graph.op("Sub", graph.op("Gather", X, [column], axis=1), rows[:, column])
        distances = graph.op("Add", distances, graph.op("Mul", gaps, gaps))
    return distances


def _prior_scores(graph: Graph, prior: Any, X: Tensor, svc: Estimator) -> str:
    """The counterpart of `given.scores`."""
    if not given.is_classifier(prior):
        if callable(prior):
            raise refusal(prior, "a prior that is a function has no ONNX form.")
        weights = given.in_columns(given.weights_of(prior).T, svc.classes_, None)
        return graph.op("MatMul", X.name, weights)
    scorer = Scorer.of(prior, not state.is_legacy(svc))
    X = features_of(graph, scorer, [X])
    scores = class_scores(graph, scorer, X)
    # The outermost PriorSVC's check covers those within it, so a chain is scored only once.
    if not is_ours(scorer.classifier):
        expected = replace(scorer, steps=[]).scores
        check_part(graph, scorer.classifier, [X], {"scores": Output(scores, expected)})
    known = given.classes_of(prior)
    own_columns = np.eye(len(scorer.classifier.classes_))
    return graph.op("MatMul", scores, given.in_columns(own_columns, svc.classes_, known))


def class_scores(graph: Graph, scorer: Scorer, X: Tensor) -> str:
    """The counterpart of `Scorer.scores`, after the steps."""
    classifier = scorer.classifier
    n_classes = len(classifier.classes_)
    match scorer.source:
        case Source.PROBABILITY_THRESHOLD:
            scores = graph.op("Mul", decision_values(graph, classifier, X), 2.0)
        case Source.LOG_ODDS_THRESHOLD:
            scores = graph.op("Tanh", graph.op("Mul", decision_values(graph, classifier, X), 0.5))
        case Source.DECISION_VALUES:
            scores = decision_values(graph, classifier, X)
        case Source.VOTES:
            return _least_leads(graph, decision_values(graph, classifier, X), n_classes)
        case Source.PROBABILITIES:
            pairs = _differences(graph, probabilities(graph, classifier, X), n_classes)
            return _least_leads(graph, pairs, n_classes)
        case Source.LABELS:
            raise refusal(classifier, "it has no decision_function or predict_proba.")
    return graph.op("MatMul", scores, [[-1.0, 1.0]]) if n_classes == 2 else scores


def _least_leads(graph: Graph, pair_scores: str, n_classes: int) -> str:
    return graph.op("ReduceMin", pair_leads(graph, pair_scores, n_classes), [2], keepdims=0)


def count_weights(classifier: Estimator) -> int:
    """The floats that the graph must hold for an SVM or a linear model, and for its priors."""
    if isinstance(classifier, ThresholdedClassifier):
        return count_weights(classifier.estimator_)
    if not hasattr(classifier, "decision_function_shape"):
        return math.prod(np.shape(getattr(classifier, "coef_", [])))
    predictor = _of_svm(classifier)
    count = math.prod(predictor.coef.shape)
    if not predictor.kernel.is_linear:
        width = predictor.rows.shape[1] + predictor.coef.shape[1]
        count = len(predictor.support) * width
    prior = state.called_prior(classifier) if is_ours(classifier) else None
    if given.is_classifier(prior):
        count += count_weights(Scorer.of(prior).classifier)
    return count

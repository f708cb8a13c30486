"""Classifiers' scores, and given priors', in ONNX's plain operators.

ONNX's own SVM and linear operators hold float32 coefficients.
"""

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
from pbsvm.svm.kernels.predictor import PairwisePredictor, Predictor, incidence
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
            added = graph.op("MatMul", added, predictor.by_problem(np.eye(len(model.classes_))))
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
        return graph.op("Add", graph.op("MatMul", X, predictor.coef), predictor.intercept)
    support = np.flatnonzero(predictor.coef.any(axis=1))
    rows = dense(predictor.rows[support])
    coef = predictor.coef[support]
    if isinstance(predictor, PairwisePredictor):
        coef = predictor.by_pair(support)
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
    return graph.op("Add", graph.op("MatMul", values, coef), predictor.intercept)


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
    signs = incidence(len(classifier.classes_)).T
    match scorer.source:
        case Source.PROBABILITY_THRESHOLD:
            scores = graph.op("Mul", decision_values(graph, classifier, X), 2.0)
        case Source.LOG_ODDS_THRESHOLD:
            scores = graph.op("Tanh", graph.op("Mul", decision_values(graph, classifier, X), 0.5))
        case Source.DECISION_VALUES:
            scores = decision_values(graph, classifier, X)
        case Source.VOTES:
            return _least_leads(graph, decision_values(graph, classifier, X), signs)
        case Source.PROBABILITIES:
            pairs = graph.op("MatMul", probabilities(graph, classifier, X), signs)
            return _least_leads(graph, pairs, signs)
        case Source.LABELS:
            raise refusal(classifier, "it has no decision_function or predict_proba.")
    return graph.op("MatMul", scores, [[-1.0, 1.0]]) if len(signs) == 2 else scores


def _least_leads(graph: Graph, pair_scores: str, signs: Array) -> str:
    """For each class, the least of its leads over the others."""
    pairs = np.nonzero(signs)[1].reshape(len(signs), -1)
    leads = graph.op("Gather", pair_scores, pairs, axis=1)
    leads = graph.op("Mul", leads, np.take_along_axis(signs, pairs, axis=1))
    return graph.op("ReduceMin", leads, [2], keepdims=0)

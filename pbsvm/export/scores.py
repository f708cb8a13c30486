"""Classifiers' scores, and given priors', in ONNX's plain operators.

ONNX's own SVM and linear operators hold float32 coefficients.
"""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from pbsvm._typing import Array
from pbsvm.data.labels import class_index, label_indices
from pbsvm.export.graph import Graph, Tensors, refusal
from pbsvm.fitting import given, state
from pbsvm.fitting.scores import _uses_probabilities, is_voting
from pbsvm.fitting.steps import FittedStep, split_model
from pbsvm.fitting.svc import support_predictor
from pbsvm.fitting.threshold import ThresholdedClassifier
from pbsvm.kernels.matrices import dense
from pbsvm.kernels.predictor import PairwisePredictor, Predictor, incidence


def through_steps(graph: Graph, steps: list[Any], inputs: Tensors) -> str:
    """The name of the steps' output."""
    for step in steps:
        inputs = graph.splice(step.estimator if isinstance(step, FittedStep) else step, inputs)
    return next(iter(inputs))


def decision_values(graph: Graph, model: Any, X: str) -> str:
    """`decision_function` as a matrix. An SVM that votes has a column for each pair."""
    if isinstance(model, ThresholdedClassifier):
        inner, positive = model.estimator_, class_index(model.classes_, model.pos_label_)
        if hasattr(inner, "decision_function"):
            scores = decision_values(graph, inner, X)
        else:
            scores = graph.op(
                "MatMul",
                probabilities(graph, inner, X),
                [[0.0], [1.0]] if positive else [[-1.0], [0.0]],
            )
        return graph.op("Sub", scores, model.threshold_ if positive else -model.threshold_)
    if isinstance(model, state.BasePriorSVC):
        scores = _predictor_scores(graph, _of_svm(model), X)
        if (prior := state.given_prior(model)) is None:
            return scores
        offsets = graph.op("Mul", _prior_scores(graph, prior, X, model), state.fitted_eta(model))
        if is_voting(model):
            offsets = graph.op("MatMul", offsets, incidence(len(model.classes_)).T / 2)
        return graph.op("Add", scores, offsets)
    if hasattr(model, "decision_function_shape"):
        return _predictor_scores(graph, _of_svm(model), X)
    if type(model).__module__.startswith("sklearn.") and hasattr(model, "coef_"):
        return graph.op(
            "Add", graph.op("MatMul", X, _columns(model.coef_)), _floats(model.intercept_)
        )
    raise refusal(model, "its decision_function has no float64 form.")


def probabilities(graph: Graph, model: Any, X: str) -> str:
    if not isinstance(model, LogisticRegression):
        return next(
            iter(graph.splice(model, {X: np.zeros((1, model.n_features_in_))}, zipmap=False))
        )
    scores = decision_values(graph, model, X)
    if len(model.classes_) == 2:
        scores = graph.op("MatMul", scores, [[0.0, 1.0]])
    return graph.op("Softmax", scores, axis=1)


def _floats(values: Any) -> Array:
    return np.asarray(dense(values), float)


def _columns(weights: Any) -> Array:
    return np.atleast_2d(_floats(weights)).T


def _of_svm(svm: Any) -> Predictor:
    if svm.kernel not in ("rbf", "linear", "poly"):
        kernel = (
            f"the callable kernel {svm.kernel!r:.80}"
            if callable(svm.kernel)
            else f"kernel={svm.kernel!r}"
        )
        raise refusal(svm, f'it has {kernel}, and ONNX takes "rbf", "linear" and "poly".')
    return (
        state.predictor_of(svm) if isinstance(svm, state.BasePriorSVC) else support_predictor(svm)
    )


def _predictor_scores(graph: Graph, predictor: Predictor, X: str) -> str:
    kernel, coef = predictor.kernel, predictor.coef
    if kernel.is_linear:
        return graph.op("Add", graph.op("MatMul", X, coef), predictor.intercept)
    support = np.flatnonzero(coef.any(axis=1))
    rows, coef = dense(predictor.rows[support]), coef[support]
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
        # Centring keeps the digits of distances between rows that lie far from the origin.
        centre = np.median(rows, axis=0)
        X, rows = graph.op("Sub", X, centre), rows - centre
        squares = graph.op("Add", graph.op("ReduceSumSquare", X, [1]), (rows**2).sum(axis=1))
        distances = graph.op("Sub", squares, graph.op("MatMul", X, 2 * rows.T))
        values = graph.op("Exp", graph.op("Mul", distances, -float(kernel.gamma)))
    return graph.op("Add", graph.op("MatMul", values, coef), predictor.intercept)


def _prior_scores(graph: Graph, prior: Any, X: str, svc: Any) -> str:
    """The counterpart of `given.scores`."""
    n_classes, known = len(svc.classes_), given.classes_of(prior)
    if known is None and callable(prior):
        raise refusal(prior, "a prior that is a function has no ONNX form.")
    if known is None:
        weights = _columns(prior)
        return graph.op("MatMul", X, np.diff(weights) / 2 if weights.shape[1] == 2 else weights)
    steps, model = split_model(prior)
    X = through_steps(graph, steps, {X: np.zeros((1, svc.n_features_in_))})
    if isinstance(model, ThresholdedClassifier):
        scores = decision_values(graph, model, X)
        if not hasattr(model, "decision_function"):
            scores = graph.op("Mul", scores, 2.0)
        elif _uses_probabilities(model.estimator_):
            scores = graph.op("Tanh", graph.op("Mul", scores, 0.5))
    elif _uses_probabilities(model):
        pairs = -incidence(n_classes).T if n_classes == 2 else incidence(n_classes).T
        scores = graph.op("MatMul", probabilities(graph, model, X), pairs)
    else:
        scores = decision_values(graph, model, X)
    order = label_indices(svc.classes_, known)
    if n_classes == 2:
        return scores if order[1] else graph.op("Neg", scores)
    if _uses_probabilities(model) or is_voting(model):
        # Each class takes the least of its leads over the others.
        signs = incidence(n_classes).T
        pairs = np.nonzero(signs)[1].reshape(n_classes, -1)
        leads = graph.op("Gather", scores, pairs, axis=1)
        leads = graph.op("Mul", leads, np.take_along_axis(signs, pairs, axis=1))
        scores = graph.op("ReduceMin", leads, [2], keepdims=0)
    return graph.op("Gather", scores, order, axis=1)

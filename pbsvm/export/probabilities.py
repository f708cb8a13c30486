"""Probabilities from log-odds, and the log-odds of naive Bayes and of neural networks."""

import numpy as np
from sklearn import naive_bayes
from sklearn.neural_network import MLPClassifier

from pbsvm._typing import Estimator
from pbsvm.export.graph import Graph
from pbsvm.export.rounding import ROUNDING, Scores, binarised, weighted_sums


def softmax(graph: Graph, logits: Scores) -> Scores:
    return _with_rounding(graph, graph.op("Softmax", logits.values, axis=1), logits)


def sigmoids(graph: Graph, logits: Scores, n_classes: int) -> Scores:
    """From the log-odds of the second of two classes, or of each class against the rest."""
    values = _sigmoid(graph, logits.values)
    if n_classes == 2:
        values = graph.op("Concat", graph.op("Sub", 1.0, values), values, axis=1)
    else:
        values = graph.op("Div", values, graph.op("ReduceSum", values, [1]))
    return _with_rounding(graph, values, logits)


def _sigmoid(graph: Graph, X: str) -> str:
    """onnxruntime's own Sigmoid loses the digits of a small result."""
    return graph.op("Reciprocal", graph.op("Add", graph.op("Exp", graph.op("Neg", X)), 1.0))


def _with_rounding(graph: Graph, values: str, logits: Scores) -> Scores:
    """A small change r in the log-odds moves a probability p by about r p (1 - p)."""
    graph.leave_unanswered(graph.op("Greater", logits.rounding, 1.0))
    # Naive Bayes rounds its log-probabilities once more, which the extra thousandth covers.
    share = graph.op("Mul", logits.rounding, graph.op("Sub", 1.001, values))
    # The last digits round too, unless every term is 0 or the probability has reached 1.
    share = graph.op("Add", share, graph.op("Mul", graph.op("Sign", logits.rounding), 1e-15))
    rounding = graph.op("Mul", values, share)
    return Scores(values, graph.op("Where", graph.op("Equal", values, 1.0), 0.0, rounding))


def _gaussian(graph: Graph, model: naive_bayes.GaussianNB, X: str) -> Scores:
    gaps = graph.op("Sub", graph.op("Unsqueeze", X, [1]), model.theta_.astype(float))
    squares = graph.op("Div", graph.op("Mul", gaps, gaps), model.var_.astype(float))
    halves = graph.op("Mul", graph.op("ReduceSum", squares, [2], keepdims=0), 0.5)
    offsets = np.log(model.class_prior_) - 0.5 * np.log(2 * np.pi * model.var_).sum(axis=1)
    # A far class has no chance however it rounds, and nor has one whose prior is 0.
    largest_offset = float(np.abs(offsets[np.isfinite(offsets)]).max())
    size = graph.op("Add", graph.op("ReduceMin", halves, [1]), largest_offset)
    values = graph.op("Sub", offsets.astype(float), halves)
    return softmax(graph, Scores(values, graph.op("Mul", size, ROUNDING)))


def _multinomial(graph: Graph, model: naive_bayes.MultinomialNB, X: str) -> Scores:
    logits = weighted_sums(graph, X, model.feature_log_prob_.T, model.class_log_prior_)
    return softmax(graph, logits)


def _complement(graph: Graph, model: naive_bayes.ComplementNB, X: str) -> Scores:
    return softmax(graph, weighted_sums(graph, X, model.feature_log_prob_.T, 0.0))


def _bernoulli(graph: Graph, model: naive_bayes.BernoulliNB, X: str) -> Scores:
    if model.binarize is not None:
        X = binarised(graph, X, model.binarize)
    absent = np.log(1 - np.exp(model.feature_log_prob_))
    intercept = model.class_log_prior_ + absent.sum(axis=1)
    return softmax(graph, weighted_sums(graph, X, (model.feature_log_prob_ - absent).T, intercept))


def _network(graph: Graph, model: MLPClassifier, X: str) -> Scores:
    *hidden, last = zip(model.coefs_, model.intercepts_, strict=True)
    for weights, intercept in hidden:
        X = weighted_sums(graph, X, weights, intercept).values
        if model.activation == "relu":
            X = graph.op("Max", X, 0.0)
        elif model.activation == "tanh":
            X = graph.op("Tanh", X)
        elif model.activation == "logistic":
            X = _sigmoid(graph, X)
    return logistic(graph, weighted_sums(graph, X, *last), model)


def logistic(graph: Graph, logits: Scores, model: Estimator) -> Scores:
    """The probabilities of a logistic regression, which has one score for two classes."""
    if len(model.classes_) == 2:
        return sigmoids(graph, logits, 2)
    return softmax(graph, logits)


#: The probabilities of each of these types, which have no `decision_function`.
CONVERTERS = {
    naive_bayes.GaussianNB: _gaussian,
    naive_bayes.MultinomialNB: _multinomial,
    naive_bayes.ComplementNB: _complement,
    naive_bayes.BernoulliNB: _bernoulli,
    MLPClassifier: _network,
}

"""The scores of an SVM, for each class or for each pair of classes."""

import math

import numpy as np
from onnx import TensorProto

from pbsvm._typing import Array, Estimator
from pbsvm.data.matrices import dense
from pbsvm.export.graph import Graph, refusal
from pbsvm.export.rounding import Scores, rounding_of_sums, weighted_sums
from pbsvm.svm import state
from pbsvm.svm.kernels.pairwise import PairwisePredictor, pair_numbers, rivals
from pbsvm.svm.kernels.predictor import Predictor
from pbsvm.svm.svc import support_predictor


def predictor_of(svm: Estimator) -> Predictor:
    if svm.kernel not in ("rbf", "linear", "poly"):
        kernel = (
            f"the callable kernel {svm.kernel!r:.80}"
            if callable(svm.kernel)
            else f"kernel={svm.kernel!r}"
        )
        raise refusal(svm, f'it has {kernel}, and ONNX takes "rbf", "linear" and "poly".')
    return (
        state.fit_of(svm).whole_predictor
        if isinstance(svm, state.BasePriorSVC)
        else support_predictor(svm)
    )


def predictor_scores(graph: Graph, predictor: Predictor, X: str) -> Scores:
    kernel = predictor.kernel
    if kernel.is_linear:
        return weighted_sums(graph, X, predictor.coef, predictor.intercept)
    support = predictor.support
    rows = dense(predictor.rows[support])
    if not len(support):
        return weighted_sums(graph, X, np.zeros((rows.shape[1], 1)), predictor.intercept)
    if kernel.function == "poly":
        base = graph.op("Add", graph.op("MatMul", X, kernel.gamma * rows.T), float(kernel.coef0))
        values = graph.op("Pow", base, float(kernel.degree))
    else:
        distances = _squared_distances(graph, X, rows, kernel.gamma)
        values = graph.op("Exp", graph.op("Mul", distances, -float(kernel.gamma)))
    coef = predictor.coef[support]
    if not isinstance(predictor, PairwisePredictor):
        return weighted_sums(graph, values, coef, predictor.intercept)
    sums = _pair_sums(graph, values, coef, predictor.labels[support])
    largest = np.abs(coef).max(axis=1, keepdims=True)
    rounding = rounding_of_sums(graph, values, largest, predictor.intercept)
    return Scores(graph.op("Add", sums, predictor.intercept), rounding)


def _pair_sums(graph: Graph, values: str, coef: Array, labels: Array) -> str:
    """Each class's part of its pairs' scores, added up. A table of rows by pairs would be huge."""
    n_classes = coef.shape[1] + 1
    parts = []
    for label in range(n_classes):
        # An empty product is not safe in every runtime, so an absent class gets a row of zeros.
        members = np.flatnonzero(labels == label) if label in labels else np.array([0])
        weights = coef[members] * (labels[members, None] == label)
        parts.append(graph.op("MatMul", _take(graph, values, members), weights))
    table = graph.op("Concat", *parts, axis=1)
    places = np.argsort(pair_numbers(n_classes), axis=None, kind="stable").reshape(-1, 2)
    return graph.op("Add", _take(graph, table, places[:, 0]), _take(graph, table, places[:, 1]))


def _take(graph: Graph, table: str, columns: Array) -> str:
    return graph.op("Gather", table, columns.astype(np.int32), axis=1)


def pair_differences(graph: Graph, by_class: str, n_classes: int) -> str:
    """For each pair of classes, the first's value less the second's."""
    first, second = np.triu_indices(n_classes, 1)
    return graph.op("Sub", _take(graph, by_class, first), _take(graph, by_class, second))


def votes(graph: Graph, pairs: str, n_classes: int, breaks_ties: bool, bonus: str) -> str:
    """Each class's votes, if the score of each of its pairs moved this far in its favour."""
    for_first = graph.op("Greater", pairs, graph.op("Neg", bonus))
    for_second = graph.op("LessOrEqual", pairs, bonus)
    wins = [graph.op("Cast", mask, to=TensorProto.INT32) for mask in (for_first, for_second)]
    counts = graph.as_float(_pair_totals(graph, wins[0], wins[1], n_classes))
    if not breaks_ties:
        return counts
    sums = _pair_totals(graph, pairs, graph.op("Neg", pairs), n_classes)
    sums = graph.op("Add", sums, graph.op("Mul", bonus, float(n_classes)))
    limit = graph.op("Mul", graph.op("Add", graph.op("Abs", sums), 1.0), 3.0)
    return graph.op("Add", counts, graph.op("Div", sums, limit))


def scores_by_class(graph: Graph, pairs: Scores, n_classes: int) -> Scores:
    """The `decision_function` of a model that votes, which jumps where a pair changes its vote."""
    graph.leave_unanswered(graph.op("Less", graph.op("Abs", pairs.values), pairs.rounding))
    values = votes(graph, pairs.values, n_classes, True, graph.constant(0.0))
    return Scores(values, graph.op("Mul", pairs.rounding, float(n_classes)))


def _pair_totals(graph: Graph, for_first: str, for_second: str, n_classes: int) -> str:
    """Each class's sum over its pairs, from tables of what a pair gives to either class."""
    table = _by_class(graph, for_first, for_second, n_classes)
    return graph.op("ReduceSum", table, [2], keepdims=0)


def least_leads(graph: Graph, pairs: str, n_classes: int) -> str:
    """Each class's least lead over a rival."""
    table = _by_class(graph, pairs, graph.op("Neg", pairs), n_classes)
    return graph.op("ReduceMin", table, [2], keepdims=0)


def _by_class(graph: Graph, for_first: str, for_second: str, n_classes: int) -> str:
    """For each row and class, what each of the class's pairs gives to it."""
    is_second = rivals(n_classes) < np.arange(n_classes)[:, None]
    places = pair_numbers(n_classes) + math.comb(n_classes, 2) * is_second
    return _take(graph, graph.op("Concat", for_first, for_second, axis=1), places)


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

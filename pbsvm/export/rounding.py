"""Scores that come with a limit on their rounding.

A graph adds its terms in another order than `predict` does, so the two can fall on either side of
a tie. The limit lets a graph tell, as it runs, that a row is too near one to answer.
"""

from typing import Any, NamedTuple

import numpy as np

from pbsvm.data.matrices import dense
from pbsvm.export.graph import Graph

#: Two ways to add some terms differ by less than this share of the sum of their sizes.
ROUNDING = 1e-12
# A model that was fitted on float32 rows may also predict in float32.
_FLOAT32_ROUNDING = 2e-7


class Scores(NamedTuple):
    """The names of a matrix of scores, and of the most that they may differ from the model's."""

    values: str
    #: Probabilities have a limit for each entry. Other scores have one column of limits.
    rounding: str


def weighted_sums(graph: Graph, X: str, weights: Any, intercept: Any) -> Scores:
    """X @ weights + intercept. ONNX's own linear operators would hold float32 weights."""
    share = _FLOAT32_ROUNDING if weights.dtype == np.float32 else ROUNDING
    weights = graph.constant(np.asarray(dense(weights), float))
    intercept = np.asarray(intercept, float)
    values = graph.op("Add", graph.op("MatMul", X, weights), intercept)
    return Scores(values, rounding_of_sums(graph, X, weights, intercept, share))


def rounding_of_sums(
    graph: Graph, X: str, weights: Any, intercept: Any, share: float = ROUNDING
) -> str:
    largest = graph.op("ReduceMax", graph.op("Abs", weights), [1])
    size = graph.op("MatMul", graph.op("Abs", X), largest)
    return graph.op("Mul", graph.op("Add", size, np.abs(intercept).max()), share)


def binarised(graph: Graph, X: str, threshold: float) -> str:
    """1 above the threshold. A row is left unanswered if rounding could change an entry."""
    threshold = float(threshold)
    if X in graph.inexact:
        size = graph.op("ReduceMax", graph.op("Abs", X), [1])
        distance = graph.op("Abs", graph.op("Sub", X, threshold))
        is_near = graph.op("Less", distance, graph.op("Mul", size, ROUNDING))
        # A zero stays zero however it is scaled.
        graph.leave_unanswered(graph.op("And", is_near, graph.op("Not", graph.op("Equal", X, 0.0))))
    return graph.as_float(graph.op("Greater", X, threshold))

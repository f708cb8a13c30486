"""Building a graph."""

import numpy as np
import pytest

from pbsvm.export.graph import Graph, Tensor


@pytest.mark.parametrize(
    ("kind", "function", "constant"),
    [
        ("Add", np.add, 1e-60),
        ("Sub", np.subtract, -5e-324),
        ("Mul", np.multiply, 1 + 1e-9),
        ("Div", np.divide, [1 - 1e-9]),
    ],
)
def test_a_constant_that_float32_would_make_0_or_1_still_counts(kind, function, constant):
    rows = np.array([[0.0], [3.0]])
    graph = Graph()
    result = graph.op("Neg", graph.op(kind, graph.op("Abs", "X"), constant))
    (actual,) = graph.runner([Tensor("X", rows)], [result])([rows])
    np.testing.assert_array_equal(actual, -function(rows, constant))


@pytest.mark.parametrize("factor", [0.1, [3.0]])
def test_no_factor_is_left_for_a_runtime_to_fold_into_a_float32(factor):
    rows = np.array([[1 / 3], [7.0]])
    graph = Graph()
    result = graph.op("Mul", factor, graph.op("MatMul", graph.op("Div", "X", factor), [[1.1]]))
    constants = {constant.name for constant in graph.constants}
    scalings = [node for node in graph.nodes if node.op_type in ("Mul", "Div")]
    assert not any(constants.intersection(node.input) for node in scalings)
    run = graph.runner([Tensor("X", rows)], [result])
    np.testing.assert_array_equal(run([rows])[0], rows / factor * 1.1 * factor)
    assert run([rows[:0]])[0].shape == (0, 1)

"""Trees and their ensembles, with the very numbers that scikit-learn gives.

ONNX's trees hold float32 leaves, so here they only say which leaf a row reaches.
"""

import numpy as np
from onnx import TensorProto, numpy_helper
from sklearn import ensemble, tree
from sklearn.utils import get_tags

from pbsvm._typing import Array, Estimator
from pbsvm.export.graph import Graph, refusal
from pbsvm.export.rounding import ROUNDING, Scores

#: Those whose probabilities are the mean of their trees'.
FORESTS = (
    tree.DecisionTreeClassifier,
    tree.ExtraTreeClassifier,
    ensemble.RandomForestClassifier,
    ensemble.ExtraTreesClassifier,
)
TREES = (*FORESTS, ensemble.GradientBoostingClassifier)


def forest_probabilities(graph: Graph, model: Estimator, X: str) -> Scores:
    trees = [member.tree_ for member in getattr(model, "estimators_", [model])]
    values = _leaf_values(graph, model, trees, X)
    # Adding the trees one by one, as scikit-learn does, rounds as it does and so keeps every tie.
    total = graph.op("Gather", graph.op("CumSum", values, 1), -1, axis=1)
    mean = graph.op("Div", total, float(len(trees)))
    return Scores(mean, graph.op("Mul", mean, 0.0))


def boosted_scores(graph: Graph, model: ensemble.GradientBoostingClassifier, X: str) -> Scores:
    if model.init not in (None, "zero"):
        raise refusal(model, "its init is a model of its own. Fit with init=None.")
    members = model.estimators_
    values = _leaf_values(graph, model, [member.tree_ for member in members.flat], X)
    by_stage = graph.op("Reshape", values, [-1, *members.shape])
    total = graph.op("ReduceSum", by_stage, [1], keepdims=0)
    # The initial scores are not public, so they are found from any one row.
    row = np.zeros((1, model.n_features_in_))
    by_member = np.reshape([member.predict(row) for member in members.flat], members.shape)
    initial = model.decision_function(row).ravel() - model.learning_rate * by_member.sum(axis=0)
    scores = graph.op("Add", graph.op("Mul", total, float(model.learning_rate)), initial)
    largest = sum(np.abs(member.tree_.value).max() for member in members.flat)
    size = np.abs(initial).max() + model.learning_rate * largest
    zeros = graph.op("MatMul", total, np.zeros((members.shape[1], 1)))
    return Scores(scores, graph.op("Add", zeros, ROUNDING * size))


def _leaf_values(graph: Graph, model: Estimator, trees: list[Estimator], X: str) -> str:
    """For each row and each tree, the values in the leaf that the row reaches."""
    # scikit-learn's trees round their input to float32, which decides the rows near a split.
    rounded = graph.as_float(graph.op("Cast", X, to=TensorProto.FLOAT))
    graph.reject_non_finite(rounded, get_tags(model).input_tags.allow_nan)
    sizes = [one.node_count for one in trees]
    owners = np.repeat(np.arange(len(trees)), sizes)
    nodes = np.concatenate([np.arange(size) for size in sizes])

    def joined(name: str) -> Array:
        return np.concatenate([getattr(one, name) for one in trees])

    is_leaf = joined("children_left") < 0
    leaves = graph.op(
        "TreeEnsembleRegressor",
        rounded,
        domain="ai.onnx.ml",
        n_targets=len(trees),
        nodes_treeids=owners.tolist(),
        nodes_nodeids=nodes.tolist(),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=joined("feature").clip(0).tolist(),
        nodes_values_as_tensor=numpy_helper.from_array(joined("threshold")),
        nodes_truenodeids=joined("children_left").clip(0).tolist(),
        nodes_falsenodeids=joined("children_right").clip(0).tolist(),
        nodes_missing_value_tracks_true=(joined("missing_go_to_left") * ~is_leaf).tolist(),
        target_treeids=owners[is_leaf].tolist(),
        target_nodeids=nodes[is_leaf].tolist(),
        target_ids=owners[is_leaf].tolist(),
        target_weights=np.arange(float(is_leaf.sum())).tolist(),
    )
    positions = graph.op("Cast", leaves, to=TensorProto.INT64)
    return graph.op("Gather", joined("value")[is_leaf, 0], positions)

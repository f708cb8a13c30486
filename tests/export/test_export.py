"""to_onnx, run in onnxruntime against predict."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from samples import blobs
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

from pbsvm import BoundSearch, CertifiedClassifier, PriorSVC, adapt, for_prediction, to_onnx


def data(n_classes=2, seed=0):
    X, y = blobs(200, n_classes, seed=seed)
    return X, np.array(["né", "b", "c", "d"])[y]


def assert_agrees(model, X, new, feed=None, atol=1e-9):
    converted = to_onnx(model, X[:5])
    onnx.checker.check_model(converted)
    session = onnxruntime.InferenceSession(converted.SerializeToString())
    labels, scores = session.run(None, feed or {"X": new})
    np.testing.assert_array_equal(labels, model.predict(new))
    np.testing.assert_allclose(np.squeeze(scores), model.decision_function(new), atol=atol)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_built_in_kernels(kernel, n_classes):
    (X, y), shift = data(n_classes), 1e6 if kernel == "rbf" else 0
    model = PriorSVC(kernel=kernel, coef0=1).fit(X + shift, y)
    assert_agrees(for_prediction(model), X + shift, data(seed=1)[0] + shift)


@pytest.mark.parametrize("labels", [[3, 7], [False, True], [1.0, 2.0]], ids=str)
def test_searches_and_thresholds(labels):
    (X, y), steps = blobs(), make_pipeline(StandardScaler(), PCA(3), PriorSVC())
    for model in (
        BoundSearch(steps, {}),
        CertifiedClassifier(steps, min_recall=0.7),
        CertifiedClassifier(steps, min_recall=0.7, pos_label=labels[0]),
        CertifiedClassifier(LogisticRegression(), min_recall=0.7),
    ):
        assert_agrees(model.fit(X, np.array(labels)[y]), X, data(seed=1)[0])


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "last",
    [
        SVC(),
        SVC(kernel="poly"),
        LinearSVC(),
        LogisticRegression(),
        PriorSVC(),
        RandomForestClassifier(5),
    ],
    ids=str,
)
def test_given_priors(last, n_classes):
    old, (X, y) = (
        make_pipeline(StandardScaler(), PCA(3), last).fit(*data(n_classes, 2)),
        data(n_classes),
    )
    weights = np.eye(n_classes, 4)
    for model in (adapt(old, eta=0.7), PriorSVC(prior=old), PriorSVC(prior=weights)):
        assert_agrees(model.fit(X, y), X, data(seed=1)[0], atol=1e-6)


def test_a_frame_with_text_and_missing_values():
    X, y = data()
    X[::7, 0] = np.nan
    table = pd.DataFrame(X, columns=["a", "b", "c c", "d"]).assign(sex=np.resize(["f", "m"], 200))
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    encode = make_column_transformer((OneHotEncoder(), ["sex"]), (numbers, ["a", "b", "c c"]))
    feed = {name: table[[name]].to_numpy() for name in table}
    assert_agrees(make_pipeline(encode, PriorSVC()).fit(table, y), table, table, feed)


def test_texts():
    X, y = data()
    texts = [" ".join(f"w{j}x{abs(round(v))}" for j, v in enumerate(row)) for row in X]
    model = make_pipeline(CountVectorizer(), PriorSVC()).fit(texts, y)
    assert_agrees(model, texts, texts, {"X": np.array(texts, object)})


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (PriorSVC(kernel=rbf_kernel), "rbf_kernel"),
        (PriorSVC(prior=lambda X: X[:, 0]), "a function"),
        (make_pipeline(FunctionTransformer(np.tanh), PriorSVC()), "FunctionTransformer"),
        (LogisticRegression(), "LogisticRegression"),
    ],
)
def test_anything_else_is_refused_by_name(model, name):
    with pytest.raises(ValueError, match=f"cannot convert.*{name}"):
        to_onnx(model.fit(*data()), data()[0])

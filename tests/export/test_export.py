"""to_onnx, run in onnxruntime against predict."""

import copy
import json
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from samples import blobs
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    MaxAbsScaler,
    Normalizer,
    OneHotEncoder,
    StandardScaler,
)
from sklearn.svm import SVC, LinearSVC

from pbsvm import (
    BoundSearch,
    Certificate,
    CertifiedClassifier,
    PriorSVC,
    adapt,
    for_prediction,
    to_onnx,
)
from pbsvm.runtime.loading import load


def data(n_classes=2, seed=0):
    X, y = blobs(200, n_classes, seed=seed)
    return X, np.array(["né", "b", "c", "d"])[y]


def run(converted, X):
    return onnxruntime.InferenceSession(converted.SerializeToString()).run(None, {"X": X})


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
        CertifiedClassifier(steps, min_recall=0.7, pos_label=labels[1]),
        CertifiedClassifier(steps, min_recall=0.7, pos_label=labels[0]),
        CertifiedClassifier(LogisticRegression(), min_recall=0.7, pos_label=labels[1]),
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
        LinearDiscriminantAnalysis(),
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


def words(labels, vocabulary=("pésimo", "frío", "плохо", "a", "rápido", "Straße", "the", "好的")):
    rng = np.random.default_rng(0)
    choices = [vocabulary[:4] + vocabulary, vocabulary[4:] + vocabulary]
    return [" ".join(rng.choice(choices[label], 6)) for label in labels]


@pytest.mark.parametrize(
    "vectoriser",
    [
        CountVectorizer(token_pattern=r"\w+", stop_words="english"),
        TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)),
    ],
    ids=["counts", "tf-idf"],
)
def test_accents_and_repeated_words(vectoriser):
    y = blobs()[1]
    model = make_pipeline(vectoriser, PriorSVC()).fit(words(y), y)
    new = [*words(y), "", "PÉSIMO, pésimo! pésimos", "unknown"]
    assert_agrees(model, ["the"], new, {"X": np.array(new, object)})


@pytest.mark.parametrize(
    "step",
    [
        Normalizer(),
        Normalizer("max"),
        Binarizer(),
        MaxAbsScaler(),
        StandardScaler(with_mean=False),
        make_union(PCA(2), "passthrough").set_params(transformer_weights={"pca": 2}),
        make_column_transformer((PCA(1), slice(1, 3)), remainder="passthrough"),
    ],
    ids=lambda step: type(step).__name__,
)
def test_steps_beyond_the_sample(step):
    X, y = data()
    if "clip" in step.get_params():
        step.set_params(clip=True)
    new = np.vstack([X, 0 * X[:1], -3 * X])
    assert_agrees(make_pipeline(step, PriorSVC()).fit(X, y), X, new)


@pytest.mark.filterwarnings("ignore:Skipping features")
@pytest.mark.parametrize("marker", [np.nan, -1])
def test_an_imputer_with_indicators_and_an_empty_column(marker):
    X, y = data()
    X[10::7, 0] = marker
    X[:, 2] = marker
    imputer = SimpleImputer(missing_values=marker, strategy="median", add_indicator=True)
    assert_agrees(make_pipeline(imputer, PriorSVC()).fit(X, y), X, X)


def test_missing_text_and_unused_dates():
    X, y = data()
    table = pd.DataFrame({"seen": pd.date_range("2024", periods=200), "label": X[:, 0]})
    table["site"] = pd.Series(np.resize(["a", "é", "é"], 200)).where(np.arange(200) % 7 < 6)
    text = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    encode = make_column_transformer((text, ["site"]), ("passthrough", [1]))
    model = make_pipeline(encode, PriorSVC()).fit(table, y)
    feed = {name: table[[name]].to_numpy() for name in ("label", "site")}
    assert_agrees(model, table[["site", "label", "seen"]], table, feed)
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["seen"])), PriorSVC())
    with pytest.raises(ValueError, match="OneHotEncoder: it takes 'seen'"):
        to_onnx(model.fit(table, y), table)


@pytest.mark.parametrize("prior", ["expectation", RandomForestClassifier(5)], ids=["none", "trees"])
def test_columns_of_very_large_values(prior):
    X, y = data()
    X[:, 0] = 1.7e9 + 100 * X[:, 0]
    X[:, 1] = 1e9 * X[:, 1].round()
    prior = prior if prior == "expectation" else prior.fit(X[::2], y[::2])
    assert_agrees(PriorSVC(gamma=0.01, prior=prior).fit(X[1::2], y[1::2]), X, X, atol=1e-6)


@pytest.mark.parametrize(
    "old",
    [
        FixedThresholdClassifier(RandomForestClassifier(10, random_state=0), threshold=0.7),
        FixedThresholdClassifier(make_pipeline(StandardScaler(), SVC()), threshold=0.3),
        TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=10),
    ],
    ids=["forest", "svc", "tuned"],
)
def test_scikit_learns_thresholds(old):
    X, y = blobs()
    new = blobs(seed=1)[0] / 4
    assert_agrees(PriorSVC(prior=old.fit(*blobs(seed=2))).fit(X, y), X, new, atol=1e-6)
    model = CertifiedClassifier(old, prefit=True).fit(X, y)
    np.testing.assert_array_equal(run(to_onnx(model, X[:5]), new)[0], model.predict(new))


def test_an_svc_that_breaks_ties():
    X, y = data(4)
    new = np.random.default_rng(0).normal(size=(2000, 4))
    model = CertifiedClassifier(SVC(kernel="linear", break_ties=True)).fit(X, y)
    by_votes = copy.copy(model.estimator_).set_params(break_ties=False).predict(new)
    assert (by_votes != model.predict(new)).any()
    np.testing.assert_array_equal(run(to_onnx(model, X[:5]), new)[0], model.predict(new))


@pytest.mark.parametrize(
    "model", [PriorSVC(), PriorSVC(multi_class="ovo"), CertifiedClassifier(GaussianNB())], ids=str
)
def test_rows_at_a_tie_are_refused_unless_they_are_rare(model):
    X, y = data(3)
    inside = X[model.fit(X, y).predict(X) == "b"][:20]
    outside = X[model.predict(X) != "b"][:20]
    for _ in range(60):
        middle = (inside + outside) / 2
        is_inside = model.predict(middle)[:, None] == "b"
        inside = np.where(is_inside, middle, inside)
        outside = np.where(is_inside, outside, middle)
    with pytest.raises(ValueError, match="20 of the 20 rows tried would get NaN"):
        to_onnx(model, np.vstack([inside[:10], outside[10:]]))
    converted = to_onnx(model, np.vstack([inside[:1], X, X, outside[:1]]))
    np.testing.assert_array_equal(run(converted, X)[0], model.predict(X))


def test_probes_find_and_name_a_part_that_is_right_on_the_sample(monkeypatch):
    X, y = blobs()
    plain = LogisticRegression.predict_proba
    monkeypatch.setattr(LogisticRegression, "predict_proba", lambda m, X: plain(m, X.clip(-50, 50)))
    with pytest.raises(ValueError, match="convert LogisticRegression: .*scaled up"):
        to_onnx(PriorSVC(prior=LogisticRegression().fit(*blobs(seed=1))).fit(X, y), X)
    pairs = CountVectorizer(stop_words="english", ngram_range=(1, 2))
    table = pd.DataFrame({"text": words(y, ("aa", "bb", "cc", "dd", "ee", "ff"))})
    model = make_pipeline(make_column_transformer((pairs, "text")), PriorSVC()).fit(table, y)
    with pytest.raises(ValueError, match="convert CountVectorizer: .*stop words"):
        to_onnx(model, table)


def test_metadata_and_a_row_with_nan():
    X, y = data(3)
    model = CertifiedClassifier(PriorSVC(multi_class="ovo")).fit(X, y)
    converted = to_onnx(for_prediction(model), X)
    metadata = {entry.key: entry.value for entry in converted.metadata_props}
    assert json.loads(metadata["classes"]) == ["b", "c", "né"]
    assert "each pair" in metadata["scores"]
    assert Certificate.from_json(metadata["certificate"]) == model.certificate_
    labels, scores = run(converted, np.array([[np.nan, 0, 0, 0], X[0]]))
    assert np.isnan(scores).tolist() == [[True] * 3, [False] * 3]
    assert labels[1] == model.predict(X[:1])[0]


def test_a_chain_is_scored_as_often_at_any_length(monkeypatch):
    X, y = blobs(40)
    chain = [PriorSVC().fit(X, y)]
    for seed in range(1, 7):
        chain.append(adapt(chain[-1]).fit(*blobs(40, seed=seed)))
    calls = []
    scores = PriorSVC._rows
    monkeypatch.setattr(PriorSVC, "_rows", lambda svc, *a: calls.append(svc) or scores(svc, *a))
    to_onnx(chain[0], X)
    once = len(calls)
    to_onnx(chain[6], X)
    assert len(calls) - once == 7 * once


def test_only_other_steps_need_skl2onnx(monkeypatch):
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    load.cache_clear()
    X, y = data()
    model = CertifiedClassifier().fit(X, y)
    assert_agrees(adapt(model).fit(*data(seed=1)), X, X)
    with pytest.raises(ImportError, match="skl2onnx for PCA.*None in sys.modules"):
        to_onnx(make_pipeline(PCA(2), PriorSVC()).fit(X, y), X)

"""What users store must keep opening. Never regenerate a fixture: add a new one."""

import gzip
import io
import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from samples import figures
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from stored import assert_opens_whole, reloaded_as

from pbsvm import BoundSearch, Certificate, CertifiedClassifier, PriorSVC
from pbsvm.plotting import BoundCurveDisplay

FIXTURES = Path(__file__).parents[1] / "fixtures"
X, Y = load_iris(return_X_y=True)
from_older_scikit_learn = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning"
)


def through_joblib(model):
    joblib.dump(model, file := io.BytesIO())
    file.seek(0)
    return joblib.load(file)


def through_skops(model):
    data = skops.io.dumps(model)
    return skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))


every_format = pytest.mark.parametrize(
    "round_trip",
    [lambda model: pickle.loads(pickle.dumps(model)), through_joblib, through_skops],
    ids=["pickle", "joblib", "skops"],
)


@every_format
@pytest.mark.parametrize("rows", [X, sparse.csr_matrix(X)], ids=["dense", "sparse"])
@pytest.mark.parametrize("params", [{}, {"kernel": "linear"}, {"prior": "learned"}], ids=str)
def test_an_estimator_keeps_its_predictions_and_its_bound(round_trip, rows, params):
    clf = PriorSVC(class_weight={0: 2}, **params).fit(rows, Y)
    loaded = round_trip(clf)
    np.testing.assert_array_equal(loaded.decision_function(X), clf.decision_function(X))
    assert all(loaded.bound(prior=prior) == clf.bound(prior=prior) for prior in (None, "auto"))


@every_format
def test_a_search_keeps_its_certificate_and_its_price(round_trip):
    model = make_pipeline(StandardScaler(), PriorSVC())
    search = BoundSearch(model, {"priorsvc__C": [0.1, 10]}, per_class=True).fit(X, Y)
    loaded = round_trip(search)
    np.testing.assert_array_equal(loaded.predict(X), search.predict(X))
    assert loaded.certificate_ == loaded.best_estimator_[-1].bound(per_class=True)
    assert loaded.certificate_ == search.certificate_


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.json")), ids=lambda path: path.name)
def test_stored_certificates_open_whole(path):
    cert = Certificate.from_json(path.read_bytes())
    assert_whole(cert, path.read_bytes())
    assert json.loads(cert.to_json())["format_version"] == 6
    assert cert.matches(X, Y)


@from_older_scikit_learn
def test_stored_estimators_open_whole():
    stored = pickle.loads((FIXTURES / "estimators_v1.pickle").read_bytes())
    assert len(stored) == 4
    for model, scores, cert in stored:
        np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-9)
        redone = getattr(model, "best_estimator_", model).bound()
        if cert.n_classes == 2:
            np.testing.assert_allclose(figures(redone), figures(cert), rtol=1e-6)
        else:  # centring the classes has tightened these
            assert np.all(figures(redone) <= figures(cert) + 1e-9)
        assert cert.verify()


def test_an_estimator_from_a_newer_release_says_so():
    with pytest.raises(ValueError, match="newer pbsvm"):
        reloaded_as(PriorSVC().fit(X, Y), version=7)


def unpickled(name):
    return pickle.loads((FIXTURES / name).read_bytes())


def assert_whole(cert, text):
    assert_opens_whole(cert, text)
    assert cert.method == ("holdout" if cert.prior == "holdout" else "pac-bayes")


def test_the_odd_certificates_of_version_1_open_whole():
    texts = gzip.decompress((FIXTURES / "corner_cases_v1.jsonl.gz").read_bytes()).splitlines()
    assert len(texts) == 45
    for text in texts:
        assert_whole(Certificate.from_json(text), text)


def test_a_pickled_holdout_certificate_opens_whole():
    cert, text = unpickled("holdout_v1.pickle")
    assert_whole(cert, text)
    assert cert.matches(X[1::2], Y[1::2])


@from_older_scikit_learn
def test_a_pickled_comparison_opens_whole():
    table, texts = unpickled("comparison_v1.pickle")
    for row in table:
        assert_whole(table.certificates[row.method], texts[row.method])
        score = table.estimators[row.method].score(X[1::2], Y[1::2] == 1)
        assert row.test_error == pytest.approx(1 - score)
    assert table.best.method in " ".join(str(table).split())


@from_older_scikit_learn
@pytest.mark.parametrize("name", ["frame", "per_class, learned", "per_class, no folds"])
@pytest.mark.usefixtures("radius_of_format_5")
def test_pickled_searches_open_whole(name):
    search, scores, text = unpickled("searches_v1.pickle")[name]
    sites = np.array(["north", "south"])[np.arange(150) % 2]
    rows = pd.DataFrame(X, columns=list("abcd")).assign(site=sites) if name == "frame" else X
    assert_whole(search.certificate_, text)
    np.testing.assert_allclose(search.decision_function(rows), scores, atol=1e-9)
    assert BoundCurveDisplay.from_estimator(search).bound.min() <= float(search.certificate_) + 1e-6
    svc = search.best_estimator_ if name == "per_class, no folds" else search.best_estimator_[-1]
    if len(search.classes_) == 2 and search.certificate_.form == "tight":
        assert figures(svc.bound(per_class=True)) == pytest.approx(figures(search.certificate_))
    compressed = svc.bound(method="compression").error_terms
    assert compressed.prices["settings"] >= np.log(4)  # it still pays for the grid
    assert "BoundSearch" in repr(search)
    assert clone(search).fit(rows, Y > 0).certificate_.verify()


@every_format
@pytest.mark.parametrize("options", [{"per_class": True}, {"min_recall": 0.5}], ids=str)
def test_a_certified_classifier_keeps_its_predictions_and_its_classes(round_trip, options):
    model = CertifiedClassifier(PriorSVC(), **options).fit(X, Y == 1)
    loaded = round_trip(model)
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    assert loaded.certificate_ == model.certificate_
    assert list(loaded.certificate_.class_bounds) == [False, True]

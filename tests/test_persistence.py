"""What users store must keep opening. Never regenerate a fixture: add a new one."""

import io
import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
from samples import figures
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pbsvm import BoundSearch, Certificate, PriorSVC

FIXTURES = Path(__file__).parent / "fixtures"
X, Y = load_iris(return_X_y=True)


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
    search = BoundSearch(make_pipeline(StandardScaler(), PriorSVC()), per_class=True).fit(X, Y)
    loaded = round_trip(search)
    np.testing.assert_array_equal(loaded.predict(X), search.predict(X))
    assert loaded.certificate_ == loaded.best_estimator_[-1].bound(per_class=True)
    assert loaded.certificate_ == search.certificate_


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.json")), ids=lambda path: path.name)
def test_stored_certificates_open_whole(path):
    cert = Certificate.from_json(path.read_bytes())
    assert json.loads(cert.to_json()) == json.loads(path.read_bytes())
    assert cert.matches(X, Y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_stored_estimators_open_whole():
    stored = pickle.loads((FIXTURES / "estimators_v1.pickle").read_bytes())
    assert len(stored) == 4
    for model, scores, cert in stored:
        np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-9)
        redone = getattr(model, "best_estimator_", model).bound()
        np.testing.assert_allclose(figures(redone), figures(cert), rtol=1e-6)
        assert cert.verify()


def test_an_estimator_from_a_newer_release_says_so():
    clf = PriorSVC().fit(X, Y)
    clf._state["version"] += 1
    with pytest.raises(ValueError, match="newer pbsvm"):
        clf.predict(X)

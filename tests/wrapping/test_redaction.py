"""Text that a user gave to another library's estimator stays out of certificates."""

import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from samples import blobs
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVC

from pbsvm import BoundSearch, CertifiedClassifier, PriorSVC, adapt, holdout_bound, svc_bound

X, Y = blobs(80, spread=3)
NEW = blobs(80, spread=3, seed=1)
SECRET = "not-a-real-key"


class Client:
    def __repr__(self):
        return f"Client({SECRET})"


class Service(ClassifierMixin, TransformerMixin, BaseEstimator):
    def __init__(self, key=None, retries=1):
        self.key = key
        self.retries = retries

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X):
        return (X[:, 1] > X[:, 0]).astype(int)

    def transform(self, X):
        return X


class OwnSVC(SVC):
    def __init__(self, key=None):
        super().__init__()
        self.key = key


def embed(rows, key):
    return rows


def certificates(key):
    service = Service(key, retries=3)
    fitted = Service(key, retries=3).fit(X, Y)
    grid = {"service__key": [key], "service__retries": [3]}
    search = GridSearchCV(make_pipeline(Service()), grid, cv=2)
    yield holdout_bound(fitted, *NEW)
    yield holdout_bound(search.fit(X, Y), *NEW)
    for model in (service, search, BaggingClassifier(service, 2), make_pipeline(service, SVC())):
        yield CertifiedClassifier(model).fit(X, Y).certificate_
    yield CertifiedClassifier(adapt(fitted)).fit(*NEW).certificate_
    yield PriorSVC(prior=fitted).fit(*NEW).bound()
    yield BoundSearch(make_pipeline(service, PriorSVC()), {}).fit(X, Y).certificate_
    yield svc_bound(make_pipeline(FrozenEstimator(fitted), SVC()).fit(*NEW), *NEW)


@pytest.mark.filterwarnings("ignore:The search's winner")
@pytest.mark.parametrize(
    "key", [SECRET, SECRET.encode(), {"token": [SECRET]}, Path(SECRET), Client()], ids=type
)
def test_no_certificate_holds_it_and_numbers_stay(key):
    for cert in certificates(key):
        assert SECRET not in cert.to_json() + cert.to_html() + str(pickle.dumps(cert))
        assert "retries" in cert.to_json()


def test_functions_and_subclasses():
    steps = [FunctionTransformer(embed, kw_args={"key": SECRET})]
    steps += [FunctionTransformer(partial(embed, key=SECRET))]
    model = make_pipeline(*steps, SVC(kernel="linear")).fit(X, Y)
    for cert in (holdout_bound(model, *NEW), svc_bound(model, X, Y)):
        assert SECRET not in cert.to_json()
        assert "linear" in cert.to_json()
        assert "embed" in cert.to_json()
    assert SECRET not in svc_bound(OwnSVC(SECRET).fit(X, Y), X, Y).to_json()
    assert steps[0].kw_args == {"key": SECRET}


def scored(y_true, y_pred, key=None):
    return np.mean(y_true == y_pred)


class OwnFolds(KFold):
    def __repr__(self):
        return f"OwnFolds({SECRET})"


@pytest.mark.parametrize("groups", [None, np.arange(80)])
def test_only_listed_options_of_scikit_learns_estimators_are_shown(groups, tmp_path):
    scorer = make_scorer(scored, key=SECRET)
    steps = [
        FunctionTransformer(embed, kw_args={"key": {SECRET: 1}}),
        make_column_transformer(
            (SimpleImputer(strategy="constant", fill_value=SECRET), []),
            (OneHotEncoder(categories=[[SECRET]]), []),
            (CountVectorizer(vocabulary={SECRET: 0}, stop_words=[SECRET]), []),
            remainder="passthrough",
        ),
    ]
    svm = SVC(kernel="linear", class_weight={0: 2})
    model = make_pipeline(*steps, svm, memory=str(tmp_path / SECRET))
    for scoring in (scorer, {SECRET: scorer, "a": "accuracy"}):
        refit = "a" if isinstance(scoring, dict) else True
        search = GridSearchCV(model, {"svc__C": [3]}, scoring=scoring, cv=OwnFolds(2), refit=refit)
        text = CertifiedClassifier(search).fit(X, Y, groups=groups).certificate_.to_json()
        assert SECRET not in text
        assert "SVC(C=3, class_weight={0: 2}, kernel='linear'" in text


def test_a_model_is_shown_as_scikit_learn_prints_it():
    columns = make_column_transformer((SimpleImputer(strategy="median"), [0, 1]), remainder="drop")
    model = make_pipeline(columns, SVC(C=3, class_weight={0: 2}, random_state=1))
    cert = CertifiedClassifier(model).fit(X, Y).certificate_
    assert cert.settings["estimator"] == " ".join(repr(model).split())
    assert b"redaction" not in pickle.dumps((cert, PriorSVC(prior=model.fit(*NEW)).fit(X, Y)))


def test_a_long_model_keeps_both_its_ends():
    columns = make_column_transformer((SimpleImputer(), [0, 1] * 500))
    cert = CertifiedClassifier(make_pipeline(columns, SVC(C=3))).fit(X, Y).certificate_
    text = cert.settings["estimator"]
    assert len(text) < 1000
    assert "SimpleImputer" in text
    assert "SVC(C=3)" in text

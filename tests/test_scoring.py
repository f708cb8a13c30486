"""Choosing by the bound, with scikit-learn's own searches."""

import pickle

import numpy as np
import pytest
from samples import blobs
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import CertifiedClassifier, PriorSVC, bound_scorer, svc_bound

X, Y = blobs(200, spread=3)
EVERY_ROW = [(np.arange(200), np.arange(200))]
pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("steps", [[], [StandardScaler()]], ids=["bare", "pipeline"])
def test_each_candidate_scores_minus_its_own_bound(steps, n_jobs):
    model = make_pipeline(*steps, PriorSVC()) if steps else PriorSVC()
    prefix = "priorsvc__" * len(steps)
    grid = {f"{prefix}eta": [0, 10], f"{prefix}C": [0.03, 3]}
    scorer = bound_scorer(delta=0.1)
    search = GridSearchCV(model, grid, scoring=scorer, cv=EVERY_ROW, n_jobs=n_jobs).fit(X, Y)
    fits = [clone(model).set_params(**params).fit(X, Y) for params in search.cv_results_["params"]]
    bounds = [(fit[-1] if steps else fit).bound(0.1).error_bound for fit in fits]
    np.testing.assert_allclose(-search.cv_results_["mean_test_score"], bounds)
    assert pickle.loads(pickle.dumps(search)).score(X, Y) == pytest.approx(-min(bounds))


def test_an_svc_is_scored_on_its_training_rows():
    model = make_pipeline(StandardScaler(), SVC())
    search = GridSearchCV(model, {"svc__C": [0.1, 10]}, scoring=bound_scorer(), cv=EVERY_ROW)
    assert -search.fit(X, Y).best_score_ == svc_bound(search, X, Y).error_bound
    with pytest.raises(ValueError, match="SVC's training rows.*cv="):
        search.set_params(cv=3, error_score="raise").fit(X, Y)


def test_folds_weights_routing_and_several_metrics():
    assert cross_val_score(PriorSVC(), X, Y, scoring=bound_scorer()).min() > -0.7
    scoring = {"bound": bound_scorer(prior="anchored"), "accuracy": "accuracy"}
    search = RandomizedSearchCV(PriorSVC(), {"C": [1, 3]}, n_iter=2, scoring=scoring, refit="bound")
    assert search.fit(X, Y).best_score_ > -0.7
    search = GridSearchCV(PriorSVC(), {"C": [1, 3]}, scoring=bound_scorer())
    assert search.fit(X, Y, sample_weight=1 + Y).best_score_ > -0.7
    with config_context(enable_metadata_routing=True):
        model = PriorSVC().set_fit_request(sample_weight=True)
        search = GridSearchCV(model, {"C": [1, 3]}, scoring=bound_scorer())
        assert search.fit(X, Y, sample_weight=1 + Y).best_score_ > -0.7
    assert CertifiedClassifier(search).fit(X, Y).certificate_.error_bound < 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [({"groups": Y}, "no groups"), ({"delta": 2}, "delta"), ({"priors": "zero"}, "priors")],
)
def test_bad_options_are_refused_before_any_fit(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bound_scorer(**options)


@pytest.mark.parametrize("model", [GaussianNB(), CertifiedClassifier(PriorSVC())], ids=str)
def test_another_classifier_is_refused_by_name(model):
    with pytest.raises(TypeError, match=type(model).__name__):
        bound_scorer()(model.fit(X, Y), X, Y)

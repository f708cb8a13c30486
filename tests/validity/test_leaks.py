"""A false guarantee is the worst defect. These tests try to produce one."""

import pickle

import numpy as np
import pytest
import validity
from samples import PRIORS, blobs, figures, model_for, noise
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import BoundSearch, PriorSVC, svc_bound
from pbsvm.bounds.pac_bayes.priors import CROSSFIT
from pbsvm.svm import state
from pbsvm.svm_bounds import priors
from pbsvm.svm_bounds.certify import space_of
from pbsvm.svm_bounds.priors import CONSTRUCTIONS
from pbsvm.svm_bounds.request import make_request
from pbsvm.tuning import pruning

pytestmark = pytest.mark.usefixtures("still_seed")
SETUPS = [
    pytest.param({"gamma": 0.3}, 200, np.asarray, id="rbf"),
    pytest.param({"gamma": 0.3}, 2600, np.asarray, id="rbf in float32"),
    pytest.param({"kernel": "poly", "gamma": 0.3}, 200, sparse.csr_array, id="sparse poly"),
    pytest.param({"kernel": "linear"}, 200, np.asarray, id="linear"),
    pytest.param({"kernel": "precomputed"}, 200, lambda X: X @ X.T, id="precomputed"),
    pytest.param({"gamma": 0.3, "solver": "cvxpy"}, 80, np.asarray, id="cvxpy"),
]


def spoilt(X, y, rows):
    """The data with these rows moved and relabelled, and weights that give the change away."""
    X, y = X.copy(), y.copy()
    X[rows], y[rows] = 3 * X[rows] + 5, 0
    return X, y, 1.0 + y + np.isin(np.arange(len(y)), rows)


def bits(prior):
    return prior.predictor.coef.tobytes() + prior.predictor.intercept.tobytes()


def fold_priors(clf):
    fit = state.load(clf)
    (basis,) = CONSTRUCTIONS[CROSSFIT].bases(space_of(fit), [fit], make_request("crossfit", "auto"))
    return list(map(bits, basis.vectors))


@pytest.mark.parametrize("prior", ["expectation", "learned"])
@pytest.mark.parametrize(("params", "n", "convert"), SETUPS)
def test_a_fold_leaves_no_trace_in_its_own_prior(params, n, convert, prior):
    X, y = blobs(n, classes=3)
    reserved = np.arange(n) % 10 == 0
    # An automatic eta or intercept comes from all the rows, and is paid for.
    clf = model_for(prior, class_weight="balanced", eta=1, intercept_scaling=0.3, **params)
    before = fold_priors(clf.fit(convert(X), y, reserved=reserved))
    for k, fold in enumerate(state.load(clf).sample.folds(seed=0)):
        X_new, y_new, weights = spoilt(X, y, np.flatnonzero(fold)[:9])
        after = fold_priors(clf.fit(convert(X_new), y_new, weights, reserved))
        assert after[k] == before[k]
        assert after[1 - k] != before[1 - k]


@pytest.mark.parametrize(("params", "n", "convert"), SETUPS)
def test_counted_rows_leave_no_trace_in_the_learned_prior(params, n, convert):
    X, y = blobs(n, classes=3)
    clf = model_for("learned", class_weight="balanced", intercept_scaling=0.3, **params).fit(
        convert(X), y
    )
    before, rows = bits(state.load(clf).learned), clf.prior_rows_
    X_new, y_new, weights = spoilt(X, y, np.flatnonzero(~rows)[:9])
    clf.fit(convert(X_new), y_new, weights)
    np.testing.assert_array_equal(clf.prior_rows_, rows)
    assert bits(state.load(clf).learned) == before
    assert clf.bound().n_samples == np.sum(~rows)


@pytest.mark.parametrize("prior", ["expectation", "learned"])
def test_counted_rows_leave_no_trace_in_the_transformers_or_the_grid(prior):
    X, y = blobs(features=8)
    model = make_pipeline(StandardScaler(), SelectKBest(k=5), PCA(3), PriorSVC(prior=prior))
    before = BoundSearch(model, random_state=0).fit(X, y)
    counted = np.flatnonzero(~before.reserved_)
    after = BoundSearch(model, random_state=0).fit(*spoilt(X, y, counted[:20]))
    assert pickle.dumps(after.best_estimator_[:-1]) == pickle.dumps(before.best_estimator_[:-1])
    assert after.results_["params"] == before.results_["params"]
    assert after.certificate_.n_samples <= len(counted)


def test_warm_starts_in_a_search_leave_no_trace_of_the_fold(monkeypatch):
    def priors_of_first_fold(X, y, weights=None):
        seen = []
        with monkeypatch.context() as patch:
            fit = priors.fit_without
            patch.setattr(priors, "fit_without", lambda *a: seen.append(fit(*a)) or seen[-1])
            model = PriorSVC(gamma=0.3, class_weight="balanced")
            BoundSearch(model, {"C": [0.1, 1, 10]}, random_state=4).fit(X, y, weights)
        return seen[0]

    X, y = blobs()
    before = priors_of_first_fold(X, y)
    after = priors_of_first_fold(*spoilt(X, y, np.flatnonzero(before[0].unseen)[:9]))
    assert list(map(bits, after)) == list(map(bits, before))


def test_the_winners_fold_priors_do_not_depend_on_which_candidates_survived(monkeypatch):
    X, y = blobs(900)
    monkeypatch.setattr(pruning, "MOST_ROWS_FOR_BOUNDS", 500)

    def priors_after(values_of_C):
        def rankings(*_):
            return {"pac-bayes": [[0.001, 0.01, 0.03].index(C) for C in values_of_C]}

        monkeypatch.setattr(pruning, "rankings", rankings)
        model = PriorSVC(gamma=0.3, intercept_scaling=1, eta=0)
        search = BoundSearch(model, prior="crossfit").fit(X, y)
        assert search.best_params_["C"] == 0.03
        return fold_priors(search.best_estimator_)

    alone = PriorSVC(gamma=0.3, intercept_scaling=1, eta=0, C=0.03).fit(X, y)
    assert priors_after([0.03]) == priors_after([0.001, 0.03]) == fold_priors(alone)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize(
    "params", [{"gamma": 5.0, "C": 100}, {"kernel": "linear", "C": 100}, {"eta": 1e4}], ids=str
)
def test_random_labels_are_never_certified(prior, params):
    X, y = noise(features=400)
    weights = np.where(X[:, 0] * (2 * y - 1) > 0, 1.0, 1e-6)  # hides every row that disagrees
    for sample_weight in (None, weights):
        clf = model_for(prior, **params).fit(X, y, sample_weight)
        assert figures(clf.bound(prior=prior, n_candidates=1)).min() >= 0.5


def test_random_labels_are_never_certified_after_tuning():
    X, y = noise()
    tuned = GridSearchCV(PriorSVC(), {"eta": [0, 10, 1000], "C": [0.1, 100]}, cv=2).fit(X, y)
    assert figures(tuned.best_estimator_.bound(prior="auto")).min() >= 0.5
    assert figures(svc_bound(SVC(C=100).fit(X, y), X, y, prior="auto")).min() >= 0.5


class Projection(TransformerMixin, BaseEstimator):
    """Onto the difference of the class means, which separates any labels in high dimensions."""

    def fit(self, X, y):
        self.direction_ = X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)
        return self

    def transform(self, X):
        return X @ self.direction_[:, None]


def test_a_supervised_step_is_refused_in_a_pipeline_and_ruled_out_by_an_assumption_elsewhere():
    X, y = noise(400, features=4000)
    pipeline = make_pipeline(Projection(), PriorSVC()).fit(X, y)
    with pytest.raises(ValueError, match="Projection holds state"):
        pipeline[-1].bound()
    cert = PriorSVC().fit(pipeline[0].transform(X), y).bound()
    assert cert.error_bound < 0.3
    assert "neither fitted nor tuned on the counted rows" in cert.assumptions[1]


@pytest.mark.parametrize("prior", ["expectation", "learned"])
@pytest.mark.parametrize("step", [SelectKBest(k=5), Projection()], ids=["select", "project"])
def test_random_labels_are_never_certified_behind_a_supervised_step(step, prior):
    X, y = noise(400, features=4000)
    model = make_pipeline(StandardScaler(), step, PriorSVC(prior=prior))
    search = BoundSearch(model, random_state=0).fit(X, y)
    assert min(search.results_["gibbs_bound"]) >= 0.5
    for other in ("zero", "expectation", "crossfit", "anchored", None):
        assert figures(search.best_estimator_[-1].bound(prior=other, n_candidates=1)).min() >= 0.5


@pytest.mark.parametrize("prior", ["expectation", "learned"])
def test_a_file_sorted_by_label_is_as_good_as_a_shuffled_one(prior):
    X, y = blobs(600, spread=4)
    order = np.argsort(y)
    model = make_pipeline(StandardScaler(), PriorSVC(prior=prior, gamma=0.25))
    search = BoundSearch(model, random_state=0)
    shuffled = search.fit(X, y).certificate_.error_bound
    assert search.fit(X[order], y[order]).certificate_.error_bound == pytest.approx(
        shuffled, abs=0.04
    )
    assert 0.25 < y[order][search.reserved_].mean() < 0.75


@pytest.mark.parametrize("prior", ["expectation", "learned"])
def test_a_rare_class_may_be_missing_from_a_fold_and_from_the_reserved_rows(prior):
    X, y = blobs(300, spread=5)
    model = make_pipeline(StandardScaler(), PriorSVC(prior=prior, class_weight="balanced"))
    search = BoundSearch(model, {}, random_state=0, per_class=True)
    y[np.flatnonzero(~search.fit(X, y).reserved_)[0]] = 2
    cert = search.fit(X, y).certificate_
    assert cert.class_bounds[2] == 1
    assert cert.error_bound < 0.9
    assert search.decision_function(X).shape == (300, 3)


@pytest.mark.parametrize("name", validity.WORLDS)
def test_a_small_monte_carlo_run_finds_no_false_certificate(name):
    for seed in range(2):
        outcomes = validity.trial(validity.WORLDS[name], seed, n_fresh=4000)
        outcomes.pop("holdout_bound")  # exact, so it is meant to fail one time in twenty
        assert len(outcomes) >= 8
        assert not any(is_false for is_false, _ in outcomes.values())

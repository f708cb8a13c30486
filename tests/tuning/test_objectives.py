"""Racing the methods, keeping accuracy, dropping candidates, and the warnings."""

import math

import joblib
import numpy as np
import pandas as pd
import pytest
from samples import blobs
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pbsvm import BoundSearch, PriorSVC
from pbsvm.fitting import state
from pbsvm.tuning import pruning

X, Y = blobs(300, spread=4)


def scaled(**params):
    return make_pipeline(StandardScaler(), PriorSVC(**params))


def test_the_default_search_certifies_an_accurate_model_and_pays_for_its_grid(cancer):
    search = BoundSearch(scaled()).fit(*cancer)
    cert, results = search.certificate_, pd.DataFrame(search.results_)
    assert (cert.method, cert.error_bound < 0.17, cert.n_errors < 15) == ("compression", True, True)
    references = results.filter(regex="param_.*(gamma|scaling|C)$").drop_duplicates()
    assert cert.error_terms.prices["settings"] == pytest.approx(math.log(len(references)))
    assert cert.error_terms.prices["method choice"] == pytest.approx(math.log(2))
    assert cert.gibbs_terms.method == "pac-bayes"
    assert search.best_estimator_[-1].bound() == cert
    assert search.best_estimator_[-1].bound(prior="crossfit").methods == ("pac-bayes",)
    terms = cert.error_terms  # what programs read of PAC-Bayes's terms is still there
    assert (terms.mu, terms.kl, terms.parts, terms.divisor) == (0, 0, (), 1)
    assert terms.hoeffding_relaxation > 0
    assert not results.isna().any(axis=None)


@pytest.mark.parametrize(
    ("own", "options"),
    [
        ("expectation", {"prior": "auto"}),
        ("expectation", {"form": "tight"}),
        ("expectation", {"objective": "gibbs_bound"}),
        ("learned", {}),
    ],
)
def test_asking_for_a_part_of_pac_bayes_leaves_compression_out(own, options):
    search = BoundSearch(PriorSVC(prior=own), {"eta": [0]}, **options).fit(X, Y)
    assert search.certificate_.methods == ("pac-bayes",)


def test_shared_work_gives_the_compression_figures_of_separate_fits():
    grid = {"gamma": [0.03, 0.1], "eta": [0, 1], "C": [1, 30]}
    search = BoundSearch(PriorSVC(), grid, method="compression").fit(X, Y)
    for row in pd.DataFrame(search.results_).itertuples():
        cert = PriorSVC(**row.params).fit(X, Y).bound(method="compression", n_candidates=4)
        assert row.error_bound == pytest.approx(cert.error_bound)


@pytest.mark.parametrize("objective", ["accuracy", "balanced_accuracy"])
def test_the_tightest_within_one_standard_error_wins(objective):
    rows, y = blobs(400, classes=4, spread=1.2)
    y, grid = y == 0, {"C": [0.001, 1, 10], "gamma": [0.05, 5], "class_weight": [None, "balanced"]}
    search = BoundSearch(PriorSVC(), grid, objective=objective).fit(rows, y)
    results = pd.DataFrame(search.results_)
    top = results.loc[results["mean_test_score"].idxmax()]
    near = results[results["mean_test_score"] >= top["mean_test_score"] - top["sem_test_score"]]
    assert (
        search.certificate_.error_bound == near["error_bound"].min() > results["error_bound"].min()
    )
    assert results["rank"][search.best_index_] == 1
    sample, is_right = state.load(search.best_estimator_).sample, np.zeros(400)
    for fold in (fold for repeat in range(4) for fold in sample.parts(5, repeat)):
        clf = PriorSVC(**top["params"]).fit(rows[~fold], y[~fold])
        is_right[fold] += (clf.predict(rows[fold]) == y[fold]) / 4
    strata = [is_right] if objective == "accuracy" else [is_right[y], is_right[~y]]
    assert top["mean_test_score"] == pytest.approx(np.mean([s.mean() for s in strata]), abs=0.006)
    error = np.sqrt(sum(s.var() / len(s) for s in strata)) / len(strata)
    assert top["sem_test_score"] == pytest.approx(error, rel=0.03)


@pytest.mark.parametrize(
    ("prior", "objective"),
    [("learned", "error_bound"), ("expectation", "error_bound"), ("expectation", "accuracy")],
)
def test_a_large_default_search_drops_candidates_and_still_pays_for_them(
    prior, objective, monkeypatch
):
    rows, y = blobs(1200, spread=3)
    search = BoundSearch(scaled(prior=prior), objective=objective)
    whole = clone(search).fit(rows, y).certificate_
    monkeypatch.setattr(pruning, "MOST_ROWS", 500)
    monkeypatch.setattr(pruning, "MOST_ROWS_WITH_COMPRESSION", 500)
    results, cert = pd.DataFrame(search.fit(rows, y).results_), search.certificate_
    assert 0.5 < results["pruned"].mean() < 1
    assert set(results["error_bound"][results["pruned"]]) == {1}
    assert not results["pruned"][search.best_index_]
    assert cert.gibbs_terms.prices["settings"] == whole.gibbs_terms.prices["settings"]
    assert cert.error_bound < 1.3 * whole.error_bound


def test_a_constant_or_useless_winner_is_named():
    rows, y = blobs(300, classes=4, spread=0.5)
    with pytest.warns(UserWarning, match='constant classifier.*objective="accuracy"'):
        BoundSearch(PriorSVC(), {"C": [1e-3]}).fit(rows, y == 0)
    with pytest.warns(UserWarning, match="does not beat guessing.*CertifiedClassifier"):
        BoundSearch(PriorSVC(), {"C": [100]}).fit(rows, y == 0)


def test_a_learned_grid_without_eta_gets_the_recipe(recwarn):
    BoundSearch(PriorSVC(prior="learned"), {"gamma": [0.1], "eta": [1e4]}).fit(X, Y)
    assert not recwarn
    with pytest.warns(UserWarning, match="leaves eta at 1.*10000"):
        BoundSearch(PriorSVC(prior="learned"), {"gamma": [0.1]}).fit(X, Y)


@pytest.mark.parametrize("prior", ["expectation", "learned"])
@pytest.mark.parametrize("chosen", [{"C": 7}, {"eta": 3}, {"C": 7, "eta": 0}], ids=str)
def test_the_default_grid_keeps_what_the_user_set(prior, chosen):
    results = BoundSearch(PriorSVC(prior=prior, **chosen)).fit(X[:60], Y[:60]).results_
    for name in ("C", "eta"):
        assert (
            set(results[name]) == {chosen[name]} if name in chosen else len(set(results[name])) > 1
        )


def test_gamma_scale_comes_free_from_the_reserved_rows():
    search = BoundSearch(make_pipeline(StandardScaler(with_std=False), PriorSVC()), {})
    svc = search.fit(3 * X, Y).best_estimator_[-1]
    own = search.best_estimator_[0].transform(3 * X[search.reserved_])
    assert svc.gamma_ == float(f"{1 / own.var():.2g}") / 4
    assert "gamma" not in search.certificate_.error_terms.prices
    changed = np.where(search.reserved_[:, None], 3 * X, 50 * X)
    assert search.fit(changed, Y, 1 + Y).best_estimator_[-1].gamma_ == svc.gamma_
    assert "gamma" in BoundSearch(PriorSVC(), {}).fit(3 * X, Y).certificate_.error_terms.prices


class Doubler(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return 2 * X


def test_a_step_whose_fit_only_returns_self():
    search = BoundSearch(make_pipeline(StandardScaler(), Doubler(), PriorSVC()), {}).fit(X, Y)
    assert search.score(X, Y) > 0.95


def test_progress_under_the_multiprocessing_back_end(capsys):
    search = BoundSearch(PriorSVC(), {"gamma": [0.1, 1]}, n_jobs=2, verbose=1, form="published")
    with joblib.parallel_config("multiprocessing"):
        cert = search.fit(X, Y).certificate_
    assert "2/2" in capsys.readouterr().err
    assert cert == search.set_params(n_jobs=None).fit(X, Y).certificate_


def test_routing_follows_the_classifiers_request():
    weights = 1.0 + 9 * Y

    def coefficients(request="unset", **params):
        svc = (
            PriorSVC() if request == "unset" else PriorSVC().set_fit_request(sample_weight=request)
        )
        search = BoundSearch(make_pipeline(StandardScaler(), svc), {})
        return search.fit(X, Y, **params).best_estimator_[-1].dual_coef_.tobytes()

    plain, weighted = coefficients(), coefficients(sample_weight=weights)
    with config_context(enable_metadata_routing=True):
        assert coefficients(False, sample_weight=weights) == plain != weighted
        assert coefficients(True, sample_weight=weights) == weighted
        assert coefficients("w", w=weights) == coefficients(sample_weight=weights) == weighted
        with pytest.raises(TypeError, match="unexpected"):
            coefficients(True, w=weights)
        inner = BoundSearch(PriorSVC(eta=0).set_fit_request(sample_weight=True), {})
        params = {"sample_weight": weights, "groups": np.arange(300) // 2}
        search = inner.set_score_request(sample_weight=False)
        fitted = cross_validate(search, X, Y, params=params, cv=2, return_estimator=True)[
            "estimator"
        ]
        assert fitted[0].best_estimator_.dual_coef_.max() > 1
        assert fitted[0].certificate_.unit == "group"


def test_a_huge_grid_is_refused_at_once():
    with pytest.raises(ValueError, match="at most 100,000 candidates"):
        BoundSearch(PriorSVC(), dict.fromkeys(["C", "eta", "gamma", "tol"], range(1, 10**6))).fit(
            X, Y
        )

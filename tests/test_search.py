import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import blobs, figures
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, make_moons
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from pbsvm import BoundSearch, PriorSVC

X, Y = blobs(spread=4)


def scaled(**params):
    return make_pipeline(StandardScaler(), PriorSVC(**params))


def settings_price(cert):
    return cert.error_terms.prices["settings"] / len(cert.error_terms.parts)


def inherent_failures(_):
    reason = "repeating a row changes which rows are reserved, and their number"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [BoundSearch(PriorSVC(), {"C": [1, 3]}, random_state=0, scaled=False)],
    expected_failed_checks=inherent_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("prior", "method", "name", "most"),
    [
        ("expectation", "auto", "auto", 0.33),
        ("expectation", None, "learned", 0.12),
        ("learned", None, "learned", 0.12),
    ],
)
def test_the_default_grid_gives_a_useful_certificate(prior, method, name, most):
    X, y = load_breast_cancer(return_X_y=True)
    search = BoundSearch(scaled(prior=prior), random_state=0, method=method).fit(X, y)
    cert, results = search.certificate_, pd.DataFrame(search.results_)
    assert (cert.prior, cert.matches(X, y)) == (name, True)
    assert 1 - search.score(X, y) < cert.error_bound < most
    assert cert.error_bound == results["error_bound"].min()
    assert results.loc[search.best_index_, ["rank", "params"]].tolist() == [1, search.best_params_]
    assert search.best_params_.items() <= search.best_estimator_.get_params().items()
    assert "X, as given, were neither fitted nor tuned" in cert.assumptions[1]
    for options in ({}, {"n_candidates": 1}, {"random_state": 5}):
        assert search.best_estimator_[-1].bound(**options).error_bound >= cert.error_bound


@pytest.mark.parametrize("prior", ["expectation", "learned"])
def test_shared_work_gives_the_figures_of_separate_fits(prior):
    model = PriorSVC(prior=prior, tol=1e-8, random_state=1)
    grid = {"gamma": [0.1, 0.3], "eta": [0, 5], "C": [3, 0.03, 0.3]}
    name, count = ("learned", 2) if prior == "learned" else ("crossfit", 12)
    search = BoundSearch(model, grid, random_state=7, prior=name).fit(X, Y)
    for row in pd.DataFrame(search.results_).itertuples():
        clf = clone(model).set_params(**row.params).fit(X, Y)
        cert = clf.bound(prior=name, n_candidates=count, random_state=7)
        assert [row.error_bound, row.gibbs_bound] == pytest.approx(figures(cert), rel=1e-5)


@pytest.mark.parametrize(
    ("prior", "grid", "count"),
    [
        ("expectation", {"svc__C": [1, 2, 3], "svc__gamma": [0.1, 0.2]}, 2),
        ("crossfit", {"svc__C": [1, 2, 3], "svc__gamma": [0.1, 0.2]}, 6),
        ("crossfit", {"svc__C": [1, 1.0], "svc__kernel": ["linear"], "svc__degree": [2, 3]}, 1),
        ("zero", {"pca__n_components": [1, 2, 3], "svc__eta": [0, 1]}, 3),
        ("zero", {"pca": [PCA(2), "passthrough", None], "svc__intercept_scaling": [1, 2]}, 6),
        ("zero", {"svc": [PriorSVC(kernel="linear"), PriorSVC(), PriorSVC(C=2)]}, 2),
        ("crossfit", {"svc__class_weight": [None, "balanced", {0: 2}, {0: 3}]}, 4),
        (None, {"svc__prior": ["learned"], "svc__C": [1, 2], "svc__prior_C": [1, 2, 3]}, 3),
        (None, {"svc__prior": ["learned"], "svc__random_state": [1, 2, 3, 4]}, 4),
        ("zero", {"svc__prior": ["learned", "expectation"], "svc__gamma": [1, 2, 3]}, 6),
    ],
)
def test_the_search_pays_for_each_distinct_prior(prior, grid, count):
    model = Pipeline([("pca", PCA()), ("svc", PriorSVC())])
    search = BoundSearch(model, grid, prior=prior, random_state=0).fit(X, Y)
    assert settings_price(search.certificate_) == pytest.approx(math.log(count))


def test_a_refit_forgets_the_search():
    svc = BoundSearch(PriorSVC(), {"gamma": [0.1, 0.2]}).fit(X, Y).best_estimator_
    assert svc.fit(X, Y).bound() == clone(svc).fit(X, Y).bound()


def test_transformers_are_fitted_once_for_each_setting_on_the_reserved_rows():
    seen = []

    class Spy(PCA):
        def fit(self, X, y=None):
            seen.append(X)
            return super().fit(X)

    grid = {"spy__n_components": [2, 3], "priorsvc__C": [0.1, 1], "priorsvc__gamma": [0.1, 1]}
    search = BoundSearch(make_pipeline(Spy(), PriorSVC()), grid).fit(X, Y)
    assert len(seen) == 2
    np.testing.assert_array_equal(seen, [X[search.reserved_]] * 2)
    assert search.certificate_.n_samples == 200 - search.reserved_.sum() == 170


@pytest.mark.parametrize(("size", "counted"), [(10, 190), (0.25, 150)])
def test_reserved_size(size, counted):
    search = BoundSearch(scaled(), {}, reserved_size=size, prior="expectation")
    assert search.fit(X, Y).certificate_.n_samples == counted


def test_nothing_is_reserved_when_nothing_needs_it():
    for model, grid in ((PriorSVC(), {"C": [1]}), (PriorSVC(gamma=0.2), None)):
        assert not BoundSearch(model, grid).fit(X, Y).reserved_.any()
    assert not BoundSearch(PriorSVC(kernel="precomputed")).fit(X @ X.T, Y).reserved_.any()


def test_either_figure_can_be_minimised(cancer):
    error, gibbs = (
        BoundSearch(PriorSVC(), method="auto", objective=objective).fit(*cancer).certificate_
        for objective in ("error_bound", "gibbs_bound")
    )
    assert error.error_bound < gibbs.error_bound
    assert gibbs.gibbs_bound < error.gibbs_bound


@pytest.mark.parametrize("step", [Nystroem(n_components=60, gamma=2), RBFSampler(gamma=2)])
def test_kernel_approximations_before_a_linear_model(step):
    X, y = make_moons(6000, noise=0.2, random_state=0)
    model = make_pipeline(step, PriorSVC(kernel="linear"))
    search, again = (BoundSearch(model, random_state=0).fit(X[:2000], y[:2000]) for _ in range(2))
    assert 1 - search.score(X[2000:], y[2000:]) < search.certificate_.error_bound < 0.2
    assert again.certificate_ == search.certificate_


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
def test_frames_with_categories(container):
    frame = container({"size": X[:, 0], "colour": np.array(["red", "blue"])[Y].tolist()})
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), remainder=StandardScaler())
    search = BoundSearch(make_pipeline(columns, PriorSVC()), random_state=0).fit(frame, Y)
    assert search.score(frame, Y) == 1
    assert search.certificate_.matches(frame, Y)
    assert not search.certificate_.matches(frame[::-1], Y)
    assert search.feature_names_in_.tolist() == ["size", "colour"]


def test_texts_lists_and_sparse_rows():
    texts = [f"{'good' if label else 'bad'} film number{i}" for i, label in enumerate(Y)]
    cases = [
        (TfidfVectorizer(), texts),
        (StandardScaler(), X.tolist()),
        (StandardScaler(with_mean=False), sparse.coo_matrix(X)),
        (StandardScaler().set_output(transform="pandas"), pd.DataFrame(X, index=-np.arange(200))),
    ]
    for step, rows in cases:
        search = BoundSearch(make_pipeline(step, PriorSVC()), random_state=0).fit(rows, Y)
        assert 1 - search.score(rows, Y) < search.certificate_.error_bound < 0.5


def test_the_callers_rows_and_estimator_are_left_alone():
    rows, model = X.copy(), make_pipeline(StandardScaler(copy=False), PriorSVC())
    BoundSearch(model, {"priorsvc__C": [5]}).fit(rows, Y).predict(rows)
    np.testing.assert_array_equal(rows, X)
    assert vars(model[-1]) == vars(PriorSVC())
    assert not hasattr(model[0], "mean_")


class Resampler(BaseEstimator):
    def fit_resample(self, X, y):
        return X[::2], y[::2]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (Resampler(), "resampler"),
        (make_pipeline(Resampler(), StandardScaler()), "resampler"),
        (FunctionTransformer(lambda rows: rows[::2]), "200 rows into 100"),
        (FunctionTransformer(scale), "depends on the other rows"),
        (FrozenEstimator(StandardScaler().fit(X)), "frozen"),
        (SVC(), "no transform method"),
        (OneHotEncoder(), "handle_unknown"),
    ],
)
def test_steps_that_cannot_be_certified(step, message):
    search = BoundSearch(Pipeline([("step", step), ("svc", PriorSVC())]))
    with pytest.raises(ValueError, match=message):
        search.fit(X, Y)
    assert not [name for name in vars(search) if name.endswith("_")]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"estimator": SVC()}, "takes a PriorSVC"),
        ({"estimator": scaled(kernel="precomputed")}, "precomputed kernel behind"),
        ({"param_grid": []}, "no candidates"),
        ({"param_grid": {"C": [1]}}, "Invalid parameter 'C'"),
        ({"param_grid": {"priorsvc__nu": [1]}}, "Invalid parameter 'nu'"),
        ({"param_grid": {"priorsvc__eta": [1, -1]}}, "eta must be"),
        ({"delta": 2}, "delta must"),
        ({"objective": "f1"}, "objective must"),
        ({"prior": "learned"}, "set aside in fit"),
        ({"reserved_size": 200}, "reserved_size must"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        BoundSearch(**{"estimator": scaled()} | params).fit(X, Y)


def test_the_progress_bar(capsys):
    BoundSearch(PriorSVC(), {"gamma": [1, 2], "C": [1, 2]}, verbose=1).fit(X, Y)
    bar = capsys.readouterr().err
    assert bar.index("2/4") < bar.index("4/4")

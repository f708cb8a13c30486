"""multi_class="ovo"."""

import itertools
import math
import pickle
import tracemalloc

import numpy as np
import oracle
import pytest
from onnxruntime import InferenceSession
from samples import blobs, figures, noise
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from pbsvm import (
    BoundSearch,
    CertifiedClassifier,
    PriorSVC,
    adapt,
    for_prediction,
    svc_bound,
    to_onnx,
)
from pbsvm.data.sample import Sample
from pbsvm.svm import problems
from pbsvm.svm.solvers import small_pairs
from pbsvm.svm.solvers.pair_descent import descend_block

(X, Y), NEW = blobs(240, 4, spread=3), blobs(200, 4, spread=1, seed=1)[0]
PAIRS = list(itertools.combinations(range(4), 2))
WEIGHTS = np.random.default_rng(0).normal(size=(4, 4))


def ovo(**params):
    return PriorSVC(**{"multi_class": "ovo", "gamma": 0.2, "tol": 1e-8} | params)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_it_fits_and_votes_as_svc_does(kernel):
    shared = {"kernel": kernel, "gamma": 0.2, "class_weight": {0: 2.0}, "tol": 1e-8}
    ours = ovo(eta=0, intercept_scaling=100, **shared).fit(X, Y)
    svc = SVC(**shared).fit(X, Y)
    np.testing.assert_array_equal(ours.predict(NEW), svc.predict(NEW))
    for shape in ("ovr", "ovo"):
        scores = (
            m.set_params(decision_function_shape=shape).decision_function(NEW) for m in (ours, svc)
        )
        np.testing.assert_allclose(*scores, atol=0.02)
    for name in ("support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(svc, name), atol=0.02)


def test_tied_votes_go_to_the_first_class_as_in_svc():
    rows, y = noise(120, 3)[0], np.arange(120) % 5
    ours, svc = (
        ovo(eta=0, intercept_scaling=300).fit(rows, y),
        SVC(gamma=0.2, tol=1e-8).fit(rows, y),
    )
    new = noise(300, 3, seed=1)[0]
    assert (ours.predict(new) != ours.decision_function(new).argmax(axis=1)).sum() > 5
    assert (ours.predict(new) != svc.predict(new)).sum() <= 1


@pytest.mark.parametrize("prior", ["expectation", WEIGHTS], ids=["expectation", "given"])
@pytest.mark.parametrize("params", [{}, {"kernel": "linear"}, {"solver": "cvxpy"}], ids=str)
def test_each_pair_is_the_two_class_model_of_its_rows(prior, params):
    weights = 1 + np.arange(240) % 3
    model = ovo(prior=prior, eta=2, decision_function_shape="ovo", **params).fit(X, Y, weights)
    for scores, (a, b) in zip(model.decision_function(NEW).T, PAIRS, strict=True):
        rows = np.isin(Y, (a, b))
        pair_prior = prior if isinstance(prior, str) else (prior[a] - prior[b]) / 2
        alone = ovo(prior=pair_prior, eta=2, **params).fit(X[rows], Y[rows] == a, weights[rows])
        np.testing.assert_allclose(scores, alone.decision_function(NEW), atol=1e-4)


def test_sparse_precomputed_and_single_rows_agree():
    model = ovo().fit(X, Y)
    expected = model.decision_function(NEW)
    from_matrix = ovo(kernel="precomputed").fit(rbf_kernel(X, gamma=0.2), Y)
    for scores in (
        ovo().fit(sparse.csr_array(X), Y).decision_function(sparse.csr_array(NEW)),
        from_matrix.decision_function(rbf_kernel(NEW, X, gamma=0.2)),
        np.vstack([model.decision_function(row[None]) for row in NEW]),
    ):
        np.testing.assert_allclose(scores, expected, atol=1e-6)


@pytest.mark.parametrize("n_features", [4, 200])
def test_large_pairs_agree_with_two_class_fits(n_features):
    rows, y = blobs(2100, 3, n_features)
    params = {"gamma": 1 / n_features, "tol": 1e-3}
    model = ovo(decision_function_shape="ovo", **params).fit(rows, y)
    alone = ovo(**params).fit(rows[y < 2], y[y < 2] == 0)
    np.testing.assert_allclose(
        model.decision_function(rows)[:, 0], alone.decision_function(rows), atol=5e-3
    )


@pytest.mark.parametrize("prior", ["expectation", 0.3 * np.eye(4)], ids=["plain", "given"])
def test_the_compression_bound_against_the_primal(prior):
    given = 0 * X if isinstance(prior, str) else X @ prior.T
    model = ovo(kernel="linear", prior=prior, eta=float(given.any()), intercept_scaling=1)
    cert, margins = model.fit(X, Y).bound(n_candidates=1), np.full(240, np.inf)
    for a, b in PAIRS:
        rows = np.isin(Y, (a, b))
        features = np.column_stack([X[rows], np.ones(rows.sum())])
        centre = np.zeros(5) if isinstance(prior, str) else np.append(prior[a] - prior[b], 0) / 2
        signs = np.where(Y[rows] == a, 1.0, -1.0)[:, None]
        w = oracle.primal(features, signs, 1.0, centre[:, None])
        margins[rows] = np.minimum(margins[rows], (signs * (features @ w))[:, 0])
    bound, k, _ = oracle.compression(X, margins, 0.0, np.ones(240, bool), 0.05)
    assert (cert.method, cert.error_terms.k) == ("compression", k)
    assert cert.error_bound == pytest.approx(bound)


def test_it_is_paid_for_and_has_no_pac_bayes_bound():
    voter, usual = (ovo(multi_class=kind).fit(X, Y) for kind in ("ovo", "ovr"))
    prices = [m.bound(method="compression").error_terms.prices["settings"] for m in (voter, usual)]
    assert prices[0] - prices[1] == pytest.approx(np.log(8))
    assert voter.bound(0.1, method="auto").error_bound == pytest.approx(voter.bound().error_bound)
    with pytest.raises(ValueError, match="no PAC-Bayes bound"):
        voter.bound(method="pac-bayes")
    with pytest.raises(ValueError, match="no PAC-Bayes bound"):
        BoundSearch(ovo(), prior="anchored").fit(X, Y)
    assert ovo(gamma=5, C=100).fit(noise()[0], np.arange(200) % 4).bound().error_bound == 1


def test_two_classes_are_fitted_and_certified_as_ever():
    certs = [ovo(multi_class=kind).fit(X, Y > 1).bound() for kind in ("ovo", "ovr")]
    np.testing.assert_array_equal(*map(figures, certs))


@pytest.mark.parametrize("objective", ["error_bound", "accuracy"])
@pytest.mark.parametrize("prior", ["expectation", "learned", np.eye(4)], ids=["e", "l", "given"])
def test_searches(prior, objective):
    model = ovo(prior=prior, tol=1e-3)
    search = BoundSearch(model, {"C": [1, 10], "eta": [0, 1]}, objective=objective).fit(X, Y)
    assert search.certificate_.methods == ("compression",)
    alone = model.set_params(**search.best_params_).fit(X, Y)
    assert np.mean(search.predict(NEW) == alone.predict(NEW)) > 0.98


def test_a_search_over_both_schemes_pays_for_both():
    grid = {"multi_class": ["ovr", "ovo"]}
    search = BoundSearch(ovo(eta=0), grid, method="compression").fit(X, Y)
    assert search.certificate_.error_terms.prices["settings"] == pytest.approx(np.log(2))
    assert BoundSearch(ovo(eta=0), grid).fit(X, Y).results_["method"][1] == "compression"


def test_the_default_search_scores_as_grid_search_does():
    model = CertifiedClassifier().fit(X, Y)
    ours = model.estimator_
    theirs = GridSearchCV(ours.estimator, ours.param_grid, cv=ours.cv)
    results = theirs.fit(X[~model.holdout_], Y[~model.holdout_]).cv_results_
    assert ours.best_estimator_[-1].multi_class == "ovo"
    assert ours.cv_results_.keys() == results.keys()
    np.testing.assert_allclose(
        ours.cv_results_["mean_test_score"], results["mean_test_score"], atol=0.006
    )


def test_a_class_that_only_the_prior_knows_and_a_voter_as_prior():
    old = ovo().fit(*blobs(200, 4, spread=3, seed=2))
    adapted = adapt(old, C=0.01).fit(X[Y < 2], Y[Y < 2])
    assert adapted[-1].multi_class == "ovo"
    assert np.mean(adapted.predict(X[Y >= 2]) == Y[Y >= 2]) > 0.8


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(
    "prior", ["expectation", LogisticRegression(), ovo()], ids=["e", "lr", "ovo"]
)
def test_shipping(kernel, prior):
    names = np.array(["d", "c", "b", "a"])
    if prior != "expectation":
        rows, y = blobs(100, 4, seed=2)
        prior.fit(rows, names[y])
    model = ovo(kernel=kernel, prior=prior).fit(X, names[Y])
    copy = pickle.loads(pickle.dumps(for_prediction(model)))
    assert copy.decision_function(NEW).tobytes() == model.decision_function(NEW).tobytes()
    session = InferenceSession(to_onnx(model, X[:5]).SerializeToString())
    np.testing.assert_array_equal(session.run(None, {"X": NEW})[0], model.predict(NEW))


@pytest.mark.parametrize("params", [{"multi_class": "all"}, {"decision_function_shape": "ovo"}])
def test_bad_values(params):
    with pytest.raises(ValueError, match="multi_class"):
        PriorSVC(**params).fit(X, Y)


def test_a_prior_that_cannot_be_used_is_noted():
    rows, y = blobs(classes=3)
    model = PriorSVC(multi_class="ovo").fit(rows, y)
    for cert in (
        model.bound(prior="anchored"),
        model.bound(form="published"),
        svc_bound(SVC().fit(rows, y), rows, y, prior="zero"),
    ):
        assert cert.method == "compression"
        assert "had no effect" in " ".join(cert.notes)
    assert "had no effect" not in " ".join(model.bound().notes)


@pytest.mark.parametrize("prior", ["expectation", WEIGHTS], ids=["expectation", "given"])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("most_rows", [0, 50])
def test_small_pairs_get_the_fit_and_bound_of_the_usual_solver(
    monkeypatch, prior, kernel, most_rows
):
    monkeypatch.setattr(small_pairs, "FEW_CLASSES", 0)
    rows = np.flatnonzero((Y > 1) | (np.arange(240) < 130))
    model = ovo(kernel=kernel, prior=prior, class_weight="balanced", decision_function_shape="ovo")
    model.set_params(eta=1)
    scores = model.fit(X[rows], Y[rows]).decision_function(NEW)
    cert = model.bound(per_class=True)
    monkeypatch.setattr(small_pairs, "_most_rows", lambda _: most_rows)
    model.fit(X[rows], Y[rows])
    np.testing.assert_allclose(model.decision_function(NEW), scores, atol=1e-4)
    np.testing.assert_allclose(figures(model.bound(per_class=True)), figures(cert), atol=0.01)
    assert cert.n_errors == np.sum(model.predict(X[rows]) != Y[rows])


@pytest.mark.parametrize("eta", [0, 5])
def test_pairs_that_gather_their_rows_as_needed_get_the_fit_of_cvxpy(eta):
    rows, y = make_blobs([60, 150, 90, 20, 130], n_features=3, cluster_std=4, random_state=0)
    model = ovo(eta=eta, tol=1e-8, decision_function_shape="ovo")
    scores = model.fit(rows, y).decision_function(rows)
    expected = model.set_params(solver="cvxpy").fit(rows, y).decision_function(rows)
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_many_small_classes_are_fitted_as_svc_fits_them():
    rows, y = make_blobs(700, n_features=5, centers=60, cluster_std=2, random_state=0)
    shared = {"gamma": 0.02, "tol": 1e-8, "decision_function_shape": "ovo"}
    ours = ovo(eta=0, intercept_scaling=100, **shared).fit(rows[:500], y[:500])
    svc = SVC(**shared).fit(rows[:500], y[:500])
    # Where no row is on the margin, SVC's intercept is not unique.
    scores = [m.decision_function(rows[500:]) - m.intercept_ for m in (ours, svc)]
    np.testing.assert_allclose(*scores, atol=0.01)
    assert ours.bound().n_errors == np.sum(ours.predict(rows[:500]) != y[:500])


@pytest.mark.parametrize("prior", ["expectation", WEIGHTS], ids=["expectation", "given"])
@pytest.mark.parametrize("solver", ["auto", "cvxpy"])
def test_sparse_weights_change_nothing(monkeypatch, prior, solver):
    rows = sparse.csr_array(X)
    usual = ovo(kernel="linear", prior=prior, solver=solver).fit(rows, Y)
    expected = usual.bound().error_bound
    monkeypatch.setattr(problems, "MOST_DENSE_WEIGHTS", 0)
    model = ovo(kernel="linear", prior=prior, solver=solver).fit(rows, Y)
    assert model.bound().error_bound == pytest.approx(expected)
    copy = pickle.loads(pickle.dumps(for_prediction(model)))
    for new in (NEW, sparse.csr_array(NEW)):
        np.testing.assert_allclose(copy.decision_function(new), usual.decision_function(new))
    session = InferenceSession(to_onnx(model, rows).SerializeToString())
    np.testing.assert_array_equal(session.run(None, {"X": NEW})[0], usual.predict(NEW))
    assert not hasattr(model, "coef_")
    np.testing.assert_allclose(model.sparse_coef_.toarray(), usual.coef_, atol=1e-9)
    assert not hasattr(model.set_params(kernel="rbf").fit(rows, Y), "sparse_coef_")


def test_wide_sparse_rows_take_little_memory_and_are_too_large_to_export():
    columns = np.random.default_rng(0).integers(10**6, size=600, dtype=np.int32)
    rows = sparse.csr_array((np.ones(600), columns, np.arange(0, 601, 3, np.int32)), (200, 10**6))
    y = np.arange(200) % 20
    svc = SVC(kernel="linear").fit(rows, y)
    tracemalloc.start()
    try:
        for kernel in ("linear", "rbf"):
            model = ovo(kernel=kernel, C=10).fit(rows, y)
            assert model.score(rows, y) == 1
            assert model.bound(scaled=False).error_bound == 1
            with pytest.raises(ValueError, match="the limit is 500 MB.*for_prediction"):
                to_onnx(model, rows)
        assert svc_bound(svc, rows, y, scaled=False).error_bound == 1
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 300e6  # Dense weights would take 1,520 MB.


def test_the_graph_of_many_classes_is_about_as_small_as_the_model():
    rows, y = make_blobs(600, n_features=5, centers=60, random_state=0)
    model = ovo(tol=1e-3).fit(rows, y)
    graph = to_onnx(model, rows[:20]).SerializeToString()
    assert len(graph) < 1.5 * len(pickle.dumps(for_prediction(model)))
    labels = InferenceSession(graph).run(["label"], {"X": rows + 0.5})[0]
    np.testing.assert_array_equal(labels, model.predict(rows + 0.5))


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("prior", ["expectation", np.eye(12, 3)], ids=["expectation", "given"])
def test_the_label_is_the_vote_of_the_pairs_whether_or_not_a_class_wins_them_all(kernel, prior):
    rows = noise(240, 3)[0]
    model = ovo(kernel=kernel, prior=prior, gamma=1, C=10, tol=1e-3, decision_function_shape="ovo")
    new = noise(400, 3, seed=1)[0]
    scores = model.fit(rows, np.arange(240) % 12).decision_function(new)
    winners = np.where(scores > 0, *np.triu_indices(12, 1))
    votes = np.array([np.bincount(row, minlength=12) for row in winners])
    assert 0 < np.mean(votes.max(axis=1) == 11) < 1
    np.testing.assert_array_equal(model.predict(new), votes.argmax(axis=1))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_attributes_of_the_wrong_size_are_an_error(kernel):
    model = ovo(kernel=kernel).fit(X, Y)
    model.intercept_ = model.intercept_[:3]
    if kernel == "linear":
        model.coef_ = model.coef_[:3]
    with pytest.raises(ValueError, match="shape|dimension mismatch"):
        model.predict(NEW)


@pytest.mark.parametrize("kind", [problems.Problems, problems.Pairs])
def test_exact_totals_are_those_of_fsum(kind):
    tables = kind(Sample(X, Y, np.arange(4), np.zeros(240, bool)))
    random = np.random.default_rng(0)
    table = tables.signs * 1e6 + random.normal(size=tables.signs.shape)
    table[::3] *= 10.0 ** random.integers(-320, 0, table[::3].shape)
    expected = [math.fsum(table[tables.numbers == number]) for number in range(tables.count)]
    assert tables.exact_totals(table).tolist() == expected != tables.totals(table).tolist()


@pytest.mark.parametrize(("multi_class", "n_problems"), [("ovo", 66), ("ovr", 12)])
def test_problems_that_all_stall_share_the_limit_on_work(monkeypatch, multi_class, n_problems):
    steps = []

    def counted(*arguments):
        coef, taken = descend_block(*arguments)
        steps.append(taken)
        return coef, taken

    monkeypatch.setattr("pbsvm.svm.solvers.working_set.descend_block", counted)
    unscaled = np.random.default_rng(0).normal(size=(60, 2)) + 1e4
    with pytest.warns(ConvergenceWarning, match="scaling the features"):
        PriorSVC(kernel="poly", multi_class=multi_class, eta=0).fit(unscaled, np.arange(60) % 12)
    assert 2e6 < sum(steps) < 2e6 * (2 + np.log(n_problems))

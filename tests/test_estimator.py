import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import blobs, figures
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from pbsvm import BoundSearch, PriorSVC


@parametrize_with_checks([PriorSVC(kernel=k, tol=1e-10) for k in ("rbf", "linear", "precomputed")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("params", [{}, {"eta": 0}, {"prior": "learned"}], ids=str)
def test_attributes_rebuild_the_decision_function(n_classes, params):
    X, y = blobs(classes=n_classes)
    clf = PriorSVC(**params).fit(X, y)
    rebuilt = rbf_kernel(X, clf.support_vectors_, clf.gamma_) @ clf.dual_coef_.T + clf.intercept_
    np.testing.assert_allclose(clf.decision_function(X), rebuilt.squeeze(), atol=1e-10)
    np.testing.assert_array_equal(clf.support_vectors_, X[clf.support_])
    np.testing.assert_array_equal(clf.n_support_, np.bincount(y[clf.support_]))
    assert clf.n_iter_.shape == clf.intercept_.shape == (1 if n_classes == 2 else 3,)
    assert not hasattr(clf, "coef_")


@pytest.mark.parametrize("prior", ["auto", "learned"])
@pytest.mark.usefixtures("still_seed")
def test_named_precomputed_and_callable_kernels_agree(prior):
    (X, y), (new, _) = blobs(), blobs(30, seed=1)

    def kernel(A, B):
        return rbf_kernel(A, B, gamma=0.2)

    shared = {"tol": 1e-9, "random_state": 0, "prior": prior.replace("auto", "expectation")}
    shared |= {"eta": 1, "intercept_scaling": 0.3}
    named = PriorSVC(gamma=0.2, **shared).fit(X, y)
    options = {"prior": prior, "n_candidates": 1}
    for given, train, test in ((kernel, X, new), ("precomputed", kernel(X, X), kernel(new, X))):
        clf = PriorSVC(kernel=given, **shared).fit(train, y)
        np.testing.assert_allclose(
            clf.decision_function(test), named.decision_function(new), atol=1e-7
        )
        np.testing.assert_allclose(
            figures(clf.bound(**options)), figures(named.bound(**options)), 1e-5
        )
        assert any("supplied kernel" in sentence for sentence in clf.bound().assumptions)


@pytest.mark.parametrize("library", [pd, pl])
def test_data_frames_give_the_same_model_and_keep_their_columns(library):
    X, y = blobs()
    frame = library.DataFrame(dict(zip("abcd", X.T, strict=True)))
    labels = library.Series(np.array(["no", "yes"])[y])
    clf = PriorSVC().fit(frame, labels)
    np.testing.assert_array_equal(clf.predict(frame) == "yes", PriorSVC().fit(X, y).predict(X))
    assert clf.bound().matches(frame, labels)
    with pytest.raises(ValueError, match="same order"):
        clf.predict(frame[["b", "a", "c", "d"]])


@pytest.mark.parametrize("dtype", ["float32", "int16", "int64", "Int64", "Float64", "sparse"])
def test_no_column_of_a_mixed_frame_loses_precision(dtype):
    X, y = blobs()
    frame = pd.DataFrame(X.astype(np.float32))
    counts = pd.Series(np.arange(len(y)) + (0 if dtype == "int16" else 2**24))
    if dtype == "sparse":
        frame = frame.astype(pd.SparseDtype(np.float32, 0))
    else:
        frame[X.shape[1]] = counts.astype(dtype)
    exact = frame.to_numpy(dtype=float)
    clf, expected = (PriorSVC(gamma=0.1).fit(rows, y) for rows in (frame, exact))
    assert clf.bound().fingerprint == expected.bound().fingerprint
    np.testing.assert_allclose(figures(clf.bound()), figures(expected.bound()), rtol=1e-6)


def test_balanced_weights_give_half_the_difference_of_the_class_means():
    X, y = blobs(90, classes=3)
    y = (y == 0).astype(int)
    clf = PriorSVC(kernel="linear", eta=1, C=1e-12, class_weight="balanced").fit(X, y)
    np.testing.assert_allclose(clf.coef_[0], (X[y == 1].mean(0) - X[y == 0].mean(0)) / 2, atol=1e-8)


def test_weights_do_not_change_what_is_counted():
    X, y = blobs()
    cert = PriorSVC(class_weight={0: 5}).fit(X, y, np.arange(200) % 2).bound()
    assert (cert.n_samples, cert.baseline_error) == (200, 0.5)


def test_accuracy_is_close_to_that_of_svc(cancer):
    ours, theirs = (cross_val_score(model, *cancer).mean() for model in (PriorSVC(), SVC()))
    assert ours > theirs - 0.01


def test_grid_search_in_two_processes_then_calibration(cancer):
    grid = {"priorsvc__eta": [0, 4], "priorsvc__C": [0.1, 1]}
    search = GridSearchCV(make_pipeline(StandardScaler(), PriorSVC()), grid, n_jobs=2, cv=3)
    best = search.fit(*cancer).best_estimator_
    assert best[-1].bound().error_bound < 1
    calibrated = CalibratedClassifierCV(clone(best), cv=3).fit(*cancer)
    assert np.mean((calibrated.predict_proba(cancer[0])[:, 1] - cancer[1]) ** 2) < 0.05


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
def test_a_fit_is_immune_to_later_changes(kernel, container):
    X, y = blobs()
    given, labels, reserved = container(X), y.copy(), np.arange(200) < 9
    clf = PriorSVC(kernel=kernel).fit(given, labels, reserved=reserved)
    scores, cert = clf.decision_function(X), clf.bound(prior="auto")
    given *= 0.0
    labels[:], reserved[:] = 0, False
    clf.set_params(kernel="poly", C=9, gamma=5, intercept_scaling=4, prior="learned")
    np.testing.assert_array_equal(clf.decision_function(X), scores)
    assert clf.bound(prior="auto") == cert


def test_callers_arrays_are_never_changed():
    X, y = blobs(40)
    unsorted = sparse.csr_matrix((X.ravel(), np.tile([3, 1, 1, 0], 40), np.arange(41) * 4))
    given = (unsorted, y, np.linspace(0.5, 2, 40))
    before = pickle.dumps((unsorted.data, unsorted.indices, *given[1:]))
    clf = PriorSVC(class_weight="balanced", prior="learned").fit(*given)
    clf.predict(unsorted)
    assert clf.bound().matches(unsorted, y)
    assert pickle.dumps((unsorted.data, unsorted.indices, *given[1:])) == before


def test_a_failed_fit_changes_nothing():
    X, y = blobs()
    fresh, fitted = PriorSVC(), PriorSVC().fit(X, y)
    scores = fitted.decision_function(X)
    for clf in (fresh, fitted):
        with pytest.raises(ValueError, match="one class"):
            clf.fit(X[:, :2], 0 * y)
    assert vars(fresh) == vars(PriorSVC())
    np.testing.assert_array_equal(fitted.decision_function(X), scores)


def test_a_refit_drops_stale_attributes():
    clf = PriorSVC(kernel="linear", prior="learned").fit(*blobs())
    clf.set_params(kernel="rbf", prior="expectation").fit(*blobs())
    assert not hasattr(clf, "coef_")
    assert not hasattr(clf, "prior_rows_")


def test_verbose_shows_progress(capsys):
    PriorSVC().fit(*blobs())
    assert not capsys.readouterr().out
    PriorSVC(verbose=1).fit(*blobs())
    assert "duality gap" in capsys.readouterr().out


def test_bound_says_that_it_needs_no_rows(cancer):
    X, y = cancer
    model = PriorSVC().fit(X, y)
    for rows in (X, X.tolist(), pd.DataFrame(X), sparse.csr_array(X)):
        with pytest.raises(ValueError, match="needs no rows"):
            model.bound(rows, y)


def test_the_printout_shows_the_papers_figure_with_its_mu_and_scale(cancer):
    cert = PriorSVC().fit(*cancer).bound(scales=[8])
    text = " ".join(str(cert).split())
    assert "gibbs_bound: randomised classifier" in text
    assert f"mu = {cert.gibbs_terms.mu:.4g}, and the expectation prior at scale 8" in text


@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 3}])
def test_class_weights_are_those_of_svc(class_weight):
    X, y = blobs(90, classes=3)
    y = np.minimum(y, 1)
    theirs = SVC(class_weight=class_weight).fit(X, y).class_weight_
    model = PriorSVC(class_weight=class_weight)
    for fitted in (model.fit(X, y), BoundSearch(model, {"C": [1]}).fit(X, y).best_estimator_):
        np.testing.assert_allclose(fitted.class_weight_, theirs)


def test_what_svc_has_and_this_lacks_comes_with_the_way_on():
    X, y = blobs(40)
    assert not hasattr(PriorSVC(), "predict_proba")
    with pytest.raises(AttributeError, match="CalibratedClassifierCV"):
        PriorSVC().fit(X, y).predict_proba(X)
    with pytest.raises(ValueError, match="hard margin, pass a large C"):
        PriorSVC(C=np.inf).fit(X, y)
    for rows in (["a text"] * 40, [[0] * (1 + label) for label in y]):
        with pytest.raises(ValueError, match='kernel="precomputed"'):
            PriorSVC(kernel=lambda a, b: 1).fit(rows, y)

import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracle import clopper_pearson as cp
from samples import blobs, figures, noise
from scipy import sparse
from scipy.stats import binom, loguniform
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    RandomizedSearchCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder, scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from pbsvm import (
    BoundSearch,
    Certificate,
    CertifiedClassifier,
    PriorSVC,
    certify_predictions,
    disagreement_bound,
    holdout_bound,
    labels_needed,
)
from pbsvm.bounds.disagreement import disagreement_terms
from pbsvm.svm import state

X, Y = blobs(400)
NEW = blobs(1500, seed=1)[0]


def logistic(**options):
    return CertifiedClassifier(LogisticRegression(), **options)


def inner_failures(model):
    reason = "SVC's own error does not name sample_weight"
    is_svc = isinstance(model.estimator, SVC)
    return {"check_classifiers_one_label_sample_weights": reason} if is_svc else {}


@parametrize_with_checks(
    [logistic(), CertifiedClassifier(SVC(kernel="precomputed"))],
    expected_failed_checks=inner_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_is_the_holdout_bound_of_a_model_that_never_saw_those_rows():
    model = logistic(per_class=True).fit(X, Y)
    held, cert = model.holdout_, model.certificate_
    alone = LogisticRegression().fit(X[~held], Y[~held])
    np.testing.assert_array_equal(model.predict_proba(NEW), alone.predict_proba(NEW))
    is_wrong = alone.predict(X) != Y
    scopes = (held, held & (Y == 0), held & (Y == 1))
    assert figures(cert) == pytest.approx(
        [cp(is_wrong[s].sum(), s.sum(), 0.05 / 3) for s in scopes]
    )
    assert (cert.method, cert.n_samples, cert.matches(X, Y)) == ("holdout", 100, True)
    with pytest.raises(ValueError, match="fitted on"):
        holdout_bound(CertifiedClassifier(SVC()).fit(X, Y), X, Y)


def test_the_default_is_a_tuned_prior_svc_for_dense_and_sparse_rows_alike():
    rows = X * [1, 1000, 0.001, 1]
    dense, thin = (CertifiedClassifier().fit(r, Y) for r in (rows, sparse.csr_array(rows)))
    assert isinstance(dense.estimator_.best_estimator_[-1], PriorSVC)
    assert dense.certificate_.error_bound == thin.certificate_.error_bound < 0.2
    assert (hasattr(dense, "decision_function"), hasattr(dense, "predict_proba")) == (True, False)
    weighted = CertifiedClassifier().fit(X[:80], Y[:80], sample_weight=1 + 99.0 * Y[:80])
    assert weighted.predict(NEW).mean() > 0.5


def test_selection_on_noise_is_not_certified():
    model = CertifiedClassifier(make_pipeline(SelectKBest(k=100), PriorSVC()))
    assert model.fit(*noise(features=3000)).certificate_.error_bound > 0.45


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_are_repeatable_whatever_is_random_in_the_estimator(library):
    frame = library.DataFrame({"size": X[:, 0], "site": [f"s{i % 40}" for i in range(400)]})
    columns = make_column_transformer((TargetEncoder(), ["site"]), remainder="passthrough")
    search = RandomizedSearchCV(
        make_pipeline(columns, RBFSampler(n_components=5), LogisticRegression()),
        {
            "logisticregression": [
                RandomForestClassifier(3),
                DecisionTreeClassifier(max_features=1),
            ],
            "rbfsampler__gamma": loguniform(0.1, 1),
        },
        n_iter=1,
        cv=KFold(2, shuffle=True),
    )
    labels = library.Series(np.array(["no", "yes"])[Y])
    first, second = (CertifiedClassifier(search).fit(frame, labels) for _ in range(2))
    assert first.estimator_.best_score_ == second.estimator_.best_score_
    np.testing.assert_array_equal(first.predict_proba(frame), second.predict_proba(frame))
    assert first.feature_names_in_.tolist() == ["size", "site"]
    assert (search.random_state, search.cv.random_state) == (None, None)


def test_texts_and_unlabelled_texts():
    texts = [f"{'good' if label else 'bad'} film number{i}" for i, label in enumerate(Y)]
    model = CertifiedClassifier(make_pipeline(TfidfVectorizer(), PriorSVC()))
    assert model.fit(texts[:200], Y[:200], X_unlabeled=texts[200:]).certificate_.error_bound < 0.1
    with pytest.raises(ValueError, match="labelled rows over again"):
        model.fit(texts[:200], Y[:200], X_unlabeled=texts[::-1])


@pytest.mark.parametrize("options", [{}, {"min_recall": 0.8}, {"refit": True}], ids=str)
@pytest.mark.usefixtures("still_seed")
def test_a_precomputed_kernel_gives_the_named_kernels_result(options):
    results, options = [], dict(options)
    refit = options.pop("refit", False)
    for kernel, convert in (("rbf", np.asarray), ("precomputed", lambda r: rbf_kernel(r, X, 0.2))):
        model = CertifiedClassifier(
            GridSearchCV(SVC(kernel=kernel, gamma=0.2), {"C": [1]}), **options
        )
        model.fit(convert(X), Y, X_unlabeled=convert(NEW) if refit else None)
        results.append([model.certificate_.error_bound, *model.decision_function(convert(NEW))])
    np.testing.assert_allclose(*results, atol=1e-5)


def test_fit_parameters_are_split_with_the_rows_and_routed():
    weights = 1.0 + 5 * Y
    model = logistic().fit(X, Y, sample_weight=weights)
    rest = ~model.holdout_
    expected = LogisticRegression().fit(X[rest], Y[rest], weights[rest]).coef_
    np.testing.assert_array_equal(model.estimator_.coef_, expected)
    with config_context(enable_metadata_routing=True):
        routed = CertifiedClassifier(LogisticRegression().set_fit_request(sample_weight="w"))
        np.testing.assert_array_equal(routed.fit(X, Y, w=weights).estimator_.coef_, expected)
        unset = LogisticRegression().set_fit_request(sample_weight=None)
        with pytest.raises(ValueError, match="not explicitly set"):
            CertifiedClassifier(unset).fit(X, Y, sample_weight=weights)


def test_a_class_that_was_wholly_held_out_keeps_its_column():
    y = Y + 1
    y[np.flatnonzero(logistic().fit(X, Y).holdout_)[0]] = 0
    model = logistic(per_class=True).fit(X, y)
    assert model.certificate_.class_bounds[0] == 1
    for scores in (model.predict_proba(X), model.decision_function(X)):
        np.testing.assert_array_equal(model.classes_[scores.argmax(axis=1)], model.predict(X))


def test_the_disagreement_reference_value():
    terms = disagreement_terms((9, 150), (31, 2000), (0, 0), 0.05, 1, False)
    assert terms.bound == pytest.approx(0.128382458, abs=1e-9)


def test_the_refit_keeps_the_winner_and_pays_for_the_disagreement():
    sizes = []

    class Spy(LogisticRegression):
        def fit(self, X, y):
            sizes.append(len(y))
            return super().fit(X, y)

    inner = make_pipeline(StandardScaler(), GridSearchCV(Spy(), {"C": [0.01, 1]}, cv=2))
    model = CertifiedClassifier(inner, per_class=True).fit(X, Y, X_unlabeled=NEW)
    assert sizes == [150] * 4 + [300, 400]
    assert model.reference_[-1].best_params_["C"] == model.estimator_[-1].C
    held, f, g, share = model.holdout_, model.predict(NEW), model.reference_.predict(NEW), 0.05 / 3
    is_wrong = model.reference_.predict(X) != Y
    expected = [cp(is_wrong[held].sum(), 100, 0.8 * share) + cp(np.sum(f != g), 1500, 0.2 * share)]
    for c in (0, 1):
        own = held & (c == Y)
        extra = cp(np.sum((g == c) & (f != c)), 1500, 0.1 * share) / (1 - cp(200, 400, 0.1 * share))
        expected.append(cp(is_wrong[own].sum(), own.sum(), 0.8 * share) + extra)
    cert = model.certificate_
    assert (cert.method, figures(cert)) == ("disagreement", pytest.approx(expected))
    assert Certificate.from_json(cert.to_json()) == cert
    apart = disagreement_bound(model.estimator_, model.reference_, X[held], Y[held], NEW, share)
    assert apart.error_bound == pytest.approx(cert.error_bound)


def test_disagreement_bound_refuses_rows_that_a_model_has_seen():
    full, part = PriorSVC().fit(X, Y), PriorSVC().fit(X[:300], Y[:300])
    assert disagreement_bound(full, part, X[300:], Y[300:], NEW).error_bound < 0.25
    for models, unlabeled in (
        ((part, full), NEW),
        ((full, part), X[:300]),
        ((full, part), X[300:]),
    ):
        with pytest.raises(ValueError, match="fitted on"):
            disagreement_bound(*models, X[300:], Y[300:], unlabeled)


@pytest.mark.parametrize("pos_label", ["ill", "well"])
@pytest.mark.parametrize("inner", [LogisticRegression(), GaussianNB()], ids=type)
def test_min_recall_sets_an_order_statistic_and_bounds_what_follows(inner, pos_label):
    y = np.array(["ill", "well"])[Y]
    model = CertifiedClassifier(inner, min_recall=0.9, pos_label=pos_label, holdout_size=0.5).fit(
        X, y
    )
    cert, is_wrong = model.certificate_, model.predict(X) != y
    positive, negative = (model.holdout_ & ((y == pos_label) == side) for side in (True, False))
    k = max(k for k in range(50) if cp(k, positive.sum(), 0.04) <= 0.1)
    assert is_wrong[positive].sum() == k > 0
    miss = cp(k, positive.sum(), 0.04)
    alarm = cp(is_wrong[negative].sum(), negative.sum(), 0.005)
    most = cp(200, 400, 0.0025)
    error = max(share * miss + (1 - share) * alarm for share in (most, 1 - most))
    assert (cert.class_bounds[pos_label], cert.error_bound) == pytest.approx((miss, error))
    assert f"sensitivity: recall of class {pos_label!r}" in str(cert)
    ppv, npv = 0.1 * (1 - miss), 0.9 * (1 - alarm)
    expected = ppv / (ppv + 0.9 * alarm), npv / (npv + 0.1 * miss)
    assert Certificate.from_json(cert.to_json()).predictive_values(0.1) == pytest.approx(expected)
    other = "ill" if pos_label == "well" else "well"
    assert cert.predictive_values(0.9, other) == pytest.approx(expected[::-1])
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).estimator_.predict(X), model.predict(X)
    )


def test_scores_that_tie_with_the_threshold_count_as_positive():
    model = CertifiedClassifier(DecisionTreeClassifier(max_depth=1), min_recall=0.9).fit(X, Y)
    assert model.predict(NEW).all()
    assert model.certificate_.class_bounds[0] == 1


def test_predictive_values_at_the_edges():
    cert = logistic(per_class=True).fit(X, Y).certificate_
    assert cert.predictive_values(0) == pytest.approx((0, 1))
    for arguments, message in (
        ((1.5,), "prevalence"),
        ((np.nan,), "prevalence"),
        ((0.5, 7), "pos_label"),
    ):
        with pytest.raises(ValueError, match=message):
            cert.predictive_values(*arguments)
    with pytest.raises(ValueError, match="per_class=True"):
        logistic().fit(X, Y).certificate_.predictive_values(0.5)


@pytest.mark.parametrize(
    ("error", "target", "delta", "power"),
    [(0.05, 0.1, 0.05, 0.8), (0, 0.02, 0.05, 0.8), (0.2, 0.35, 0.01, 0.95), (0.5, 0.9, 0.6, 0.3)],
)
def test_labels_needed_against_a_plain_scan(error, target, delta, power):
    def chance(n):
        return binom.cdf(np.sum(binom.cdf(np.arange(n), n, target) <= delta) - 1, n, error)

    expected = 1 + max((n for n in range(1, 700) if chance(n) < power), default=0)
    assert labels_needed(error, target, delta, power) == expected
    assert labels_needed(0.05, 0.10) == 203


@pytest.mark.parametrize(
    "arguments", [(0.1, 0.1), (0.1, 0.100001), (-1, 0.1), (0.1, 2), (0, 0.1, 0.05, 1)]
)
def test_labels_needed_refuses(arguments):
    with pytest.raises(ValueError, match="target|expected_error|power"):
        labels_needed(*arguments)


@pytest.mark.parametrize(
    ("params", "data", "message"),
    [
        ({"holdout_size": 1.0}, {}, "holdout_size must"),
        ({"delta": 0}, {}, "delta must"),
        ({"pos_label": 5}, {}, "pos_label must"),
        ({"min_recall": 1}, {}, "min_recall must"),
        ({"min_recall": 0.99}, {}, "at least 321 held-out rows of class 1"),
        ({"min_recall": 0.5}, {"y": np.arange(400) % 3}, "two classes"),
        ({"min_recall": 0.5}, {"X_unlabeled": NEW}, "cannot be used with X_unlabeled"),
        ({"min_recall": 0.99}, {"groups": np.arange(400) // 2}, "held-out groups with rows"),
        ({}, {"X_unlabeled": X}, "over again"),
        ({}, {"X_unlabeled": np.vstack([NEW, X[::2].astype(np.float32)])}, "over again"),
        ({}, {"X": X > 1, "X_unlabeled": X > 1}, "over again"),
        ({}, {"X_unlabeled": NEW[:0]}, "no rows"),
        ({}, {"X_unlabeled": NEW[:, :2]}, "2 features"),
        ({"estimator": None}, {"X": np.where(X > 2, np.inf, X)}, "contains infinity"),
        ({"estimator": CalibratedClassifierCV(FrozenEstimator(SVC().fit(X, Y)))}, {}, "frozen"),
        ({"estimator": make_pipeline(FunctionTransformer(scale), SVC())}, {}, "other rows"),
    ],
)
def test_what_cannot_be_certified_is_refused_and_leaves_nothing(params, data, message):
    model = logistic().set_params(**params)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": Y} | data)
    assert not [name for name in vars(model) if name.endswith("_")]


def test_callers_rows_are_left_alone():
    rows, new = X.copy(), NEW.copy()
    model = CertifiedClassifier(make_pipeline(StandardScaler(copy=False), LogisticRegression()))
    clone(model).set_params(min_recall=0.5).fit(rows, Y).predict(rows)
    holdout_bound(model.fit(rows, Y, X_unlabeled=new), new, np.arange(1500) % 2)
    np.testing.assert_array_equal(np.vstack([rows, new]), np.vstack([X, NEW]))


def test_a_refit_of_a_bound_search_keeps_the_weights():
    search = BoundSearch(make_pipeline(StandardScaler(), PriorSVC()), {"priorsvc__eta": [0]})
    model = CertifiedClassifier(search).fit(X, Y, X_unlabeled=NEW, sample_weight=1.0 + Y)
    assert model.estimator_[-1].dual_coef_.max() == 2


@pytest.mark.parametrize("rule", ["min_recall", "min_precision"])
def test_a_rule_needs_pos_label_unless_the_labels_say_it(rule):
    rows, y = blobs(600, spread=4)
    scores = rows[:, 1] - rows[:, 0]
    model = CertifiedClassifier(LogisticRegression(), **{rule: 0.8})
    for labels in (np.where(y, "fraud", "legit"), y + 1, y.astype(str)):
        with pytest.raises(ValueError, match=f"{rule} needs pos_label"):
            model.fit(rows, labels)
        with pytest.raises(ValueError, match=f"{rule} needs pos_label"):
            certify_predictions(labels, y_score=scores, **{rule: 0.8})
    for labels in (y, 2 * y - 1, y == 1, 1.0 * y):
        assert model.fit(rows, labels).certificate_.threshold_label == 1
    model.set_params(estimator=FixedThresholdClassifier(LogisticRegression(), pos_label="fraud"))
    assert model.fit(rows, np.where(y, "fraud", "legit")).certificate_.threshold_label == "fraud"


class ReadsZerosAsMissing(LogisticRegression):
    """Like XGBoost, it reads a sparse zero otherwise than a dense one."""

    def fit(self, X, y):
        return super().fit(self.read(X), y)

    def decision_function(self, X):
        return super().decision_function(self.read(X))

    def read(self, X):
        return np.where(X.toarray() == 0, 9, X.toarray()) if sparse.issparse(X) else X


@pytest.mark.parametrize(("form", "other"), list(permutations([np.asarray, sparse.csr_array])))
def test_new_rows_are_put_in_the_form_of_the_fit(form, other):
    (rows, y), (new, new_y) = ((np.maximum(a, 0), b) for a, b in (blobs(), blobs(seed=1)))
    old = ReadsZerosAsMissing().fit(form(new), new_y)
    assert (old.predict(form(rows)) != old.predict(other(rows))).any()
    held_out = CertifiedClassifier(ReadsZerosAsMissing())
    for model in (held_out, PriorSVC(prior=old), BoundSearch(PriorSVC(prior=old), {})):
        model.fit(form(rows), y)
        np.testing.assert_array_equal(model.predict(other(new)), model.predict(form(new)))
    certs = [held_out.fit(form(rows), y, X_unlabeled=f(new)).certificate_ for f in (form, other)]
    assert certs[0] == certs[1]


@pytest.mark.parametrize("arguments", [{}, {"X_unlabeled": blobs(spread=6, seed=1)[0]}])
def test_the_default_model_keeps_only_its_support_vectors(arguments):
    rows, y = blobs(400, spread=6)
    model = CertifiedClassifier().fit(rows, y, **arguments)
    stored = pickle.dumps(model)
    searches = [model.estimator_, getattr(model, "reference_", model.estimator_)]
    svms = [getattr(search, "best_estimator_", search)[-1] for search in searches]
    assert all(len(svm.support_vectors_) < 150 for svm in svms)
    assert sum(row.tobytes() in stored for row in rows) <= sum(len(svm.support_) for svm in svms)
    assert state.fit_of(svms[0]).sample.X.shape == svms[0].support_vectors_.shape
    with pytest.raises(ValueError, match="training rows"):
        holdout_bound(model, rows[~model.holdout_], y[~model.holdout_])

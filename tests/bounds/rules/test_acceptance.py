"""A required precision and abstention, against the formulas worked by hand, on every route."""

import json
import pickle

import numpy as np
import onnxruntime
import oracle
import pandas as pd
import pytest
from samples import blobs
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from pbsvm import (
    Certificate,
    CertifiedClassifier,
    PriorSVC,
    adapt,
    certify_predictions,
    for_prediction,
    holdout_bound,
    to_onnx,
)
from pbsvm.bounds.holdout import Answers, HeldOutRows
from pbsvm.bounds.rules.precision import RequiredPrecision

X, Y = blobs(600, spread=1.5)
X3, Y3 = blobs(600, classes=3)
MODEL = LogisticRegression().fit(*blobs(spread=1.5, seed=1))
SCORES = MODEL.decision_function(X)
SITES = np.arange(600) % 3
GROUPS = np.random.default_rng(0).permutation(600) // 2
TESTED = [{"min_precision": 0.85}, {"max_error": 0.12}]
ASKED = [*TESTED, {"coverage": 0.7}]


def prefit(**options):
    return CertifiedClassifier(MODEL, prefit=True, **options)


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize(
    ("subgroups", "share"), [(None, 0.05), (SITES, 0.025)], ids=["all", "sites"]
)
def test_a_required_precision(positive, subgroups, share):
    model = prefit(min_precision=0.9, pos_label=positive).fit(X, Y, subgroups=subgroups)
    cert, scores = model.certificate_, SCORES if positive else -SCORES
    assert cert.threshold == pytest.approx(
        oracle.acceptance_threshold(scores, positive != Y, 0.1, 0.05)
    )
    np.testing.assert_allclose(model.confidence(X), scores)
    np.testing.assert_array_equal(model.predict(X) == positive, scores >= cert.threshold)
    np.testing.assert_array_equal(model.accepts(X), scores >= cert.threshold)
    assert (cert.precision_bound, cert.accepted_error_bound, cert.accepted_share_bound) == (
        0.9,
        None,
        None,
    )
    is_wrong = model.predict(X) != Y
    errors = [oracle.at_any_threshold(is_wrong[c == Y].sum(), 300, share * 0.05) for c in (0, 1)]
    assert list(cert.class_bounds.values()) == pytest.approx(errors)
    end = oracle.clopper_pearson(300, 600, share * 0.05)
    assert cert.error_bound == pytest.approx(end * max(errors) + (1 - end) * min(errors))
    for cell in (figure for figure in cert.figures if figure["column"]):
        rows = (cell["value"] == SITES) & (cell["label"] == Y)
        assert cell["bound"] == pytest.approx(
            oracle.at_any_threshold(is_wrong[rows].sum(), rows.sum(), 0.005 / 6)
        )


def test_abstention():
    model = prefit(max_error=0.08, per_class=True).fit(X, Y, subgroups=SITES)
    cert, is_wrong = model.certificate_, MODEL.predict(X) != Y
    confidence = np.abs(2 * MODEL.predict_proba(X)[:, 1] - 1)
    np.testing.assert_allclose(model.confidence(X), confidence)
    assert cert.threshold == pytest.approx(
        oracle.acceptance_threshold(confidence, is_wrong, 0.08, 0.05)
    )
    np.testing.assert_array_equal(model.predict(X), MODEL.predict(X))
    n_left = np.sum(~model.accepts(X))
    assert 0 < n_left == np.sum(confidence < cert.threshold) < 600
    assert cert.accepted_share_bound == pytest.approx(
        1 - oracle.at_any_threshold(n_left, 600, 0.005)
    )
    assert (cert.accepted_error_bound, cert.precision_bound) == (0.08, None)
    plain = holdout_bound(MODEL, X, Y, 0.005, per_class=True, subgroups=SITES)
    assert [f["bound"] for f in cert.figures[:-2]] == pytest.approx(
        [f["bound"] for f in plain.figures]
    )
    assert [f["figure"] for f in cert.figures[-2:]] == ["accepted error", "1 - accepted share"]


def test_confidence_is_the_lead_of_the_predicted_class():
    def confidence(estimator):
        model = CertifiedClassifier(estimator, max_error=0.2).fit(X3, Y3)
        return model.confidence(X3), model.estimator_

    for voter in (SVC(), PriorSVC(multi_class="ovo")):
        found, fitted = confidence(voter)
        ab, ac, bc = fitted.set_params(decision_function_shape="ovo").decision_function(X3).T
        least = np.minimum([ab, -ab, -ac], [ac, bc, -bc])
        np.testing.assert_allclose(found, least[fitted.predict(X3), np.arange(600)])
    for estimator, method in (
        (PriorSVC(), "decision_function"),
        (LogisticRegression(), "predict_proba"),
    ):
        found, fitted = confidence(estimator)
        np.testing.assert_allclose(
            found, np.ptp(np.sort(getattr(fitted, method)(X3))[:, 1:], axis=1)
        )


@pytest.mark.parametrize("asked", ASKED, ids=str)
def test_with_groups_one_random_row_stands_for_each(asked):
    """The two rows of a group are copies, so the draw changes nothing."""
    twice = np.repeat(np.arange(600), 2)
    cert = prefit(**asked).fit(X[twice], Y[twice], groups=twice).certificate_
    alone = prefit(**asked).fit(X, Y).certificate_
    assert (cert.figures, cert.threshold) == (alone.figures, pytest.approx(alone.threshold))
    assert (cert.unit, cert.n_samples) == ("group", 600)
    assert "was not retried" in " ".join(cert.assumptions)
    assert "its share of such rows" in " ".join(str(cert).split())


def test_every_row_of_a_group_is_as_likely_to_be_drawn():
    is_wrong = np.arange(3000) % 3 == 2
    y = np.arange(3000) % 2
    counts = [
        certify_predictions(
            y,
            y ^ is_wrong,
            y_score=y,
            max_error=0.5,
            groups=np.arange(3000) // 3,
            random_state=seed,
        ).n_errors
        for seed in range(5)
    ]
    assert len(set(counts)) > 1
    assert np.mean(counts) == pytest.approx(1000 / 3, abs=25)


NAMES = np.array(["ill", "well"])
OLD_X, OLD_Y = blobs(spread=1.5, seed=2)
OLD = make_pipeline(StandardScaler(), SVC()).fit(OLD_X, NAMES[OLD_Y])
ROUTES = {
    "default": (None, {}),
    "forest": (RandomForestClassifier(20, min_samples_leaf=5), {"subgroups": SITES}),
    "tree": (DecisionTreeClassifier(max_depth=3), {}),
    "linear": (LinearSVC(), {"groups": GROUPS, "subgroups": SITES}),
    "adapted": (adapt(OLD), {"holdout": GROUPS < 200, "groups": GROUPS}),
}


@pytest.mark.parametrize(
    "asked", [{"min_precision": 0.7}, {"max_error": 0.2}, {"coverage": 0.6}], ids=str
)
@pytest.mark.parametrize("route", ROUTES)
def test_every_route_is_stored_printed_and_shipped(route, asked):
    estimator, data = ROUTES[route]
    names = NAMES[Y]
    model = CertifiedClassifier(
        estimator, holdout_size=0.6, per_class=True, pos_label="ill", **asked
    )
    cert = clone(model).fit(X, names, **data).certificate_
    assert model.fit(X, names, **data).certificate_ == cert == Certificate.from_json(cert.to_json())
    assert cert.threshold is not None
    assert cert.matches(X, names, model)
    for view in (str(cert), cert.to_html(), cert._repr_html_()):
        assert ("precision" if cert.precision_bound else "accepted") in view
    assert all("case-control" in view for view in (cert.to_html(), cert._repr_html_()))
    new = blobs(300, spread=1.5, seed=3)[0]
    copies = [pickle.loads(pickle.dumps(model))]
    if route in ("default", "adapted"):
        copies.append(for_prediction(model))
    for copy in copies:
        np.testing.assert_array_equal(copy.accepts(new), model.accepts(new))
    assert_graph_agrees(model, new)


def assert_graph_agrees(model, rows):
    session = onnxruntime.InferenceSession(to_onnx(model, rows[:20]).SerializeToString())
    labels, confidence, accepted = session.run(["label", "confidence", "accepted"], {"X": rows})
    np.testing.assert_array_equal(labels, model.predict(rows))
    np.testing.assert_allclose(confidence, model.confidence(rows), atol=1e-6)
    np.testing.assert_array_equal(accepted, model.accepts(rows))


@pytest.mark.parametrize("estimator", [None, PriorSVC(), SVC(), LogisticRegression()], ids=str)
def test_the_graph_of_several_classes(estimator):
    model = CertifiedClassifier(estimator, max_error=0.12, holdout_size=0.5).fit(X3, Y3)
    assert 0 < model.accepts(X3).mean() < 1
    assert_graph_agrees(model, X3)


@pytest.mark.usefixtures("still_seed")
def test_frames_sparse_rows_and_kernel_matrices():
    def accepted(estimator, rows):
        return CertifiedClassifier(estimator, max_error=0.12).fit(rows, Y).accepts(rows)

    expected = accepted(SVC(gamma=0.1), X)
    for rows in (pd.DataFrame(X, columns=[*"abcd"]), sparse.csr_matrix(X)):
        np.testing.assert_array_equal(accepted(SVC(gamma=0.1), rows), expected)
    np.testing.assert_array_equal(
        accepted(SVC(kernel="precomputed"), rbf_kernel(X, gamma=0.1)), expected
    )


@pytest.mark.parametrize("asked", TESTED, ids=str)
def test_if_no_threshold_passes_nothing_is_accepted(asked):
    coins = np.random.default_rng(0).integers(2, size=600)
    with pytest.warns(UserWarning, match="No threshold passed.*More held-out rows"):
        model = prefit(**asked).fit(X, coins)
    cert = model.certificate_
    assert (cert.threshold, cert.precision_bound, cert.accepted_error_bound) == (None, None, None)
    assert not model.accepts(1e6 * X).any()
    if "max_error" in asked:
        assert cert.accepted_share_bound == 0
    else:
        assert (cert.class_bounds[1], model.predict(1e6 * X).any()) == (1, False)
    assert Certificate.from_json(cert.to_json()) == cert
    assert "No threshold passed" in str(cert)
    assert_graph_agrees(model, X)


def test_scores_within_rounding_of_each_other_are_never_parted():
    """Were they parted, the 200 right rows would pass."""
    is_wrong = np.arange(400) >= 200
    y = np.arange(400) % 2
    for high, low in ((1.0, 1 - 1e-15), (np.float32(1), np.nextafter(np.float32(1), 0))):
        with pytest.warns(UserWarning, match="No threshold passed"):
            certify_predictions(
                y, y ^ is_wrong, y_score=np.where(is_wrong, low, high), max_error=0.1
            )
    assert (
        certify_predictions(y, y ^ is_wrong, y_score=1.0 * ~is_wrong, max_error=0.1).threshold
        == 0.5
    )


class Unfittable(DummyClassifier):
    def fit(self, X, y):
        raise AssertionError("It should have been refused before this.")


class ScoresByBatch(LogisticRegression):
    def predict_proba(self, X):
        return super().predict_proba(X) / len(X)


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({"max_error": 0.01}, {}, "at least 321 held-out rows, and there are 150"),
        ({"min_precision": 0.97}, {}, "at least 106 held-out rows of class 1"),
        ({"max_error": 0.03}, {"groups": GROUPS}, "at least 106 held-out rows, and there are 75"),
        ({"min_precision": 0.8}, {"y": Y3}, "two classes"),
        ({"max_error": 0.1, "min_recall": 0.5}, {}, "at most one"),
        ({"max_error": 0.1, "min_precision": 0.5}, {}, "at most one"),
        ({"max_error": 0.1, "coverage": 0.5}, {}, "at most one"),
        ({"coverage": 1}, {}, "between 0 and 1"),
        ({"coverage": 0.999}, {}, "would accept all the 150 held-out rows"),
        ({"coverage": 0.5}, {"X_unlabeled": X + 1}, "coverage cannot be used with X_unlabeled"),
        ({"max_error": 5}, {}, "between 0 and 1"),
        ({"max_error": 0.1}, {"X_unlabeled": X + 1}, "max_error cannot be used with X_unlabeled"),
        ({"max_error": 0.1, "estimator": VotingClassifier([("a", SVC())])}, {}, "predict_proba"),
        ({"max_error": 0.1, "estimator": ScoresByBatch()}, {}, "other rows in its batch"),
    ],
)
def test_refusals(options, data, message):
    model = CertifiedClassifier(**{"estimator": Unfittable()} | options)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": Y} | data)
    assert not hasattr(model, "classes_")


def test_accepts_needs_a_guarantee_and_confidence_does_not():
    model = prefit().fit(X, Y)
    assert model.confidence(X).min() >= 0
    with pytest.raises(ValueError, match="max_error, coverage or min_precision"):
        model.accepts(X)


@pytest.mark.parametrize("asked", TESTED, ids=str)
def test_no_number_of_the_guarantee_can_be_edited(asked):
    text = prefit(**asked).fit(X, Y).certificate_.to_json()
    names = [
        "threshold",
        "required_level",
        "precision_bound",
        "accepted_error_bound",
        "accepted_share_bound",
    ]
    edits = [{name: value} for name in names for value in (0.77, None)]
    edits += [
        {"requirement": name} for name in ("min_recall", "min_precision", "max_error", "x", None)
    ]
    original = json.loads(text)
    terms = original["acceptance_terms"]
    edits += [
        {"acceptance_terms": terms | {name: terms[name] - 9}}
        for name in ("n_accepted", "allowed_losses", "step")
    ]
    edits += [{"acceptance_terms": None}, {"acceptance_terms": terms | {"n_losses": 99}}]
    edits += [{"settings": original["settings"] | dict.fromkeys(asked, 0.77)}]
    for edit in edits:
        if original | edit != original:
            with pytest.raises(ValueError, match="does not add up"):
                Certificate.from_json(json.dumps(original | edit))


def test_a_fitted_model_need_not_list_its_classes():
    class Vendor:
        predict = staticmethod(MODEL.predict)
        predict_proba = staticmethod(MODEL.predict_proba)

    model = CertifiedClassifier(Vendor(), prefit=True, max_error=0.1).fit(X, Y)
    np.testing.assert_array_equal(model.accepts(X), prefit(max_error=0.1).fit(X, Y).accepts(X))


def test_more_rows_than_the_test_can_take_are_refused(monkeypatch):
    monkeypatch.setattr("pbsvm.bounds.rules.acceptance.MOST_ROWS", 599)
    with pytest.raises(ValueError, match="max_error takes at most 599 held-out rows"):
        prefit(max_error=0.12).fit(X, Y)


class LosesARow(LogisticRegression):
    def decision_function(self, rows):
        return np.where(rows[:, 0] == X[0, 0], np.nan, super().decision_function(rows))


@pytest.mark.parametrize("asked", [*ASKED, {"min_recall": 0.8}])
def test_a_score_that_is_not_finite_is_refused(asked):
    model = LosesARow().fit(*blobs(spread=1.5, seed=1))
    with pytest.raises(ValueError, match=f"{next(iter(asked))} needs finite scores"):
        CertifiedClassifier(model, prefit=True, pos_label=Y[0], **asked).fit(X, Y)


def test_a_threshold_that_fails_when_the_rows_are_scored_again_is_refused():
    everyone = np.ones(len(Y), bool)
    rows = HeldOutRows(Y, (0, 1), None, everyone, everyone, {}, pos_label=1)
    rule = RequiredPrecision(0.85)
    threshold = rule.choose_threshold(rows, Answers(scores=SCORES), 0.05)
    same = rule.figures(rows, Answers(1 * (threshold <= SCORES)), 0.05, per_class=True)
    assert same.guarantees["precision_bound"] == 0.85
    with pytest.raises(ValueError, match="accepts other rows when they are scored again"):
        rule.figures(rows, Answers(1 * (threshold <= SCORES + 1)), 0.05, per_class=True)

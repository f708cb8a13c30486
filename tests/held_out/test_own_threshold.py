"""New rows check a shipped model at its own threshold."""

import json

import numpy as np
import oracle
import pytest
from samples import blobs
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from pbsvm import (
    Certificate,
    CertifiedClassifier,
    certify_predictions,
    disagreement_bound,
    for_prediction,
    holdout_bound,
)

OLD = blobs(1200, spread=1.5, seed=1)
X, Y = blobs(600, spread=1.5)
ASKED = [{"max_error": 0.1}, {"coverage": 0.6}]


def shipped(**options):
    return CertifiedClassifier(LogisticRegression(), holdout_size=0.5, **options).fit(*OLD)


def words(view):
    return " ".join(str(view).split())


@pytest.mark.parametrize("asked", ASKED, ids=str)
def test_a_router_is_certified_on_the_rows_that_it_accepts(asked):
    router = shipped(**asked)
    cert = holdout_bound(router, X, Y)
    is_wrong = (router.predict(X) != Y)[router.accepts(X)]
    expected = oracle.clopper_pearson(is_wrong.sum(), len(is_wrong), 0.04)
    assert cert.accepted_error_bound == pytest.approx(expected)
    assert (cert.threshold, cert.requirement) == (router.certificate_.threshold, None)
    columns = certify_predictions(
        Y, router.predict(X), y_score=router.confidence(X), threshold=cert.threshold
    )
    assert columns.figures == cert.figures
    assert Certificate.from_json(cert.to_json()) == cert
    assert cert.matches(X, Y, router)


def test_wrappers_do_not_hide_the_threshold():
    router = CertifiedClassifier(coverage=0.6).fit(*OLD)
    figures = holdout_bound(router, X, Y).figures
    pipeline = make_pipeline(FunctionTransformer(np.negative), router)
    assert holdout_bound(pipeline, -X, Y).figures == figures
    assert holdout_bound(FrozenEstimator(router), X, Y).figures == figures
    assert holdout_bound(for_prediction(router), X, Y).figures == figures


@pytest.mark.parametrize("positive", [0, 1])
def test_a_precision_is_certified_on_the_rows_that_are_flagged(positive):
    model = shipped(min_precision=0.85, pos_label=positive)
    cert = holdout_bound(model, X, Y)
    is_false = Y[model.predict(X) == positive] != positive
    expected = 1 - oracle.clopper_pearson(is_false.sum(), len(is_false), 0.04)
    assert cert.precision_bound == pytest.approx(expected)
    assert Certificate.from_json(cert.to_json()) == cert
    with pytest.raises(ValueError, match="pos_label cannot be another"):
        holdout_bound(model, X, Y, pos_label=1 - positive)


class Vendor:
    def __init__(self, accepts):
        self.accepts = accepts
        self.predict = LogisticRegression().fit(*OLD).predict


def test_any_model_with_accepts_abstains():
    cert = holdout_bound(Vendor(lambda rows: rows[:, 0] > 0), X, Y)
    assert cert.acceptance_terms.n_accepted == np.sum(X[:, 0] > 0)
    assert Certificate.from_json(cert.to_json()) == cert


@pytest.mark.parametrize(
    ("accepts", "message"),
    [
        (lambda rows: rows[:, 0], "True or False for each row"),
        (lambda rows: rows[:, 0] > np.median(rows[:, 0]), "other rows in its batch"),
    ],
)
def test_accepts_must_be_a_fixed_function_of_one_row(accepts, message):
    with pytest.raises(ValueError, match=message):
        holdout_bound(Vendor(accepts), X, Y)


@pytest.mark.parametrize(
    "asked", [*ASKED, {"min_precision": 0.85}, {"min_recall": 0.9}, {}], ids=str
)
def test_the_report_says_whether_new_rows_contradict_the_earlier_guarantee(asked):
    model = shipped(**asked)
    drifted = Y ^ (np.arange(600) % 3 == 0)
    for y, is_contradicted in ((Y, False), (drifted, True)):
        cert = Certificate.from_json(holdout_bound(model, X, y).to_json())
        for view in (cert, cert.to_html(), cert._repr_html_()):
            assert "The earlier guarantee" in words(view)
            assert ("These rows contradict it" in words(view)) == is_contradicted


def test_the_rows_that_set_a_threshold_cannot_check_it():
    router = shipped(coverage=0.6)
    with pytest.raises(ValueError, match="fitted on"):
        holdout_bound(router, *(part[router.holdout_] for part in OLD))


def patients(n_rows, seed, signal=1.4):
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < 0.12).astype(int)
    return rng.normal(size=(n_rows, 3)) + np.outer(y, [signal, 0, 0]), y


@pytest.fixture(scope="module")
def screen():
    return CertifiedClassifier(LogisticRegression(), min_recall=0.85).fit(*patients(3000, 0))


@pytest.mark.parametrize("groups", [None, np.arange(2000) // 2], ids=["rows", "groups"])
def test_a_screen_is_rechecked_on_its_sensitivity_and_specificity(screen, groups):
    rows, y = patients(2000, 1)
    cert = holdout_bound(screen, rows, y, groups=groups)
    assert str(cert).startswith("With 95% confidence, the sensitivity for class 1")
    assert "specificity" in str(cert).splitlines()[0]
    assert words(cert).count("consistent with it") == 2
    assert "guessing" not in str(cert) + cert.to_html()
    assert (
        cert.figures == holdout_bound(screen.estimator_, rows, y, 0.05, True, groups=groups).figures
    )
    assert Certificate.from_json(cert.to_json()) == cert
    if groups is None:
        n_missed = np.sum(screen.predict(rows)[y == 1] == 0)
        expected = oracle.clopper_pearson(n_missed, y.sum(), 0.05 / 3)
        assert cert.class_bounds[1] == pytest.approx(expected)


@pytest.mark.parametrize("groups", [None, np.arange(2000) // 2], ids=["rows", "groups"])
def test_a_program_can_read_which_guarantees_are_contradicted(screen, groups):
    assert holdout_bound(screen, *patients(2000, 1), groups=groups).contradicted == ()
    cert = holdout_bound(screen, *patients(2000, 1, signal=0.2), groups=groups)
    document = json.loads(cert.to_json())
    assert (cert.contradicted, document["contradicted"]) == (("sensitivity",), ["sensitivity"])
    with pytest.raises(ValueError, match="contradicted should be"):
        Certificate.from_json(json.dumps(document | {"contradicted": []}))


def test_another_positive_class_swaps_the_names_of_the_guarantees(screen):
    cert = holdout_bound(screen, *patients(2000, 1, signal=0.2), pos_label=0)
    assert cert.contradicted == ("specificity",)


def test_the_bounds_on_two_classes_are_rechecked():
    model = CertifiedClassifier(LogisticRegression(class_weight="balanced"), per_class=True)
    cert = holdout_bound(model.fit(*patients(3000, 0)), *patients(2000, 1, signal=0.2))
    assert "sensitivity" in cert.contradicted


@pytest.mark.parametrize("stray", [-1, 2])
def test_a_stray_label_does_not_hide_a_screens_guarantees(screen, stray):
    rows, y = patients(2000, 1)
    y[:20] = stray
    cert = holdout_bound(screen, rows + [1, 0, 0], y)
    assert cert.contradicted == ("specificity",)
    assert str(cert).startswith("With 95% confidence, the sensitivity for class 1")
    assert Certificate.from_json(cert.to_json()) == cert


def test_overall_error_is_not_held_against_a_model_that_favours_a_rare_class():
    model = LogisticRegression(class_weight="balanced").fit(*patients(3000, 0))
    good, bad = (holdout_bound(model, *patients(2000, 1, signal)) for signal in (1.4, 0))
    assert "guessing" not in str(good)
    assert "judge it by class" in words(good)
    assert "no better than guessing" in words(bad)


def test_a_note_names_the_labels_that_the_model_never_saw():
    names = np.array(["no", "yes", "voucher", "<other>"])
    model, other = (LogisticRegression(C=C).fit(OLD[0], names[OLD[1]]) for C in (1, 2))
    y = names[np.r_[[3] * 6, [2] * 60, Y[66:]]]
    certificates = [
        holdout_bound(model, X, y),
        CertifiedClassifier(model, prefit=True).fit(X, y).certificate_,
        disagreement_bound(model, other, X, y, blobs(900, spread=1.5, seed=2)[0]),
    ]
    for cert in certificates:
        (note,) = cert.notes
        assert note.startswith("66 of the 600")
        assert "'voucher' (10%), '<other>' (1%)" in note
        assert cert.n_errors >= 66
    assert not holdout_bound(model, X, names[Y]).notes


def test_a_coverage_is_refused_if_ties_leave_less_than_half_of_it():
    scores = np.r_[np.ones(80), np.linspace(0, 0.9, 20)]
    y = np.arange(100) % 2
    with pytest.raises(ValueError, match=r"80 of the 100 held-out rows tie.*coverage=0\.8 "):
        certify_predictions(y, y, y_score=scores, coverage=0.7)
    assert certify_predictions(y, y, y_score=scores, coverage=0.8).acceptance_terms.n_accepted == 80
    scores[:35] = 2
    assert certify_predictions(y, y, y_score=scores, coverage=0.7).acceptance_terms.n_accepted == 35
    with pytest.raises(ValueError, match="tie at the threshold"):
        CertifiedClassifier(KNeighborsClassifier(1), coverage=0.7).fit(X, Y)

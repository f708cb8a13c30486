"""What each view of a certificate says, and the stored facts behind it."""

import json
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from samples import blobs
from scipy import sparse
from scipy.stats import binomtest
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from pbsvm import (
    BoundSearch,
    Certificate,
    CertifiedClassifier,
    PriorSVC,
    certify_predictions,
    holdout_bound,
    svc_bound,
)
from pbsvm.plotting import CertificateDisplay
from pbsvm.reports import statements
from pbsvm.reports.plain_words import in_words

X, Y = blobs(600, spread=2)
FRAME = pd.DataFrame(X, columns=["age", "<b>", "c", "d"])
GROUPS = np.random.default_rng(0).integers(300, size=600)
OLD = LogisticRegression().fit(*blobs(spread=2, seed=1))
SCORES = OLD.predict_proba(X)[:, 1]


def words(markup):
    return " ".join(unescape(re.sub("<[^>]+>", " ", markup)).split())


def views(cert):
    body = cert.to_html().split("</h1>")[1]
    return " ".join(str(cert).split()), words(cert._repr_html_()), words(body)


def fitted(estimator=None, fit=None, **options):
    options = {"holdout_size": 0.5} | options
    model = CertifiedClassifier(estimator or LogisticRegression(), **options)
    return model.fit(X, Y, **(fit or {}))


@pytest.mark.parametrize("fit", [{}, {"groups": GROUPS}], ids=["rows", "groups"])
@pytest.mark.parametrize(
    ("asked", "claim", "cost"),
    [
        ({"min_recall": 0.8}, "sensitivity for class 1", "specificity"),
        ({"min_precision": 0.7}, "precision for class 1", "sensitivity"),
        ({"max_error": 0.25}, "error among the accepted rows", "accepted share"),
    ],
)
def test_every_view_leads_with_what_was_asked_for(asked, claim, cost, fit):
    cert = fitted(fit=fit, **asked).certificate_
    bounds = {row["figure"]: row["bound"] for row in cert.figures}
    where = " on a new group" * bool(fit)
    pattern = (
        rf"With 95% confidence, the {claim}{where} is at \w+ (\S+), with {cost} at least (.{{6}})"
    )
    for view in views(cert):
        level, price = map(float, re.match(pattern, view).groups())
        assert 0 <= level - cert.required_level < 0.02
        assert -1e-12 <= 1 - bounds[f"1 - {cost}"] - price < 1e-4
        assert "no better than" not in view
        assert ("mean over groups" in view) == cert.averages_groups


@pytest.mark.parametrize("asked", [{"min_precision": 0.9}, {"max_error": 0.1}], ids=str)
def test_no_threshold_passed(asked):
    with pytest.warns(UserWarning, match="No threshold"):
        model = CertifiedClassifier(OLD, prefit=True, **asked).fit(X, GROUPS % 2)
    for view in views(model.certificate_):
        assert view.startswith("No threshold passed")
        assert "A row is" not in view
    assert model.certificate_.auc == pytest.approx(roc_auc_score(GROUPS % 2, SCORES))


def test_guessing_is_judged_on_the_terms_of_the_guarantee():
    rare = (Y == 0) | (GROUPS < 30)
    useful = certify_predictions(Y[rare], y_score=SCORES[rare], min_recall=0.8)
    assert not useful.beats_baseline
    assert "guessing" not in str(useful)
    useless = [
        certify_predictions(Y, y_score=GROUPS, min_recall=0.8),
        certify_predictions(Y, y_score=SCORES, min_precision=0.4),
        certify_predictions(Y[rare], Y[rare], y_score=SCORES[rare], max_error=0.2),
    ]
    assert all("no better than" in views(cert)[0] for cert in useless)


def test_intervals_and_descriptive_rates():
    cert = holdout_bound(OLD, X, Y, pos_label=0)
    said = OLD.predict(X)
    page = views(cert)[2]
    rates = {"error": said != Y, "PPV": Y[said == 0] == 0, "NPV": Y[said == 1] == 1}
    for name, hits in (rates | {"sensitivity": said[Y == 0] == 0}).items():
        low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci()
        ends = f"{np.floor(1e4 * low) / 1e4:.4f} to {np.ceil(1e4 * high) / 1e4:.4f}"
        assert f"{name} {hits.sum()} of {len(hits)} {hits.mean():.4f} {ends}" in page
    assert "this sample's prevalence" in page


def test_no_binomial_interval_where_it_would_mislead():
    by_training = PriorSVC().fit(X, Y).bound(per_class=True)
    by_reference = fitted(fit={"X_unlabeled": X + 0.1}).certificate_
    for cert in (by_training, by_reference):
        assert not re.search(r"\d to \d|PPV|AUC", views(cert)[2])
    assert all("reference on held-out rows" in view for view in views(by_reference))
    # Ten copies of each row say no more than one does.
    copies = np.repeat(np.arange(600), 10)
    grouped = holdout_bound(OLD, X[copies], Y[copies], groups=copies)
    ((low, high),) = re.findall(r"(0\.\d+) to (0\.\d+)", views(grouped)[2])
    exact = binomtest(grouped.n_errors // 10, 600).proportion_ci()
    assert float(low) < exact.low < exact.high < float(high)


@pytest.mark.parametrize("pos_label", [0, 1])
def test_the_auc_and_its_standard_error(pos_label):
    scores = SCORES.round(1)
    given = scores if pos_label else -scores
    cert = certify_predictions(Y, y_score=given, min_recall=0.8, pos_label=pos_label)
    wins = (1 + np.sign(scores[Y == 1, None] - scores[Y == 0])) / 2
    variance = sum(wins.mean(axis).var(ddof=1) / 300 for axis in (0, 1))
    assert cert.auc == pytest.approx(roc_auc_score(Y, scores))
    assert cert.auc_standard_error == pytest.approx(variance**0.5)


@pytest.mark.parametrize(
    "score",
    [lambda X: 1 / 0, lambda X: X[:, 0] * np.nan, lambda X: X, lambda X: -OLD.decision_function(X)],
    ids=["raises", "not finite", "a table", "reversed"],
)
def test_bad_scores_only_mean_no_auc(score):
    model = LogisticRegression().fit(*blobs(spread=2, seed=1))
    model.predict = OLD.predict
    model.decision_function = score
    cert = holdout_bound(model, X, Y)
    assert (cert.auc, cert.error_bound) == (None, holdout_bound(OLD, X, Y).error_bound)


@pytest.mark.parametrize("pos_label", [0, 1])
@pytest.mark.parametrize("estimator", [LogisticRegression(), RandomForestClassifier(5)], ids=str)
def test_the_threshold_is_given_as_a_probability(estimator, pos_label):
    model = fitted(make_pipeline(StandardScaler(), estimator), min_recall=0.7, pos_label=pos_label)
    cert = model.certificate_
    probabilities = model.predict_proba(X)[:, pos_label]
    is_above = probabilities >= cert.threshold_probability
    np.testing.assert_array_equal(is_above, model.predict(X) == pos_label)
    held_out = model.holdout_
    assert cert.auc == pytest.approx(
        roc_auc_score(Y[held_out] == pos_label, probabilities[held_out])
    )
    rule = f"A row is called {pos_label} if the model's probability of that class is at least about"
    assert all(f"{rule} {cert.threshold_probability:.4g}" in view for view in views(cert))
    # The side is the model's own, whichever class a later study calls positive.
    later = holdout_bound(model, *blobs(spread=2, seed=2), pos_label=1 - pos_label)
    assert rule in views(later)[0]


def test_other_thresholds():
    for estimator in (SVC(), SGDClassifier(loss="modified_huber", alpha=0.1)):
        cert = fitted(estimator, min_recall=0.7).certificate_
        assert f"its score for that class is at least {cert.threshold!r}" in views(cert)[0]
    model = fitted(GaussianNB(), max_error=0.1)
    is_sure = model.predict_proba(X).max(axis=1) >= model.certificate_.threshold_probability
    np.testing.assert_array_equal(is_sure, model.accepts(X))


def test_what_was_validated():
    drawn = CertifiedClassifier(LogisticRegression()).fit(FRAME, Y, groups=GROUPS)
    n_groups = len(set(GROUPS[~drawn.holdout_]))
    page = views(drawn.certificate_)[2]
    assert f"trained on {np.sum(~drawn.holdout_)} rows in {n_groups} groups" in page
    assert all(part in page for part in ("Internal", "age, <b>, c, d", "holdout_size=0.25"))
    model = make_pipeline(FunctionTransformer(lambda X: X), LogisticRegression()).fit(X + 1, Y)
    prefit = CertifiedClassifier(model, prefit=True).fit(X, Y).certificate_
    masked = fitted(fit={"holdout": GROUPS < 100}).certificate_
    for cert in (prefit, masked, holdout_bound(model, X, Y)):
        assert "external validation only if" in views(cert)[2]
        assert not re.search("holdout_size|Internal", cert.to_html())
        assert " at 0x" not in cert.to_json()
    assert (prefit.n_train_rows, masked.n_train_rows) == (None, np.sum(GROUPS >= 100))


def test_the_predictors_are_the_users_columns():
    names = tuple(FRAME.columns)
    assert PriorSVC().fit(FRAME, Y).bound().feature_names == names
    assert svc_bound(SVC().fit(FRAME, Y), FRAME, Y).feature_names == names
    assert holdout_bound(OLD, X.tolist(), Y).n_features == 4
    narrowed = make_pipeline(PCA(2), PriorSVC())
    search = BoundSearch(narrowed, {"priorsvc__C": [1]}).fit(FRAME, Y)
    for cert in (search.certificate_, search.best_estimator_[-1].bound()):
        assert (cert.n_features, cert.feature_names) == (4, names)
    assert (
        CertifiedClassifier(SVC(kernel="precomputed")).fit(X @ X.T, Y).certificate_.n_features
        is None
    )


def test_many_predictors_leave_it_small():
    wide = pd.DataFrame(sparse.eye(40, 2000).toarray()).add_prefix("long name " * 20)
    cert = CertifiedClassifier(DummyClassifier()).fit(wide, np.arange(40) % 2).certificate_
    assert len(cert.to_json()) < 10_000
    assert "and 1950 more" in cert.to_html()
    weighted = PriorSVC(kernel="linear", prior=[1 / 3] * 2000).fit(wide, np.arange(40) % 2)
    assert len(weighted.bound(scaled=False).to_json()) < 10_000


def test_bare_predictions_speak_of_no_estimator():
    for asked in ({"y_pred": Y}, {"y_score": SCORES, "min_recall": 0.8}):
        for view in views(certify_predictions(Y, **asked)):
            assert not re.search(r"predict\(\)|features in X", view)


def test_the_title_and_notes_stay_text():
    cert = holdout_bound(OLD, X, Y)
    page = cert.to_html(title="</title><script>é", notes=["<img src=x>\nSecond", "Third"])
    assert not re.search("<script|<img", page)
    assert all(part in words(page) for part in ("</title><script>é", "<img src=x> Second Third"))
    for name in ("title", "notes"):
        with pytest.raises(TypeError, match=name):
            cert.to_html(**{name: [1]})


def test_a_long_forest_plot_is_cut_with_a_word():
    labels = np.arange(600) // 10
    page = certify_predictions(labels, labels, per_class=True).to_html()
    assert page.count("<circle") == 30
    assert "first 30 of the 61" in page
    assert "error within class 59" in page


def test_the_display_shows_sensitivity_as_such():
    cert = holdout_bound(OLD, X, Y, per_class=True)
    display = CertificateDisplay.from_certificate(cert)
    assert display.ax_.get_yticklabels()[2].get_text() == "sensitivity (300 rows)"
    assert display.observed_.get_xdata()[2] == pytest.approx(OLD.predict(X[Y == 1]).mean())
    assert display.bounds_.get_xdata()[2] == pytest.approx(1 - cert.class_bounds[1])


@pytest.mark.parametrize(
    "change",
    [
        {"n_train_rows": 500},
        {"n_train_groups": 100},
        {"feature_names": list("abcde")},
        {"auc": 0.3},
        {"auc": None},
        {"roc_counts": [[0, 0], [5, 5]]},
        {"threshold_label": 0},
        {"threshold_probability": 0.123},
    ],
    ids=str,
)
def test_the_facts_must_agree_with_the_rest_of_the_file(change):
    document = json.loads(fitted(min_recall=0.8).certificate_.to_json())
    with pytest.raises(ValueError, match="does not add up"):
        Certificate.from_json(json.dumps(document | change))


CODE = re.compile(r"\w_\w|\w=|\(\)|[a-z][A-Z]|SVC|\b(?:X|[dD]elta|eta|mu)\b")
STUDIES = {
    "default": lambda: CertifiedClassifier().fit(FRAME.assign(id=np.arange(600)), Y).certificate_,
    "recall": lambda: fitted(min_recall=0.8, fit={"groups": GROUPS}).certificate_,
    "constant": lambda: fitted(DummyClassifier(), min_recall=0.8).certificate_,
    "none passes": lambda: fitted(DummyClassifier(), max_error=0.1).certificate_,
    "coverage": lambda: fitted(coverage=0.7).certificate_,
    "refit": lambda: fitted(fit={"X_unlabeled": X + 0.1}).certificate_,
    "compared": lambda: holdout_bound(OLD, X, Y, previous=SVC().fit(X + 1, Y)),
    "search": lambda: BoundSearch().fit(X, Y).certificate_,
    "scaled": lambda: PriorSVC().fit(StandardScaler().fit_transform(X), Y).bound(),
    "compression": lambda: PriorSVC(eta=100).fit(X, Y).bound(method="compression"),
    "svc": lambda: svc_bound(SVC(kernel="precomputed").fit(X @ X.T, Y), X @ X.T, Y),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("study", STUDIES)
def test_code_words_are_kept_to_the_closing_section(study):
    cert = STUDIES[study]()
    report, technical = cert.to_html().split("</h1>")[1].split("<h2>Technical details</h2>")
    assert not CODE.findall(words(report).replace("McNemar", "").replace("DeLong", ""))
    assert "<h2>" not in technical
    assert "error_bound" in technical


def test_every_assumption_can_be_said_in_words():
    listed = [one for one in vars(statements).values() if isinstance(one, statements.Assumption)]
    for assumption in [*listed, statements.candidates(1)]:
        assert not CODE.findall(in_words(assumption.text))


def test_advice_moves_to_the_closing_section_and_labels_stay_as_they_are():
    names = np.array(["no. a_b=1", "predict() delta"])
    cert = certify_predictions(names[Y], y_score=-SCORES, min_recall=0.8, pos_label=names[1])
    report, technical = views(cert)[2].split("Technical details")
    assert "the sensitivity for class 'predict() delta' is" in report
    assert "Check pos_label" in technical


def test_the_model_is_described_in_words_and_kept_as_code():
    pipeline = make_pipeline(StandardScaler(), PCA(2), SVC(kernel="linear"))
    report, technical = views(fitted(pipeline).certificate_)[2].split("Technical details")
    steps = "Standardisation, then principal component analysis, then support vector machine"
    assert f"{steps} (linear kernel)." in report
    assert "PCA(n_components=2" in technical
    forest = CertifiedClassifier(RandomForestClassifier(5)).fit(X, Y)
    assert "Random forest classifier." in views(forest.certificate_)[2]


def test_the_page_shows_the_options_of_the_call_and_not_of_the_model():
    model = fitted(delta=0.2, per_class=False)
    page = views(holdout_bound(model, *blobs(spread=2, seed=2), 0.01, per_class=True))[2]
    assert "holdout_bound: delta=0.01, per_class=True" in page
    assert not re.search("delta=0.2|per_class=False|prefit", page)


@pytest.mark.parametrize("digits", [1, 9])
@pytest.mark.parametrize("pos_label", [0, 1])
def test_the_roc_curve_and_its_operating_point(pos_label, digits):
    scores = SCORES.round(digits) * (1 if pos_label else -1)
    cert = certify_predictions(Y, y_score=scores, min_recall=0.8, pos_label=pos_label)
    svg = cert.to_html().split('aria-label="ROC curve"')[1]
    drawn = np.array(
        re.findall(r"([\d.]+),([\d.]+)", svg.split("points=")[1].split("/>")[0]), float
    )
    drawn = np.abs([0, 1] - drawn / 150)
    whole = np.column_stack(roc_curve(pos_label == Y, scores, drop_intermediate=False)[:2])
    distances = np.abs(drawn[:, None] - whole).sum(axis=2)
    assert distances.min(axis=1).max() < 1e-3
    assert distances.min(axis=0).max() < 0.04
    dot = np.array(re.search(r'cx="(.+?)" cy="(.+?)"', svg).groups(), float) / 150
    is_flagged = scores >= cert.threshold
    expected = [is_flagged[pos_label != Y].mean(), 1 - is_flagged[pos_label == Y].mean()]
    np.testing.assert_allclose(dot, expected, atol=1e-3)
    assert "ROC" not in certify_predictions(Y, Y).to_html()

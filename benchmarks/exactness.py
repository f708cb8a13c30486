"""Monte Carlo checks that can fail: bounds that are nearly exact, against truths that are exact.

Every model is linear and every class Gaussian, so each true probability is a normal integral. Each
check is also run with a planted fault, which it must catch.
"""

import argparse
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import reporting
from joblib import Parallel, delayed
from scipy import sparse, special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import SVC

from pbsvm import BoundSearch, Certificate, CertifiedClassifier, PriorSVC, certify_predictions
from pbsvm.bounds.compression import epsilon
from pbsvm.bounds.kl import clopper_pearson

#: For the real bound and then for the faulty one, whether it is false.
Verdicts = tuple[bool, bool]


def draw(n_rows: int, centre: np.ndarray, random: Any, share: float = 0.5) -> tuple[Any, Any]:
    """Unit Gaussians at ±centre."""
    y = (random.random(n_rows) < share).astype(int)
    return np.outer(2 * y - 1, centre) + random.normal(size=(n_rows, len(centre))), y


def below(w: Any, b: Any, centre: np.ndarray, margin: float = 0.0, spread: float = 1.0) -> Any:
    """For each class, the probability of a margin of at most this."""
    w, signs = np.ravel(w), np.array([-1.0, 1.0])
    return special.ndtr((margin - w @ centre - signs * np.ravel(b)) / (spread * np.linalg.norm(w)))


def compression(delta: float, seed: int) -> Verdicts:
    """The theorem is about P(margin <= 1), not only the error. The fault halves k."""
    centre = np.array([1.3, 0.0, 0.0])
    X, y = draw(400, centre, np.random.default_rng([1, seed]))
    clf = PriorSVC(kernel="linear", eta=0, tol=1e-8).fit(X, y)
    terms = clf.bound(delta, n_candidates=1, method="compression").error_terms
    truth = below(clf.coef_, clf.intercept_, centre, terms.t).mean()
    return terms.bound < truth, epsilon(terms.k // 2, terms.m, sum(terms.prices.values())) < truth


def refit(delta: float, seed: int) -> Verdicts:
    """The refit is spoilt on purpose, so that it is worse than the reference. The fault leaves the
    disagreement out."""
    centre, random = np.array([2.0, 0.0]), np.random.default_rng([2, seed])
    (X, y), (unlabeled, _) = draw(1200, centre, random), draw(4000, centre, random)
    model = CertifiedClassifier(Spoilt(), delta=delta, per_class=seed % 2 == 1, random_state=seed)
    cert = model.fit(X, y, X_unlabeled=unlabeled).certificate_
    truths = below(model.estimator_.coef_, model.estimator_.intercept_, centre)
    is_false = any(truths[label] > bound for label, bound in cert.class_bounds.items())
    faulty = clopper_pearson(cert.n_errors, cert.n_samples, delta)
    return is_false or cert.error_bound < truths.mean(), faulty < truths.mean()


class Spoilt(LogisticRegression):
    def fit(self, X: Any, y: Any) -> Any:
        super().fit(X, y)
        self.intercept_ += 6.0 * (len(y) > 1000)
        return self


def min_recall(delta: float, seed: int) -> Verdicts:
    """All three bounds are checked. The fault claims the held-out recall itself."""
    centre = np.array([1.0, 0.0])
    X, y = draw(1600, centre, np.random.default_rng([3, seed]), 0.3)
    model = CertifiedClassifier(
        LogisticRegression(), delta=delta, min_recall=0.9, random_state=seed
    )
    cert, inner = model.fit(X, y).certificate_, model.estimator_.estimator_
    truths = below(inner.coef_, inner.intercept_ - model.estimator_.threshold_, centre)
    bounds = [cert.class_bounds[0], min(cert.class_bounds[1], 0.1), cert.error_bound]
    is_false = np.any(bounds < np.append(truths, truths @ [0.7, 0.3]))
    return is_false, cert.class_terms[1].empirical_risk < truths[1]


def grouped(route: str, delta: float, seed: int) -> Verdicts:
    """Patients of 1 to 12 visits, nine tenths of whose variance is their own. The fault leaves
    `groups` out."""
    centre, random = np.append(1.2, np.zeros(39)), np.random.default_rng([4, seed])
    patients, labels = draw(120, centre, random)
    groups = np.repeat(np.arange(120), random.integers(1, 13, 120))
    X, y = patients[groups] + random.normal(size=(len(groups), 40)) / 3, labels[groups]
    verdicts = []
    for given in (groups, None):
        if route == "CertifiedClassifier":
            model = CertifiedClassifier(SVC(kernel="linear"), delta=delta, random_state=seed)
            linear = model.fit(X, y, groups=given).estimator_
        else:
            inner = PriorSVC(kernel="linear", prior=route, eta=1e4 * (route == "learned"))
            model = BoundSearch(inner, {"eta": [inner.eta]}, delta, random_state=seed)
            linear = model.fit(X, y, groups=given).best_estimator_
        truth = below(linear.coef_, linear.intercept_, centre, spread=math.sqrt(10 / 9)).mean()
        verdicts.append(model.certificate_.error_bound < truth)
    return verdicts[0], verdicts[1]


def given_prior(delta: float, seed: int) -> Verdicts:
    """The prior is the mean of yx over 300 rows. The fault takes those to be the counted rows."""
    centre, random = np.append(1.0, np.zeros(999)), np.random.default_rng([5, seed])
    (X, y), other, verdicts = draw(300, centre, random), draw(300, centre, random), []
    for rows, labels in (other, (X, y)):
        prior = (2 * labels - 1) @ rows / len(rows)
        clf = PriorSVC(kernel="linear", prior=prior, C=1e-5).fit(X, y)
        truth = below(prior + clf.coef_, clf.intercept_, centre).mean()
        verdicts.append(clf.bound(delta, n_candidates=1).error_bound < truth)
    return verdicts[0], verdicts[1]


def mean_radius(delta: float, seed: int) -> Verdicts:
    """Pure noise has w_p = 0, so the distance to it is the length of ŵ_p. In many dimensions, b is
    not far above that. The fault leaves out b's term 1/√m."""
    X, y = draw(600, np.zeros(300), np.random.default_rng([7, seed]))
    clf = PriorSVC(kernel="linear", fit_intercept=False, C=1e-4).fit(X, y)
    (terms,) = clf.bound(delta, n_candidates=1, scaled=False).error_terms.parts
    distance = math.sqrt(terms.squared_norm)
    return terms.radius < distance, terms.radius - 600**-0.5 < distance


def anchored(delta: float, seed: int) -> Verdicts:
    """100 rows are reserved, and so are the anchors. The fault counts those very rows."""
    centre, random = np.append(1.0, np.zeros(1499)), np.random.default_rng([6, seed])
    anchors, verdicts = draw(100, centre, random), []
    for X, y in (draw(100, centre, random), anchors):
        clf = PriorSVC(kernel="linear", eta=0)
        clf.fit(np.vstack([anchors[0], X]), [*anchors[1], *y], reserved=np.arange(200) < 100)
        truth = below(clf.coef_, clf.intercept_, centre).mean()
        # The groups state, falsely for the fault, that no row is a copy.
        cert = clf.bound(delta, "anchored", n_candidates=1, groups=np.arange(200))
        verdicts.append(cert.error_bound < truth)
    return verdicts[0], verdicts[1]


def scaler(delta: float, seed: int) -> Verdicts:
    """A pipeline's scaler is tried on Gaussians, and on rows that each have a large value in a
    rare column. The fault takes the ordinary bound on the latter."""
    random = np.random.default_rng([12, seed])
    centre = np.array([1.5, 0.0, 0.0])
    model = make_pipeline(StandardScaler(), PriorSVC(kernel="linear"))
    fitted, svm = model.fit(*draw(400, centre, random))
    weights = svm.coef_ / fitted.scale_
    truth = below(weights, svm.intercept_ - weights @ fitted.mean_, centre).mean()
    is_false = svm.bound(delta, "anchored", n_candidates=1).error_bound < truth

    # The scaler shrinks the rare columns that it has seen. A new row in any other is far from all
    # the training rows, so the intercept alone decides, and is wrong half of the time.
    y = random.integers(2, size=200)
    rare = 1000 * np.eye(2000)[random.integers(2000, size=200)]
    X = sparse.csr_array(np.hstack([np.tile(y[:, None], 30), rare]))
    fitted, svm = make_pipeline(MaxAbsScaler(), PriorSVC(gamma=0.1)).fit(X, y)
    unseen = np.mean(~rare.any(axis=0))
    is_false |= svm.bound(delta).error_bound < 1 - unseen / 2
    faulty = PriorSVC(gamma=0.1).fit(fitted.transform(X), y).bound(delta, scaled=False)
    return is_false, faulty.error_bound < unseen / 2


CENTRE = np.array([1.0, 0.0])
FITTED = LogisticRegression().fit(*draw(200, CENTRE, np.random.default_rng(7)))


def misses_a_truth(cert: Certificate, by_class: np.ndarray) -> bool:
    """The classes are equally likely, and alike in every subgroup."""
    return any(
        row["bound"] < (by_class.mean() if row["label"] is None else by_class[row["label"]])
        for row in cert.figures
    )


def grouped_recall(delta: float, seed: int) -> Verdicts:
    """Patients as in `grouped`. Half of them have a second, unrelated run of visits, so a patient
    may hold both classes. The fault leaves `groups` out."""
    random = np.random.default_rng([8, seed])
    runs, labels = draw(450, CENTRE, random)
    visits = np.repeat(np.arange(450), random.integers(1, 25, 450))
    X, verdicts = runs[visits] + random.normal(size=(len(visits), 2)) / 3, []
    for groups in (visits % 300, None):
        model = CertifiedClassifier(FITTED, prefit=True, delta=delta, min_recall=0.8)
        threshold = model.fit(X, labels[visits], groups=groups).estimator_.threshold_
        truths = below(FITTED.coef_, FITTED.intercept_ - threshold, CENTRE, 0, math.sqrt(10 / 9))
        verdicts.append(misses_a_truth(model.certificate_, truths))
    return verdicts[0], verdicts[1]


def subgroups(recall: float | None, delta: float, seed: int) -> Verdicts:
    """Twenty sites and two classes. The fault gives each of them the whole of delta."""
    random = np.random.default_rng([9, seed])
    X, y = draw(6000, CENTRE, random)
    model = CertifiedClassifier(FITTED, prefit=True, delta=delta, per_class=True, min_recall=recall)
    cert = model.fit(X, y, subgroups=random.integers(20, size=len(y))).certificate_
    threshold = model.estimator_.threshold_ if recall else 0.0
    truths = below(FITTED.coef_, FITTED.intercept_ - threshold, CENTRE)
    cells = [row for row in cert.figures if None not in (row["column"], row["label"])]
    faulty = [
        clopper_pearson(c["n_errors"], c["n_rows"], delta) < truths[c["label"]] for c in cells
    ]
    return misses_a_truth(cert, truths), any(faulty)


_LEVELS = np.linspace(1, 0, 400)
#: A score's values from the highest down, and the risk of a loss at each.
RISKS = {
    "flat": (_LEVELS, np.full(400, 0.1001)),
    "not monotone": (_LEVELS, 0.1001 + 0.03 * np.sin(np.linspace(0, 6 * np.pi, 400))),
    "tied": (np.ceil(5 * _LEVELS), np.full(400, 0.1001)),
    "steps": (np.ceil(3 * _LEVELS), np.where(_LEVELS > 2 / 3, 0.05, 0.4)),
    # Just under 1 float32 has few values, and here the rows at the lower of two are mostly wrong.
    "float32": (np.float32(1 - 6e-7 * (_LEVELS < 0.5)), np.where(_LEVELS < 0.5, 0.6, 0.02)),
}


def accepted(shape: str, asked: str, delta: float, seed: int) -> Verdicts:
    """The score takes 400 equally likely values, and at most a tenth of accepted rows may have a
    loss. The fault takes the lowest threshold at which the observed rate meets that, or for float32
    lowers the threshold as a recall does."""
    random = np.random.default_rng([10, seed])
    values, risks = RISKS[shape]
    drawn = random.integers(400, size=600)
    scores = values[drawn]
    is_loss = random.random(600) < risks[drawn]
    if asked == "max_error":
        y = random.integers(2, size=600)
        cert = certify_predictions(y, y ^ is_loss, y_score=scores, max_error=0.1, delta=delta)
    else:
        cert = certify_predictions(~is_loss, y_score=scores, min_precision=0.9, delta=delta)

    def is_false(threshold: float | None) -> bool:
        return threshold is not None and risks[values >= threshold].mean() > 0.1

    share = np.mean(values >= (np.inf if cert.threshold is None else cert.threshold))
    observed = (t for t in np.unique(scores) if is_loss[scores >= t].mean() <= 0.1)
    faulty = 1 - 1e-5 if shape == "float32" else next(observed, None)
    return is_false(cert.threshold) or (cert.accepted_share_bound or 0) > share, is_false(faulty)


def covered(shape: str, asked: dict[str, float], delta: float, seed: int) -> Verdicts:
    """A coverage or a given threshold, on the scores of `accepted`. The fault claims the observed
    rate. For steps, it counts the highest scores, and then accepts all that tie with them too."""
    random = np.random.default_rng([13, seed])
    values, risks = RISKS[shape]
    drawn = random.integers(400, size=600)
    scores = values[drawn]
    is_loss = random.random(600) < risks[drawn]
    y = random.integers(2, size=600)
    cert = certify_predictions(y, y ^ is_loss, y_score=scores, delta=delta, **asked)
    is_accepted = values >= cert.threshold
    truth = risks[is_accepted].mean()
    is_false = cert.accepted_error_bound < truth or cert.accepted_share_bound > is_accepted.mean()
    if shape != "steps":
        return is_false, is_loss[scores >= cert.threshold].mean() < truth
    top = np.argsort(-scores)[: cert.acceptance_terms.n_accepted + 20]
    faulty = clopper_pearson(is_loss[top].sum(), len(top), delta)
    return is_false, faulty < risks[values >= scores[top].min()].mean()


def gain(delta: float, seed: int) -> Verdicts:
    """Two models that differ on a fifth of the rows, with a true gain of -0.04, 0 or 0.04. The
    fault claims the observed gain."""
    random = np.random.default_rng([14, seed])
    truth = 0.04 * (seed % 3 - 1)
    # A row is wrong under the previous model alone, the new one alone, both or neither.
    kinds = random.choice(4, 500, p=[0.1 + truth / 2, 0.1 - truth / 2, 0.05, 0.75])
    y = random.integers(2, size=500)
    previous = y ^ np.isin(kinds, (0, 2))
    cert = certify_predictions(y, y ^ np.isin(kinds, (1, 2)), y_previous=previous, delta=delta)
    is_false = cert.gain_bound > truth or cert.error_bound < 0.15 - truth / 2
    return is_false, np.mean(kinds == 0) - np.mean(kinds == 1) > truth


def grouped_precision(delta: float, seed: int) -> Verdicts:
    """A model's precision and both classes' errors, on patients as in `grouped`. The fault leaves
    `groups` out."""
    random = np.random.default_rng([11, seed])
    patients, labels = draw(500, CENTRE, random)
    visits = np.repeat(np.arange(500), random.integers(1, 40, 500))
    X = patients[visits] + random.normal(size=(len(visits), 2)) / 3
    verdicts = []
    for groups in (visits, None):
        model = CertifiedClassifier(FITTED, prefit=True, delta=delta, min_precision=0.9)
        cert = (
            model.set_params(random_state=seed).fit(X, labels[visits], groups=groups).certificate_
        )
        intercept = FITTED.intercept_ - model.estimator_.threshold_
        false_alarm, miss = below(FITTED.coef_, intercept, CENTRE, 0, math.sqrt(10 / 9))
        is_imprecise = cert.precision_bound is not None and 9 * false_alarm > 1 - miss
        verdicts.append(
            is_imprecise or cert.class_bounds[0] < false_alarm or cert.class_bounds[1] < miss
        )
    return verdicts[0], verdicts[1]


CHECKS: dict[str, tuple[Callable[[float, int], Verdicts], str]] = {
    "compression, P(margin ≤ t)": (compression, "k halved"),
    "refit with unlabelled rows": (refit, "no disagreement term"),
    "given prior": (given_prior, "a prior from the same rows"),
    "anchored prior": (anchored, "the anchors counted"),
    "the expectation prior's radius": (mean_radius, "1/√m left out"),
    "a scaler in a pipeline": (scaler, "the scaler ignored"),
    "min_recall": (min_recall, "the held-out recall claimed"),
    "min_recall, groups": (grouped_recall, "groups left out"),
    "subgroups": (partial(subgroups, None), "δ not shared"),
    "subgroups, min_recall": (partial(subgroups, 0.8), "δ not shared"),
    "max_error, flat risk": (partial(accepted, "flat", "max_error"), "the observed rate"),
    "max_error, risk not monotone": (
        partial(accepted, "not monotone", "max_error"),
        "the observed rate",
    ),
    "coverage, risk not monotone": (
        partial(covered, "not monotone", {"coverage": 0.6}),
        "the observed rate",
    ),
    "coverage, tied scores": (partial(covered, "steps", {"coverage": 0.5}), "ties accepted"),
    "given threshold, tied scores": (
        partial(covered, "tied", {"threshold": 3}),
        "the observed rate",
    ),
    "gain": (gain, "the observed gain"),
    "min_precision, flat risk": (partial(accepted, "flat", "min_precision"), "the observed rate"),
    "min_precision, tied scores": (partial(accepted, "tied", "min_precision"), "the observed rate"),
    "min_precision, saturated float32": (
        partial(accepted, "float32", "min_precision"),
        "lowered as for a recall",
    ),
    "min_precision, groups": (grouped_precision, "groups left out"),
    "groups, CertifiedClassifier": (partial(grouped, "CertifiedClassifier"), "groups left out"),
    "groups, learned prior": (partial(grouped, "learned"), "groups left out"),
    "groups, BoundSearch": (partial(grouped, "expectation"), "groups left out"),
}


def count_false(name: str, delta: float, n_samples: int, n_jobs: int | None = None) -> Any:
    check = reporting.quietly(CHECKS[name][0])
    return np.sum(Parallel(n_jobs)(delayed(check)(delta, i) for i in range(n_samples)), axis=0)


def allowed(delta: float, n_samples: int) -> int:
    """An exact bound passes this count once in a thousand runs."""
    return int(stats.binom.isf(1e-3, n_samples, delta))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=300)
    n_samples, deltas, failed = parser.parse_args().samples, (0.05, 0.3), []
    columns = [f"δ = {delta}" for delta in deltas]
    reporting.header(f"False in {n_samples}", ["", *columns, "planted fault", *columns])
    for name, (_, fault) in CHECKS.items():
        real, faulty = np.transpose([count_false(name, delta, n_samples, -1) for delta in deltas])
        reporting.row(name, *real, fault, *faulty)
        limits = [allowed(delta, n_samples) for delta in deltas]
        failed += [name] * bool((real > limits).any() or (faulty <= limits).all())
    reporting.row("*allowed*", *limits, "", *limits)
    if failed:
        raise SystemExit(f"A bound failed, or its fault went unseen: {failed}")

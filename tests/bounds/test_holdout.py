"""Every rule spends at most δ. What a figure spent is read back from its counts and its bound."""

import numpy as np
import pytest
from samples import blobs
from scipy.optimize import brentq
from scipy.special import rel_entr
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression

from pbsvm import CertifiedClassifier, holdout_bound
from pbsvm.bounds.boundary import boundary_at
from pbsvm.bounds.holdout import AnyCountTerms
from pbsvm.bounds.registry import RULES
from pbsvm.bounds.rules.recall import GroupedRecallTerms
from pbsvm.bounds.rules.two_classes import RecallTerms

DELTA = 0.05
X, Y = blobs(900, spread=1.5)
MODEL = LogisticRegression().fit(*blobs(spread=1.5, seed=1))
OLD = LogisticRegression().fit(*blobs(spread=0.3, seed=2))
LEVELS = {"min_recall": 0.8, "min_precision": 0.8, "max_error": 0.12, "coverage": 0.7}


def binomial(errors, size, bound):
    return binom.cdf(errors, size, bound)


def at_any_count(errors, size, bound):
    return binomial(errors, size, bound) * (errors + 1) * np.sum(1 / np.arange(1, size + 1))


def of_means(total, size, bound):
    mean = total / size
    hoeffding = np.exp(-size * (rel_entr(mean, bound) + rel_entr(1 - mean, 1 - bound)))
    return min(hoeffding, np.e * binomial(np.ceil(total - 1e-9), size, bound))


def on_the_prevalence(terms):
    """The error is bounded at the worse end of an interval, and the other end costs as much."""
    end = (terms.bound - terms.false_alarm_bound) / (terms.miss_bound - terms.false_alarm_bound)
    if terms.miss_bound > terms.false_alarm_bound:
        return 2 * binomial(terms.n_positive, terms.n_labeled, end)
    return 2 * binomial(terms.n_labeled - terms.n_positive, terms.n_labeled, 1 - end)


def on_both_kinds_of_error(terms):
    def excess(misses_bound):
        on_misses = at_any_count(terms.misses, terms.n_samples, misses_bound)
        rest = terms.bound - misses_bound
        return on_misses - at_any_count(terms.false_alarms, terms.n_samples, rest)

    return 2 * at_any_count(terms.misses, terms.n_samples, brentq(excess, 0, terms.bound))


def on_a_figure(cert, terms):
    if isinstance(terms, RecallTerms):
        return on_the_prevalence(terms)
    if isinstance(terms, GroupedRecallTerms):
        return on_both_kinds_of_error(terms)
    if isinstance(terms, AnyCountTerms):
        return at_any_count(terms.errors, terms.n_samples, terms.bound)
    if cert.averages_groups and cert.requirement is None:
        return of_means(terms.errors, terms.n_samples, terms.bound)
    return binomial(terms.errors, terms.n_samples, terms.bound)


def on_the_accepted_rows(cert):
    terms = cert.acceptance_terms
    risk = cert.accepted_error_bound or 1 - cert.precision_bound
    if terms.step is None:
        spent = binomial(terms.n_losses, terms.n_accepted, risk)
    else:
        spent = boundary_at(cert.n_samples, risk, 0.8 * DELTA, terms.step).crossing
    if cert.abstains:
        n_left = cert.n_samples - terms.n_accepted
        spent += at_any_count(n_left, cert.n_samples, 1 - cert.accepted_share_bound)
    return spent


def spent(cert):
    total = sum(on_a_figure(cert, terms) for terms in cert.all_terms)
    if cert.acceptance_terms:
        total += on_the_accepted_rows(cert)
    if cert.gain_terms:
        total += 0.9 * DELTA  # Its reference values check this share.
    return total


def certificates(**data):
    yield holdout_bound(MODEL, X, Y, per_class=True, **data)
    yield holdout_bound(MODEL, X, Y, per_class=True, previous=OLD, **data)
    for name, level in LEVELS.items():
        model = CertifiedClassifier(MODEL, prefit=True, per_class=True, **{name: level})
        yield model.fit(X, Y, **data).certificate_
        model.fit(*blobs(900, spread=1.5, seed=3))
        yield holdout_bound(model, X, Y, per_class=True, **data)
        yield holdout_bound(model, X, Y, per_class=True, previous=OLD, **data)


@pytest.mark.parametrize("groups", [None, np.arange(900) // 2], ids=["rows", "groups"])
@pytest.mark.parametrize("subgroups", [None, np.arange(900) % 3], ids=["all", "sites"])
def test_the_shares_of_delta_sum_to_at_most_delta(groups, subgroups):
    certs = list(certificates(groups=groups, subgroups=subgroups))
    assert {cert.rule for cert in certs} == {None, *(rule.key for rule in RULES)}
    for cert in certs:
        assert 0.85 * DELTA < spent(cert) <= DELTA * (1 + 1e-6), cert.rule

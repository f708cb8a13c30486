"""The expectation prior's radius, and the eigenvalue that it rests on."""

import json
import math

import datasets
import numpy as np
import oracle
import pytest
from samples import blobs
from scipy import stats

from pbsvm import BoundSearch, Certificate, PriorSVC
from pbsvm.bounds.pac_bayes.expectation import mean_radius
from pbsvm.svm import state
from pbsvm.svm_bounds import spectrum

LINEAR = {"kernel": "linear", "C": 0.03, "eta": 30}


def found(model, X, y):
    cert = model.fit(X, y).bound(n_candidates=1)
    terms = cert.error_terms
    assert terms.eigenvalue_samples == len(y)
    return terms.top_eigenvalue, terms.parts[0].radius, cert.error_bound, cert.gibbs_bound


def test_reference_values(cancer_logs):
    X, y = cancer_logs
    model = PriorSVC(gamma=0.1, fit_intercept=False, C=0.03, eta=16)
    expected = (0.46811, 0.13932, 0.30633, 0.18355)
    assert found(model, X[:500], y[:500]) == pytest.approx(expected, rel=1e-3)

    X, names, _ = datasets.newsgroups()
    y = np.unique(names, return_inverse=True)[1]
    rows = np.isin(y, [0, 1, 8, 9])
    expected = (0.16531, 0.11035, 0.28715, 0.15138)
    model = PriorSVC(intercept_scaling=0.3, **LINEAR)
    assert found(model, X[rows], y[rows] > 5) == pytest.approx(expected, rel=1e-3)
    rows = np.isin(y, [0, 4, 8])
    expected = (0.09455, 0.18092, 0.39095, 0.213)
    model = PriorSVC(fit_intercept=False, **LINEAR)
    assert found(model, X[rows], y[rows]) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("variance", [0.02, 0.2, 1.0])
@pytest.mark.parametrize("delta", [0.05, 0.5])
def test_the_radius_holds_and_a_planted_fault_does_not(variance, delta):
    """Y is ±e₁ with this chance, and otherwise an axis of its own. So ‖ŵ_p − w_p‖² is known."""
    m = 400
    random = np.random.default_rng(0)
    on_first_axis = random.binomial(m, variance, 4000)
    along = 2 * random.binomial(on_first_axis, 0.5) - on_first_axis
    distances = np.sqrt(along**2 + m - on_first_axis) / m

    def n_false(radius_of):
        counts, positions = np.unique(on_first_axis, return_inverse=True)
        radii = np.array([radius_of(max(count, 1) / m) for count in counts])
        return np.sum(radii[positions] < distances)

    allowed = stats.binom.isf(1e-3, 4000, delta / 2)
    assert n_false(lambda top: mean_radius(m, -math.log(delta), top, m)) <= allowed
    if (variance, delta) == (1.0, 0.05):
        assert n_false(lambda top: mean_radius(m, -math.log(delta), top / 100, m)) > allowed


@pytest.mark.parametrize("spread", [0, 1e-9, 1])
def test_the_iteration_never_falls_short(spread):
    rows = np.random.default_rng(0).normal(size=(300, 400))
    for matrix in (spread * rows @ rows.T, np.eye(300) + spread * rows @ rows.T):
        exact = np.linalg.eigvalsh(matrix)[-1]
        assert exact <= spectrum._largest_eigenvalue(matrix) <= exact * (1 + 1e-4)


@pytest.mark.parametrize("size", [1, 3])
def test_many_draws_give_500_counted_ones_by_a_seed_that_the_data_have_a_say_in(size):
    X, y = blobs(2100, classes=3)
    groups = np.arange(2100) // size
    model = PriorSVC(fit_intercept=False, **LINEAR).fit(X, y, reserved=groups % 10 == 0)
    sample = state.load(model).sample.grouped(groups)
    rows = spectrum._drawn_rows(sample, 0)
    assert len(rows) == len(set(groups[rows])) == 500
    assert not sample.reserved[rows].any()
    other = state.load(PriorSVC().fit(X + 1, y, reserved=sample.reserved)).sample.grouped(groups)
    assert not np.array_equal(rows, spectrum._drawn_rows(other, 0))

    terms = model.bound(n_candidates=1, groups=groups).error_terms
    psi = X / np.linalg.norm(X, axis=1, keepdims=True)
    radius = oracle.radius(psi[rows], oracle.signs(y[rows], 3), terms.n_samples, 0.05)
    assert (terms.eigenvalue_samples, terms.parts[0].radius) == (500, pytest.approx(radius, 1e-4))


@pytest.mark.parametrize("options", [{"tau": [1, 2]}, {"form": "sharp"}, {"scaled": True}], ids=str)
def test_every_form_but_the_published_one_has_it(options):
    model = PriorSVC().fit(*blobs())
    assert 0 < model.bound(**options).error_terms.top_eigenvalue < 1
    assert model.bound(**options | {"form": "published"}).error_terms.top_eigenvalue is None
    assert model.bound(prior="zero").error_terms.top_eigenvalue is None


def test_a_search_has_it():
    search = BoundSearch(prior="expectation").fit(*blobs(700))
    assert search.certificate_.error_terms.eigenvalue_samples == 500
    assert search.certificate_.error_bound == pytest.approx(min(search.results_["error_bound"]))


@pytest.mark.parametrize(
    ("key", "factor"), [("top_eigenvalue", 0.9), ("top_eigenvalue", -1), ("eigenvalue_samples", 2)]
)
def test_verify_rechecks_it(key, factor):
    document = json.loads(PriorSVC(gamma=2).fit(*blobs()).bound().to_json())
    for name in ("error_terms", "gibbs_terms"):
        document[name][key] *= factor
    with pytest.raises(ValueError, match="does not add up"):
        Certificate.from_json(json.dumps(document))

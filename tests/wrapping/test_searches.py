"""A bound pays for what an enclosing search has tried."""

import math

import pytest
from samples import blobs
from scipy.stats import loguniform
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from pbsvm import PriorSVC

X, Y = blobs(80, spread=3)
WEIGHTS = [[-1, 1, 0, 0], [-1, 0, 0, 0], [0, 1, 0, 0]]


def price(svc, **options):
    terms = svc.bound(**options).error_terms
    return terms.prices["settings"] / len(terms.parts)


@pytest.mark.parametrize(
    ("svc", "grid", "n_unpriced", "n_paid"),
    [
        (PriorSVC(), {"C": [1, 2], "eta": [0, 1]}, 1, 1),
        (PriorSVC(), [{"C": [1, 2], "gamma": [0.1, 1]}, {"gamma": [1, 3]}], 1, 3),
        (PriorSVC(prior="learned"), {"random_state": [0, 1, 2], "C": [1, 2]}, 3, 3),
        (PriorSVC(prior=WEIGHTS[0], eta=1), {"prior": WEIGHTS}, 3, 3),
    ],
)
def test_a_grid(svc, grid, n_unpriced, n_paid):
    search = GridSearchCV(svc, grid, cv=2).fit(X, Y)
    winner = search.best_estimator_
    alone = svc.set_params(**search.best_params_).fit(X, Y)
    assert price(winner) - price(alone) == pytest.approx(math.log(n_unpriced))
    assert price(winner, n_candidates=1) == pytest.approx(math.log(n_paid))
    assert price(winner, n_candidates=50) == pytest.approx(math.log(50))


def test_steps_and_random_draws():
    grid = {"polynomialfeatures__degree": [1, 2], "priorsvc__gamma": loguniform(0.01, 1)}
    model = make_pipeline(PolynomialFeatures(), PriorSVC())
    winner = (
        RandomizedSearchCV(model, grid, n_iter=5, cv=2, random_state=0).fit(X, Y).best_estimator_
    )
    assert price(winner[-1], n_candidates=1) == pytest.approx(math.log(5))
    searched = price(winner[-1])
    assert searched - price(winner.fit(X, Y)[-1]) == pytest.approx(math.log(2))


@pytest.mark.parametrize("off", [None, "passthrough"])
def test_a_step_that_one_grid_switches_off_is_a_choice(off):
    model = make_pipeline(PolynomialFeatures(), PriorSVC())
    grids = [{"priorsvc__C": [1]}, {"polynomialfeatures": [off]}]
    winner = GridSearchCV(model, grids, cv=2).fit(X, Y).best_estimator_
    assert price(winner[-1]) - price(winner.fit(X, Y)[-1]) == pytest.approx(math.log(2))


class OwnSearch(GridSearchCV):
    pass


def test_an_unknown_search_over_steps_needs_its_count():
    model = make_pipeline(PolynomialFeatures(), PriorSVC())
    svm = OwnSearch(model, {"polynomialfeatures__degree": [1]}).fit(X, Y).best_estimator_[-1]
    with pytest.raises(ValueError, match="n_candidates"):
        svm.bound()
    assert price(svm, n_candidates=20) == pytest.approx(math.log(20))
    bare = OwnSearch(PriorSVC(), {"C": [1]}).fit(X, Y).best_estimator_
    assert bare.bound() == PriorSVC(C=1).fit(X, Y).bound()

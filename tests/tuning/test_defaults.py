"""The default grid, method and options."""

import math

import pandas as pd
import pytest
from samples import blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pbsvm import BoundSearch, PriorSVC

X, Y = blobs(300, spread=4)


def scaled(**params):
    return make_pipeline(StandardScaler(), PriorSVC(**params))


def test_the_all_rows_search_certifies_an_accurate_model_and_pays_for_its_grid(cancer):
    search = BoundSearch(scaled(), method="auto").fit(*cancer)
    cert, results = search.certificate_, pd.DataFrame(search.results_)
    assert (cert.method, cert.error_bound < 0.17, cert.n_errors < 15) == ("compression", True, True)
    references = results.filter(regex="param_.*(gamma|scaling|C)$").drop_duplicates()
    assert cert.error_terms.prices["settings"] == pytest.approx(math.log(len(references)))
    assert cert.error_terms.prices["method choice"] == pytest.approx(math.log(2))
    assert cert.gibbs_terms.method == "pac-bayes"
    assert search.best_estimator_[-1].bound() == cert
    assert search.best_estimator_[-1].bound(prior="crossfit").methods == ("pac-bayes",)
    assert not results.isna().any(axis=None)


@pytest.mark.parametrize(
    ("own", "options"),
    [
        ("expectation", {"prior": "auto"}),
        ("expectation", {"form": "tight"}),
        ("expectation", {"objective": "gibbs_bound"}),
        ("learned", {}),
    ],
)
def test_asking_for_a_part_of_pac_bayes_leaves_compression_out(own, options):
    search = BoundSearch(PriorSVC(prior=own), {"eta": [0]}, **options).fit(X, Y)
    assert search.certificate_.methods == ("pac-bayes",)


@pytest.mark.parametrize("prior", ["expectation", "learned"])
@pytest.mark.parametrize("chosen", [{"C": 7}, {"eta": 3}, {"C": 7, "eta": 0}], ids=str)
def test_the_default_grid_keeps_what_the_user_set(prior, chosen):
    results = BoundSearch(PriorSVC(prior=prior, **chosen)).fit(X[:60], Y[:60]).results_
    for name in ("C", "eta"):
        assert (
            set(results[name]) == {chosen[name]} if name in chosen else len(set(results[name])) > 1
        )


def test_a_search_that_is_left_to_choose_is_that_of_the_learned_prior(cancer):
    search, learned = (BoundSearch(m).fit(*cancer) for m in (None, scaled(prior="learned")))
    assert search.certificate_.error_terms == learned.certificate_.error_terms
    assert search.best_params_ == learned.best_params_ | {"priorsvc__prior": "learned"}
    assert search.best_estimator_[-1].bound() == search.certificate_
    assert search.best_estimator_[-1].bound(form="tight").form == "tight"


@pytest.mark.parametrize(
    ("own", "options"),
    [
        ({}, {"prior": "auto"}),
        ({}, {"method": "pac-bayes"}),
        ({}, {"param_grid": {"C": [1]}}),
        ({}, {"objective": "accuracy"}),
        ({"eta": 0}, {}),
        ({"multi_class": "ovo"}, {}),
    ],
)
def test_asking_for_anything_else_counts_all_the_rows(own, options):
    rows, y = blobs(90, classes=3, spread=4)
    search = BoundSearch(PriorSVC(gamma=0.2, **own), **options).fit(rows, y)
    assert search.best_estimator_.prior == "expectation"

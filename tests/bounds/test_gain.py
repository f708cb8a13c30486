"""A model against a previous one, on the same rows."""

import dataclasses
import json

import numpy as np
import oracle
import pandas as pd
import pytest
from samples import blobs
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression

from pbsvm import Certificate, CertifiedClassifier, PriorSVC, certify_predictions, holdout_bound
from pbsvm.bounds.gain import gain_bound

X, Y = blobs(500)
NEW = LogisticRegression().fit(*blobs(seed=1))
OLD = LogisticRegression().fit(*blobs(spread=0.1, seed=2))


def compared(n_gained, n_lost, **options):
    """Both models are also wrong on the last 20 rows."""
    rows = np.arange(500)
    previous = Y ^ ((rows < n_gained) | (rows >= 480))
    predicted = Y ^ (rows >= 480 - n_lost)
    return certify_predictions(Y, predicted, y_previous=previous, **options)


@pytest.mark.parametrize(
    ("n_gained", "n_lost", "expected"), [(30, 10, 0.010413809), (10, 12, -0.036289961)]
)
def test_the_reference_values(n_gained, n_lost, expected):
    cert = compared(n_gained, n_lost)
    assert cert.gain_bound == pytest.approx(expected, abs=1e-9)
    assert cert.error_bound == pytest.approx(oracle.clopper_pearson(20 + n_lost, 500, 0.005))
    assert Certificate.from_json(cert.to_json()) == cert
    assert all("previous model" in view for view in (str(cert), cert.to_html(), cert._repr_html_()))


def test_equal_answers_show_no_gain():
    assert compared(0, 0).gain_bound == pytest.approx(-oracle.clopper_pearson(0, 500, 0.0025))


@pytest.mark.parametrize("n_gained", range(17, 24))
def test_a_positive_bound_is_mcnemars_test(n_gained):
    p_value = binomtest(10, n_gained + 10, alternative="less").pvalue
    assert (compared(n_gained, 10).gain_bound > 0) == (p_value < 0.04)


@pytest.mark.parametrize("options", [{}, {"per_class": True, "subgroups": X[:, 3] > 0}], ids=len)
def test_models_and_their_columns_agree(options):
    cert = holdout_bound(NEW, X, Y, previous=OLD, **options)
    columns = certify_predictions(Y, NEW.predict(X), y_previous=OLD.predict(X), **options)
    assert (cert.gain_bound, cert.figures) == (columns.gain_bound, columns.figures)
    assert 0 < cert.gain_bound < NEW.score(X, Y) - OLD.score(X, Y)
    assert holdout_bound(NEW, X, Y).gain_bound is None


def test_a_group_of_copies_counts_as_one_row():
    twice = np.repeat(np.arange(500), 2)
    cert = holdout_bound(NEW, X[twice], Y[twice], groups=twice, previous=OLD)
    assert cert.gain_bound == holdout_bound(NEW, X, Y, previous=OLD).gain_bound
    assert Certificate.from_json(cert.to_json()) == cert


def test_a_router_keeps_its_own_figures_at_a_tenth_of_delta():
    router = CertifiedClassifier(NEW, prefit=True, coverage=0.7).fit(*blobs(seed=3))
    cert = holdout_bound(router, X, Y, previous=OLD)
    assert cert.gain_bound == holdout_bound(NEW, X, Y, previous=OLD).gain_bound
    alone = holdout_bound(router, X, Y, delta=0.005)
    assert cert.accepted_error_bound == pytest.approx(alone.accepted_error_bound)
    assert Certificate.from_json(cert.to_json()) == cert


def test_the_rows_must_be_new_to_the_previous_model_too():
    with pytest.raises(ValueError, match="fitted on"):
        holdout_bound(NEW, X, Y, previous=PriorSVC().fit(X, Y))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_score": X[:, 0], "coverage": 0.5}, "y_previous cannot be used with coverage"),
        ({"y_previous": Y[1:]}, "y_previous"),
        ({"y_previous": np.array(["a", "b"])[Y]}, "y_previous"),
        ({"y_previous": pd.Series(Y)[::-1]}, "order"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        certify_predictions(pd.Series(Y), Y, **{"y_previous": Y} | options)


def test_the_gain_cannot_be_edited():
    document = json.loads(compared(30, 10).to_json())
    edits = [{"gain_bound": 0.02}, {"gain_bound": None}, {"gain_terms": None}]
    edits += [{"gain_terms": {"n_gained": 31, "n_lost": 10}}]
    edits += [{"gain_bound": None, "gain_terms": None}]
    for edit in edits:
        with pytest.raises(ValueError, match="does not add up"):
            Certificate.from_json(json.dumps(document | edit))


@pytest.mark.parametrize("name", ["n_gained", "n_lost"])
def test_counts_that_the_errors_rule_out_are_refused_even_with_their_own_bound(name):
    cert = compared(30, 10)
    most = {"n_gained": cert.n_samples - cert.n_errors, "n_lost": cert.n_errors}
    terms = dataclasses.replace(cert.gain_terms, **{name: most[name] + 1})
    if name == "n_gained":
        terms = dataclasses.replace(terms, n_lost=0)
    bound = gain_bound(terms, cert.n_samples, cert.delta)
    with pytest.raises(ValueError, match="counts are impossible"):
        dataclasses.replace(cert, gain_terms=terms, gain_bound=bound).verify()

"""When a bound pays for a scaler, and when it refuses."""

import json

import numpy as np
import pandas as pd
import pytest
from samples import QUICK, blobs, figures
from scipy import sparse
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler, minmax_scale, scale
from sklearn.svm import SVC

from pbsvm import BoundSearch, Certificate, PriorSVC, compare, svc_bound

X, Y = blobs(240, spread=3)
X3, Y3 = blobs(240, classes=3, spread=3)
OLD = LogisticRegression().fit(*blobs(seed=1))


@pytest.mark.parametrize("options", [{}, {"prior": "auto", "method": "auto", "per_class": True}])
def test_scaling_by_hand_gets_the_larger_of_two_bounds(options):
    winners = set()
    for rows, y, params in (
        (scale(X), Y, {}),
        (minmax_scale(X), Y, {"kernel": "linear", "C": 100}),
        (scale(X3), Y3, {"kernel": "linear"}),
    ):
        model = PriorSVC(**params).fit(rows, y)
        cert = model.bound(**options)
        paid, ordinary = (model.bound(scaled=scaled, **options) for scaled in (True, False))
        assert figures(cert).tolist() == np.maximum(figures(paid), figures(ordinary)).tolist()
        assert paid.methods == ("pac-bayes",)
        assert "only a scaler" in cert.assumption_keys
        assert "fixed features" in ordinary.assumption_keys
        assert Certificate.from_json(cert.to_json()) == cert
        winners |= {terms.scaler is None for terms in cert.all_terms}
    assert winners == {True, False}


def test_an_svc_on_columns_scaled_by_hand():
    rows = scale(X)
    cert = svc_bound(SVC(gamma=0.25).fit(rows, Y), rows, Y)
    assert cert.error_terms.scaler
    assert "seem to have been scaled" in " ".join(cert.notes)


@pytest.mark.parametrize(
    ("params", "options", "cause"),
    [
        ({}, {"method": "compression"}, "compression bound"),
        ({"multi_class": "ovo"}, {}, "one-against-one"),
        ({"multi_class": "ovo"}, {"method": "auto"}, "one-against-one"),
        ({"prior": "learned"}, {}, "learned prior"),
        ({"prior": lambda rows: rows[:, :3]}, {}, "given prior"),
        ({"kernel": "poly"}, {}, "another kernel"),
        ({"kernel": lambda a, b: a @ b.T}, {}, "another kernel"),
    ],
)
def test_what_cannot_pay_is_refused(params, options, cause):
    pipeline = make_pipeline(StandardScaler(), PriorSVC(**params)).fit(X3, Y3)
    with pytest.raises(ValueError, match=rf"(?s)StandardScaler.*{cause}.*BoundSearch\(pipeline\)"):
        pipeline[-1].bound(**options)
    by_hand = PriorSVC(**params).fit(scale(X3), Y3)
    with pytest.raises(ValueError, match=rf"(?s){cause}.*make_pipeline.*scaled=False"):
        by_hand.bound(**options)
    assert by_hand.bound(scaled=False, **options).error_terms.scaler is None
    with pytest.raises(ValueError, match=cause):
        PriorSVC(**params).fit(X3, Y3).bound(scaled=True, **options)


def test_a_large_sparse_linear_fit_is_refused():
    rows = sparse.hstack([sparse.csr_array(X), sparse.csr_array((240, 150_000))]).tocsr()
    pipeline = make_pipeline(MaxAbsScaler(), PriorSVC(kernel="linear")).fit(rows, Y)
    with pytest.raises(ValueError, match="linear bound on sparse rows"):
        pipeline[-1].bound()


def test_a_vote_of_svc_is_sent_to_a_hold_out_alone():
    with pytest.raises(ValueError, match=r"CertifiedClassifier\(pipeline\)") as caught:
        svc_bound(make_pipeline(StandardScaler(), SVC()).fit(X3, Y3), X3, Y3)
    assert "BoundSearch" not in str(caught.value)


def test_a_fit_with_a_learned_prior_can_pay_under_another_prior():
    svc = make_pipeline(StandardScaler(), PriorSVC(prior="learned")).fit(X, Y)[-1]
    for prior in ("expectation", "crossfit"):
        assert svc.bound(prior=prior).error_terms.scaler


def test_searches_ask_for_the_raw_rows():
    frame = pd.DataFrame(minmax_scale(X)).add_prefix("x").assign(site=list("abc") * 80)
    search = BoundSearch(PriorSVC(), {"C": [1]})
    for call in (search.fit, compare):
        for rows in (scale(X), sparse.csr_array(scale(X)), frame):
            with pytest.raises(ValueError, match="seem to have been scaled.*the raw rows"):
                call(rows, Y)
    with pytest.raises(ValueError, match="the raw rows"):
        search.set_params(scaled=True).fit(X, Y)
    winner = search.set_params(scaled=False).fit(scale(X), Y).best_estimator_
    assert winner.bound().error_bound == search.certificate_.error_bound
    with pytest.raises(ValueError, match="search's winner"):
        winner.bound(scaled=True)
    rows, y = make_moons(60, noise=0.1, random_state=0)
    assert compare(scale(rows), y, scaled=False, **QUICK).best.error_bound < 0.5


@pytest.mark.parametrize("scaled", ["yes", None, 1])
def test_scaled_is_checked(scaled):
    with pytest.raises(ValueError, match='scaled must be "auto", True or False'):
        PriorSVC().fit(X, Y).bound(scaled=scaled)


@pytest.mark.parametrize(
    "change",
    [
        lambda terms: terms.update(scaler=None),
        lambda terms: terms["prices"].pop("scaler"),
        lambda terms: terms["scaler"].update(width_spread=500),
        lambda terms: terms["scaler"].update(n_named=-1),
        lambda terms: terms.update(intercept_scaling=0.2),
    ],
)
def test_verify_works_out_the_scalers_price(change):
    document = json.loads(PriorSVC().fit(X, Y).bound(scaled=True).to_json())
    for name in ("error_terms", "gibbs_terms"):
        change(document[name])
    with pytest.raises(ValueError, match="does not add up"):
        Certificate.from_json(json.dumps(document))

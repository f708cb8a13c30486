"""A chosen coverage and a given threshold, against the formulas worked by hand."""

import json

import numpy as np
import oracle
import pytest

from pbsvm import Certificate, certify_predictions

RANDOM = np.random.default_rng(0)
Y = np.arange(300) % 3
CONFIDENCE = RANDOM.permutation(300) / 300
# Of the 210 most confident answers, 8 are wrong.
IS_WRONG = np.isin(np.round(300 * CONFIDENCE), [*range(40), *range(100, 108)])
PREDICTED = (Y + IS_WRONG) % 3


def certified(scores=CONFIDENCE, **options):
    return certify_predictions(Y, PREDICTED, y_score=scores, **options)


@pytest.mark.parametrize("asked", [{"coverage": 0.7}, {"threshold": 0.299}], ids=str)
def test_the_reference_value(asked):
    cert = certified(**asked)
    assert (cert.acceptance_terms.n_accepted, cert.acceptance_terms.n_losses) == (210, 8)
    assert cert.accepted_error_bound == pytest.approx(0.069665295, abs=1e-9)
    assert cert.accepted_share_bound == pytest.approx(1 - oracle.at_any_threshold(90, 300, 0.005))
    assert cert.error_bound == pytest.approx(oracle.clopper_pearson(48, 300, 0.005))
    assert Certificate.from_json(cert.to_json()) == cert
    assert all("0.0697" in view for view in (str(cert), cert.to_html(), cert._repr_html_()))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_accepted_scores_have_no_say_in_the_threshold(dtype):
    scores = CONFIDENCE.astype(dtype)
    threshold = certified(scores, coverage=0.7).threshold
    assert dtype(threshold) == threshold
    assert np.sum(scores >= threshold) == 210
    raised = np.where(scores >= threshold, scores + 5, scores)
    assert certified(raised, coverage=0.7).threshold == threshold


def test_rows_that_tie_with_the_last_one_left_out_are_left_out():
    scores = np.floor(4 * CONFIDENCE)
    cert = certified(scores, coverage=0.7)
    assert cert.acceptance_terms.n_accepted == np.sum(scores >= cert.threshold) == 150
    assert cert.accepted_share_bound < 0.5


def test_the_last_digits_of_a_share_do_not_add_a_row():
    cert = certify_predictions(Y[:100], Y[:100], y_score=np.arange(100), coverage=0.07)
    assert cert.acceptance_terms.n_accepted == 7


def test_if_no_row_is_accepted_the_bound_is_1():
    cert = certified(np.ones(300), threshold=9)
    assert (cert.accepted_error_bound, cert.accepted_share_bound) == (1, 0)
    assert Certificate.from_json(cert.to_json()) == cert


@pytest.mark.parametrize("asked", [{"coverage": 0.7}, {"threshold": 0.299}], ids=str)
def test_no_number_of_the_guarantee_can_be_edited(asked):
    document = json.loads(certified(**asked).to_json())
    terms = document["acceptance_terms"]
    edits = [{name: 0.01} for name in ("accepted_error_bound", "accepted_share_bound", "threshold")]
    edits += [{"required_level": 0.9}, {"rule": "max_error"}, {"rule": None}]
    edits += [
        {"acceptance_terms": terms | {name: 7}} for name in ("n_accepted", "n_losses", "step")
    ]
    for edit in edits:
        with pytest.raises(ValueError, match="does not add up"):
            Certificate.from_json(json.dumps(document | edit))

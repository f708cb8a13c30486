"""A guarantee that is worth nothing says so first, with the likely cause."""

import numpy as np
import pytest

from pbsvm import certify_predictions

RANDOM = np.random.default_rng(0)
Y = np.arange(1000) % 2
NOISE = RANDOM.normal(size=1000)
PREDICTED = Y ^ (RANDOM.random(1000) < 0.3)
FEW = slice(20)

CASES = {
    "points the wrong way": {"y_true": Y, "y_score": NOISE - 2 * Y, "min_recall": 0.9},
    "the model, which does no better": {"y_true": Y, "y_score": NOISE, "min_recall": 0.9},
    "too few test positives": {"y_true": Y[:70], "y_score": (NOISE + Y)[:70], "min_recall": 0.9},
    "too few test rows": {"y_true": Y[FEW], "y_pred": Y[FEW] ^ (np.arange(20) < 7)},
    "too few test groups": {"y_true": Y, "y_pred": PREDICTED, "groups": np.arange(1000) // 100},
    "wrong answers have the higher confidence": {
        "y_true": Y,
        "y_pred": PREDICTED,
        "y_score": NOISE + 3 * (PREDICTED != Y),
        "coverage": 0.3,
    },
    "in other units": {"y_true": Y, "y_pred": PREDICTED, "y_score": NOISE, "threshold": 90},
}


@pytest.mark.filterwarnings("ignore:.*threshold")
@pytest.mark.parametrize("cause", CASES)
def test_the_cause_comes_before_the_figures(cause):
    cert = certify_predictions(**CASES[cause])
    for view in (str(cert), cert.to_html(), cert._repr_html_()):
        text = " ".join(view.split())
        assert cause in text
        assert text.index("likely cause") < text.index("% confidence")


def test_a_useful_guarantee_gets_no_diagnosis():
    certs = [
        certify_predictions(Y, PREDICTED),
        certify_predictions(Y, y_score=NOISE + 3 * Y, min_recall=0.9),
        certify_predictions(Y, PREDICTED, y_score=NOISE, coverage=0.5),
    ]
    assert not any("likely cause" in str(cert) for cert in certs)

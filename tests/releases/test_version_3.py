"""What the third release stored must open with equal figures. Never regenerate a fixture."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris
from stored import assert_opens_whole

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
X = load_iris().data[1::2]


def test_models_and_their_certificates():
    path = Path(__file__).parents[1] / "fixtures" / "models_v3.pickle.gz"
    stored = pickle.loads(gzip.decompress(path.read_bytes()))
    assert len(stored) == 6
    for model, scores, y, cert, text in stored.values():
        assert_opens_whole(cert, text)
        assert cert.matches(X, y, model)
        np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-9)

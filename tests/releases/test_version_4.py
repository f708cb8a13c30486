"""What the fourth release stored must open with equal figures. Never regenerate a fixture."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from stored import assert_holds

from pbsvm import Certificate

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(scope="module")
def stored():
    path = Path(__file__).parents[1] / "fixtures" / "models_v4.pickle.gz"
    return pickle.loads(gzip.decompress(path.read_bytes()))


def test_models_and_their_certificates(stored):
    assert len(stored["models"]) == 9
    for model, y, predicted, cert, text in stored["models"].values():
        fields = json.loads(text)
        assert fields["format_version"] == 4
        assert_holds(cert, fields)
        assert cert == Certificate.from_json(text)
        assert "<svg" in cert.to_html()
        if model is not None:
            np.testing.assert_array_equal(model.predict(stored["X"]), predicted)
            assert cert.matches(stored["X"], y, model)


def test_a_stored_threshold_still_accepts_the_rows_that_were_counted(stored):
    model, _, _, cert, _ = stored["models"]["accepted error"]
    accepted = model.accepts(stored["X"][model.holdout_])
    assert accepted.sum() == cert.acceptance_terms.n_accepted > 0

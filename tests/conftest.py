import os

import numpy as np
import pytest
from hypothesis import settings
from sklearn.datasets import load_breast_cancer

from pbsvm.data import seeds
from pbsvm.svm_bounds import spectrum

os.environ["MPLBACKEND"] = "Agg"
# The workers that pytest starts share few cores, so their idle BLAS threads must not spin.
os.environ |= {"OPENBLAS_THREAD_TIMEOUT": "4", "OMP_WAIT_POLICY": "passive"}
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cancer():
    """Roughly standardised, by powers of two that stand for units that are known in advance."""
    X, y = load_breast_cancer(return_X_y=True)
    units = np.exp2(np.rint(np.log2(X.std(axis=0))))
    return frozen(X / units - np.rint(X.mean(axis=0) / units)), frozen(y)


@pytest.fixture(scope="session")
def cancer_logs():
    X, y = load_breast_cancer(return_X_y=True)
    return frozen(np.log(X + 0.01)), frozen(y)


@pytest.fixture
def still_seed(monkeypatch):
    """The data have no say in the seed, so that a test can change rows and keep the split."""
    monkeypatch.setattr(seeds, "_hash_of", lambda sample: b"")


@pytest.fixture
def radius_of_format_5(monkeypatch):
    """The expectation prior measures no eigenvalue, as in the releases that stored such figures."""
    monkeypatch.setattr(spectrum, "top_eigenvalue", lambda space, seed: None)


def frozen(array):
    array.flags.writeable = False
    return array

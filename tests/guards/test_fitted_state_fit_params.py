import numpy as np
import pandas as pd
import pytest
from samples import blobs, noise
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from pbsvm import CertifiedClassifier

X, Y = blobs(400)
NEW = blobs(300, seed=1)


class Boosted(LogisticRegression):
    """Takes what gradient-boosting libraries take."""

    def fit(self, X, y, sample_weight=None, **extras):
        return super().fit(X, y, sample_weight)


class Booster:
    def predict(self, X):
        return X


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"init_model": LogisticRegression().fit(X, Y)}, "already fitted"),
        ({"init_model": Booster()}, "fitted model or a file"),
        ({"init_model": __file__}, "fitted model or a file"),
        ({"eval_set": [(X, Y)]}, "held-out rows"),
        ({"eval_set": {"valid": (X, Y)}}, "held-out rows"),
        ({"eval_set": [NEW, (pd.DataFrame(X[:200]), Y[:200])]}, "held-out rows"),
        ({"eval_set": (X[::-1].tolist(), Y[::-1].tolist())}, "held-out rows"),
        ({"eval_set": [(scale(X), Y)]}, "held-out rows"),
        ({"X_val": X[::-1], "y_val": Y[::-1]}, "held-out rows"),
        ({"sample_weight": np.ones(300)}, "each of the 400 rows"),
        ({"offsets": np.ones(300)}, "each of the 400 rows"),
    ],
)
def test_parameters_that_could_leak_are_refused(params, message):
    with pytest.raises(ValueError, match=message):
        CertifiedClassifier(Boosted()).fit(X, Y, **params)


def test_other_rows_are_accepted_and_named_in_the_assumptions():
    for params in ({"eval_set": [NEW]}, {"X_val": NEW[0], "y_val": NEW[1]}):
        cert = CertifiedClassifier(Boosted()).fit(X, Y, verbose=False, **params).certificate_
        assert str(sorted(params)) in cert.assumptions[-1]
    cert = CertifiedClassifier(Boosted()).fit(X, Y, sample_weight=1 + Y).certificate_
    assert "fit parameters" not in " ".join(cert.assumptions)


def test_groups_that_are_addressed_to_a_step_are_held_out_whole():
    groups = np.repeat(np.arange(80), 8)
    rows, y = (part[groups] for part in noise(80, 10))

    def model(cv):
        search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]}, cv=cv)
        return CertifiedClassifier(make_pipeline(StandardScaler(), search))

    certs = [model(GroupKFold(3)).fit(rows, y, gridsearchcv__groups=groups).certificate_]
    with config_context(enable_metadata_routing=True):
        aliased = GroupKFold(3).set_split_request(groups="patient")
        certs.append(model(aliased).fit(rows, y, patient=groups).certificate_)
    assert all(cert.unit == "group" and cert.error_bound > 0.5 for cert in certs)

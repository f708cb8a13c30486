"""A prior's scores must agree with its own `predict`."""

import numpy as np
import pytest
from samples import blobs
from sklearn.ensemble import StackingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import PriorSVC, adapt

NAMES = np.array(["ill", "well"])
OLD_X, OLD_Y = blobs(spread=1, seed=1)
X, Y = blobs(300, spread=1)
FAVOURS_THE_FIRST = make_scorer(fbeta_score, beta=3, pos_label="ill")


class Cautious(LogisticRegression):
    def predict(self, X):
        return self.classes_[(self.predict_proba(X)[:, 1] > 0.15).astype(int)]


def at(threshold, estimator=None, **params):
    return FixedThresholdClassifier(
        estimator or LogisticRegression(), threshold=threshold, **params
    )


MODELS = {
    "fixed": at(0.1),
    "first class": at(0.1, pos_label="ill"),
    "log-odds": at(-1.5, response_method="decision_function", pos_label="ill"),
    "svm": at(0.8, SVC()),
    "round a pipeline": at(0.2, make_pipeline(StandardScaler(), LogisticRegression())),
    "in a pipeline": make_pipeline(StandardScaler(), at(0.2)),
    "in a search": GridSearchCV(at(0.1), {"threshold": [0.1, 0.15]}, cv=2),
    "tuned": TunedThresholdClassifierCV(LogisticRegression(), scoring=FAVOURS_THE_FIRST, cv=2),
    "stacked": StackingClassifier([("a", LogisticRegression())], at(0.15), cv=2),
    "own rule": Cautious(),
}


@pytest.mark.parametrize("name", MODELS)
def test_with_no_correction_the_fit_predicts_as_its_prior_does(name):
    old = MODELS[name].fit(OLD_X, NAMES[OLD_Y])
    expected = old.predict(X)
    assert abs(np.mean(expected == "ill") - 0.5) > 0.15
    for new in (adapt(old, C=1e-9), PriorSVC(prior=FrozenEstimator(old), C=1e-9)):
        np.testing.assert_array_equal(new.fit(X[:40], NAMES[Y[:40]]).predict(X), expected)


def test_a_row_at_the_threshold_is_positive_as_in_scikit_learn():
    old = at(0.2, KNeighborsClassifier()).fit(OLD_X, OLD_Y)
    assert (old.predict_proba(X)[:, 1] == 0.2).any()
    np.testing.assert_array_equal(adapt(old)[-1].prior.predict(X), old.predict(X))

"""Thresholds, labels and steps that could be misread work, or are refused by their cause."""

import pickle

import numpy as np
import pandas as pd
import pytest
from samples import blobs
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer
from stored import read

from pbsvm import (
    BoundSearch,
    CertifiedClassifier,
    PriorSVC,
    certify_predictions,
    compare,
    holdout_bound,
)

X, Y = blobs(400, spread=3)


@pytest.mark.parametrize("names", [["fraud", "ok"], [1, 2]])
def test_a_threshold_needs_to_know_its_class(names):
    y = np.array(names)[1 - Y]
    scores = X[:, 1] - X[:, 0]
    with pytest.raises(ValueError, match="threshold needs pos_label"):
        certify_predictions(y, y_score=scores, threshold=0)
    cert = certify_predictions(y, y_score=scores, threshold=0, pos_label=names[0])
    assert cert.n_errors == np.sum((scores >= 0) != Y)


@pytest.mark.parametrize("rule", ["min_recall", "min_precision"])
def test_the_rows_that_chose_a_threshold_are_not_new_to_the_inner_model(rule):
    model = CertifiedClassifier(LogisticRegression(), **{rule: 0.7}).fit(X, Y)
    test = X[model.holdout_], Y[model.holdout_]
    for inner in (model.estimator_, pickle.loads(pickle.dumps(model.estimator_))):
        with pytest.raises(ValueError, match="training rows"):
            holdout_bound(inner, *test)
    assert holdout_bound(model.estimator_.estimator_, *test).n_samples == 100
    assert holdout_bound(model.estimator_, *blobs(spread=3, seed=1)).n_samples == 200


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_nor_to_that_of_a_stored_model():
    stored = read("models_v5.pickle.gz")
    model, y, *_ = stored["wrappers"]["precision"]
    with pytest.raises(ValueError, match="training rows"):
        holdout_bound(model.estimator_, stored["X"][model.holdout_], y[model.holdout_])


def test_columns_that_differ_by_a_space():
    frame = pd.DataFrame(X, columns=["a b", "a_b", "c", "d"])
    model = LogisticRegression().fit(frame[:200], Y[:200])
    assert holdout_bound(model, frame[200:], Y[200:]).error_bound < 0.1


@pytest.mark.parametrize("y", [np.column_stack([Y, Y]), [{0, 1}] * 400, pd.Series([[0, 1]] * 400)])
@pytest.mark.parametrize("model", [PriorSVC(), BoundSearch(), CertifiedClassifier()], ids=str)
def test_several_labels_for_each_row(model, y):
    with pytest.raises(ValueError, match="several labels for each row"):
        model.fit(X, y)


class DropsRows(LogisticRegression):
    def predict(self, X):
        return super().predict(X[X[:, 0] < 3])


def test_a_model_that_drops_rows():
    with pytest.raises(ValueError, match="answers for 100 rows, as it does if a step drops rows"):
        CertifiedClassifier(DropsRows()).fit(X, Y)


class CountEncoder(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.counts_ = X["town"].value_counts()
        return self

    def transform(self, X):
        return X.assign(town=X["town"].map(self.counts_))


@pytest.mark.parametrize("later", [Normalizer(), FunctionTransformer()], ids=str)
def test_an_encoder_that_meets_a_category_which_the_reserved_rows_lack(later):
    frame = pd.DataFrame({"size": X[:, 0], "town": [f"town {i % 50}" for i in range(400)]})
    with pytest.raises(ValueError, match="(?s)NaN.*30 reserved rows"):
        BoundSearch(make_pipeline(CountEncoder(), later, PriorSVC()), {}).fit(frame, Y)


def test_compare_with_the_estimator_first():
    with pytest.raises(ValueError, match=r"compare\(X, y, estimator=pipeline\)"):
        compare(make_pipeline(PriorSVC()), X, Y)

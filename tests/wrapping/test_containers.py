"""Steps that treat each row alone are passed once, and nothing that is certified changes."""

import numpy as np
import pandas as pd
import pytest
from samples import blobs
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, scale

from pbsvm import CertifiedClassifier, holdout_bound

ROWS, Y = blobs(400, spread=3)
FRAME = pd.DataFrame(ROWS).add_prefix("x").assign(site=np.resize(["a", "b", "c"], 400))


class OwnPipeline(Pipeline):
    """A subclass may do anything, so it is always asked as a whole."""


def steps():
    columns = make_column_transformer((OneHotEncoder(), ["site"]), remainder=StandardScaler())
    return [("columns", columns), ("skipped", "passthrough"), ("last", LogisticRegression())]


@pytest.mark.parametrize("groups", [None, np.arange(400) // 2])
@pytest.mark.parametrize("rule", [{}, {"min_recall": 0.7}, {"max_error": 0.2}])
def test_the_certificate_is_that_of_the_whole_pipeline(rule, groups):
    quick, whole = (
        CertifiedClassifier(kind(steps()), **rule).fit(FRAME, Y, groups=groups)
        for kind in (Pipeline, OwnPipeline)
    )
    for name in ("error_bound", "predictions_hash", "threshold", "auc"):
        assert getattr(quick.certificate_, name) == getattr(whole.certificate_, name)
    assert quick.certificate_.matches(FRAME, Y, quick)


def test_each_row_goes_through_the_fitted_steps_once(monkeypatch):
    sizes = []
    transform = OneHotEncoder.transform

    def counting(self, X):
        sizes.append(len(X))
        return transform(self, X)

    monkeypatch.setattr(OneHotEncoder, "transform", counting)
    CertifiedClassifier(Pipeline(steps())).fit(FRAME, Y)
    assert sizes == [300, 400]  # The first call is part of the fit.


def test_a_replaced_method_is_not_passed_over():
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(*blobs(400, spread=3, seed=1))
    model.predict = lambda X: np.zeros(len(X), int)
    assert holdout_bound(model, ROWS, Y).error_bound > 0.4
    del model.predict
    model[0].transform = scale
    with pytest.raises(ValueError, match="depends on the other rows"):
        holdout_bound(model, ROWS, Y)

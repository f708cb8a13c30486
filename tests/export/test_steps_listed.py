"""Each step that the docs list exports and agrees on awkward rows, and no other does."""

import numpy as np
import pytest
from agreement import assert_agrees_or_gives_nan, awkward_rows, documented, exported
from samples import blobs
from sklearn import decomposition, feature_selection, preprocessing
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline, make_union
from sklearn.random_projection import GaussianRandomProjection
from sklearn.tree import DecisionTreeClassifier

from pbsvm import CertifiedClassifier, PriorSVC, to_onnx
from pbsvm.export.steps import STEPS

X, Y = blobs()
X = np.abs(X).round(1)
NEW = np.abs(blobs(seed=1)[0] * 2).round(2)
NUMERIC_STEPS = [
    preprocessing.StandardScaler(),
    preprocessing.RobustScaler(unit_variance=True),
    preprocessing.RobustScaler(with_centering=False, with_scaling=False),
    preprocessing.MinMaxScaler(),
    preprocessing.MinMaxScaler((-1, 2), clip=True),
    preprocessing.MaxAbsScaler(),
    preprocessing.Normalizer(),
    preprocessing.Normalizer(norm="l1"),
    preprocessing.Binarizer(threshold=1),
    preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
    SimpleImputer(),
    MissingIndicator(features="all"),
    TfidfTransformer(),
    feature_selection.SelectKBest(k=2),
    feature_selection.SelectPercentile(percentile=50),
    feature_selection.SelectFromModel(LogisticRegression()),
    feature_selection.RFE(LogisticRegression()),
    feature_selection.RFECV(LogisticRegression(), cv=2),
    feature_selection.VarianceThreshold(0.5),
    decomposition.PCA(2, whiten=True),
    decomposition.IncrementalPCA(2),
    decomposition.KernelPCA(2),
    decomposition.KernelPCA(2, kernel="rbf"),
    decomposition.TruncatedSVD(2, random_state=0),
    GaussianRandomProjection(3, random_state=0),
    NeighborhoodComponentsAnalysis(2, random_state=0),
]


def test_the_docs_list_exactly_the_steps_that_export_and_each_is_tried():
    names = {kind.__name__ for kind in STEPS}
    assert documented("Steps") == names
    tried = {type(step).__name__ for step in NUMERIC_STEPS}
    assert names - tried == {"CountVectorizer", "TfidfVectorizer"}  # These are in test_texts.py.


@pytest.mark.parametrize("step", NUMERIC_STEPS, ids=lambda step: type(step).__name__)
@pytest.mark.parametrize("last", [PriorSVC(), DecisionTreeClassifier(random_state=0)], ids=str)
def test_a_listed_step_agrees_on_awkward_rows(step, last):
    if isinstance(step, MissingIndicator):
        step = make_union(step, SimpleImputer())
    model = CertifiedClassifier(make_pipeline(clone(step), clone(last))).fit(X, Y)
    run = exported(model, X[:3])
    assert not assert_agrees_or_gives_nan(model, run, NEW).any()
    assert_agrees_or_gives_nan(model, run, awkward_rows(X))
    if isinstance(last, PriorSVC):
        scores = run(NEW)["scores"].ravel()
        np.testing.assert_allclose(scores, model.decision_function(NEW), rtol=0, atol=1e-12)


class OwnScaler(preprocessing.StandardScaler):
    pass


@pytest.mark.parametrize(
    "step", [preprocessing.QuantileTransformer(n_quantiles=9), KNNImputer(), OwnScaler()], ids=str
)
def test_another_step_is_refused_by_name(step):
    model = make_pipeline(step, PriorSVC()).fit(X, Y)
    with pytest.raises(ValueError, match=f"convert {type(step).__name__}: .*pickle.*MinMaxScaler"):
        to_onnx(model, X)

"""What bound() and svc_bound make of the steps before an SVM."""

import pickle

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from samples import blobs, figures, noise
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.kernel_approximation import RBFSampler
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import SVC

from pbsvm import BoundSearch, CertifiedClassifier, PriorSVC, svc_bound

X, Y = blobs(120)
OTHER = blobs(120, seed=1)[0]


class Doubled(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.is_fitted_ = True
        return self

    def transform(self, X):
        return 2 * X


class Centred:
    """It is no scikit-learn estimator, and names what it learns without an underscore."""

    def fit(self, X, y=None):
        self.centre = X.mean(axis=0)
        return self

    def transform(self, X):
        return X - self.centre


class Unreadable(Doubled):
    def transform(self, X):
        if len(X) < 100:
            raise RuntimeError("Too few rows.")
        return 2 * X


class OwnScaler(pre.StandardScaler):
    pass


class LearnsIntoAParameter(TransformerMixin, BaseEstimator):
    def __init__(self, centre=None):
        self.centre = centre

    fit = Centred.fit
    transform = Centred.transform


class InheritsTheTags(pre.FunctionTransformer):
    fit = Centred.fit
    transform = Centred.transform


class Slotted(TransformerMixin, BaseEstimator):
    __slots__ = ("centre",)
    fit = Centred.fit
    transform = Centred.transform


def without_large(rows):
    return np.where(rows > 3, np.nan, rows)


def both_bounds(steps, make=make_pipeline):
    """Calls that certify a PriorSVC and an SVC behind the steps."""
    ours = make(*clone(steps, safe=False), PriorSVC()).fit(X, Y)
    theirs = make(*clone(steps, safe=False), SVC()).fit(X, Y)
    return ours[-1].bound, lambda **options: svc_bound(theirs, X, Y, **options)


@pytest.mark.parametrize(
    "steps",
    [
        [pre.StandardScaler()],
        [pre.RobustScaler(quantile_range=(10, 90))],
        [pre.MinMaxScaler((0, 5)), "passthrough"],
        [pre.PolynomialFeatures(), pre.MaxAbsScaler(), pre.StandardScaler()],
        [make_pipeline(pre.FunctionTransformer(np.tanh), pre.StandardScaler(with_std=False))],
        [make_column_transformer((pre.RobustScaler(), [0]), (PCA(), []), remainder="passthrough")],
        [make_union(pre.StandardScaler(), pre.Normalizer())],
        [pre.StandardScaler(), make_column_transformer(("passthrough", [0, 1]))],
    ],
)
def test_a_column_scaler_is_paid_for(steps):
    for bound in both_bounds(steps):
        cert = bound()
        assert cert.error_terms.scaler
        assert "only a scaler" in cert.assumption_keys
        assert "fixed features" not in cert.assumption_keys
        assert f"penalty of {cert.error_terms.prices['scaler']:.1f} nats" in " ".join(
            str(cert).split()
        )
        with pytest.raises(ValueError, match="scaled=False states that no scaler saw these rows"):
            bound(scaled=False)


@pytest.mark.parametrize(
    "steps",
    [
        ["passthrough"],
        [pre.Normalizer()],
        [pre.FunctionTransformer(np.tanh), pre.PolynomialFeatures(include_bias=False)],
        [FrozenEstimator(pre.StandardScaler().fit(OTHER)), FrozenEstimator(PCA(2).fit(OTHER))],
        [GaussianRandomProjection(3, random_state=0), RBFSampler(random_state=0)],
        [SimpleImputer(strategy="constant"), Doubled()],
        [pre.Binarizer(), pre.OneHotEncoder(categories=[[0, 1]] * 4, sparse_output=False)],
    ],
)
def test_steps_that_learn_nothing_and_frozen_ones_pass(steps):
    features = make_pipeline(*steps).fit_transform(X)
    groups = np.arange(len(Y))
    ours, theirs = (figures(bound(groups=groups)) for bound in both_bounds(steps))
    np.testing.assert_allclose(ours, figures(PriorSVC().fit(features, Y).bound(groups=groups)))
    bare = svc_bound(SVC().fit(features, Y), features, Y, groups=groups)
    np.testing.assert_allclose(theirs, figures(bare))


@pytest.mark.parametrize(
    ("steps", "name"),
    [
        ([LinearDiscriminantAnalysis()], "LinearDiscriminantAnalysis"),
        ([SelectKBest(k=2), pre.StandardScaler()], "SelectKBest"),
        ([pre.StandardScaler(), PCA(2)], "PCA"),
        ([pre.StandardScaler(), pre.Normalizer()], "Normalizer comes after"),
        ([pre.MinMaxScaler(clip=True)], "MinMaxScaler .* clips"),
        ([make_column_transformer((pre.StandardScaler(), [0]), (PCA(1), [1, 2]))], "PCA"),
        ([make_union(pre.StandardScaler(), make_pipeline(Doubled(), PCA(1)))], "PCA"),
        ([SimpleImputer(missing_values=0)], "SimpleImputer"),
        ([SimpleImputer(copy=False)], "SimpleImputer"),
        ([pre.FunctionTransformer(without_large), SimpleImputer()], "SimpleImputer .* filled"),
        ([make_union(make_pipeline(pre.FunctionTransformer(without_large), KNNImputer()))], "KNN"),
        ([pre.Binarizer(), pre.OneHotEncoder(sparse_output=False)], "OneHotEncoder"),
        ([RBFSampler(gamma="scale", random_state=0)], "RBFSampler"),
        ([OwnScaler()], "OwnScaler"),
        ([Centred()], "Centred"),
        ([LearnsIntoAParameter()], "LearnsIntoAParameter holds state"),
        ([InheritsTheTags()], "InheritsTheTags holds state"),
        ([Slotted()], "Slotted holds state"),
        ([make_column_transformer(("passthrough", lambda X: X.std(axis=0) > 1.2))], "picked"),
    ],
)
def test_any_other_step_that_learned_is_refused_by_name(steps, name):
    for bound in both_bounds(steps):
        for scaled in ("auto", True, False):
            with pytest.raises(ValueError, match=rf"(?s){name}.*CertifiedClassifier\(pipeline\)"):
                bound(scaled=scaled)


@pytest.mark.parametrize(
    "steps",
    [
        [SimpleImputer(), pre.StandardScaler()],
        [pre.StandardScaler(), KNNImputer()],
        [make_column_transformer((make_pipeline(SimpleImputer(), pre.StandardScaler()), slice(4)))],
    ],
)
def test_an_imputer_with_nothing_to_fill_is_as_if_absent(steps):
    for bound, plain in zip(both_bounds(steps), both_bounds([pre.StandardScaler()]), strict=True):
        np.testing.assert_allclose(figures(bound()), figures(plain()))


def test_only_the_columns_that_an_imputer_reads_must_be_complete():
    rows = np.column_stack([X, without_large(X[:, 0])])
    for columns, has_bound in (([0, 1], True), ([0, 4], False)):
        pipeline = make_pipeline(make_column_transformer((SimpleImputer(), columns)), PriorSVC())
        svm = pipeline.fit(rows, Y)[-1]
        if has_bound:
            assert svm.bound().error_bound == PriorSVC().fit(X[:, :2], Y).bound().error_bound
        else:
            with pytest.raises(ValueError, match=r"(?s)filled their.*CertifiedClassifier\(pipe"):
                svm.bound()


@pytest.mark.parametrize("function", [pre.scale, lambda rows: rows / rows.max()])
@pytest.mark.parametrize("wrapped", [lambda step: step, make_union, FrozenEstimator])
def test_a_step_that_depends_on_its_batch_is_refused(function, wrapped):
    for bound in both_bounds([wrapped(pre.FunctionTransformer(function).fit(OTHER))]):
        with pytest.raises(ValueError, match="(?s)other rows in a batch.*StandardScaler"):
            bound()


def test_columns_may_be_picked_by_their_type():
    steps = make_column_transformer(("passthrough", make_column_selector(dtype_include=float)))
    svm = make_pipeline(steps, PriorSVC()).fit(pd.DataFrame(X).add_prefix("c"), Y)[-1]
    assert svm.bound() == PriorSVC().fit(X, Y).bound()


def test_a_resampler_is_refused_and_no_search_is_offered():
    for bound in both_bounds([SMOTE(), pre.StandardScaler()], make_resampling_pipeline):
        with pytest.raises(ValueError, match="SMOTE resampled") as caught:
            bound()
        assert "BoundSearch" not in str(caught.value)


def test_the_lines_in_a_refusal_work():
    rows, labels = noise(150, 120)
    pipeline = make_pipeline(LinearDiscriminantAnalysis(), PriorSVC()).fit(rows, labels)
    with pytest.raises(ValueError, match="LinearDiscriminantAnalysis") as caught:
        pipeline[-1].bound()
    lines = [line for line in str(caught.value).splitlines() if line.startswith("    ")]
    names = {"pipeline": pipeline, "X": rows, "y": labels}
    names |= {"BoundSearch": BoundSearch, "CertifiedClassifier": CertifiedClassifier}
    with pytest.warns(UserWarning, match="guessing"):
        bounds = [eval(line, names).error_bound for line in lines]
    assert len(bounds) == 2
    assert min(bounds) > 0.5


def test_fit_and_predict_ignore_the_steps():
    pipeline = make_pipeline(Unreadable(), PriorSVC()).fit(X, Y)
    bare = PriorSVC().fit(2 * X, Y)
    np.testing.assert_array_equal(pipeline[-1].dual_coef_, bare.dual_coef_)
    with pytest.raises(ValueError, match="Unreadable may have learned"):
        pipeline[-1].bound()
    assert cross_val_score(make_pipeline(PCA(3), PriorSVC()), X, Y).min() > 0.6


def test_the_steps_are_seen_through_searches_caches_and_nested_pipelines(tmp_path):
    def scaled(*steps, **options):
        return make_pipeline(pre.RobustScaler(quantile_range=(5, 95)), *steps, **options)

    search = GridSearchCV(scaled(PriorSVC()), {"priorsvc__C": [1]}, n_jobs=2).fit(X, Y)
    svms = [
        search.best_estimator_[-1],
        scaled(GridSearchCV(PriorSVC(), {"C": [1]})).fit(X, Y)[-1].best_estimator_,
        scaled(make_pipeline("passthrough", PriorSVC())).fit(X, Y)[-1][-1],
        scaled(PriorSVC(), memory=str(tmp_path)).fit(pd.DataFrame(X), Y)[-1],
        pickle.loads(pickle.dumps(search.best_estimator_[-1])),
    ]
    expected = PriorSVC().fit(search.best_estimator_[0].transform(X), Y).bound(scaled=True)
    for svm in svms:
        np.testing.assert_allclose(figures(svm.bound()), figures(expected))


def test_a_refit_outside_the_pipeline_forgets_its_steps():
    svc = make_pipeline(PCA(2), PriorSVC()).fit(X, Y)[-1]
    assert svc.fit(X, Y).bound() == PriorSVC().fit(X, Y).bound()

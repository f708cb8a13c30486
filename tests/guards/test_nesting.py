"""Pipelines, searches and other wrappers around a model with a certificate."""

import joblib
import numpy as np
import pytest
from imblearn.ensemble import BalancedBaggingClassifier
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from samples import blobs
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    RandomizedSearchCV,
    cross_validate,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.utils import parallel

from pbsvm import BoundSearch, CertifiedClassifier, PriorSVC
from pbsvm.wrapping.parts import parts_of

X, Y = blobs(160, spread=4)
POOL = blobs(seed=1, spread=4)[0]
HELD_OUT = CertifiedClassifier(GaussianNB())
SEARCH = BoundSearch(PriorSVC(), {})
pytestmark = pytest.mark.filterwarnings("ignore:The search's winner")


@pytest.mark.parametrize("inner", [HELD_OUT, SEARCH], ids=["held out", "search"])
@pytest.mark.parametrize("step", [StandardScaler(), PCA(2), RandomOverSampler()], ids=repr)
def test_a_step_that_learns_in_front_is_refused_with_the_nesting_that_works(step, inner):
    name = type(step).__name__
    model = clone(make_resampling_pipeline(step, inner))
    with pytest.raises(ValueError, match=rf"(?s){name}.*\(make_pipeline\({name}\(...\), "):
        model.fit(X, Y)
    assert not hasattr(model[-1], "classes_")


@pytest.mark.parametrize("inner", [HELD_OUT, SEARCH], ids=["held out", "search"])
def test_steps_that_learn_nothing_pass(inner):
    steps = [FrozenEstimator(PCA(3).fit(POOL)), Normalizer()]
    cert = clone(make_pipeline(*steps, inner)).fit(X, Y)[-1].certificate_
    assert cert == clone(inner).fit(make_pipeline(*steps).fit_transform(X), Y).certificate_


@pytest.mark.parametrize("inner", [HELD_OUT, SEARCH], ids=["held out", "search"])
@pytest.mark.parametrize("kind", [GridSearchCV, RandomizedSearchCV])
@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.filterwarnings("ignore:The total space of parameters")
def test_a_search_around_is_refused(kind, inner, n_jobs):
    search = kind(inner, {"random_state": [0, 1]}, cv=2, n_jobs=n_jobs)
    with pytest.raises(ValueError, match=f"(?s){kind.__name__} picks its winner.*search inside"):
        search.fit(X, Y)


@pytest.mark.parametrize("inner", [HELD_OUT, SEARCH], ids=["held out", "search"])
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_cross_validation_runs_and_leaves_no_void_certificate(inner, n_jobs):
    def fitted(model):
        found = cross_validate(model, X, Y, cv=2, n_jobs=n_jobs, return_estimator=True)
        assert found["test_score"].min() > 0.9
        return found["estimator"][0]

    assert fitted(inner).certificate_.error_bound < 1
    behind_scaler = fitted(make_pipeline(StandardScaler(), inner))[-1]
    in_search = fitted(GridSearchCV(inner, {"random_state": [0]}, cv=2)).best_estimator_
    for model, cause in ((behind_scaler, "StandardScaler"), (in_search, "GridSearchCV")):
        with pytest.raises(AttributeError, match=cause):
            _ = model.certificate_
        if inner is SEARCH:
            with pytest.raises(ValueError, match=cause):
                model.best_estimator_.bound()
    assert behind_scaler.fit(X, Y).certificate_.error_bound < 1


def test_an_outer_certified_classifier_covers_whatever_is_inside():
    model = CertifiedClassifier(make_pipeline(StandardScaler(), SEARCH)).fit(X, Y)
    assert model.certificate_.error_bound < 0.2
    assert not hasattr(model.estimator_[-1], "certificate_")


def test_unlabelled_rows_must_go_through_the_steps():
    model = clone(make_pipeline(Normalizer(), HELD_OUT))
    with pytest.raises(ValueError, match="X_unlabeled does not go through the steps"):
        model.fit(X, Y, certifiedclassifier__X_unlabeled=POOL)
    with config_context(enable_metadata_routing=True):
        model[-1].set_fit_request(X_unlabeled=True)
        model.set_params(transform_input=["X_unlabeled"]).fit(X, Y, X_unlabeled=POOL)
    inside = CertifiedClassifier(make_pipeline(Normalizer(), GaussianNB()))
    inside.fit(Normalizer().transform(X), Y, X_unlabeled=Normalizer().transform(POOL))
    assert np.isclose(model[-1].certificate_.error_bound, inside.certificate_.error_bound)


def first_inner(model):
    return next(part for part, _ in parts_of(model) if hasattr(part, "_fit_state"))


LINEAR = PriorSVC(kernel="linear")
UNLISTED = {
    "RFE": lambda inner: RFE(
        inner, importance_getter=lambda fit: -np.arange(fit.n_features_in_) + 9
    ),
    "BaggingClassifier": lambda inner: BaggingClassifier(inner, 2),
    "OneVsOneClassifier": OneVsOneClassifier,
    "OutputCodeClassifier": lambda inner: OutputCodeClassifier(inner, code_size=9, random_state=0),
    "CalibratedClassifierCV": CalibratedClassifierCV,
    "StackingClassifier": lambda inner: StackingClassifier([("a", GaussianNB())], inner),
    "BalancedBaggingClassifier": lambda inner: BalancedBaggingClassifier(inner, 2),
    "OwnWrapper": type("OwnWrapper", (OneVsRestClassifier,), {}),
}
HARMLESS = [
    OneVsRestClassifier,
    lambda inner: VotingClassifier([("a", inner)]),
    lambda inner: StackingClassifier([("a", inner)], cv=2),
    lambda inner: CalibratedClassifierCV(inner, ensemble=False),
    lambda inner: FixedThresholdClassifier(inner),
]


@pytest.mark.parametrize("name", UNLISTED)
def test_a_wrapper_that_is_not_listed_gets_no_certificate(name):
    model = UNLISTED[name](LINEAR).fit(X, Y)
    assert model.score(X, Y) > 0.9
    with pytest.raises(ValueError, match=rf"(?s){name} may pick.*CertifiedClassifier\(model\)"):
        first_inner(model).bound()
    assert CertifiedClassifier(model).fit(X, Y).certificate_.error_bound < 0.2
    for inner in (CertifiedClassifier(LINEAR), SEARCH):
        with pytest.raises(ValueError, match=f"{name} may pick"):
            UNLISTED[name](inner).fit(X, Y)


def test_guessed_labels_get_no_certificate():
    with pytest.raises(ValueError, match="SelfTrainingClassifier may pick"):
        SelfTrainingClassifier(HELD_OUT).fit(X, np.where(np.arange(160) < 90, Y, -1))


@pytest.mark.parametrize("wrapper", HARMLESS)
def test_a_listed_wrapper_changes_nothing_and_hides_no_step(wrapper):
    assert first_inner(wrapper(LINEAR).fit(X, Y)).bound() == clone(LINEAR).fit(X, Y).bound()
    with pytest.raises(ValueError, match="PCA learned"):
        first_inner(make_pipeline(PCA(), wrapper(LINEAR)).fit(X, Y)).bound()


def test_each_label_gets_a_certified_model_of_its_own():
    labels = np.column_stack([Y, X[:, 2] > 0])
    for wrapper in (MultiOutputClassifier, OneVsRestClassifier):
        for model, y in zip(wrapper(HELD_OUT).fit(X, labels).estimators_, labels.T, strict=True):
            assert model.certificate_ == clone(HELD_OUT).fit(X, y).certificate_
    with pytest.raises(ValueError, match="several labels for each row.*OneVsRestClassifier"):
        clone(HELD_OUT).fit(X, labels)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_a_wrappers_workers_get_no_certificate_and_a_users_own_do(backend):
    with joblib.parallel_config(backend):
        model = make_pipeline(PCA(), OneVsRestClassifier(LINEAR, n_jobs=2)).fit(X, Y)
        with pytest.raises(ValueError, match="worker.*n_jobs=None"):
            first_inner(model).bound()
        with pytest.raises(ValueError, match="worker.*n_jobs=None"):
            VotingClassifier([("a", HELD_OUT)], n_jobs=2).fit(X, Y)
        for kind in (joblib, parallel):
            (svm,) = kind.Parallel(2)([kind.delayed(clone(LINEAR).fit)(X, Y)])
            assert svm.bound() == clone(LINEAR).fit(X, Y).bound()


class AddsScore(TransformerMixin, BaseEstimator):
    """It has what a search has, and fits a certified model on these rows or on others."""

    estimator = refit = True

    def __init__(self, rows=None):
        self.rows = rows

    def fit(self, X, y):
        self.model_ = clone(HELD_OUT).fit(*self.rows or (X, y))
        return self

    def transform(self, X):
        return np.column_stack([X, self.model_.predict(X)])


def test_a_users_own_step_is_a_call_by_hand_unless_it_is_given_these_rows():
    other = blobs(160, spread=4, seed=1)
    for steps in ([AddsScore()], [PCA(), AddsScore(other)]):
        pipeline = make_pipeline(*steps, StandardScaler(), GaussianNB()).fit(X, Y)
        assert pipeline[-3].model_.certificate_.error_bound < 0.2
    with pytest.raises(ValueError, match="PCA learned"):
        make_pipeline(PCA(), AddsScore(), GaussianNB()).fit(X, Y)


@pytest.mark.parametrize("inner", [HELD_OUT, SEARCH], ids=["held out", "search"])
def test_a_step_that_depends_on_its_batch_is_refused(inner):
    with pytest.raises(ValueError, match="(?s)other rows in a batch.*StandardScaler"):
        make_pipeline(FunctionTransformer(lambda rows: rows - rows.min(axis=0)), inner).fit(X, Y)

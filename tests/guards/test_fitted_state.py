"""Steps and kernels that were fitted before they reached us."""

from functools import partial

import numpy as np
import pytest
from samples import blobs
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

from pbsvm import BoundSearch, PriorSVC, compare
from pbsvm.plotting import BoundCurveDisplay

X, Y = blobs(spread=3)

SELECTOR = SelectKBest(k=2).fit(X, Y)


def select(rows, selector):
    return selector.transform(rows)


@pytest.mark.parametrize(
    "step",
    [
        FunctionTransformer(SELECTOR.transform),
        FunctionTransformer(lambda rows: SELECTOR.transform(rows)),
        FunctionTransformer((lambda held: lambda rows: held.transform(rows))(SELECTOR)),
        FunctionTransformer(partial(select, selector=SELECTOR)),
        FunctionTransformer(lambda rows, f: f(rows), kw_args={"f": SELECTOR.transform}),
        make_pipeline(StandardScaler(), FunctionTransformer(SELECTOR.transform)),
    ],
)
def test_fitted_state_in_a_step_is_refused(step):
    model = make_pipeline(step, PriorSVC())
    for call in (BoundSearch(model).fit, partial(compare, estimator=model)):
        with pytest.raises(ValueError, match="SelectKBest that is frozen or already fitted"):
            call(X, Y)


def test_fitted_state_in_a_kernel_is_refused_and_stateless_functions_are_not():
    with pytest.raises(ValueError, match="kernel function.*already fitted"):
        BoundSearch(PriorSVC(kernel=lambda *AB: rbf_kernel(*map(SELECTOR.transform, AB)))).fit(X, Y)
    for step in (FunctionTransformer(Normalizer().transform), StandardScaler().fit(X)):
        search = BoundSearch(make_pipeline(step, PriorSVC()), {}).fit(X, Y)
        assert search.certificate_.matches(X, Y, search)


def test_the_curve_refuses_a_fitted_pipeline_and_keeps_a_searchs_delta():
    with pytest.raises(ValueError, match="LinearDiscriminantAnalysis learned"):
        BoundCurveDisplay.from_estimator(
            make_pipeline(LinearDiscriminantAnalysis(), PriorSVC()).fit(X, Y)
        )
    fixed = make_pipeline(FunctionTransformer(np.tanh), PriorSVC()).fit(X, Y)
    assert BoundCurveDisplay.from_estimator(fixed).bound.min() < 1
    search = BoundSearch(make_pipeline(StandardScaler(), PriorSVC()), {}, delta=1e-4).fit(X, Y)
    expected = search.best_estimator_[-1].bound(1e-4, "zero").error_bound
    display = BoundCurveDisplay.from_estimator(search, prior="zero")
    assert display.bound.min() == pytest.approx(expected, rel=1e-4)


class SetsAttributesWhenMade(SelectKBest):
    def __init__(self, k=2):
        super().__init__(k=k)
        self.est_ = PriorSVC()


def test_attributes_that_every_new_estimator_has_are_not_fitted_state():
    step = SetsAttributesWhenMade()
    assert BoundSearch(make_pipeline(step, PriorSVC()), {}).fit(X, Y).certificate_.error_bound < 1
    with pytest.raises(ValueError, match="SetsAttributesWhenMade that is frozen or already"):
        BoundSearch(make_pipeline(FunctionTransformer(step.fit(X, Y).transform), PriorSVC())).fit(
            X, Y
        )

"""svc_bound as a baseline that is like for like."""

import math

import numpy as np
import pandas as pd
import pytest
from samples import blobs, figures
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC

from pbsvm import PriorSVC, svc_bound

X, Y = blobs(200, spread=3)


def test_a_search_over_a_pipeline_is_certified_from_the_raw_rows():
    frame = pd.DataFrame(X, columns=list("abcd"))
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [0.1, 1]})
    cert = svc_bound(search.fit(frame, Y), frame, Y)
    scaler, svc = search.best_estimator_
    by_hand = svc_bound(svc, scaler.transform(frame), Y, scaled=True)
    assert figures(cert).tolist() == figures(by_hand).tolist()
    assert cert.matches(frame, Y, search)
    assert cert.feature_names == tuple("abcd")
    assert cert.settings["transformers"] == ["StandardScaler()"]
    with pytest.raises(ValueError, match="does not reproduce"):
        svc_bound(search, frame + 1, Y)


def test_a_search_over_the_steps_pays_for_them():
    grid = {"polynomialfeatures__degree": [1, 2], "svc__C": [0.1, 1, 10]}
    search = GridSearchCV(make_pipeline(PolynomialFeatures(), SVC(gamma=0.1)), grid).fit(X, Y)
    tuned, fixed = (svc_bound(m, X, Y).error_terms.prices for m in (search, search.best_estimator_))
    assert tuned["settings"] - fixed["settings"] == pytest.approx(math.log(2))


def test_a_model_that_is_not_its_steps_and_its_svc_is_refused():
    class Contrary(Pipeline):
        def predict(self, X):
            return 1 - super().predict(X)

    with pytest.raises(ValueError, match="Contrary.predict is not the rule"):
        svc_bound(Contrary([("svc", SVC())]).fit(X, Y), X, Y)
    by_batch = FunctionTransformer(lambda rows: rows - rows.mean(axis=0))
    with pytest.raises(ValueError, match="depends on the other rows"):
        svc_bound(make_pipeline(by_batch, SVC()).fit(X, Y), X, Y)


def test_models_with_no_fitted_svc():
    with pytest.raises(NotFittedError):
        svc_bound(GridSearchCV(SVC(), {"C": [1]}), X, Y)
    with pytest.raises(NotFittedError):
        svc_bound(make_pipeline(StandardScaler(), SVC()), X, Y)
    with pytest.raises(ValueError, match="refit=True"):
        svc_bound(GridSearchCV(SVC(), {"C": [1]}, refit=False).fit(X, Y), X, Y)
    with pytest.raises(TypeError, match="A PriorSVC has its own bound"):
        svc_bound(make_pipeline(StandardScaler(), PriorSVC()).fit(X, Y), X, Y)


@pytest.mark.parametrize("prior", ["zero", "expectation", "anchored"])
def test_the_intercepts_scale_is_the_best_of_four_at_a_price(prior):
    svc = SVC(gamma=0.25).fit(X, Y)
    cert = svc_bound(svc, X, Y, prior=prior, n_candidates=1)
    rivals = []
    for scaling in (0.1, 0.3, 1, 3):
        twin = PriorSVC(eta=0, gamma=0.25, intercept_scaling=scaling).fit(X, Y)
        twin.support_ = svc.support_
        twin.dual_coef_ = svc.dual_coef_
        twin.intercept_ = svc.intercept_
        rivals.append(figures(twin.bound(prior=prior, n_candidates=4)))
    np.testing.assert_allclose(figures(cert), np.min(rivals, axis=0), rtol=1e-9)
    assert svc_bound(svc, X, Y, form="published").error_terms.intercept_scaling is None


def test_the_default_is_mcallesters_bound():
    X, y = blobs()
    svc = SVC().fit(X, y)
    assert svc_bound(svc, X, y) == svc_bound(svc, X, y, prior="zero")
    for options in ({"scales": [1, 4]}, {"tau": 2}):
        assert svc_bound(svc, X, y, **options).prior == "expectation"


def test_a_refusal_cites_no_option_that_an_svc_lacks():
    X, y = blobs(classes=3)
    with pytest.raises(ValueError, match="vote among 3 classes") as caught:
        svc_bound(make_pipeline(StandardScaler(), SVC()).fit(X, y), X, y)
    assert "ovo" not in str(caught.value)

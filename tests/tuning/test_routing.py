"""Sample weights under metadata routing."""

import numpy as np
import pytest
from samples import blobs
from sklearn import config_context
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pbsvm import BoundSearch, PriorSVC

X, Y = blobs(300, spread=4)


def test_routing_follows_the_classifiers_request():
    weights = 1.0 + 9 * Y

    def coefficients(request="unset", **params):
        svc = (
            PriorSVC() if request == "unset" else PriorSVC().set_fit_request(sample_weight=request)
        )
        search = BoundSearch(make_pipeline(StandardScaler(), svc), {})
        return search.fit(X, Y, **params).best_estimator_[-1].dual_coef_.tobytes()

    plain, weighted = coefficients(), coefficients(sample_weight=weights)
    with config_context(enable_metadata_routing=True):
        assert coefficients(False, sample_weight=weights) == plain != weighted
        assert coefficients(True, sample_weight=weights) == weighted
        assert coefficients("w", w=weights) == coefficients(sample_weight=weights) == weighted
        with pytest.raises(TypeError, match="unexpected"):
            coefficients(True, w=weights)
        inner = BoundSearch(PriorSVC(eta=0).set_fit_request(sample_weight=True), {})
        params = {"sample_weight": weights, "groups": np.arange(300) // 2}
        search = inner.set_score_request(sample_weight=False)
        fitted = cross_validate(search, X, Y, params=params, cv=2, return_estimator=True)[
            "estimator"
        ]
        assert fitted[0].best_estimator_.dual_coef_.max() > 1
        assert fitted[0].certificate_.unit == "group"

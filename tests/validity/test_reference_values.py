"""Values from an independent primal solution in an explicit feature space."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import pairwise_kernels

from pbsvm import PriorSVC

SETUPS = {
    "A": {"kernel": "rbf", "gamma": 0.1, "fit_intercept": False},
    "B": {"kernel": "poly", "degree": 2, "gamma": 1 / 30, "coef0": 1, "intercept_scaling": 1},
}
SCALES = [0, 4, 8, 16, 32]
BOUNDS = [
    ({"form": "published", "prior": "zero"}, "gibbs_bound", 0.187670, 0.468769),
    ({"form": "published", "scales": [8]}, "gibbs_bound", 0.182643, 0.494129),
    ({"form": "published", "scales": SCALES}, "gibbs_bound", 0.186167, 0.473239),
    ({"form": "published", "scales": [8], "tau": 2}, "gibbs_bound", 0.188310, 0.476959),
    ({"scales": SCALES}, "gibbs_bound", 0.176162, 0.468907),
    ({"scales": SCALES}, "error_bound", 0.340605, 0.908096),
]
FITS = {"A": (25.557787, 4.830610, -1.502393), "B": (86.013526, 4.368774, -6.244696)}


@pytest.fixture(scope="module", params=[(n, s) for n in SETUPS for s in ("dual", "cvxpy")], ids=str)
def fitted(request, cancer_logs):
    name, solver = request.param
    return name, PriorSVC(C=0.3, eta=4, tol=1e-8, solver=solver, **SETUPS[name]).fit(*cancer_logs)


def test_objective_norm_and_decision_value(fitted, cancer_logs):
    (name, clf), (X, y) = fitted, cancer_logs
    setup = SETUPS[name]
    K = pairwise_kernels(X, metric=setup["kernel"], filter_params=True, **setup) + (name == "B")
    signs, w, scores = 2 * y - 1, clf.dual_coef_[0], clf.decision_function(X)
    shifted = w - 4 * signs / len(y)
    objective = shifted @ K @ shifted / 2 + 0.3 * np.maximum(0, 1 - signs * scores).sum()
    assert (objective, np.sqrt(w @ K @ w), scores[0]) == pytest.approx(FITS[name], rel=1e-6)
    assert 0 <= clf.duality_gap_ < 1e-6


@pytest.mark.parametrize(("options", "figure", "a", "b"), BOUNDS)
@pytest.mark.usefixtures("radius_of_format_5")
def test_bounds(fitted, options, figure, a, b):
    name, clf = fitted
    cert = clf.bound(n_candidates=1, **options)
    assert getattr(cert, figure) == pytest.approx(a if name == "A" else b, rel=1e-5)
    if cert.form == "published":
        assert cert.error_bound == pytest.approx(min(1, 2 * cert.gibbs_bound))

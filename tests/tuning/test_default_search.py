"""What the default model is tuned for."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV

from pbsvm import CertifiedClassifier

X, Y = make_classification(400, 5, weights=[0.8], class_sep=1.5, random_state=0)


@pytest.mark.parametrize("names", [["no", "yes"], [1, 0]])
def test_the_shared_search_finds_scikit_learns_areas(names):
    y = np.array(names)[Y]
    model = CertifiedClassifier(min_recall=0.5, pos_label=names[1]).fit(X, y)
    search = clone(model.estimator_.estimator_).set_params(estimator__priorsvc__tol=1e-7)
    search.param_grid = {"priorsvc__C": [1, 10], "priorsvc__gamma": [0.1, 1]}
    peer = GridSearchCV(search.estimator, search.param_grid, cv=search.cv, scoring="roc_auc")
    found, expected = (one.fit(X, y).cv_results_ for one in (search, peer))
    np.testing.assert_allclose(found["split0_test_score"], expected["split0_test_score"], atol=1e-9)
    np.testing.assert_allclose(found["mean_test_score"], expected["mean_test_score"], atol=1e-9)
    assert search.score(X, y) == pytest.approx(peer.score(X, y))


@pytest.mark.parametrize("rule", ["min_recall", "min_precision", "max_error"])
def test_only_a_threshold_between_the_classes_asks_for_balanced_weights(rule):
    model = CertifiedClassifier(**{rule: 0.5}).fit(X, Y, groups=np.arange(400) // 2)
    is_balanced = "class_weight='balanced'" in model.certificate_.settings["estimator"]
    assert is_balanced == (rule != "max_error")

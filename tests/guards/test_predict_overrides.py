import numpy as np
import pandas as pd
import pytest
from samples import blobs, figures
from sklearn.svm import SVC

from pbsvm import BoundSearch, CertifiedClassifier, PriorSVC, svc_bound

X, Y = blobs(spread=3)
ROUTES = {
    SVC: lambda kind, X, y: svc_bound(kind().fit(X, y), X, y),
    PriorSVC: lambda kind, X, y: kind().fit(X, y).bound(),
    BoundSearch: lambda kind, X, y: kind(PriorSVC(), {}).fit(X, y).certificate_,
    CertifiedClassifier: lambda kind, X, y: kind(PriorSVC()).fit(X, y).certificate_,
}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("base", ROUTES, ids=lambda base: base.__name__)
@pytest.mark.filterwarnings("error:X does not have valid feature names")
def test_another_rule_is_refused_and_the_same_rule_is_not(base, classes):
    class Cautious(base):
        def predict(self, X):
            return np.where(np.asarray(X)[:, 2] > 1, 0, super().predict(X))

    class Logged(base):
        def predict(self, X):
            return super().predict(X)

    rows, y = blobs(classes=classes, spread=3)
    rows, route = pd.DataFrame(rows, columns=list("abcd")), ROUTES[base]
    with pytest.raises(ValueError, match="Cautious.predict is not the rule"):
        route(Cautious, rows, y)
    np.testing.assert_array_equal(figures(route(Logged, rows, y)), figures(route(base, rows, y)))


def test_a_rule_that_differs_only_on_new_rows_is_refused():
    svc = SVC().fit(X, Y)
    svc.predict = lambda rows: np.where(np.isin(rows[:, 0], X[:, 0]), SVC.predict(svc, rows), 0)
    with pytest.raises(ValueError, match="not the rule"):
        svc_bound(svc, X, Y)


def test_a_subclass_with_a_kernel_function_is_asked_about_its_own_rows_only():
    class Same(PriorSVC):
        pass

    class Flipped(PriorSVC):
        def predict(self, X):
            return 1 - super().predict(X)

    def look_up(first, second):
        return X[first[:, 0].astype(int)] @ X[second[:, 0].astype(int)].T

    # A point beyond these row numbers would be out of the table's range.
    numbers = np.arange(len(Y))[:, None]
    plain, same, flipped = (
        kind(kernel=look_up).fit(numbers, Y) for kind in (PriorSVC, Same, Flipped)
    )
    assert same.bound().error_bound == plain.bound().error_bound
    with pytest.raises(ValueError, match="Flipped.predict is not the rule"):
        flipped.bound()

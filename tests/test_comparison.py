import numpy as np
import pandas as pd
import pytest
from samples import blobs
from scipy import sparse
from sklearn.svm import SVC

from pbsvm import PriorSVC, compare

X, Y = blobs(2300, spread=3)
TRAIN, TEST = (X[:300], Y[:300]), {"X_test": X[300:], "y_test": Y[300:]}


@pytest.fixture(scope="module")
def table():
    return compare(*TRAIN, random_state=0, **TEST)


def test_every_method_has_a_true_row(table):
    frame = pd.DataFrame(table)
    priors = [table.certificates[method].prior for method in frame["method"]]
    assert priors == ["zero", "zero", "expectation", "crossfit", "learned", "holdout"]
    assert frame["n_train"].tolist() == [300] * 5 + [150]
    assert (frame["test_error"] < frame["error_bound"]).all()
    assert (frame["fit_time"] > 0).all()
    assert isinstance(table.estimators[table[0].method][-1], SVC)
    for row in table:
        assert table.certificates[row.method].verify()
        assert row.test_error == pytest.approx(
            1 - table.estimators[row.method].score(X[300:], Y[300:])
        )


def test_it_says_whether_picking_the_best_is_valid(table):
    shared = compare(*TRAIN, random_state=0, share_delta=True)
    assert all("Each row holds alone" in text for text in (str(table), table._repr_html_()))
    assert "hold together" in str(shared)
    assert ("test error" in str(table), "test error" in str(shared)) == (True, False)
    assert sum(cert.delta for cert in shared.certificates.values()) == pytest.approx(0.05)
    assert all(a.error_bound < b.error_bound for a, b in zip(table, shared, strict=True))


@pytest.mark.parametrize(
    ("rows", "labels", "estimator"),
    [
        (*blobs(90, classes=3), None),
        (X[:13], ["no"] * 10 + ["yes"] * 3, None),
        (X[:13], [0] * 12 + [1], None),
        (sparse.csr_array(X[:60]), Y[:60], None),
        (X[:60], Y[:60], PriorSVC(kernel="linear")),
    ],
)
def test_other_kinds_of_data(rows, labels, estimator):
    bounds = np.array([row.error_bound for row in compare(rows, labels, estimator=estimator)])
    assert len(bounds) == 6
    assert np.all((bounds > 0) & (bounds <= 1))


def test_bad_arguments():
    for column in (["a", "b"], [1.0, np.nan]):
        with pytest.raises(ValueError, match="Pipeline that encodes and imputes"):
            compare(pd.DataFrame({"column": column * 20}), Y[:40])
    with pytest.raises(ValueError, match="both X_test and y_test"):
        compare(*TRAIN, X_test=X)
    with pytest.raises(ValueError, match="as a function"):
        compare(*TRAIN, estimator=PriorSVC(kernel="precomputed"))

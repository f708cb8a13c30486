import numpy as np
import pandas as pd
import pytest
from samples import QUICK, blobs
from scipy import sparse
from sklearn.kernel_approximation import RBFSampler
from sklearn.pipeline import make_pipeline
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
    by_prior = ["zero", "zero", "expectation", "crossfit", "anchored", "learned"]
    assert priors == [*by_prior, None, "learned", "auto", None, None]
    n_learned = 300 - table[5].n_counted
    assert frame["n_train"].tolist() == [*[300] * 5, n_learned, 300, n_learned, 300, 150, 225]
    assert (frame["test_error"] < frame["error_bound"]).all()
    assert (frame["fit_time"] > 0).all()
    assert isinstance(table.estimators[table[0].method][-1], SVC)
    for row in table:
        assert row.test_error == pytest.approx(
            1 - table.estimators[row.method].score(X[300:], Y[300:])
        )


def test_the_published_form_is_the_papers():
    certs = compare(*TRAIN, form="published", **QUICK).certificates
    for name in ("SVC, zero prior", "PriorSVC, expectation prior"):
        assert certs[name].form == "published"
        assert certs[name].error_bound == pytest.approx(min(1, 2 * certs[name].gibbs_bound))
    assert certs["BoundSearch, accuracy"].form == "tight"


def test_it_says_whether_picking_the_best_is_valid():
    table, shared = compare(*TRAIN, **QUICK, **TEST), compare(*TRAIN, **QUICK, share_delta=True)
    assert all("Each row holds alone" in text for text in (str(table), table._repr_html_()))
    assert "hold together" in str(shared)
    assert ("test error" in str(table), "test error" in str(shared)) == (True, False)
    assert sum(cert.delta for cert in shared.certificates.values()) == pytest.approx(0.05)
    assert all(a.error_bound < b.error_bound for a, b in zip(table, shared, strict=True))


@pytest.mark.parametrize(
    ("rows", "labels", "estimator"),
    [
        (*blobs(90, classes=3), PriorSVC(gamma=0.2, multi_class="ovo")),
        (X[:13], ["no"] * 10 + ["yes"] * 3, QUICK["estimator"]),
        (sparse.csr_array(X[:13]), [0] * 12 + [1], None),
        (X[:60], Y[:60], PriorSVC(kernel="linear")),
    ],
)
def test_other_kinds_of_data(rows, labels, estimator):
    bounds = np.array([row.error_bound for row in compare(rows, labels, estimator=estimator)])
    assert len(bounds) == 11
    assert np.all((bounds > 0) & (bounds <= 1))


def test_bad_arguments():
    with pytest.raises(ValueError, match="both X_test and y_test"):
        compare(*TRAIN, X_test=X)
    with pytest.raises(ValueError, match="as a function"):
        compare(*TRAIN, estimator=PriorSVC(kernel="precomputed"))


def test_remarks_name_their_methods():
    rows, y = blobs(120, classes=4, spread=0.5)
    every_fit_is_constant = PriorSVC(gamma=1e-9, intercept_scaling=1)
    text = " ".join(str(compare(rows, y == 0, estimator=every_fit_is_constant)).split())
    assert "PriorSVC, zero prior; " in text
    assert ": predict() gives the same class" in text


def test_a_seed_makes_every_row_repeatable():
    model = make_pipeline(
        RBFSampler(n_components=3), PriorSVC(kernel="linear", intercept_scaling=1)
    )
    first, second = (compare(X[:90], Y[:90], estimator=model, random_state=0) for _ in range(2))
    assert first.certificates == second.certificates


def test_sparse_rows_that_svc_would_refuse():
    rows = sparse.csr_array(X[:60])
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    frame = pd.DataFrame(X[:60]).astype(pd.SparseDtype(float, 0))
    first, second = (compare(r, Y[:60], X_test=r, y_test=Y[:60], **QUICK) for r in (rows, frame))
    assert [row.test_error for row in first] == [row.test_error for row in second]

"""for_prediction."""

import pickle

import numpy as np
import pytest
from samples import blobs
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from pbsvm import BoundSearch, CertifiedClassifier, PriorSVC, adapt, for_prediction, to_onnx
from pbsvm.wrapping.parts import parts_of, pos_label_of

(X, Y), NEW = blobs(400, 3, features=20, spread=4), blobs(300, 3, features=20, seed=1)[0]


def rows_in(model):
    stored = pickle.dumps(model)
    return sum(row[-1].tobytes() in stored for row in X)


def assert_same(copy, model, new):
    for rows in (new, new[:1]):
        assert copy.decision_function(rows).tobytes() == model.decision_function(rows).tobytes()


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "prior", ["expectation", "learned", np.eye(3, 20)], ids=["e", "l", "given"]
)
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_only_the_support_vectors_stay(kernel, prior, convert):
    model = PriorSVC(kernel=kernel, prior=prior, eta=float(not isinstance(prior, str)))
    cert = model.fit(convert(X), Y).bound()
    copy = pickle.loads(pickle.dumps(for_prediction(model)))
    assert_same(copy, model, convert(NEW))
    assert rows_in(copy) == (0 if kernel == "linear" else len(model.support_))
    assert model.bound() == cert
    with pytest.raises(ValueError, match="for_prediction"):
        copy.bound()
    assert_same(for_prediction(copy), model, convert(NEW))


def test_a_precomputed_matrix_goes():
    model = PriorSVC(kernel="precomputed", eta=0).fit(rbf_kernel(X), Y)
    assert_same(for_prediction(model), model, rbf_kernel(NEW, X))
    assert len(pickle.dumps(for_prediction(model))) < 30_000


def test_wrappers_keep_their_certificate_and_nothing_that_grows_with_the_rows():
    def models(n):
        (X, y), linear = (
            blobs(n, features=20),
            make_pipeline(StandardScaler(), PriorSVC(kernel="linear")),
        )
        search = GridSearchCV(linear, {"priorsvc__C": [0.1]}, cv=2)
        yield BoundSearch(linear, {}, prior="expectation").fit(X, y)
        yield CertifiedClassifier(search).fit(X, y, groups=np.arange(n) // 2)
        yield CertifiedClassifier(search).fit(X, y, X_unlabeled=NEW)
        yield CertifiedClassifier(linear, min_recall=0.5).fit(X, y)
        yield adapt(linear.fit(X, y)).fit(*blobs(50, features=20, seed=2))

    for small, model in zip(models(200), models(2000), strict=True):
        copy = for_prediction(model)
        assert_same(copy, model, NEW)
        assert getattr(copy, "certificate_", None) == getattr(model, "certificate_", None)
        assert len(pickle.dumps(copy)) < len(pickle.dumps(for_prediction(small))) + 300


@pytest.mark.parametrize("model", [PriorSVC(), SVC().fit(X, Y)], ids=str)
def test_it_needs_a_fitted_prior_svc(model):
    with pytest.raises(ValueError, match="needs a fitted PriorSVC"):
        for_prediction(model)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "first", [LinearSVC(), PriorSVC(kernel="linear"), PriorSVC(kernel="linear", prior=None)]
)
def test_a_chain_of_linear_corrections_ships_as_one_matrix(first, n_classes):
    def rows(seed):
        return blobs(60, n_classes, features=400, spread=4, seed=seed)

    new = rows(9)[0]
    if getattr(first, "prior", "") is None:
        first = clone(first).set_params(prior=dict(enumerate(np.eye(n_classes, 400))))
    model = first.fit(*rows(0))
    expected = model.decision_function(new)
    for seed in range(1, 4):
        model = adapt(model, eta=0.9).fit(*rows(seed))
        expected = 0.9 * expected + (new @ model[-1].coef_.T + model[-1].intercept_).squeeze()
    np.testing.assert_allclose(model.decision_function(new), expected, atol=1e-9)
    wrappers = [CertifiedClassifier(adapt(model, multi_class="ovo")), BoundSearch(adapt(model), {})]
    if n_classes == 2:
        screening = CertifiedClassifier(adapt(model), min_recall=0.5, pos_label=0).fit(*rows(5))
        wrappers.append(adapt(screening))
    matrix_bytes = model[-1].coef_.nbytes
    for whole in (model, *(wrapper.fit(*rows(4)) for wrapper in wrappers)):
        copy = for_prediction(whole)
        assert_same(copy, whole, new)
        assert sum(getattr(part, "nbytes", 0) >= 8 * 400 for part, _ in parts_of(copy)) == 1
        assert pos_label_of(copy) == pos_label_of(whole)
        tables = to_onnx(whole, new).graph.initializer
        assert sum(table.ByteSize() for table in tables) < matrix_bytes + 1000

"""adapt, and every route to a certificate from there."""

import pickle

import numpy as np
import pandas as pd
import pytest
from samples import blobs
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

from pbsvm import BoundSearch, CertifiedClassifier, PriorSVC, adapt, compare, holdout_bound
from pbsvm.plotting import BoundCurveDisplay
from pbsvm.reports.statements import GIVEN_PRIOR


def frame(seed, n=120):
    X, y = blobs(n, spread=3, seed=seed)
    return pd.DataFrame(X, columns=[*"abcd"]).assign(site=np.resize([*"xyz"], n)), np.array(
        ["no", "yes"]
    )[y]


def texts(seed, n=120):
    X, y = blobs(n, features=8, spread=3, seed=seed)
    return [" ".join(f"w{j}x{round(v * 2)}" for j, v in enumerate(row)) for row in X], y


def arrays(seed, n=120):
    return blobs(n, spread=3, seed=seed)


def scaled(last):
    return make_pipeline(StandardScaler(), last)


ENCODE = make_column_transformer((OneHotEncoder(), ["site"]), remainder=StandardScaler())
OLD_MODELS = {
    "bare": (SVC(), arrays),
    "frames": (make_pipeline(ENCODE, LogisticRegression()), frame),
    "texts": (make_pipeline(TfidfVectorizer(), LinearSVC()), texts),
    "search": (GridSearchCV(scaled(SVC()), {"svc__C": [1, 2]}, cv=2), arrays),
    "BoundSearch": (BoundSearch(scaled(PriorSVC()), {}), arrays),
    "threshold": (CertifiedClassifier(scaled(LogisticRegression()), min_recall=0.6), arrays),
}


@pytest.mark.parametrize("name", OLD_MODELS)
def test_adapting_and_every_route(name):
    old, data = OLD_MODELS[name]
    (X, y), test, before = data(1), data(2), pickle.dumps(old.fit(*data(0)))
    unmoved = adapt(old, C=1e-12).fit(X, y)
    np.testing.assert_array_equal(unmoved.predict(test[0]), old.predict(test[0]))
    model = pickle.loads(pickle.dumps(adapt(old).fit(X, y)))
    # A model with a threshold keeps its operating point, and so its lower accuracy.
    assert adapt(model).fit(*data(3)).score(*test) > min(0.8, old.score(*test) - 0.02)
    search = GridSearchCV(adapt(old), {"priorsvc__eta": [0.5, 1]}, cv=2)
    bound_search = BoundSearch(adapt(old), {"priorsvc__C": [0.01, 1]}).fit(X, y)
    assert not bound_search.reserved_.any()
    for cert in (
        model[-1].bound(method="auto"),
        holdout_bound(model, *test),
        bound_search.certificate_,
        CertifiedClassifier(search).fit(X, y, groups=np.arange(120) // 2).certificate_,
        CertifiedClassifier(adapt(old)).fit(X, y, X_unlabeled=test[0]).certificate_,
    ):
        assert cert.assumptions.count(GIVEN_PRIOR.text) == 1
    assert pickle.dumps(old) == before


def test_default_searches_compare_and_the_curve():
    model, (X, y) = adapt(scaled(SVC()).fit(*arrays(0))), arrays(1)
    assert BoundSearch(model, objective="accuracy").fit(X, y).score(*arrays(2)) > 0.9
    table = compare(X, y, estimator=model)
    assert all(GIVEN_PRIOR.text in cert.assumptions for cert in table.certificates.values())
    curve = BoundCurveDisplay.from_estimator(model.fit(X, y))
    assert curve.bound.min() == model[-1].bound().error_bound


def test_wrappers_keep_a_class_that_only_the_old_model_knows():
    old, (X, y) = SVC().fit(*blobs(classes=3, spread=4, seed=1)), blobs(90, classes=3, spread=4)
    for model in (CertifiedClassifier(adapt(old), per_class=True), BoundSearch(adapt(old), {})):
        model.fit(X[y != 1], y[y != 1])
        np.testing.assert_array_equal(model.decision_function(X).argmax(axis=1), model.predict(X))
        assert model.score(X[y == 1], y[y == 1]) > 0.7


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("params", [{}, {"C": 1000}, {"kernel": "poly", "degree": 2, "coef0": 1}])
def test_an_svms_kernel_is_kept_with_the_gamma_of_its_own_rows(params, n_classes):
    X, y = blobs(200, n_classes)
    svc = adapt(SVC(**params).fit(7 * X, y))[-1]
    assert svc.gamma == pytest.approx(1 / (4 * (7 * X).var()), rel=5e-3)
    assert (svc.kernel, svc.degree) == (params.get("kernel", "rbf"), params.get("degree", 3))
    assert adapt(SVC().fit(X, y), gamma=2)[-1].gamma == 2


@pytest.mark.parametrize(
    "old",
    [scaled(SVC()), KNeighborsClassifier(), CertifiedClassifier(scaled(RandomForestClassifier(5)))],
    ids=["SVC", "neighbours", "certified forest"],
)
def test_a_prior_that_has_seen_the_rows_is_fitted_but_never_certified(old):
    X, y = blobs(300, spread=1)
    model, rows = adapt(old.fit(X, y)), (X[:150], y[:150])
    routes = [
        lambda: CertifiedClassifier(model).fit(*rows),
        lambda: BoundSearch(model, {}).fit(*rows),
        lambda: holdout_bound(model.fit(*blobs(seed=1)), *rows),
    ]
    if not isinstance(
        old, CertifiedClassifier
    ):  # Its record is of rows that the last step never sees.
        routes.append(model.fit(*rows)[-1].bound)
    for route in routes[::-1]:
        with pytest.raises(ValueError, match="training rows"):
            route()


def test_a_prior_that_is_no_fixed_function_of_one_row_is_never_certified():
    X, y = arrays(0)
    with pytest.raises(ValueError, match="other rows in its batch"):
        PriorSVC(prior=lambda Z: Z[:, 1] - Z[:, 1].mean()).fit(X, y).bound()
    with pytest.raises(ValueError, match="precomputed"):
        PriorSVC(kernel="precomputed", prior=2.0 * y - 1).fit(rbf_kernel(X), y).bound()


@pytest.mark.parametrize("old", [SVC(), scaled(SVC()), np.ones(4), "svc"], ids=str)
def test_adapt_needs_a_fitted_classifier(old):
    with pytest.raises(ValueError, match="fitted classifier"):
        adapt(old)


@pytest.mark.parametrize(
    "old",
    [
        CertifiedClassifier(LogisticRegression(), min_recall=0.6, pos_label=0),
        CertifiedClassifier(scaled(SVC()), pos_label=0),
        BoundSearch(PriorSVC(), {}, pos_label=0),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.3, pos_label=0),
    ],
)
def test_the_positive_class_is_kept_on_every_route(old):
    X, y = arrays(2)
    once = adapt(old.fit(*arrays(0))).fit(*arrays(1))
    for new in (adapt(old), adapt(once), PriorSVC(prior=old)):
        certs = [
            CertifiedClassifier(new, min_recall=0.5).fit(X, y).certificate_,
            BoundSearch(new, {}).fit(X, y).certificate_,
            holdout_bound(new.fit(X, y), *arrays(3)),
            (new if isinstance(new, PriorSVC) else new[-1]).bound(),
        ]
        assert [cert.pos_label for cert in certs] == [0] * 4
    assert CertifiedClassifier(adapt(old), pos_label=1).fit(X, y).certificate_.pos_label == 1


def test_a_long_chain_prints_is_stored_in_little_space_and_knows_its_earlier_rows():
    model = PriorSVC(kernel="linear").fit(*arrays(0, 30))
    sizes = []
    for seed in range(1, 31):
        model = adapt(model).fit(*arrays(seed, 30))
        sizes.append(len(pickle.dumps(model)))
    assert sizes[29] < 2.2 * sizes[14]
    assert repr(model[-1]).count("PriorSVC") == 2
    assert "PriorSVC" in repr(model)
    assert len(model[-1].bound().to_json()) < 10_000
    X = arrays(40)[0]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    for seed in (0, 7, 29, 30):
        with pytest.raises(ValueError, match="training rows"):
            adapt(model).fit(*arrays(seed, 30))[-1].bound()


def test_input_that_only_the_old_model_takes_is_explained():
    X, y = frame(0)
    gaps = X.drop(columns="site").mask(X[["a"]].to_numpy() > np.array([[1, 9, 9, 9]]))
    for rows in (X.astype({"site": "category"}), gaps):
        model = adapt(HistGradientBoostingClassifier(max_iter=5).fit(rows, y))
        with pytest.raises(ValueError, match="correction is an SVM"):
            model.fit(rows, y)
    model.steps.insert(-1, ("impute", SimpleImputer().set_output(transform="pandas")))
    assert model.fit(gaps, y).score(gaps, y) > 0.8


@pytest.mark.parametrize("C", [1, 100])
@pytest.mark.parametrize("multi_class", ["ovr", "ovo"])
def test_rows_whose_scores_tie_get_one_label_alone_and_in_a_batch(C, multi_class):
    patterns = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]])
    for seed in range(8):
        random = np.random.default_rng(seed)
        kinds = random.integers(4, size=280)
        y = np.argmax(random.normal(size=(4, 6))[kinds] + random.gumbel(size=(280, 6)), axis=1)
        svm = PriorSVC(C=C, multi_class=multi_class)
        old = make_pipeline(StandardScaler(), svm).fit(patterns[kinds[:200]], y[:200])
        model = adapt(old).fit(patterns[kinds[200:]], y[200:])
        alone = np.ravel([model.predict(row[None]) for row in patterns])
        np.testing.assert_array_equal(model.predict(patterns[kinds]), alone[kinds])

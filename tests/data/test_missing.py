"""Masked cells, and nulls in Arrow dictionaries, are treated as NaN is."""

import numpy as np
import pyarrow as pa
import pytest
from samples import QUICK, blobs
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from pbsvm import (
    BoundSearch,
    CertifiedClassifier,
    PriorSVC,
    adapt,
    certify_predictions,
    compare,
    holdout_bound,
    svc_bound,
)

X, Y = blobs()
OLD_X, OLD_Y = blobs(seed=1)
OLD = LogisticRegression().fit(OLD_X, OLD_Y)
NAMES = np.array(["ham", "spam"])
IS_ABSENT = np.arange(200) % 5 == 0
MISSING = "missing|NaN"


def masked(values):
    return np.ma.array(values, mask=IS_ABSENT)


def dictionary(values):
    return pa.chunked_array([pa.array(values, mask=IS_ABSENT).dictionary_encode()])


COLUMNS = {
    "masked": masked,
    "list from masked": lambda values: list(masked(values)),
    "dictionary": dictionary,
    "table": lambda values: pa.table({"a": dictionary(values)}),
}
WITH_NAN = X.copy()
WITH_NAN[IS_ABSENT, 0] = np.nan
TABLES = {
    "masked": np.ma.array(np.nan_to_num(WITH_NAN, nan=99), mask=np.isnan(WITH_NAN)),
    "dictionary": pa.table([dictionary(X[:, 0]), *X.T[1:]], names=[*"abcd"]),
}
pytestmark = pytest.mark.filterwarnings("ignore:.*(feature names|column-vector|masked element)")


def label_routes(classes):
    old = LogisticRegression().fit(OLD_X, classes[OLD_Y])
    return [
        lambda y: PriorSVC().fit(X, y).bound(),
        lambda y: BoundSearch(PriorSVC(), {"C": [1]}).fit(X, y).certificate_,
        lambda y: CertifiedClassifier(SVC()).fit(X, y).certificate_,
        lambda y: CertifiedClassifier(old, prefit=True).fit(X, y).certificate_,
        lambda y: adapt(old).fit(X, y)[-1].bound(),
        lambda y: holdout_bound(old, X, y),
        lambda y: certify_predictions(y, old.predict(X)),
        lambda y: certify_predictions(classes[Y], y),
        lambda y: PriorSVC().fit(X, Y).bound(groups=y),
    ]


@pytest.mark.parametrize("classes", [NAMES, np.arange(2)], ids=["text", "numbers"])
@pytest.mark.parametrize("form", COLUMNS)
def test_missing_labels_and_groups_are_refused(form, classes):
    for route in [*label_routes(classes), lambda y: compare(X, y, **QUICK)]:
        with pytest.raises(ValueError, match=MISSING):
            route(COLUMNS[form](classes[Y]))


def test_nan_in_a_list_of_text_is_no_class():
    with pytest.raises(ValueError, match="missing"):
        PriorSVC().fit(X, [np.nan, *NAMES[Y[1:]].tolist()])


@pytest.mark.parametrize("form", ["masked", "dictionary"])
def test_missing_scores_weights_and_masks_are_refused(form):
    hide = COLUMNS[form]
    for call in (
        lambda: certify_predictions(Y, y_score=hide(X[:, 0]), threshold=0),
        lambda: PriorSVC().fit(X, Y, sample_weight=hide(Y + 1.0)),
        lambda: CertifiedClassifier(PriorSVC()).fit(X, Y, sample_weight=hide(Y + 1.0)),
        lambda: CertifiedClassifier(SVC()).fit(X, Y, holdout=hide(X[:, 3] > 0)),
        lambda: PriorSVC(prior=lambda rows: hide(rows[:, 0])).fit(X, Y),
    ):
        with pytest.raises(ValueError, match=MISSING):
            call()


@pytest.mark.parametrize("form", COLUMNS)
def test_missing_is_a_subgroup(form):
    cert = certify_predictions(Y, Y, subgroups=COLUMNS[form](np.arange(200) % 2))
    sizes = {figure["value"]: figure["n_samples"] for figure in cert.figures[1:]}
    assert sizes == {0: 80, 1: 80, None: 40}


@pytest.mark.parametrize("form", TABLES)
def test_a_model_that_takes_no_nan_refuses_missing_features(form):
    rows = TABLES[form]
    for call in (
        lambda: PriorSVC().fit(rows, Y),
        lambda: PriorSVC().fit(X, Y).predict(rows),
        lambda: BoundSearch(PriorSVC()).fit(rows, Y),
        lambda: CertifiedClassifier(SVC()).fit(X, Y).predict(rows),
        lambda: holdout_bound(OLD, rows, Y),
        lambda: compare(rows, Y, estimator=PriorSVC()),
        lambda: svc_bound(SVC().fit(rows, Y), rows, Y),
    ):
        with pytest.raises(ValueError, match=MISSING):
            call()


@pytest.mark.parametrize("form", TABLES)
def test_an_imputer_sees_the_missing_features(form):
    rows = TABLES[form]
    steps = make_pipeline(SimpleImputer(), PriorSVC())
    old = make_pipeline(SimpleImputer(), LogisticRegression()).fit(OLD_X, OLD_Y)
    for model in (
        CertifiedClassifier(steps),
        CertifiedClassifier(old, prefit=True),
        BoundSearch(steps, {"priorsvc__C": [1]}),
        adapt(old),
    ):
        expected = model.fit(WITH_NAN, Y).decision_function(WITH_NAN)
        np.testing.assert_allclose(model.fit(rows, Y).decision_function(rows), expected)
    ours = CertifiedClassifier(steps).fit(OLD_X, OLD_Y)
    assert holdout_bound(ours, rows, Y).figures == holdout_bound(ours, WITH_NAN, Y).figures
    with pytest.raises(ValueError, match="Pipeline.predict reads them as data"):
        holdout_bound(old, rows, Y)


@pytest.mark.parametrize(
    "convert",
    [
        lambda labels: labels.astype(np.dtypes.StringDType()),
        lambda labels: labels.astype(np.dtypes.StringDType(na_object=None)),
        lambda labels: np.ma.array(labels, mask=False),
        lambda labels: pa.chunked_array([pa.array(labels).dictionary_encode()]),
    ],
)
def test_with_nothing_missing_these_are_plain_labels(convert):
    for route in label_routes(NAMES):
        assert route(convert(NAMES[Y])) == route(NAMES[Y])


def test_a_missing_numpy_string_is_refused():
    labels = np.array([None, *NAMES[Y[1:]]], np.dtypes.StringDType(na_object=None))
    for route in label_routes(NAMES):
        with pytest.raises(ValueError, match="missing"):
            route(labels)

"""The default models on a table as it is."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import blobs, mixed_table
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from pbsvm import BoundSearch, CertifiedClassifier, adapt, compare, holdout_bound
from pbsvm.tuning.default_steps import TableEncoder

X, Y = mixed_table(400)
NEW, Y_NEW = mixed_table(400, seed=1)
DEFAULTS = pytest.mark.parametrize("kind", [CertifiedClassifier, BoundSearch])
FORMS = {
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.table(frame),
    "nullable": lambda frame: frame.convert_dtypes(),
    "backed by arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda frame: frame.astype({"site": "category"}),
    "dictionary": lambda frame: pa.table(frame.astype({"site": "category"})),
    "objects": lambda frame: frame.astype(object),
    "resaved": lambda frame: pd.read_csv(io.StringIO(frame.to_csv(index=False))),
}


@pytest.fixture(scope="module")
def model():
    return CertifiedClassifier().fit(X, Y)


def encoder_of(fitted):
    return getattr(fitted, "estimator_", fitted).best_estimator_[0]


def test_the_features_are_those_of_steps_written_by_hand():
    numbers = ["age", "visits", "smoker"]
    by_hand = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (MissingIndicator(), numbers),
        (OneHotEncoder(min_frequency=2, handle_unknown="infrequent_if_exist"), ["site"]),
        sparse_threshold=0,
    )
    old, new = (frame[[*numbers, "site"]].fillna({"site": ""}) for frame in (X, NEW))
    expected = by_hand.fit(old.astype({"smoker": float})).transform(new.astype({"smoker": float}))
    np.testing.assert_allclose(TableEncoder().fit(old).transform(new), expected, atol=1e-12)


@DEFAULTS
def test_a_mixed_table_gets_a_true_and_useful_certificate(kind):
    fitted = kind().fit(X, Y)
    cert = fitted.certificate_
    assert 1 - fitted.score(NEW, Y_NEW) < cert.error_bound < 0.3
    assert cert.matches(X, Y, fitted)
    assert list(encoder_of(fitted).kinds_.values()) == [
        *("identifiers", "identifiers", "numbers", "numbers", "numbers"),
        *("categories", "empty", "free text"),
    ]
    assert any("['row', 'customer', 'blank']" in note for note in cert.notes)
    shared = cert.to_json() + cert.to_html() + str(cert)
    assert not [word for word in ("north", "C0-", "coughs", "village") if word in shared]


@pytest.mark.parametrize("form", FORMS)
def test_the_container_changes_nothing(form, model):
    other = CertifiedClassifier().fit(FORMS[form](X), Y)
    assert other.certificate_.error_bound == model.certificate_.error_bound
    for rows in (NEW, FORMS[form](NEW)):
        np.testing.assert_allclose(other.decision_function(rows), model.decision_function(NEW))


@DEFAULTS
@pytest.mark.usefixtures("still_seed")
def test_counted_rows_have_no_say_in_the_steps(kind):
    first = kind().fit(X, Y)
    is_counted = first.holdout_ if kind is CertifiedClassifier else ~first.reserved_
    changed = X.copy()
    changed.loc[is_counted, ["row", "customer", "site", "blank"]] = [7, "same", "new", 1.5]
    changed.loc[is_counted, "age"] += 100
    changed.loc[is_counted, "note"] += " novel"
    second = kind().fit(changed, Y)
    assert (encoder_of(first).transform(NEW) != encoder_of(second).transform(NEW)).nnz == 0


def test_a_gap_in_a_held_out_row_does_not_change_the_model():
    rows, y = blobs(200, spread=1.5)
    rows[:, 0] *= 50
    is_held_out = np.arange(200) % 4 == 0
    with_gap = rows.copy()
    with_gap[0, 1] = np.nan
    plain, *others = (
        CertifiedClassifier().fit(table, y, holdout=is_held_out)
        for table in (rows, with_gap, pd.DataFrame(rows))
    )
    assert isinstance(encoder_of(plain), StandardScaler)
    for other in others:
        scores = [one.estimator_.cv_results_["mean_test_score"] for one in (plain, other)]
        np.testing.assert_allclose(*scores)
        np.testing.assert_allclose(
            other.decision_function(rows), plain.decision_function(rows), atol=5e-3
        )


def test_one_row_gets_its_answer_in_a_batch_whatever_types_it_has(model):
    for index, expected in enumerate(model.decision_function(NEW)[:40]):
        saved = NEW.iloc[[index]].to_csv(index=False)
        for row in (pd.read_csv(io.StringIO(saved)), pl.read_csv(io.StringIO(saved))):
            assert model.decision_function(row) == pytest.approx(expected)


def test_it_pickles_adapts_and_is_tested_as_any_pipeline(model):
    loaded = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(loaded.predict(NEW), model.predict(NEW))
    assert adapt(model).fit(NEW[:50], Y_NEW[:50]).score(NEW[50:], Y_NEW[50:]) > 0.8
    assert CertifiedClassifier(adapt(model)).fit(NEW, Y_NEW).certificate_.error_bound < 0.3
    assert holdout_bound(model, NEW, Y_NEW).error_bound < 0.25
    with pytest.raises(ValueError, match="training rows"):
        holdout_bound(model, X, Y)


@pytest.mark.parametrize(
    ("params", "data"),
    [
        ({"min_recall": 0.7, "pos_label": "ill"}, {}),
        ({"coverage": 0.7}, {"groups": np.arange(400) // 2}),
        ({}, {"X_unlabeled": NEW, "sample_weight": np.arange(400) % 2 + 1}),
        ({"per_class": True, "n_jobs": 2}, {"subgroups": X["smoker"]}),
    ],
)
def test_the_other_options_work_on_it(params, data):
    fitted = CertifiedClassifier(**params).fit(X, Y, **data)
    assert 1 - fitted.score(NEW, Y_NEW) < fitted.certificate_.error_bound < 0.6


def test_a_setting_that_asks_for_frames_changes_nothing(model):
    with config_context(transform_output="pandas"):
        assert CertifiedClassifier().fit(X, Y).certificate_ == model.certificate_


def test_compare_takes_it():
    table = compare(pl.from_pandas(X[:120]), Y[:120], X_test=pl.from_pandas(NEW), y_test=Y_NEW)
    assert all(row.test_error < row.error_bound for row in table)
    assert table.best.error_bound < 0.5


@DEFAULTS
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (X.assign(seen=pd.Timestamp("2020-01-01")), r"\['seen'\] of X hold dates"),
        (pl.from_pandas(X).with_columns(seen=pl.date(2020, 1, 1)), "'seen'.*Drop"),
        (X.assign(stay=pd.Timedelta(days=1)), "'stay'.*Drop"),
        (X.assign(tags=[["a", "b"]] * 400), "'tags' of X holds .*list"),
        (X.assign(age=np.inf), "'age' of X contains infinity"),
        (X[["row", "blank"]], "no column to learn from"),
        (X["note"], "pass a frame with that column"),
    ],
)
def test_a_column_with_no_default_is_refused_by_name(kind, rows, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(rows, Y)


def test_text_in_a_column_of_numbers_is_refused_by_name(model):
    with pytest.raises(ValueError, match="'age' of X held numbers in fit, but here has 'old'"):
        model.predict(NEW.assign(age="old"))

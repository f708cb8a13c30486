"""The marks of scaling by hand."""

import numpy as np
import pytest
from samples import blobs
from scipy import sparse
from sklearn import preprocessing
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine

from pbsvm.data.scaling import column_ends, mark_of_scaling

X = blobs(200)[0] * [1, 30, 0.02, 5] + 7
RANDOM = np.random.default_rng(0)
SCALERS = {
    "standard deviation": preprocessing.scale,
    "standard deviation of": lambda rows: rows / np.nanstd(rows, axis=0, ddof=1),
    "interquartile": preprocessing.robust_scale,
    "range of 1": preprocessing.minmax_scale,
    "largest absolute": preprocessing.maxabs_scale,
}


@pytest.mark.parametrize("mark", SCALERS)
def test_each_scaler_leaves_a_mark_in_any_form(mark):
    scaled = SCALERS[mark](X)
    with_gaps = SCALERS[mark](np.where(np.arange(800).reshape(200, 4) % 7, X, np.nan))
    with_constants = np.column_stack([scaled, np.zeros(200), np.full(200, np.nan)])
    for rows in (scaled, scaled.astype(np.float32).astype(float), with_gaps, with_constants):
        assert mark in mark_of_scaling(rows)
        assert mark in mark_of_scaling(sparse.csr_array(rows))
    assert mark in mark_of_scaling(scaled.round(7))


def test_one_standardised_column_is_enough():
    rows = np.column_stack([RANDOM.normal(size=(200, 20)), preprocessing.scale(X[:, 1])])
    assert mark_of_scaling(rows.astype(np.float32).astype(float))


def test_indicators_are_raw_unless_many_rows_have_one_of_their_own():
    rows = 1.0 * (RANDOM.random((200, 6)) < 0.3)
    for form in (np.asarray, sparse.csr_array):
        assert mark_of_scaling(form(rows)) is None
        assert mark_of_scaling(form(np.column_stack([rows, np.eye(200)[:, :20]]))) is None
        assert mark_of_scaling(form(np.column_stack([rows, np.eye(200)[:, :21]])))
        assert mark_of_scaling(form(np.column_stack([rows, RANDOM.integers(-1, 2, 200)])))


def test_signs_in_equal_numbers_are_raw():
    rows = np.column_stack([X, np.tile([-1.0, 1.0], 100)])
    assert mark_of_scaling(rows) is mark_of_scaling(sparse.csr_array(rows)) is None
    assert mark_of_scaling(rows + 5)


def test_raw_data_have_no_mark():
    loaders = (load_breast_cancer, load_digits, load_iris, load_wine)
    counts = RANDOM.poisson(0.5, (300, 5)).astype(float)
    for rows in (X, counts, 0 * X, *(load().data for load in loaders)):
        assert mark_of_scaling(rows) is None


def test_wide_noise_has_no_mark_although_some_deviation_is_near_one():
    rows = np.random.default_rng(1).normal(size=(500, 30_000))
    assert np.abs([rows.std(axis=0) - 1, rows.std(axis=0, ddof=1) - 1]).min() < 1e-6
    assert mark_of_scaling(rows) is None


def test_the_ends_of_sparse_columns_count_the_zeros_and_ignore_nan():
    X = np.array([[0, 2, -1, np.nan, 0], [3, 5, 0, -4, 0], [np.nan, 4, -2, -6, 0]])
    lowest, highest = column_ends(sparse.csr_array(X))
    assert lowest.tolist() == [0, 2, -2, -6, 0]
    assert highest.tolist() == [3, 5, 0, -4, 0]

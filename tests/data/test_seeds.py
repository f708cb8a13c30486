"""Splits that do not depend on the order of the file."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import blobs
from scipy import sparse, stats
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pbsvm import BoundSearch, CertifiedClassifier, PriorSVC, certify_predictions
from pbsvm.data.seeds import mixed_seed
from pbsvm.data.validation import raw_sample

X, Y = blobs(90)


def seed_of(rows, labels=Y, groups=None, seed=0):
    return mixed_seed(seed, raw_sample(rows, labels, groups, None))


def test_the_container_the_names_and_the_last_digits_have_no_say():
    rows = np.where(X > 1, 0, X)
    noise = 1e-13 * np.random.default_rng(0).normal(size=X.shape)
    forms = [rows.tolist(), rows.astype(np.float32), rows + noise, np.where(rows, rows, -0.0)]
    forms += [sparse.csr_array(rows), pd.DataFrame(rows).astype("Float64"), pl.DataFrame(rows)]
    assert {seed_of(form) for form in forms} == {seed_of(rows)}
    assert seed_of(X, np.where(Y, "a", "b")) == seed_of(X, groups=np.arange(90)) == seed_of(X)


@pytest.mark.parametrize("size", [1e-12, 1, 1e12])
def test_the_seed_a_cell_a_label_the_groups_and_the_order_each_have_a_say(size):
    rows = size * X
    edited = rows.copy()
    edited[5, 2] *= 1.01
    seeds = [seed_of(rows), seed_of(rows, seed=1), seed_of(edited), seed_of(rows[::-1], Y[::-1])]
    seeds += [seed_of(rows, np.append(Y[:-1], 1 - Y[-1])), seed_of(rows, groups=np.arange(90) // 2)]
    assert len(set(seeds)) == 6


@pytest.mark.parametrize(("centre", "spread"), [(40.75, 1e-3), (1.7e9, 3e4), (1.7e9, 5), (0, 1e-9)])
def test_a_column_that_varies_little_has_a_say(centre, spread):
    rows = np.column_stack([X[:, 1:], centre + spread * X[:, 0]])
    rows[::30, -1] = 0  # Such columns often mark a missing value so.
    edited = rows.copy()
    edited[5, -1] += spread / 10
    assert seed_of(rows) != seed_of(edited)
    assert seed_of(rows) == seed_of(sparse.csr_array(rows)) == seed_of(pl.DataFrame(rows))
    if spread == 1e-3:
        assert seed_of(rows) == seed_of(rows.astype(np.float32))


def test_other_tables_keep_the_seed_of_format_5():
    years = 2019.0 + np.arange(90) % 3
    assert seed_of(np.column_stack([X, years, 37 + X[:, 0] / 2, np.ones(90)])) == 1166872441


def held_out(rows, y):
    return CertifiedClassifier(DummyClassifier()).fit(rows, y).holdout_


def reserved(rows, y):
    search = BoundSearch(make_pipeline(StandardScaler(), PriorSVC()), {}, prior="zero")
    return search.fit(rows, y).reserved_


def of_the_prior(rows, y):
    return PriorSVC(prior="learned").fit(rows, y).prior_rows_


@pytest.mark.filterwarnings("ignore:The search's winner")
@pytest.mark.parametrize("pick", [held_out, reserved, of_the_prior])
def test_every_position_of_a_sorted_file_is_as_likely_to_be_picked(pick):
    y = np.arange(24) // 12
    masks = [pick(blobs(24, seed=seed)[0], y) for seed in range(60)]
    counts = np.sum(masks, axis=0)
    assert stats.chisquare(counts).pvalue > 0.01
    np.testing.assert_array_equal(pick(blobs(24, seed=0)[0], y), masks[0])


@pytest.mark.parametrize("options", [{"prior": "anchored"}, {"scaled": True}])
def test_a_bound_draws_its_anchors_by_the_data(options):
    y = np.arange(60) // 30
    counted = set()
    for seed in range(6):
        cert = PriorSVC().fit(blobs(60, seed=seed)[0], y).bound(per_class=True, **options)
        counted.add(cert.class_terms[0].n_samples)
        assert "random order" not in cert.assumption_keys
    assert len(counted) > 1


def test_the_row_that_stands_for_a_group_is_drawn_by_the_data():
    y = np.arange(400) % 2
    n_positive = set()
    for seed in range(6):
        scores = y + np.random.default_rng(seed).normal(size=400) / 4
        cert = certify_predictions(y, y_score=scores, min_precision=0.8, groups=np.arange(400) // 2)
        n_positive.add(cert.class_terms[1].n_samples)
    assert len(n_positive) > 1


def test_rows_that_a_user_reserves_keep_their_assumption():
    cert = PriorSVC().fit(X, Y, reserved=np.arange(90) < 9).bound()
    assert "random reserved rows" in cert.assumption_keys


def test_a_mixed_seed_has_all_its_bits():
    seeds = np.array([seed_of(X, seed=seed) for seed in range(200)])
    shares = ((seeds[:, None] >> np.arange(32)) & 1).mean(axis=0)
    assert np.abs(shares - 0.5).max() < 0.15

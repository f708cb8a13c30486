"""Rows that are not independent draws are refused at every entry point, and honest ones are not."""

import datasets
import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import ADASYN, SMOTE, SMOTEN, SMOTENC, RandomOverSampler
from imblearn.pipeline import make_pipeline
from samples import QUICK, blobs, noise
from scipy import sparse
from sklearn.datasets import load_iris, make_circles, make_moons
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

from pbsvm import (
    BoundSearch,
    CertifiedClassifier,
    PriorSVC,
    certify_predictions,
    compare,
    disagreement_bound,
    holdout_bound,
    svc_bound,
)
from pbsvm.data.validation import raw_sample
from pbsvm.guards import check_sample

RANDOM = np.random.default_rng(0)
X, Y = blobs(400, spread=3)
IS_KEPT = (Y == 0) | (np.arange(400) % 8 == 0)
RARE = X[IS_KEPT], Y[IS_KEPT]
OLD = GaussianNB().fit(*blobs(seed=1, spread=3))
POOL = blobs(seed=2, spread=3)[0]
ENTRY_POINTS = {
    "bound": lambda X, y, **kw: PriorSVC().fit(X, y).bound(**kw),
    "svc_bound": lambda X, y, **kw: svc_bound(SVC().fit(X, y), X, y, **kw),
    "BoundSearch": lambda X, y, **kw: BoundSearch(PriorSVC(), {}).fit(X, y, **kw).certificate_,
    "held out": lambda X, y, **kw: CertifiedClassifier(GaussianNB()).fit(X, y, **kw).certificate_,
    "prefit": lambda X, y, **kw: CertifiedClassifier(OLD, prefit=True).fit(X, y, **kw).certificate_,
    "holdout_bound": lambda X, y, **kw: holdout_bound(OLD, X, y, **kw),
}
ALL_ENTRY_POINTS = ENTRY_POINTS | {
    "compare": lambda X, y, **kw: compare(X, y, **QUICK, **kw),
    "disagreement_bound": lambda X, y, **kw: disagreement_bound(OLD, OLD, X, y, POOL, **kw),
}


def check(rows, y):
    check_sample(raw_sample(rows, y, None, None))


def ratings(n_rows, n_items, correlation):
    common = np.sqrt(correlation) * RANDOM.normal(size=(n_rows, 1))
    opinions = common + np.sqrt(1 - correlation) * RANDOM.normal(size=(n_rows, n_items))
    return np.clip(np.rint(1.2 * opinions + 3.5), 1, 5)


@pytest.mark.parametrize("name", ALL_ENTRY_POINTS)
@pytest.mark.parametrize(("sampler", "cause"), [(RandomOverSampler, "copies"), (SMOTE, "SMOTE")])
def test_oversampled_rows_are_refused(name, sampler, cause):
    rows, y = sampler(random_state=0).fit_resample(*RARE)
    with pytest.raises(ValueError, match=rf"class 1.*{cause}.*groups=np.arange\(400\)"):
        ALL_ENTRY_POINTS[name](rows, y)


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_groups_state_what_is_independent(name):
    rows, y = np.vstack([X, X]), np.append(Y, Y)
    by_source, stated = (
        ENTRY_POINTS[name](rows, y, groups=groups) for groups in (np.arange(800) % 400, range(800))
    )
    assert stated.n_samples >= 1.9 * by_source.n_samples
    assert stated.notes == ()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame, np.float32])
def test_other_ways_to_make_rows_up(form):
    drawn = RANDOM.integers(400, size=400)
    iris = load_iris(return_X_y=True)
    items = ratings(600, 6, 0)
    synthetic = ADASYN(random_state=0).fit_resample(*blobs(300, spread=1)[:1], np.arange(300) < 30)
    cases = [
        (X[drawn], Y[drawn]),
        (np.vstack([X, X + 1e-5 * RANDOM.normal(size=X.shape)]), np.append(Y, Y)),
        (np.vstack([iris[0], iris[0][:50]]), np.append(iris[1], iris[1][:50])),
        (np.vstack([items, items]), np.arange(1200) % 2),
        RandomOverSampler(random_state=0).fit_resample(items, np.arange(600) < 50),
        SMOTE(random_state=0).fit_resample(RARE[0][:, :2], RARE[1]),
        (synthetic[0].round(6) * [1, 100, 0.1, 1], synthetic[1]),
    ]
    for rows, y in cases:
        with pytest.raises(ValueError, match="needs independent rows"):
            check(form(rows), y)


def test_copied_texts_are_refused_and_categories_are_not():
    texts = [f"message number {i} of many" for i in range(60)]
    with pytest.raises(ValueError, match="copies of only"):
        check(texts + texts[:20] * 2, [0] * 20 + [1] * 40 + [0] * 40)
    towns = RANDOM.integers(40, size=600)
    check(pd.DataFrame({"town": [f"town {i}" for i in towns]}), towns % 2)


@pytest.mark.parametrize("task", [*datasets.TASKS, "wine", "relapse"])
def test_real_data_pass_with_all_their_duplicates(task):
    if task in datasets.TASKS:
        tables = [datasets.load(task), datasets.load(task, every_class=True)]
    else:
        tables = datasets.populations(task).values()
    for rows, y in tables:
        assert check(rows, y) is None


@pytest.mark.parametrize("n_rows", [60, 300, 3000])
def test_rows_that_repeat_or_line_up_by_nature_pass(n_rows):
    tables = [ratings(n_rows, n, rho) for n in (1, 2, 4, 6, 12) for rho in (0, 0.6, 0.95)]
    for n_variables, n_levels in ((1, 30), (3, 10), (6, 3), (10, 2)):
        levels = RANDOM.integers(n_levels, size=(n_rows, n_variables))
        tables.append(OneHotEncoder().fit_transform(levels))
    x = RANDOM.normal(size=n_rows)
    tables += [np.column_stack([x, x**2, x**3]), np.column_stack([x, 1.8 * x + 32, x > 1])]
    tables += [np.column_stack([tables[6], tables[6].sum(axis=1)]), make_moons(n_rows)[0]]
    tables += [make_circles(n_rows)[0], np.log1p(RANDOM.poisson(3, (n_rows, 3)))]
    tables += [RANDOM.integers(100, size=(n_rows, 2)), RANDOM.normal(size=(n_rows, 2)) * [1e4, 1]]
    for rows in tables:
        scores = rows @ RANDOM.normal(size=rows.shape[1])
        y = scores > (scores.min() + scores.max()) / 2
        assert check(rows, y) is None


def test_resampling_that_leaves_the_counted_rows_alone_passes():
    inside = CertifiedClassifier(make_pipeline(SMOTE(), GaussianNB())).fit(*RARE)
    assert inside.certificate_.error_bound < 0.2
    train, labels = RandomOverSampler(random_state=0).fit_resample(*RARE)
    rows, y = np.vstack([train, POOL]), np.append(labels, blobs(seed=2)[1])
    model = CertifiedClassifier(GaussianNB()).fit(rows, y, holdout=np.arange(600) >= 400)
    assert model.certificate_.n_samples == 200
    with pytest.raises(ValueError, match="copies"):
        model.fit(rows[:420], y[:420], holdout=np.arange(420) >= 350)


def test_made_up_unlabelled_rows_are_refused():
    pool = SMOTE(random_state=0).fit_resample(POOL, np.arange(200) < 15)[0]
    with pytest.raises(ValueError, match="X_unlabeled.*SMOTE.*groups_unlabeled"):
        CertifiedClassifier(GaussianNB()).fit(X, Y, X_unlabeled=pool)


@pytest.mark.parametrize("name", [*ALL_ENTRY_POINTS, "certify_predictions"])
def test_minus_one_on_most_rows_is_refused(name):
    call = ALL_ENTRY_POINTS.get(name, lambda _, y: certify_predictions(y, Y))
    with pytest.raises(ValueError, match="Most rows have the label -1.*X_unlabeled"):
        call(X, np.where(np.arange(400) < 300, -1, Y))


@pytest.mark.filterwarnings("error")
def test_minus_one_as_a_class_passes_in_silence():
    for y in (np.where(np.arange(400) < 100, -1, Y), np.where(np.arange(400) < 300, -1, 1)):
        assert -1 in ENTRY_POINTS["held out"](X, y).classes


def rare_class(n_rows, n_classes=2):
    rows = RANDOM.normal(size=(n_rows, 5))
    y = (rows[:, 0] + RANDOM.normal(size=n_rows) > 1.7) * (n_classes - 1)
    return rows, np.where(y, y, (n_classes - 2) * (rows[:, 1] > 0.7))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("scale", [12, 1.1, 0.4], ids=["integers", "ratings", "few values"])
@pytest.mark.parametrize("sampler", [RandomOverSampler, SMOTE, ADASYN, SMOTEN])
def test_oversampled_whole_numbers_are_refused(sampler, scale, n_classes):
    rows, y = rare_class(500, n_classes)
    rows = np.rint(scale * rows + 50).astype(int)
    check(rows, y)
    with pytest.raises(ValueError, match="oversampling"):
        check(*sampler(random_state=0).fit_resample(rows, y))


def test_oversampled_categories_are_refused_and_so_are_shuffled_floats_beside_them():
    rows, y = rare_class(500)
    table = pd.DataFrame(rows).add_prefix("c").assign(site=RANDOM.choice(list("abc"), 500))
    rows, y = SMOTENC(["site"], random_state=0).fit_resample(table, y)
    for order in (np.arange(len(y)), RANDOM.permutation(len(y))):
        with pytest.raises(ValueError, match="SMOTE"):
            check(rows.iloc[order], y[order])


@pytest.mark.parametrize("name", ALL_ENTRY_POINTS)
@pytest.mark.parametrize("n_copies", [8, RANDOM.integers(2, 12, 400)], ids=["8", "varied"])
def test_rows_repeated_by_a_join_are_refused(name, n_copies):
    rows = np.repeat(np.arange(400), np.where(np.arange(400) % 7, 1, n_copies))
    with pytest.raises(ValueError, match="copies of only .* join"):
        ALL_ENTRY_POINTS[name](X[rows], Y[rows])


@pytest.mark.parametrize(
    "model",
    [
        CertifiedClassifier(KNeighborsClassifier(1), holdout_size=0.5),
        BoundSearch(PriorSVC(prior="learned", gamma=1, prior_C=10), {"eta": [1e4]}, form="sharp"),
    ],
    ids=["held out", "search"],
)
def test_fewer_copies_are_refused_where_they_make_the_bound_false(model):
    rows, y = noise(12_000, 8)
    copied = np.repeat(np.arange(12_000), np.where(np.arange(12_000) % 36, 1, 9))
    check(rows[copied], y[copied])
    with pytest.raises(ValueError, match="duplicates.*repeat no training row"):
        model.fit(rows[copied], y[copied])


def test_a_model_may_remember_categories_that_repeat_by_chance():
    rows = np.minimum(RANDOM.geometric(0.6, (4000, 4)), 9)
    model = CertifiedClassifier(KNeighborsClassifier(1)).fit(rows, rows.sum(axis=1) % 2)
    assert model.certificate_.error_bound < 0.15


@pytest.mark.parametrize("n_rows", [200, 2000])
def test_columns_that_follow_from_others_pass(n_rows):
    hours = RANDOM.choice([20, 30, 35, 37.5, 40, 45], n_rows)
    wage = RANDOM.lognormal(3, 0.3, n_rows).round(2)
    celsius = RANDOM.normal(20, 5, n_rows)
    in_three_units = np.column_stack([celsius, 1.8 * celsius + 32, celsius + 273.15])
    shares = RANDOM.random((n_rows, 1))
    first, second = RANDOM.normal(size=(5, 6))[RANDOM.integers(5, size=(2, n_rows))]
    tables = [np.column_stack([hours, wage, hours * wage]), shares * first + (1 - shares) * second]
    tables += [
        np.column_stack([hours, wage.round(), hours * wage.round(), 52 * hours * wage.round()])
    ]
    tables += [in_three_units, in_three_units.round(1), in_three_units.round(0)]
    for rows in tables:
        for column in rows.T:
            y = column + RANDOM.normal(0, column.std() / 2, n_rows) > np.quantile(column, 0.7)
            check(rows, y)
            check(rows[np.argsort(y)], np.sort(y))


def test_files_in_blocks_of_one_class_pass():
    for y in (
        np.arange(400) // 100 % 2,
        np.arange(400) // 25 % 2,
        np.repeat([0, 1, 0, 1], [99, 1, 100, 200]),
    ):
        check(ratings(400, 4, 0.3), y)

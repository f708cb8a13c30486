import datasets
import numpy as np
import pytest
from samples import blobs
from sklearn.naive_bayes import GaussianNB

from pbsvm import CertifiedClassifier, compare, disagreement_bound

X, Y = blobs(200)
POOL = blobs(3000, seed=1)[0]
RANDOM = np.random.default_rng(0)
MODEL = GaussianNB().fit(*blobs(seed=2))
every_route = pytest.mark.parametrize(
    "route",
    [
        CertifiedClassifier(GaussianNB()).fit,
        compare,
        lambda X, y, **rest: disagreement_bound(MODEL, MODEL, X, y, **rest),
    ],
    ids=["fit", "compare", "disagreement_bound"],
)


@every_route
@pytest.mark.parametrize(
    ("pool", "message"),
    [
        (X[RANDOM.integers(200, size=2000)], "over again"),
        (X[RANDOM.integers(200, size=200)], "over again"),
        (np.tile(POOL[:20], (500, 1)), "repeats 20 distinct rows"),
        (np.vstack([POOL, POOL]), "repeats 3000 distinct rows"),
    ],
    ids=["redrawn", "bootstrap", "few", "twice"],
)
def test_copies_are_refused(route, pool, message):
    with pytest.raises(ValueError, match=message):
        route(X, Y, X_unlabeled=pool)


@pytest.mark.parametrize("name", ["spambase", "letter", "magic", "pima"])
def test_the_whole_table_is_refused_and_the_rest_of_it_is_not(name):
    (rows, y), (rest, _) = datasets.split(name, 0, 200)
    model = CertifiedClassifier(GaussianNB())
    with pytest.raises(ValueError, match="over again"):
        model.fit(rows, y, X_unlabeled=datasets.load(name)[0])
    assert model.fit(rows, y, X_unlabeled=rest).certificate_.method == "disagreement"


@pytest.mark.parametrize("width", [1, 3, 8, 12, 16])
@pytest.mark.parametrize("n_labeled", [40, 1500])
def test_rows_that_repeat_by_chance_are_accepted(width, n_labeled):
    for seed in range(3):
        rows, y = blobs(3000, features=width, seed=seed)
        for table in (1.0 * (rows > 0.5), rows.round(1), rows):
            data = table[:n_labeled], y[:n_labeled]
            model = CertifiedClassifier(GaussianNB()).fit(*data, X_unlabeled=table[n_labeled:])
            assert model.certificate_.method == "disagreement"


@every_route
@pytest.mark.parametrize("written", [str, "{:.1f}".format, "{:05d}".format, float])
def test_labelled_groups_are_known_however_they_are_written(route, written):
    names = [written(group) for group in range(99, 3099)]
    with pytest.raises(ValueError, match="1 of the groups"):
        route(X, Y, groups=np.arange(200) // 2, X_unlabeled=POOL, groups_unlabeled=names)


def test_one_group_written_in_two_ways_is_one_group_but_texts_stay_apart():
    def n_groups(groups):
        return (
            2
            * CertifiedClassifier(holdout_size=0.5).fit(X, Y, groups=groups).certificate_.n_samples
        )

    assert n_groups([*range(100), *map(str, range(100))]) == 100
    assert n_groups([f"1.{i}" for i in range(200)]) == 200

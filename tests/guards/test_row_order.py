import numpy as np
from samples import QUICK, blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pbsvm import PriorSVC, compare

X, Y = blobs(spread=3)
SCALED = make_pipeline(StandardScaler(), QUICK["estimator"])
ORDER = np.argsort(Y)


def test_every_split_by_a_seed_states_its_assumption_and_notes_sorted_labels():
    for rows, is_sorted in ((ORDER, True), (np.arange(200), False)):
        clf = PriorSVC().fit(X[rows], Y[rows])
        for cert in (
            *compare(X[rows], Y[rows], estimator=SCALED).certificates.values(),
            clf.bound(prior="crossfit"),
        ):
            assert "by their positions" in " ".join(cert.assumptions)
            assert ("Shuffle the rows" in " ".join(cert.notes)) == is_sorted
        assert clf.bound().notes == ()  # This one splits nothing.


def test_the_runs_within_groups_are_not_noted():
    groups = np.repeat(np.arange(60), 5)
    cert = PriorSVC().fit(X[groups], Y[groups]).bound(prior="crossfit", groups=groups)
    assert cert.notes == ()

import numpy as np
import pandas as pd
import pytest
from samples import QUICK, blobs
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import BoundSearch, CertifiedClassifier, PriorSVC, compare, holdout_bound, svc_bound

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


TABLE = pd.DataFrame(blobs()[0], index=[f"row {i}" for i in range(200)])
LABELS = blobs()[1]
COLUMN = pd.Series(np.arange(200) % 40, TABLE.index)
FITTED = LogisticRegression().fit(*blobs(seed=1))
WRAPPED = CertifiedClassifier(LogisticRegression())


@pytest.mark.parametrize(
    "certify",
    [
        lambda c: WRAPPED.fit(TABLE, LABELS, groups=c).certificate_,
        lambda c: WRAPPED.fit(TABLE, LABELS, subgroups=c.to_frame()).certificate_,
        lambda c: WRAPPED.fit(TABLE, LABELS, holdout=c < 10).certificate_,
        lambda c: holdout_bound(FITTED, TABLE, LABELS, groups=c),
        lambda c: holdout_bound(FITTED, TABLE, LABELS, subgroups={"site": c}),
        lambda c: BoundSearch(PriorSVC(), {}).fit(TABLE, LABELS, groups=c).certificate_,
        lambda c: PriorSVC().fit(TABLE, LABELS).bound(groups=c),
        lambda c: svc_bound(SVC().fit(TABLE, LABELS), TABLE, LABELS, groups=c),
    ],
)
def test_a_column_with_the_index_in_another_order_is_matched_by_position_and_noted(certify):
    moved = COLUMN.sort_values()
    with pytest.warns(UserWarning, match="same index"):
        cert = certify(moved)
    by_position = certify(moved.set_axis(TABLE.index))
    assert cert.figures == by_position.figures
    assert "index" in " ".join(cert.notes)
    assert "index" not in " ".join(by_position.notes + certify(COLUMN.reset_index(drop=True)).notes)

"""What an SVM's certificate assumes, and the splits behind it."""

import numpy as np
from samples import QUICK, blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pbsvm import BoundSearch, PriorSVC, compare

X, Y = blobs(spread=3)


def test_every_certificate_states_what_it_assumes_of_features_and_classes():
    for cert in compare(X, Y, **QUICK).certificates.values():
        assert "X, as given, were neither fitted nor tuned" in cert.assumptions[1]
    assert "every class occurs in the rows" in " ".join(PriorSVC().fit(X, Y).bound().assumptions)


def test_no_seed_means_one_fixed_split():
    masks = [PriorSVC(prior="learned", C=C).fit(X, Y).prior_rows_ for C in (1, 2)]
    np.testing.assert_array_equal(*masks)
    clf, model = PriorSVC().fit(X, Y), make_pipeline(StandardScaler(), PriorSVC())
    assert len({clf.bound(prior="crossfit", random_state=None) for _ in range(2)}) == 1
    assert len({BoundSearch(model, {}).fit(X, Y).certificate_ for _ in range(2)}) == 1


def test_a_searchs_winner_keeps_one_pair_of_folds_and_says_to_choose_once():
    svc = BoundSearch(PriorSVC(), {}, prior="zero", random_state=3).fit(X, Y).best_estimator_
    certs = [svc.bound(prior="crossfit", random_state=seed) for seed in (0, 1)]
    assert certs[0] == certs[1]
    assert "chosen once" in " ".join(certs[0].assumptions)

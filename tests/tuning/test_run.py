"""Running the tasks."""

import joblib
from samples import blobs

from pbsvm import BoundSearch, PriorSVC

X, Y = blobs(300, spread=4)


def test_progress_under_the_multiprocessing_back_end(capsys):
    search = BoundSearch(PriorSVC(), {"gamma": [0.1, 1]}, n_jobs=2, verbose=1, form="published")
    with joblib.parallel_config("multiprocessing"):
        cert = search.fit(X, Y).certificate_
    assert "2/2" in capsys.readouterr().err
    assert cert == search.set_params(n_jobs=None).fit(X, Y).certificate_

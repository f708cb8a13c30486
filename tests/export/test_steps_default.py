"""The default steps in a graph."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from agreement import assert_agrees_or_gives_nan, exported
from samples import blobs, mixed_table

from pbsvm import BoundSearch, CertifiedClassifier, adapt, to_onnx

X, Y = mixed_table(200)
NEW, Y_NEW = mixed_table(300, seed=1)


def coded(frame):
    return frame.assign(visits=frame["visits"].astype("category"))


@pytest.mark.parametrize("kind", [CertifiedClassifier, BoundSearch])
def test_a_mixed_table(kind):
    model = kind().fit(coded(X), Y)
    new = coded(NEW).assign(smoker=NEW["smoker"].astype(float).mask(NEW["age"] > 60))
    new = new.assign(site=new["site"].fillna("nan"), note=new["note"].fillna("None"))
    for one in (model, adapt(model).fit(coded(NEW[:40]), Y_NEW[:40])):
        run = exported(one, coded(X))
        assert not assert_agrees_or_gives_nan(one, run, new).any()
        np.testing.assert_allclose(
            run(new)["scores"].ravel(), one.decision_function(new), atol=1e-9
        )


def test_polars_gives_the_same_inputs():
    graphs = [to_onnx(CertifiedClassifier().fit(t, Y), t) for t in (X, pl.from_pandas(X))]
    assert graphs[0].graph.input == graphs[1].graph.input


def test_a_frame_of_numbers_has_one_input():
    rows, y = blobs()
    frame = pd.DataFrame(rows, columns=list("abcd"))
    model = CertifiedClassifier().fit(frame, y)
    assert [entry.name for entry in to_onnx(model, frame).graph.input] == ["X"]
    assert not assert_agrees_or_gives_nan(
        model, exported(model, frame), frame.mask(frame > 2)
    ).any()


def test_an_array_with_gaps():
    rows, y = blobs()
    rows[::7, 1] = np.nan
    model = CertifiedClassifier().fit(rows, y)
    assert not assert_agrees_or_gives_nan(model, exported(model, rows), rows[:, ::-1]).any()


def test_numbers_as_text_are_refused_by_name():
    frame = X.assign(age=X["age"].map(str))
    with pytest.raises(ValueError, match="'age' held numbers as text"):
        to_onnx(CertifiedClassifier().fit(frame, Y), frame)

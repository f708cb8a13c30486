import datetime
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.pipeline import make_pipeline

from pbsvm import CertifiedClassifier, PriorSVC
from pbsvm.data.fingerprint import fingerprint


@pytest.mark.parametrize(
    ("table", "released"),
    [
        (["good film", "bad\0", "", "é" * 3000], "f9909d8bdd11208a"),
        (["1.5", "2", " 3 ", "1_0"], "0fb786500456b12d"),
        ([["a", 1], ["b", 2.5], ["a", True], ["c", None]], "719fea81b486ada2"),
        ([["a", 1], ["b", 2.5], ["a", True], ["c", np.nan]], "1772332b6b877509"),
        (["a", 1, 2.5, False], "b91a05f642dbd99e"),
        ([["a"], ["b", "c"], [], ["d"]], "a6b0f537220975a5"),
        ([b"a", b"bc", b"", b"a"], "f05c6337229598b1"),
        ([{"a": 1}, {"b": 2}, {}, {"a": 1}], "ba9291e266457b73"),
        (["nan", "inf", "1", "2"], "529799eedcc8ab35"),
        (["a", np.nan, "b", "a"], "2bfb03642c6254c5"),
        ([datetime.date(2020, 1, day) for day in (1, 2, 3, 1)], "f9e369c132c6ca3e"),
        (pd.DataFrame({"v": [[i, 1] for i in range(4)], "a": [1, 2, 3, 4]}), "8863883259db92d4"),
    ],
    ids=range(12),
)
def test_fingerprints_are_those_of_the_second_release(table, released):
    assert fingerprint(table, [0, 1, 0, 1]).startswith(f"sha256:{released}")


def test_one_long_text_costs_no_more_memory_than_its_length():
    y = np.arange(1000) % 2
    texts = ["word " * 20_000, *(f"class{label} number{i}" for i, label in enumerate(y[1:]))]
    model = CertifiedClassifier(make_pipeline(HashingVectorizer(n_features=64), PriorSVC()))
    model.fit(texts[1:], y[1:])  # This loads the solver.
    tracemalloc.start()
    model.fit(texts, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    assert model.certificate_.matches(pd.Series(texts), y)


@pytest.mark.parametrize("dtype", ["string", "category", object])
@pytest.mark.parametrize("cells", [["b", None, "a", "b"], ["1", "2.5", None, "1"]])
def test_a_mixed_frame_hashes_as_its_cells_do(cells, dtype):
    frame = pd.DataFrame({"x": [0.1, 2, 3, 4], "flag": [True, False] * 2})
    frame["text"] = pd.Series(cells, dtype=dtype)
    assert fingerprint(frame, [0, 1] * 2) == fingerprint(frame.to_numpy(), [0, 1] * 2)


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        pd.DataFrame.convert_dtypes,
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    ],
)
def test_a_frame_of_any_library_hashes_as_its_cells_do(convert):
    cells = {"x": [0.1, None, 3, 4], "n": [1, 2, 3, 2**40], "flag": [True, None, False, True]}
    frame = pd.DataFrame(cells | {"text": ["b", None, "a", "b"]})
    frame["kind"] = frame["text"].astype("category")
    assert fingerprint(convert(frame), [0, 1] * 2) == fingerprint(frame.to_numpy(), [0, 1] * 2)

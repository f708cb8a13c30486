import numpy as np
import pandas as pd
import pytest
from samples import blobs
from sklearn.exceptions import NotFittedError

from pbsvm import PriorSVC

X, Y = blobs(40)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"eta": -1}, "eta must be finite and not negative"),
        ({"C": 0}, "C must be"),
        ({"C": np.inf}, "C must be"),
        ({"C": 10**400}, "C must be"),
        ({"class_weight": {0: 10**400}}, "must be finite"),
        ({"C": "1"}, "C must be"),
        ({"tol": np.nan}, "tol must be"),
        ({"gamma": -1}, "gamma must be at least 0"),
        ({"gamma": "wide"}, "gamma must be one of"),
        ({"kernel": "sigmoid"}, "sigmoid kernel is not positive semi-definite"),
        ({"kernel": "cosine"}, "kernel must be one of"),
        ({"kernel": "poly", "degree": 2.5}, "degree must be a whole number"),
        ({"kernel": "precomputed"}, "must be square"),
        ({"kernel": lambda A, B: A}, "one value for each pair"),
        ({"prior": "crossfit"}, r"options of bound\(\)"),
        ({"prior_size": 1}, "prior_size must be"),
        ({"solver": "smo"}, "solver must be one of"),
        ({"max_iter": -2}, "max_iter must be"),
        ({"intercept_scaling": 0}, "intercept_scaling must be"),
        ({"class_weight": {7: 1}}, r"class_weight names \[7\]"),
        ({"class_weight": {0: -1}}, "not negative"),
        ({"class_weight": {0: 0}}, "only one class"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        PriorSVC(**params).fit(X, Y)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.where(X > 2, np.nan, X)}, "NaN"),
        ({"X": np.where(X > 2, np.inf, X)}, "infinity"),
        ({"X": X[:0], "y": Y[:0]}, "0 sample"),
        ({"y": Y[1:]}, "inconsistent numbers of samples"),
        ({"y": 0 * Y}, "only one class"),
        ({"y": np.where(Y, np.nan, 1)}, "NaN"),
        ({"y": pd.Series([None, *Y[1:]], dtype="Int64")}, "missing labels"),
        ({"y": pd.Series([None, *"ab" * 19, "a"], dtype="category")}, "missing labels"),
        ({"y": np.array([1, "a"] * 20, object)}, "mixed types"),
        ({"sample_weight": -np.ones(40)}, "must not be negative"),
        ({"sample_weight": np.ones(3)}, "sample_weight has shape"),
        ({"reserved": np.arange(40)}, "boolean mask"),
        ({"reserved": np.ones(40, bool)}, "Every row is reserved"),
    ],
)
def test_bad_data(change, message):
    with pytest.raises(ValueError, match=message):
        PriorSVC().fit(**{"X": X, "y": Y} | change)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"delta": d}, "delta must lie strictly between") for d in (0, 1, 95, np.nan, "0.05")),
        ({"tau": 0.5}, "tau must be at least 1"),
        ({"tau": 2, "prior": "crossfit"}, "expectation prior only"),
        ({"scales": [-1]}, "each at least 0"),
        ({"scales": range(10**12)}, "at most 100,000"),
        ({"scales": range(1000), "tau": range(1, 1000)}, "at most 100,000"),
        ({"scales": [10**400]}, "finite numbers"),
        ({"delta": 10**400}, "delta must"),
        ({"method": "best"}, "method must be one of"),
        ({"scales": []}, "finite numbers"),
        ({"scales": [np.nan]}, "finite numbers"),
        ({"scales": [1], "prior": "zero"}, "has no scales"),
        ({"scales": [1, 2], "weights": [0.5, 0.6]}, "sum to 1"),
        ({"scales": [1, 2], "weights": [2, -1]}, "must be positive"),
        ({"scales": [1, 2], "weights": [1]}, "one number for each"),
        ({"prior": "best"}, "prior must be one of"),
        ({"prior": "learned"}, r'PriorSVC\(prior="learned"\)'),
        ({"form": "loose"}, "form must be one of"),
        ({"n_candidates": 0}, "n_candidates must be"),
        ({"n_candidates": 1.5}, "n_candidates must be"),
    ],
)
def test_bad_bound_options(options, message):
    with pytest.raises(ValueError, match=message):
        PriorSVC().fit(X, Y).bound(**options)


def test_bound_before_fit():
    with pytest.raises(NotFittedError, match="Call 'fit'"):
        PriorSVC().bound()


def test_precomputed_matrix_of_the_wrong_shape_at_predict():
    clf = PriorSVC(kernel="precomputed").fit(X @ X.T, Y)
    with pytest.raises(ValueError, match=r"\(new rows, training rows\)"):
        clf.predict(X[:5] @ X[:5].T)

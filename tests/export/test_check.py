"""Ordinary rows get the model's answers, or the export is refused."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees_or_gives_nan, exported, is_unanswered
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, Normalizer, StandardScaler

from pbsvm import CertifiedClassifier, PriorSVC, to_onnx


def table(n_classes):
    return make_classification(500, 8, n_informative=5, n_classes=n_classes, random_state=0)


@pytest.mark.parametrize("seed", [2, 3, 4])
def test_rows_on_the_margin_are_answered_under_a_coverage(seed):
    rng = np.random.default_rng(seed)
    X = np.eye(6)[rng.integers(0, 6, 600)]
    y = (X @ rng.normal(size=(6, 2)) * 1.5 + rng.gumbel(size=(600, 2))).argmax(axis=1)
    model = CertifiedClassifier(coverage=0.7).fit(X, y)
    outputs = exported(model, X)(X)
    assert not is_unanswered(outputs).any()
    np.testing.assert_array_equal(outputs["accepted"], model.accepts(X))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_huge_units_are_answered_or_refused():
    X, y = table(2)
    model = PriorSVC(kernel="linear").fit(1e5 * X, y)
    assert not assert_agrees_or_gives_nan(model, exported(model, 1e5 * X), 1e5 * X).any()
    # Both of these classes have the same score on every row, but for rounding.
    model = CertifiedClassifier(LogisticRegression()).fit(*table(3))
    model.estimator_.coef_[1] = model.estimator_.coef_[0] * (1 + 1e-14)
    model.estimator_.intercept_[1] = model.estimator_.intercept_[0]
    with pytest.raises(ValueError, match="convert LogisticRegression: .*rows tried"):
        to_onnx(model, table(3)[0])


@pytest.mark.parametrize(
    "steps", [[Binarizer(threshold=0.5), LogisticRegression()], [BernoulliNB(binarize=0.5)]]
)
def test_a_cut_after_a_step_that_rounds(steps):
    rng = np.random.default_rng(0)
    X = rng.random((400, 4))
    model = CertifiedClassifier(make_pipeline(Normalizer(), *steps)).fit(X, X[:, 0] > 0.5)
    at_the_cut = np.ones((200, 4)) * rng.random((200, 1))
    run = exported(model, X)
    assert not assert_agrees_or_gives_nan(model, run, X).any()
    assert is_unanswered(run(at_the_cut)).all()
    with pytest.raises(ValueError, match=f"convert {type(steps[0]).__name__}"):
        to_onnx(model, at_the_cut)


def test_a_column_with_no_name():
    X, y = table(2)
    frame = pd.DataFrame(X, columns=["", *"abcdefg"])

    def fitted(columns):
        steps = make_column_transformer((StandardScaler(), columns))
        return make_pipeline(steps, PriorSVC()).fit(frame, y)

    model = fitted(["a", "b"])
    assert not assert_agrees_or_gives_nan(model, exported(model, frame), frame).any()
    with pytest.raises(ValueError, match="column with no name"):
        to_onnx(fitted(["", "a"]), frame)


@pytest.mark.parametrize("ensemble", [False, True])
@pytest.mark.parametrize(("n_classes", "multi_class"), [(2, "ovr"), (4, "ovr"), (4, "ovo")])
def test_a_calibrated_svm_exports_bare(n_classes, multi_class, ensemble):
    X, y = table(n_classes)
    calibrated = CalibratedClassifierCV(PriorSVC(multi_class=multi_class), cv=2, ensemble=ensemble)
    model = make_pipeline(StandardScaler(), calibrated).fit(X[:300], y[:300])
    outputs = exported(model, X[:300])(X[300:])
    np.testing.assert_allclose(outputs["scores"], model.predict_proba(X[300:]), atol=1e-9)
    np.testing.assert_array_equal(outputs["label"], model.predict(X[300:]))


def test_skl2onnx_is_not_advised_for_a_model_that_holds_our_svm():
    X, y = table(2)
    with pytest.raises(ValueError, match="convert BaggingClassifier: .*pickle"):
        to_onnx(BaggingClassifier(PriorSVC(), 2).fit(X, y), X)

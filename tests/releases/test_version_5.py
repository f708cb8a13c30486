"""What the fifth release stored must open with equal figures. Never regenerate a fixture."""

import json

import numpy as np
import pytest
import skops.io
from samples import figures
from sklearn.pipeline import Pipeline
from stored import FIXTURES, assert_as_tight, assert_holds, read

from pbsvm import Certificate

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

TRUSTED = [
    "pbsvm.certified.CertifiedClassifier",
    "pbsvm.estimator.PriorSVC",
    "pbsvm.reports.certificate.Certificate",
    "pbsvm.search.BoundSearch",
    "pbsvm.tuning.default_search.SharedGridSearchCV",
    "pbsvm.wrapping.folds.GroupFolds",
    "pbsvm.wrapping.steps.FittedStep",
    "pbsvm.wrapping.threshold.ThresholdedClassifier",
    "sklearn.metrics._ranking.roc_auc_score",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.model_selection._split.StratifiedGroupKFold",
]


@pytest.fixture(scope="module")
def stored():
    return read("models_v5.pickle.gz")


def assert_opens(cert, text):
    fields = json.loads(text)
    assert fields["format_version"] == 5
    assert_holds(cert, fields)
    assert cert == Certificate.from_json(text) == Certificate.from_json(cert.to_json())
    assert "confidence" in str(cert)
    assert "<svg" in cert.to_html()


def svm_of(model):
    best = getattr(model, "best_estimator_", model)
    return best[-1] if isinstance(best, Pipeline) else best


@pytest.mark.usefixtures("radius_of_format_5")
def test_a_stored_fit_gives_its_certificate_again(stored):
    assert len(stored["fits"]) == 14
    for model, _, scores, options, cert, text in stored["fits"].values():
        assert_opens(cert, text)
        np.testing.assert_allclose(model.decision_function(stored["X"]), scores, atol=1e-9)
        assert_as_tight(figures(svm_of(model).bound(**options)), figures(cert))


def test_a_stored_fit_keeps_its_refusal(stored):
    with pytest.raises(ValueError, match="PCA learned from these rows"):
        stored["refused"][-1].bound()


@pytest.mark.usefixtures("radius_of_format_5")
def test_stored_searches_and_wrappers(stored):
    assert len(stored["wrappers"]) == 12
    for name, (model, y, predicted, text) in stored["wrappers"].items():
        assert_opens(model.certificate_, text)
        np.testing.assert_array_equal(model.predict(stored["X"]), predicted)
        assert model.certificate_.matches(stored["X"], y, model)
        # A learned prior's winner did not keep the form that its search chose.
        if name.endswith("search") and name != "learned search":
            assert_as_tight(svm_of(model).bound().error_bound, model.certificate_.error_bound)


def test_stored_certificates_of_other_models(stored):
    assert len(stored["certificates"]) == 7
    for cert, text in stored["certificates"].values():
        assert_opens(cert, text)


def test_a_stored_comparison(stored):
    table, texts, predictions = stored["comparison"]
    assert [row.method for row in table] == list(texts)
    for name, text in texts.items():
        assert_opens(table.certificates[name], text)
        predicted = table.estimators[name].predict(stored["X"])
        np.testing.assert_array_equal(predicted, predictions[name])


def test_a_file_of_skops(stored):
    models = skops.io.load(FIXTURES / "models_v5.skops", trusted=TRUSTED)
    for model, name in zip(models, ("expectation search", "recall", "adapted"), strict=True):
        _, _, predicted, text = stored["wrappers"][name]
        assert_opens(model.certificate_, text)
        np.testing.assert_array_equal(model.predict(stored["X"]), predicted)

"""Fitted models, a user's own held-out rows, and the report that names the model."""

import pickle
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from samples import blobs
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from pbsvm import Certificate, CertifiedClassifier, PriorSVC, disagreement_bound, holdout_bound
from pbsvm.plotting import CertificateDisplay

(X, Y), OLD = blobs(400), blobs(seed=1)
MASK, NAMES = np.arange(400) % 4 == 0, np.array(["$a$", "<script>é"])


def test_prefit_is_an_external_validation_that_changes_nothing():
    old = SVC().fit(*OLD)
    before, model = pickle.dumps(old), clone(CertifiedClassifier(old, prefit=True)).fit(X, Y)
    assert model.certificate_.error_bound == holdout_bound(old, X, Y).error_bound
    assert (pickle.dumps(old), model.holdout_.all()) == (before, True)
    predicted = model.predict(X)
    old.fit(OLD[0], 1 - OLD[1])
    np.testing.assert_array_equal(model.predict(X), predicted)


def test_prefit_refuses_training_rows_and_unfitted_models():
    with pytest.raises(ValueError, match="train|fitted on"):
        CertifiedClassifier(SVC().fit(X, Y), prefit=True).fit(X, Y)
    with pytest.raises(NotFittedError):
        CertifiedClassifier(SVC(), prefit=True).fit(X, Y)


def test_the_users_mask_is_held_out_and_must_keep_groups_whole():
    model = CertifiedClassifier(SVC()).fit(X, Y, holdout=MASK)
    alone = holdout_bound(SVC().fit(X[~MASK], Y[~MASK]), X[MASK], Y[MASK])
    assert model.certificate_.error_bound == alone.error_bound
    assert "without regard to" in " ".join(model.certificate_.assumptions)
    for bad, message in (
        ({"groups": np.arange(400) // 2}, "splits a group"),
        ({"holdout": np.arange(9)}, "mask"),
    ):
        with pytest.raises(ValueError, match=message):
            model.fit(X, Y, **{"holdout": MASK} | bad)


def test_picked_rows_alone_give_the_prevalence():
    model = CertifiedClassifier(LogisticRegression(), min_recall=0.7)
    assert model.fit(X, Y, holdout=MASK).certificate_.error_terms.n_labeled == 100
    assert model.fit(X, Y).certificate_.error_terms.n_labeled == 400


def test_counts_and_the_confusion_matrix():
    old = SVC().fit(*OLD)
    cert, matrix = holdout_bound(old, X, Y, per_class=True), confusion_matrix(Y, old.predict(X))
    table = pd.DataFrame(cert.figures)
    np.testing.assert_array_equal(cert.confusion, matrix)
    assert table["n_errors"].tolist() == [matrix[0, 1] + matrix[1, 0], matrix[0, 1], matrix[1, 0]]
    np.testing.assert_allclose(table["observed"], table["n_errors"] / [400, 200, 200])
    assert all(f"{matrix[1, 1]} of 200" in text for text in (str(cert), cert.to_html()))


def test_the_certificate_names_its_model(capsys):
    model = CertifiedClassifier(min_recall=0.7, verbose=1).fit(X, Y)
    assert "12/12 candidates" in capsys.readouterr().err
    cert, inner = Certificate.from_json(model.certificate_.to_json()), model.estimator_
    assert cert.settings["chosen_params"] == inner.estimator_.best_params_
    assert cert.settings["threshold"] == inner.threshold_
    assert "PriorSVC" in cert.settings["estimator"]
    assert cert.matches(X, Y, model=model)
    assert not cert.matches(X, Y, model=inner.estimator_)
    clf = PriorSVC().fit(X, Y)
    assert (clf.bound().matches(X, Y, clf), clf.bound().matches(X, Y, model)) == (True, False)


def test_the_page_stands_alone_and_keeps_text_as_text():
    model = CertifiedClassifier(SVC(), per_class=True)
    cert = model.fit(X, NAMES[Y], subgroups=pd.DataFrame({"<i>": NAMES[MASK * 1]})).certificate_
    tags, words, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), words.append
    parser.feed(cert.to_html(prevalence=0.1))
    assert tags[0] == "html"
    assert not {"script", "i", "link", "img"} & set(tags)
    ppv = np.floor(1e4 * cert.predictive_values(0.1)[0]) / 1e4
    assert all(part in "".join(words) for part in ("<i> = <script>é", f"{ppv:.4f}", "SVC()"))

    display = CertificateDisplay.from_certificate(cert)
    display.figure_.canvas.draw()
    assert len(display.ax_.get_yticklabels()) == len(cert.figures) == 9


def test_only_a_loose_certificate_points_to_certified_classifier():
    loose, tight = (PriorSVC(gamma=0.1).fit(*blobs(n, spread=5)) for n in (60, 3000))
    words = "CertifiedClassifier"
    assert str(loose.bound()).count(words) > str(tight.bound()).count(words)


class GivesProbabilities(LogisticRegression):
    def __init__(self, columns=1):
        super().__init__()
        self.columns = columns

    def predict(self, X):
        return self.predict_proba(X)[:, self.columns]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (GivesProbabilities(), "gives probabilities"),
        (GivesProbabilities([0, 1]), "gives probabilities"),
        (DecisionTreeRegressor(), "is a regressor"),
        (make_pipeline(StandardScaler(), DecisionTreeRegressor()), "is a regressor"),
    ],
)
def test_a_model_that_gives_no_labels_is_refused_by_name(model, message):
    rows, y = blobs()
    fitted = model.fit(*blobs(seed=1))
    for certify in (
        lambda: holdout_bound(fitted, rows, y),
        lambda: disagreement_bound(fitted, fitted, rows, y, rows + 1),
        lambda: CertifiedClassifier(model).fit(rows, y),
        lambda: CertifiedClassifier(model, min_recall=0.5).fit(rows, y),
        lambda: CertifiedClassifier(fitted, prefit=True).fit(rows, y),
    ):
        with pytest.raises(ValueError, match=message):
            certify()


def test_one_row_is_not_called_a_group():
    rows, y = blobs()
    with pytest.raises(ValueError, match="only one row"):
        CertifiedClassifier(LogisticRegression().fit(rows, y), prefit=True).fit(rows[:1] + 1, y[:1])


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_model_that_reads_columns_by_name_takes_them_in_any_order():
    names = [*"abcd"]
    model = make_pipeline(make_column_transformer((StandardScaler(), names)), LogisticRegression())
    model.fit(pd.DataFrame(OLD[0], columns=names), OLD[1])
    table = pd.DataFrame(X, columns=names)
    in_order = holdout_bound(model, table, Y)
    reordered = holdout_bound(model, table[names[::-1]], Y)
    assert (reordered.error_bound, reordered.notes) == (in_order.error_bound, in_order.notes)


class AbstainsFarAway(LogisticRegression):
    def predict(self, X):
        return np.where(X[:, 0] > 50, -1, super().predict(X))


def test_a_reference_must_give_every_unlabelled_row_one_of_its_classes():
    unlabeled = blobs(300, seed=2)[0]
    unlabeled[0, 0] = 100
    reference = AbstainsFarAway().fit(*OLD)
    with pytest.raises(ValueError, match="predicts a class that is not among its classes_"):
        disagreement_bound(LogisticRegression().fit(*OLD), reference, X, Y, unlabeled)

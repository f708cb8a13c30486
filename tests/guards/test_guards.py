"""Ways to a false or misleading certificate that a guard can see."""

import json
import math
from functools import partial

import numpy as np
import pytest
from samples import blobs, figures, noise
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler
from sklearn.svm import SVC

from pbsvm import BoundSearch, Certificate, PriorSVC, compare, holdout_bound, svc_bound
from pbsvm.bounds.kl import kl_inverse, log_xi
from pbsvm.plotting import BoundCurveDisplay

X, Y = blobs(spread=3)
NEW = blobs(spread=3, seed=1)
SELECTOR = SelectKBest(k=2).fit(X, Y)
WORDS = np.array([f"word{i}" for i in range(300)])
TEXTS = [" ".join(np.random.default_rng(i).choice(WORDS[100 * y :], 30)) for i, y in enumerate(Y)]


def test_every_certificate_states_what_it_assumes_of_features_and_classes():
    for cert in compare(X, Y).certificates.values():
        assert "X, as given, were neither fitted nor tuned" in cert.assumptions[1]
    assert "every class occurs in the rows" in " ".join(PriorSVC().fit(X, Y).bound().assumptions)


def select(rows, selector):
    return selector.transform(rows)


@pytest.mark.parametrize(
    "step",
    [
        FunctionTransformer(SELECTOR.transform),
        FunctionTransformer(lambda rows: SELECTOR.transform(rows)),
        FunctionTransformer((lambda held: lambda rows: held.transform(rows))(SELECTOR)),
        FunctionTransformer(partial(select, selector=SELECTOR)),
        FunctionTransformer(lambda rows, f: f(rows), kw_args={"f": SELECTOR.transform}),
        make_pipeline(StandardScaler(), FunctionTransformer(SELECTOR.transform)),
    ],
)
def test_fitted_state_in_a_step_is_refused(step):
    model = make_pipeline(step, PriorSVC())
    for call in (BoundSearch(model).fit, partial(compare, estimator=model)):
        with pytest.raises(ValueError, match="SelectKBest that is frozen or already fitted"):
            call(X, Y)
    with pytest.raises(ValueError, match="with BoundSearch"):
        BoundCurveDisplay.from_estimator(model.fit(X, Y))


def test_fitted_state_in_a_kernel_is_refused_and_stateless_functions_are_not():
    with pytest.raises(ValueError, match="kernel function.*already fitted"):
        BoundSearch(PriorSVC(kernel=lambda *AB: rbf_kernel(*map(SELECTOR.transform, AB)))).fit(X, Y)
    for step in (FunctionTransformer(Normalizer().transform), StandardScaler().fit(X)):
        assert BoundSearch(make_pipeline(step, PriorSVC()), {}).fit(X, Y).certificate_.verify()


def test_the_curve_refuses_a_fitted_pipeline_and_keeps_a_searchs_delta():
    with pytest.raises(ValueError, match="with BoundSearch"):
        BoundCurveDisplay.from_estimator(
            make_pipeline(LinearDiscriminantAnalysis(), PriorSVC()).fit(X, Y)
        )
    fixed = make_pipeline(FunctionTransformer(np.tanh), PriorSVC()).fit(X, Y)
    assert BoundCurveDisplay.from_estimator(fixed).bound.min() < 1
    search = BoundSearch(make_pipeline(StandardScaler(), PriorSVC()), {}, delta=1e-4).fit(X, Y)
    expected = search.best_estimator_[-1].bound(1e-4, "zero").error_bound
    display = BoundCurveDisplay.from_estimator(search, prior="zero")
    assert display.bound.min() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("C", [1, 10])
@pytest.mark.parametrize(("fitted", "given"), [(100, 0.05), (0.05, 100), (0.1, 0.2)])
def test_a_wrong_precomputed_matrix_is_refused(fitted, given, C):
    svc = SVC(kernel="precomputed", C=C).fit(rbf_kernel(X, gamma=fitted), Y)
    for factor in (1, 1e-3) if C > 1 else (1,):
        with pytest.raises(ValueError, match="very kernel matrix"):
            svc_bound(svc, factor * rbf_kernel(X, gamma=given), Y)


@pytest.mark.parametrize("C", [0.1, 1, 1e4])
@pytest.mark.parametrize("weights", [None, 0.5, 0.1 + np.arange(200) % 3, np.abs(X[:, 0])])
@pytest.mark.parametrize("params", [{}, {"class_weight": {0: 3}, "tol": 0.1}], ids=str)
def test_the_right_precomputed_matrix_is_accepted(C, weights, params):
    K, weights = rbf_kernel(X), None if weights is None else weights * np.ones(200)
    svc = SVC(kernel="precomputed", C=C, **params).fit(K, Y, weights)
    assert "very kernel matrix" in " ".join(svc_bound(svc, K, Y).assumptions)


@pytest.mark.parametrize("weights", [None, np.arange(200) % 3])
@pytest.mark.parametrize(("step", "rows"), [(TfidfVectorizer(), TEXTS), (PCA(3), X + 50)])
def test_training_rows_that_differ_by_rounding_are_accepted(step, rows, weights):
    exact = step.fit_transform(rows)
    rounded = step.transform(rows) * (1 + 1e-15)
    svc = SVC(gamma=0.5).fit(exact, Y, weights)
    cert = svc_bound(svc, rounded, Y)
    np.testing.assert_allclose(figures(cert), figures(svc_bound(svc, exact, Y)), rtol=1e-7)
    assert cert.matches(rounded, Y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_score_of_zero_is_counted_as_libsvm_counts_it(kernel):
    rows, y = np.array([[-1.0], [1], [0], [0], [0]]), np.array([0, 1, 1, 1, 1])
    svc = SVC(kernel=kernel, gamma=1.0).fit(rows, y, sample_weight=[1, 1, 0, 0, 0])
    assert svc.decision_function(rows)[-1] == pytest.approx(0, abs=1e-12)
    assert svc_bound(svc, rows, y).n_errors == np.sum(svc.predict(rows) != y)


@pytest.mark.parametrize(
    "model",
    [
        PriorSVC(eta=0),
        SVC(),
        make_pipeline(StandardScaler(), PCA(3), SVC()),
        GridSearchCV(make_pipeline(StandardScaler(), PriorSVC()), {"priorsvc__C": [1]}, cv=2),
        BoundSearch(make_pipeline(StandardScaler(), PriorSVC()), {}),
    ],
    ids=lambda model: type(model).__name__,
)
def test_holdout_bound_knows_the_training_rows(model, recwarn):
    model.fit(X, Y)
    for rows in (slice(None), slice(None, None, -1)):
        with pytest.raises(ValueError, match="fitted on"):
            holdout_bound(model, X[rows], Y[rows])
    assert holdout_bound(model, *NEW).notes == ()
    assert not recwarn
    with pytest.warns(UserWarning, match="more than chance"):
        cert = holdout_bound(model, np.vstack([X[:120], NEW[0]]), np.append(Y[:120], NEW[1]))
    assert "training rows" in cert.notes[0]


@pytest.mark.parametrize("kind", [SVC, PriorSVC])
def test_holdout_bound_knows_texts_and_kernel_matrices(kind):
    for model, rows in ((make_pipeline(TfidfVectorizer(), kind()), TEXTS), (kind(), X > 1)):
        with pytest.raises(ValueError, match="fitted on"):
            holdout_bound(model.fit(rows, Y), rows, Y)
    model = kind(kernel="precomputed").fit(rbf_kernel(X), Y)
    with pytest.raises(ValueError, match="fitted on"):
        holdout_bound(model, rbf_kernel(X), Y)
    assert holdout_bound(model, rbf_kernel(NEW[0], X), NEW[1]).error_bound < 0.2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [SVC, PriorSVC])
@pytest.mark.parametrize("sizes", [(20, 1000), (300, 300), (800, 15)])
@pytest.mark.parametrize("width", [1, 4, 8, 14])
def test_rows_that_repeat_by_chance_are_not_taken_for_training_rows(kind, sizes, width):
    for seed in range(3):
        rows, y = noise(sum(sizes), width, seed)
        rows, n = 1.0 * (rows + y[:, None] > 0.5), sizes[0]
        cert = holdout_bound(kind().fit(rows[:n], y[:n]), rows[n:], y[n:])
        assert "training rows" not in " ".join(cert.notes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("large", [lambda rows: 0 * rows + 1e5, lambda rows: 1e5 * rows])
def test_a_large_column_does_not_hide_a_step_that_centres_on_the_batch(large, dtype):
    def centre(rows):
        return np.column_stack([rows - rows.mean(axis=0), large(rows[:, 0])]).astype(dtype)

    model = make_pipeline(FunctionTransformer(centre), PriorSVC(gamma=0.1))
    with pytest.raises(ValueError, match="depends on the other rows"):
        BoundSearch(model).fit(X, Y)
    with pytest.raises(ValueError, match="depends on the other rows"):
        holdout_bound(model.fit(X, Y), *NEW)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_column_of_rounding_noise_is_not_taken_for_batch_dependence(dtype):
    rows = np.column_stack([X, X @ np.ones((4, 30))]).astype(dtype)
    assert BoundSearch(make_pipeline(PCA(), PriorSVC()), {}).fit(rows, Y).certificate_.verify()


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


def forged(cert, change):
    """The certificate's file after `change`, with each changed figure worked out afresh."""
    document = json.loads(cert.to_json())
    change(document)
    figures = [(document, name, document[name.replace("bound", "terms")]) for name in FIGURES]
    for holder, name, terms in figures if cert.prior != "holdout" else ():
        rate = (terms["kl"] + math.fsum(terms["prices"].values())) / terms["n_samples"]
        bound = min(1.0, kl_inverse(terms["empirical_risk"], rate) / terms["divisor"])
        holder[name] = terms["bound"] = bound
    return json.dumps(document)


FIGURES = ("error_bound", "gibbs_bound")


def one_fold(document):
    terms = document["error_terms"]
    terms["parts"] = [terms["parts"][0] | {"n_samples": 200}]
    terms["kl"] = terms["parts"][0]["kl"]
    terms["prices"] = {name: price / 2 for name, price in terms["prices"].items()}
    terms["prices"]["sample size"] = log_xi(200)


def too_aligned(document):
    terms = document["error_terms"]
    for part in terms["parts"]:
        part["alignment"], part["kl"] = 1.5, (terms["mu"] - 1.5 * part["scale"]) ** 2 / 2
    terms["kl"] = sum(part["kl"] for part in terms["parts"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (one_fold, "folds should have"),
        (too_aligned, "alignment"),
        (lambda d: d["error_terms"]["prices"].pop("gamma"), "price"),
        (lambda d: d["gibbs_terms"]["prices"].pop("settings"), "price"),
        (lambda d: d["error_terms"]["prices"].update(settings=0.0), "price"),
        (lambda d: d.update(assumptions=[]), "no assumptions"),
        (lambda d: d["settings"].update(C=math.nan), "holds nan"),
        (lambda d: d["settings"].update(C=json.loads("[" * 300 + "]" * 300)), "nested too deeply"),
    ],
)
def test_files_that_contradict_themselves_are_refused(change, message):
    cert = PriorSVC().fit(X, Y).bound(prior="crossfit")
    assert Certificate.from_json(forged(cert, lambda _: None)) == cert
    with pytest.raises(ValueError, match=message) as caught:
        Certificate.from_json(forged(cert, change))
    assert len(str(caught.value)) < 200


def test_a_holdouts_errors_must_add_up():
    model = SVC().fit(*NEW)
    cert = holdout_bound(model, X, Y, per_class=True)
    rows = 3 * np.eye(2, 4)[Y] + 0.1 * X
    perfect = json.loads(holdout_bound(model, rows, Y, per_class=True).to_json())
    assert perfect["n_errors"] == 0 < cert.n_errors
    for names in (["class_bounds", "class_terms"], ["n_errors"], ["gibbs_bound", "gibbs_terms"]):
        with pytest.raises(ValueError, match="does not add up"):
            Certificate.from_json(
                json.dumps(json.loads(cert.to_json()) | {name: perfect[name] for name in names})
            )


def test_a_step_that_adds_fresh_noise_can_be_held_out():
    noisy = FunctionTransformer(
        lambda rows: rows + np.random.default_rng().normal(0, 0.01, rows.shape)
    )
    assert holdout_bound(make_pipeline(noisy, SVC()).fit(X, Y), *NEW).error_bound < 0.2

"""PriorSVC."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from pbsvm import guards
from pbsvm._typing import Array, Column, Label, Matrix, Seed, Table
from pbsvm.data import frames, validation
from pbsvm.data.sample import as_seed
from pbsvm.data.seeds import mixed_seed
from pbsvm.reports.certificate import Certificate
from pbsvm.reports.statements import Remarks
from pbsvm.runtime.progress import SolverLog
from pbsvm.runtime.threads import managed_threads
from pbsvm.svm import given, state
from pbsvm.svm.few_rows import quick_scores
from pbsvm.svm.fit import FitState
from pbsvm.svm.operating_point import fit_classifier
from pbsvm.svm.settings import check_settings
from pbsvm.svm.svc import ask
from pbsvm.svm.training import classifier_trainer
from pbsvm.svm_bounds.certify import certify, scored_by_prior
from pbsvm.svm_bounds.request import request_for
from pbsvm.wrapping.enclosing import Enclosure, enclosure_of
from pbsvm.wrapping.fitting import RequestsWeights
from pbsvm.wrapping.searches import tried_by
from pbsvm.wrapping.steps import as_sparse_as


class PriorSVC(ClassifierMixin, RequestsWeights, state.BasePriorSVC):
    """A support vector classifier drawn towards a prior, with a certificate of its error.

    It minimises ½‖w − eta × w_p‖² + C Σ hinge loss, where w_p is a first guess at the weights,
    called the prior. It takes dense and sparse arrays, and pandas and polars frames.
    `docs/glossary.md` defines the terms that are used here, such as "counted" and "reserved".

    Parameters
    ----------
    C : float, default=1.0
        The weight of the hinge loss.
    eta : "auto" or float, default="auto"
        The weights are pulled towards eta × w_p. 0 is the plain SVM. "auto" is 1, or the power of
        two that puts the prior's scores on the margin's scale. For the expectation prior, that is
        about 1 over the mean of k(x, x), if this is above 1. Weights or a function are enlarged if
        their scores differ by far less than the margin, as cosine similarities do.
    kernel : {"rbf", "linear", "poly", "precomputed"} or callable, default="rbf"
        A callable takes two matrices and returns the kernel between their rows.
    gamma : {"scale", "auto"} or float, default="scale"
        As in SVC, except that "scale" rounds 1/variance to two significant digits.
    degree : int, default=3
        The polynomial kernel's degree.
    coef0 : float, default=0.0
        For the polynomial kernel. A negative `coef0` can be fitted but not certified.
    fit_intercept : bool, default=True
        Whether to add a constant feature.
    intercept_scaling : "auto" or float, default="auto"
        As in LinearSVC, the intercept is the weight of a constant feature with this value. "auto"
        is 0.3, except for the linear and polynomial kernels. There it is the power of two nearest
        to a typical row's length in the feature space, so that the fit is close to SVC's. For a
        precomputed or callable kernel it is that power if it is above 1.
    class_weight : dict, "balanced" or "keep", default=None
        Changes the fit. The certificate is still about the plain error. "keep", which `adapt`
        sets, keeps a given prior's sensitivity to a rare class. With other priors it is None.
    prior : {"expectation", "learned"} or a prior of your own, default="expectation"
        w_p is the mean of yφ(x), or a plain SVM fitted on a random share of the rows. Or give your
        own, made without these rows: a fitted classifier, weights (a dict from class to vector, a
        frame indexed by class, or an array in sorted order), or a function of X that returns
        scores (in a frame, to name their classes). The decision values are then eta × its scores
        plus a fitted correction. It is never refitted or changed. See `docs/priors.md`.
    prior_size : float, default=0.5
        The share of the rows that a learned prior is fitted on, reserved rows included.
    prior_C : float, default=1.0
        The C of a learned prior.
    solver : {"auto", "dual", "cvxpy"}, default="auto"
        "auto" is "dual". "cvxpy" solves the same problem, for at most 3,000 rows.
    tol : float, default=1e-3
        The stopping tolerance, with the meaning that it has in SVC.
    max_iter : int, default=-1
        The most rounds of the solver; -1 sets a limit on work that grows with the data.
    cache_size : float, default=200
        Megabytes for kernel values.
    random_state : int, RandomState or None, default=None
        Picks the learned prior's rows, together with a hash of the data. None is one fixed seed.
        Choose it once: retrying seeds invalidates the certificate.
    verbose : int, default=0
        Print the solver's progress.
    multi_class : {"ovr", "ovo"}, default="ovr"
        "ovr" fits each class against the rest. "ovo" fits each pair of classes and votes, as SVC
        does. It is faster on wide rows or many classes, and can be more accurate at the same C. But
        with three or more classes it has only the compression bound.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        As in SVC. "ovo" gives a score for each pair of classes, and needs ``multi_class="ovo"``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    class_weight_ : ndarray of shape (n_classes,)
        Each class's multiplier of C, from `class_weight`. It is 1 for None and for "keep".
    support_ : ndarray of shape (n_SV,)
        The rows with a coefficient, ascending. With the expectation prior and eta > 0, all rows.
        With "ovo", this and the attributes down to `n_iter_` are laid out as in SVC.
    support_vectors_ : array of shape (n_SV, n_features)
    n_support_ : ndarray of shape (n_classes,)
    dual_coef_ : ndarray of shape (1, n_SV), or (n_classes, n_SV) for more than two classes
        The decision values are ``K(X, support_vectors_) @ dual_coef_.T + intercept_``,
        plus eta × a given prior's scores.
    intercept_ : ndarray of shape (1,) or (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        For the linear kernel only.
    sparse_coef_ : sparse array of the same shape
        In the place of `coef_`, for "ovo" on sparse rows past 2²⁵ weights.
    n_iter_ : ndarray of shape (1,) or (n_classes,)
    eta_, gamma_, intercept_scaling_ : float
        The values that were used. Without an intercept, `intercept_scaling_` is 0.
    duality_gap_ : float
        How far the objective may be from its optimum, summed over the problems.
    prior_rows_ : ndarray of shape (n_samples,)
        For the learned prior only: the mask of rows that it was fitted on.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    See Also
    --------
    adapt : Takes the steps and the kernel of an earlier model, and makes it the prior.
    BoundSearch : Picks the hyperparameters, and certifies a whole pipeline.
    CertifiedClassifier : Holds rows out, which usually gives a tighter bound.

    Notes
    -----
    The fitted estimator holds all its training rows, which `bound` needs, and so does its pickle.
    `for_prediction` makes a copy without them. A certificate holds only a hash of the rows.

    A sample weight of 2 gives the same fit as a repeated row, except with the learned prior or in
    a `BoundSearch`, where repeating a row changes the random splits.

    There is no ``predict_proba``. Use scikit-learn's ``CalibratedClassifierCV``, inside
    `CertifiedClassifier` if its predictions are to be certified.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from pbsvm import PriorSVC
    >>> X, y = make_moons(1000, noise=0.1, random_state=0)
    >>> pipeline = make_pipeline(StandardScaler(), PriorSVC()).fit(X, y)
    >>> pipeline[-1].bound(prior="auto").error_bound < 0.2
    True
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        eta: float | str = "auto",
        kernel: str | Callable[..., Any] = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        fit_intercept: bool = True,
        intercept_scaling: float | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        prior: Any = "expectation",
        prior_size: float = 0.5,
        prior_C: float = 1.0,
        solver: str = "auto",
        tol: float = 1e-3,
        max_iter: int = -1,
        cache_size: float = 200,
        random_state: Seed = None,
        verbose: int = 0,
        multi_class: str = "ovr",
        decision_function_shape: str = "ovr",
    ) -> None:
        self.C = C
        self.eta = eta
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.prior = prior
        self.prior_size = prior_size
        self.prior_C = prior_C
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.cache_size = cache_size
        self.random_state = random_state
        self.verbose = verbose
        self.multi_class = multi_class
        self.decision_function_shape = decision_function_shape

    def fit(
        self, X: Table, y: Column, sample_weight: Column = None, reserved: Column = None
    ) -> Self:
        """Train the classifier.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the square kernel matrix.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Changes the fit. The certificate counts every row once, even at weight zero.
        reserved : array-like of bool of shape (n_samples,), default=None
            The rows that shaped X, such as those a scaler was fitted on, picked at random. They
            train the classifier and are left out of its certificate.

        Returns
        -------
        self
            The fitted estimator.
        """
        with validation.fresh_fit(self, X), managed_threads():
            # 1. The sample (xᵢ, yᵢ), with any given prior's scores for its rows.
            frames.check_order(X=X, y=y, sample_weight=sample_weight, reserved=reserved)
            sample = validation.training_sample(self, X, y, reserved, given.classes_for(self, X, y))
            sample_weight = validation.check_sample_weight(sample_weight, len(sample))
            settings = check_settings(vars(self), sample.classes)
            sample, refusal = scored_by_prior(self.prior, X, sample, settings)

            # 2. The feature map φ and η, where "scale" or "auto" leaves them to the rows.
            settings = settings.resolved(sample.X, sample_weight, sample.prior_scores)

            # 3. The prior. By default it is ŵ_p = (1/m) Σ yᵢ φ(xᵢ).
            seed = mixed_seed(as_seed(self.random_state), sample) if settings.learns_prior else 0
            log = SolverLog(bool(self.verbose))
            trainer = classifier_trainer(sample, settings, sample_weight, seed, log)

            # 4. The w that minimises ½‖w − η ŵ_p‖² + C Σ max(0, 1 − yᵢ w·φ(xᵢ)). It is found as
            # w = η ŵ_p + Σ αᵢ yᵢ φ(xᵢ), from the dual that `solvers/cvxpy_qp.py` writes out.
            (model,) = fit_classifier(trainer, [(settings.C, settings.eta)])

            # 5. Keep w, with the sample and all else that `bound` needs.
            frame = frames.kept_of(X, settings.has_given_prior)
            fit = FitState(sample, settings, model, trainer.learned, refusal=refusal, frame=frame)
            fit = _in_enclosure(fit, enclosure_of(self, y), y)
            state.store(self, given.attached(self.prior, fit), sample_weight)
        return self

    def __getattr__(self, name: str) -> Any:
        if name in ("predict_proba", "predict_log_proba"):
            raise AttributeError(
                f"PriorSVC has no {name}. For probabilities, wrap it in scikit-learn's "
                "CalibratedClassifierCV(model, ensemble=False)."
            )
        return object.__getattribute__(self, name)

    @property
    def support_vectors_(self) -> Matrix:
        check_is_fitted(self)
        X = self._fit_state.sample.X
        if self._fit_state.settings.feature_map.is_precomputed:
            return np.empty((0, 0))
        if sparse.issparse(X) or not np.array_equal(self.support_, np.arange(len(X))):
            return X[self.support_]
        return np.broadcast_to(X, X.shape)  # This view is read-only.

    def _rows(self, X: Table) -> tuple[Matrix, Array | None]:
        """X as checked, and a given prior's part of its scores."""
        if not state.is_fitted_svm(self):  # The full check takes as long as scoring a row.
            check_is_fitted(self, "classes_")
        fit = self._fit_state
        matrix = validation.new_matrix(self, X, fit.settings.feature_map.is_precomputed)
        if fit.called_prior is None:
            return matrix, None
        # The prior gets the rows in the form that it scored in the fit.
        same_form = as_sparse_as(matrix, sparse.issparse(fit.sample.X))
        X = X if same_form is matrix else same_form
        scores = given.scores(fit.called_prior, X, same_form, self.classes_)
        return matrix, fit.settings.eta * scores

    def _quick_scores(self, X: Matrix, prior_scores: Array | None) -> Array | None:
        published = (self.support_, self.dual_coef_, self.intercept_)
        return quick_scores(self._fit_state.model.predictor, *published, X, prior_scores)

    def _class_indices(self, X: Table) -> Array:
        matrix, prior_scores = self._rows(X)
        if (scores := self._quick_scores(matrix, prior_scores)) is not None:
            return self._fit_state.model.predictor.decide(scores)
        with managed_threads():
            return state.predictor_of(self).classify(matrix, prior_scores)

    def decision_function(self, X: Table) -> Array:
        """A score for each class; for two classes, one score that is positive for `classes_[1]`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            New rows. For a precomputed kernel, their values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The scores, with columns in the order of `classes_`, or one for each pair of classes
            with ``decision_function_shape="ovo"``.
        """
        matrix, prior_scores = self._rows(X)
        summary: Callable[[Array], Array] = np.asarray
        if self.decision_function_shape != "ovo":
            summary = self._fit_state.model.predictor.by_class
        if (scores := self._quick_scores(matrix, prior_scores)) is not None:
            scores = summary(scores)
        else:
            with managed_threads():
                scores = state.predictor_of(self).summarise(summary, matrix, prior_scores)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Table) -> Array:
        """The class with the largest score, or the most votes. `error_bound` is about this rule.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            New rows. For a precomputed kernel, their values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            A label for each row.
        """
        labels = self._class_indices(X)
        return self.classes_[labels]

    def bound(
        self,
        delta: float = 0.05,
        prior: str | None = None,
        form: str | None = None,
        scales: Any = None,
        weights: Any = None,
        tau: Any = 1.0,
        n_candidates: int | None = None,
        per_class: bool = False,
        random_state: Seed = 0,
        *,
        method: str | None = None,
        groups: Column = None,
        pos_label: Label = None,
        scaled: bool | str = "auto",
    ) -> Certificate:
        """Certify the fitted classifier. Choose these options before seeing any result.

        It takes no rows, as the estimator keeps those that it was fitted on. In a Pipeline, call it
        on the last step: ``pipeline[-1].bound()``. The bound then accounts for a column scaler, and
        is refused after any other step that may have learned from the rows, and inside a wrapper
        such as ``RFE``. `CertifiedClassifier` certifies such models.

        The options ``prior``, ``form``, ``scales``, ``weights``, ``tau`` and ``random_state``
        apply to PAC-Bayes alone.

        Parameters
        ----------
        delta : float, default=0.05
            The chance that the certificate is false.
        prior : {"zero", "expectation", "crossfit", "anchored", "auto", "learned", "given"}
            None is the estimator's own, or the search's if `BoundSearch` picked it. "anchored" is
            usually by far the tightest for an accurate model, and refits nothing. "crossfit" can
            beat it for a small C, and costs two half-size fits. "auto" tries those two and
            "expectation" at delta/3. A fit with a prior of your own has "given" alone.
        form : {"tight", "sharp", "published"}, default=None
            None is "tight", or the form that a `BoundSearch` chose for its learned prior.
            "published" gives the theorems as their sources state them, if ``n_candidates=1`` says
            that nothing was tuned. "sharp" is a variant of "tight" that is lower for a learned
            prior with a very large `eta`, and higher for most other models. See `docs/theory.md`.
        scales : list of float, default=None
            The prior's scales, fixed in advance: never derive them from a tuned `eta`. With
            "auto", this and the next two go to the expectation prior.
        weights : array-like, default=None
            Positive weights that sum to 1, for the scales or for the pairs of a scale and a `tau`.
            Those have a row for each scale and a column for each `tau`, and number up to 100,000.
        tau : float or list of float, default=1.0
            Stretches the expectation prior along its mean; at least 1.
        n_candidates : int, default=None
            States that the hyperparameters came from a list this long, fixed in advance. With None,
            they have penalties, so that any tuning of them is covered. A choice among given priors
            or kernel functions is not, and needs this count. What an enclosing GridSearchCV or
            RandomizedSearchCV has tried is counted in either case. Another kind of search over a
            pipeline needs this count too.
        per_class : bool, default=False
            Also bound the error within each class. All the bounds then hold together.
        random_state : int, RandomState or None, default=0
            Picks the folds and the anchors. An estimator from `BoundSearch` keeps its own.
        method : {"pac-bayes", "compression", "auto"}, default=None
            None is "pac-bayes" ("compression" for "ovo"), or the search's if `BoundSearch` picked
            the estimator and no prior, form or scales are given. "compression" counts support
            vectors, which suits an accurate model with a small `eta`; it has no use for the prior's
            options. "auto" gives each half of delta, and keeps the tighter for each bound.
        groups : array-like of shape (n_samples,), default=None
            The independent unit of each training row, such as its patient. The bounds are then
            about a random row of a new group. An estimator from `BoundSearch` keeps its groups.
        pos_label : label, default=None
            The class that sensitivity is about. None is the search's or the given prior's, or
            else ``classes_[1]``.
        scaled : "auto" or bool, default="auto"
            Whether a scaler was fitted on the training rows, or on more rows that include them.
            True accounts for it, which needs PAC-Bayes, the RBF or linear kernel, and no learned or
            given prior. "auto" sees a pipeline's scaler. It also sees columns that were scaled by
            hand on exactly these rows, and then gives the larger of the two bounds.

        Returns
        -------
        Certificate
            Its `error_bound` is the bound to quote.

        Examples
        --------
        >>> from sklearn.datasets import make_moons
        >>> from pbsvm import PriorSVC
        >>> model = PriorSVC().fit(*make_moons(1000, noise=0.2, random_state=0))
        >>> round(model.bound(prior="anchored").error_bound, 2)
        0.15
        """
        if isinstance(delta, list | tuple) or len(getattr(delta, "shape", ())) > 0:
            raise ValueError(
                "bound() needs no rows: it certifies the model from those that it was fitted on, "
                "and its first argument is delta. For test rows, use holdout_bound(model, X, y)."
            )
        return self._certify(
            groups,
            prior=prior,
            method=method,
            delta=delta,
            form=form,
            scales=scales,
            weights=weights,
            tau=tau,
            n_candidates=n_candidates,
            per_class=per_class,
            random_state=random_state,
            pos_label=pos_label,
            scaled=scaled,
        )

    def _certify(
        self, groups: Column, on_steps: Remarks | None = None, **options: Any
    ) -> Certificate:
        fit = state.load(self)
        request = request_for(fit, **options)
        guards.check_svm(self, "pbsvm", fit, self._certified_rule)
        return certify(fit, request, groups, on_steps=on_steps)

    def _certified_rule(self, X: Matrix) -> Array:
        return ask(self, PriorSVC._class_indices, X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


def _in_enclosure(fit: FitState, enclosure: Enclosure, y: Column) -> FitState:
    """The fit, with what its bound must know of the pipelines, searches and wrappers around it."""
    steps = guards.read_steps(enclosure.steps, enclosure.raw_rows)
    refusal = fit.refusal or guards.refusal_of_wrappers(enclosure, "PriorSVC")
    refusal = refusal or guards.refusal_of_steps(steps, has_search=True)
    frame = fit.frame
    if frame is None and not fit.settings.has_given_prior:
        # Most steps drop a pandas index, which the labels and any groups must still match.
        frame = frames.kept_of(enclosure.raw_rows, has_given_prior=False)
    return replace(
        fit,
        refusal=refusal or frames.refusal_of_order(X=enclosure.raw_rows, y=y),
        scaler=steps.scaler,
        tried=tried_by(enclosure.won_searches),
        frame=frame,
    )

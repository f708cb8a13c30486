"""CertifiedClassifier, and the planning of its hold-out set."""

import math
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from pbsvm import guards, statements
from pbsvm._typing import Array
from pbsvm.bounds import planning, recall
from pbsvm.certification import held_out
from pbsvm.data import validation
from pbsvm.data.labels import class_index, label_indices, to_jsonable
from pbsvm.data.options import check_delta, check_flag, check_share
from pbsvm.data.sample import Sample, as_seed
from pbsvm.estimator import PriorSVC
from pbsvm.fitting import given, steps, wrapping
from pbsvm.fitting.threshold import fit_threshold
from pbsvm.methods.held_out import Disagreement, Holdout, Recall
from pbsvm.tuning.cross_validation import tuned


def _inner_has(method: str) -> Any:
    def check(self: Any) -> bool:
        inner = getattr(self, "estimator_", self.estimator)
        return hasattr(PriorSVC if inner is None else inner, method)

    return available_if(check)


class CertifiedClassifier(
    MetaEstimatorMixin, ClassifierMixin, wrapping.RequestsWeights, BaseEstimator
):
    """Any classifier, fitted on most of the rows and certified on the rest.

    All that happens inside `estimator` is free of charge: preprocessing, resampling, searches and
    calibration. With unlabelled rows, the certificate is for a refit on every labelled row.

    Parameters
    ----------
    estimator : classifier, pipeline or search, default=None
        None is a scaled `PriorSVC`, with C and gamma tuned by cross-validation.
    holdout_size : float or int, default=0.25
        The share of the rows, or of the groups, to hold out; or their number.
    delta : float, default=0.05
        The chance that the certificate is false.
    per_class : bool, default=False
        Also bound the error within each class. All the figures then hold together.
    min_recall : float, default=None
        For two classes: set the threshold so that this recall of `pos_label` is guaranteed. The
        certificate then has both classes' bounds. It takes neither groups nor unlabelled rows.
    pos_label : label, default=None
        The class that recall and sensitivity are about. None is ``classes_[1]``.
    n_jobs : int, default=None
        For the default search, or for a search as `estimator` whose own `n_jobs` is None.
    random_state : int, RandomState or None, default=0
        Picks the held-out rows, and seeds the steps that have no seed. Choose it once: fitting
        again with other settings and keeping the best voids the certificate.

    Attributes
    ----------
    certificate_ : Certificate
        It is about `predict`.
    estimator_ : classifier
        What `predict` uses. With `min_recall`, a `ThresholdedClassifier` round the fitted one.
    reference_ : classifier
        With unlabelled rows only: the fit that never saw the held-out rows, with any search in it.
    holdout_ : ndarray of shape (n_samples,)
        The mask of held-out rows.
    classes_ : ndarray of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> model = CertifiedClassifier().fit(*load_breast_cancer(return_X_y=True))
    >>> model.certificate_.error_bound < 0.1
    True
    """

    # Groups that are left out make a certificate false, so routing hands them over unasked.
    __metadata_request__fit = {"groups": True}

    def __init__(
        self,
        estimator: Any = None,
        *,
        holdout_size: float = 0.25,
        delta: float = 0.05,
        per_class: bool = False,
        min_recall: float | None = None,
        pos_label: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.holdout_size = holdout_size
        self.delta = delta
        self.per_class = per_class
        self.min_recall = min_recall
        self.pos_label = pos_label
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        X_unlabeled: Any = None,
        groups_unlabeled: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Hold rows out, fit on the others, and certify.

        Parameters
        ----------
        X, y : array-like
            Whatever the estimator takes.
        groups : array-like of shape (n_samples,), default=None
            The independent unit of each row, such as its patient. Whole groups are held out, an
            inner search's folds keep them whole, and the figures are about a new group.
        X_unlabeled : array-like, default=None
            Other rows from the same population. The chosen settings are then refitted on all the
            labelled rows, and the certificate pays for how often that changes a prediction.
        groups_unlabeled : array-like, default=None
            Their groups, none of which may have labelled rows.
        **fit_params
            For the estimator's `fit`. Those with an entry for each row are split with the rows.
            Groups that are addressed to a step count as `groups`.

        Returns
        -------
        self
            The fitted estimator.
        """
        with validation.fresh_fit(self, X):
            delta, per_class = check_delta(self.delta), check_flag("per_class", self.per_class)
            if self.estimator is not None:
                # Some, such as StackingClassifier, have no predict until they are fitted.
                validation.check_classifier(self.estimator, "estimator", "fit")
                if groups is None:
                    groups = wrapping.groups_among(self.estimator, fit_params)
            seed, known = as_seed(self.random_state), given.classes_for(self.estimator)
            sample = validation.raw_sample(X, y, groups, known)
            validate_data(self, X, skip_check_array=True)
            classes = sample.classes
            positive = (
                len(classes) - 1 if self.pos_label is None else class_index(classes, self.pos_label)
            )
            unlabeled = guards.check_unlabeled(sample, groups, X_unlabeled, groups_unlabeled)
            holdout = sample.pick(
                sample.resolve_size(self.holdout_size, "holdout_size"), seed, "holdout"
            )
            sample = replace(sample, reserved=~holdout)
            misses = self._allowed_misses(sample, positive, unlabeled is not None)
            assumed = guards.check_fit_params(
                wrapping.params_from_outside(fit_params, ~holdout), sample
            )
            template, fit_params = self._template(sample, seed, fit_params)

            model, notes = self._fit_reference(deepcopy(template), sample, fit_params)
            X_test = _seen_by(model, validation.select_rows(X, np.flatnonzero(holdout)), holdout)
            assumed += guards.check_given(model, X_test)
            predicted, is_seen = np.zeros(len(sample), np.intp), ~holdout
            predicted[holdout] = held_out.predicted_indices(model, X_test, classes)
            notes += guards.check_batches(model, X_test, classes, predicted[holdout])
            if misses is not None:
                X_positive = validation.select_rows(
                    X_test, np.flatnonzero(sample.labels[holdout] == positive)
                )
                model = fit_threshold(model, classes, classes[positive], X_positive, misses)
                predicted[holdout] = held_out.predicted_indices(model, X_test, classes)
                notes += guards.check_batches(model, X_test, classes, predicted[holdout])
                result = Recall.by_threshold(sample, predicted, positive, misses, delta)
                if (predicted[holdout] == positive).all():
                    notes += guards.warned(statements.CONSTANT_THRESHOLD)
                is_seen |= sample.labels == positive
            elif unlabeled is None:
                result = Holdout.by_errors(sample, predicted, delta, per_class)
            else:
                self.reference_, is_seen = model, np.ones_like(holdout)
                said = held_out.predicted_indices(
                    model, _seen_by(model, X_unlabeled, holdout), classes
                )
                model = self._fit(
                    wrapping.chosen_settings(model, template), sample, is_seen, fit_params
                )
                assumed += guards.check_given(model, X_unlabeled)
                others = held_out.predicted_indices(model, X_unlabeled, classes)
                notes += guards.check_batches(model, X_unlabeled, classes, others)
                unlabeled = replace(unlabeled, labels=said)
                notes += guards.notes_on_repeats(unlabeled, "unlabelled rows")
                result = Disagreement.by_disagreements(
                    sample, predicted, unlabeled, others, delta, per_class
                )
            self.estimator_, self.holdout_, self.classes_ = model, holdout, classes
            guards.check_wrapper(self, partial(self._call, "predict"), X)
            result = replace(result, assumptions=result.assumptions + assumed)
            self.certificate_ = held_out.certify_held_out(
                self, sample, result, delta, notes, pos_label=self.pos_label
            )
            guards.remember_rows(self, X, is_seen)
        return self

    def _fit_reference(
        self, model: Any, sample: Sample, params: dict[str, Any]
    ) -> tuple[Any, tuple[str, ...]]:
        """Fit on the rows that are not held out, and note any class that they lack."""
        missing = to_jsonable(list(np.setdiff1d(sample.y, sample.y[sample.reserved])))
        if given.classes_for(model) is not None:
            missing = []  # The prior knows them.
        cause = (
            f"Every row of the classes {missing} was held out, so the estimator never saw them. "
            "Give more rows of those classes, or lower holdout_size."
        )
        if len(sample.classes) - len(missing) < 2:
            raise ValueError(f"The rows that are not held out have only one class. {cause}")
        try:
            self._fit(model, sample, sample.reserved, params)
        except ValueError as error:
            if missing:
                raise ValueError(f"{error}\n\n{cause}") from error
            raise
        validation.check_classifier(model, "estimator", "predict")
        return model, (cause,) if missing else ()

    def _allowed_misses(self, sample: Sample, positive: int, is_refitted: bool) -> int | None:
        if self.min_recall is None:
            return None
        wanted, delta = check_share("min_recall", self.min_recall), float(self.delta)
        if len(sample.classes) != 2:
            raise ValueError(f"min_recall needs two classes; y has {len(sample.classes)}.")
        if sample.is_grouped or is_refitted:
            raise ValueError(
                "min_recall cannot be guaranteed with groups or with X_unlabeled. Use "
                "per_class=True to certify the recall that the classifier has."
            )
        n_held = sample.count(~sample.reserved & (sample.labels == positive))
        if (misses := recall.allowed_misses(n_held, wanted, delta)) < 0:
            needed = recall.positives_needed(wanted, delta)
            raise ValueError(
                f"min_recall={wanted} needs at least {needed} held-out rows of class "
                f"{to_jsonable(sample.classes[positive])!r}, and there are {n_held}. That takes "
                f"about {math.ceil(needed / np.mean(~sample.reserved))} such rows in all; or raise "
                "holdout_size, or lower min_recall."
            )
        return misses

    def _template(
        self, sample: Sample, seed: int, params: dict[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        """The unfitted classifier, and the fit parameters as it names them."""
        if self.estimator is None:
            width = validation.numeric_table(sample.X, "CertifiedClassifier()").shape[1]
            # The RBF kernel ignores a shift, so the rows need no centring.
            model = make_pipeline(
                StandardScaler(with_mean=False), PriorSVC(eta=0.0, intercept_scaling=1.0)
            )
            grid = {"C": [1.0, 10.0, 100.0], "gamma": [m / width for m in (0.0625, 0.25, 1.0, 4.0)]}
            params = {f"priorsvc__{name}": value for name, value in params.items()}
            return tuned(model, grid, sample, sample.reserved, seed, self.n_jobs), params
        if wrapping.is_routing():
            process_routing(self, "fit", **params)  # This names any that nothing asks for.
        template = wrapping.seeded(self.estimator, seed)
        guards.refuse_fitted(template, "CertifiedClassifier cannot certify this estimator")
        settings = template.get_params(deep=False)
        if "cv" in settings and settings.get("n_jobs", 1) is None:
            template.set_params(n_jobs=self.n_jobs)
        if wrapping.is_pairwise(template):
            shape = check_array(sample.X, accept_sparse=True).shape
            if shape[0] != shape[1]:
                raise ValueError(f"A precomputed kernel matrix must be square; got shape {shape}.")
        return template, params

    def _fit(self, model: Any, sample: Sample, rows: Array, params: dict[str, Any]) -> Any:
        is_ours = self.estimator is None
        with config_context(enable_metadata_routing=False) if is_ours else nullcontext():
            return wrapping.fit_on(model, sample, rows, params)

    def _call(self, method: str, X: Any) -> Array:
        check_is_fitted(self)
        X = steps.protected(self.estimator_, X)
        if hasattr(self, "holdout_") and not hasattr(self, "reference_"):
            X = _seen_by(self.estimator_, X, self.holdout_)
        return getattr(self.estimator_, method)(X)

    def _for_every_class(self, columns: Array, filler: float) -> Array:
        """The columns in the order of `classes_`, from an estimator that may order them otherwise.

        It lacks a column for any class whose rows were all held out.
        """
        known = np.asarray(getattr(self.estimator_, "classes_", self.classes_))
        positions = label_indices(known, self.classes_)
        if np.array_equal(positions, np.arange(len(self.classes_))):
            return columns
        if columns.ndim == 1:
            if len(self.classes_) == 2:
                return -columns
            columns = np.column_stack([-columns, columns])
        if columns.shape[1] != len(known):
            raise ValueError(
                "The estimator's scores are for pairs of classes, but it lacks a class that was "
                "wholly held out, or orders the classes otherwise. Call estimator_ itself."
            )
        table = np.full((len(columns), len(self.classes_)), filler)
        table[:, positions] = columns
        return table

    def predict(self, X: Any) -> Array:
        """The predictions that `certificate_` is about.

        Parameters
        ----------
        X : array-like
            New rows, in the form that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples,)
            A label for each row.
        """
        return self._call("predict", X)

    @_inner_has("decision_function")
    def decision_function(self, X: Any) -> Array:
        """The estimator's scores; with `min_recall`, shifted so that the threshold is at 0.

        Parameters
        ----------
        X : array-like
            New rows, in the form that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The scores, with columns in the order of `classes_`.
        """
        return self._for_every_class(self._call("decision_function", X), np.finfo(float).min)

    @_inner_has("predict_proba")
    def predict_proba(self, X: Any) -> Array:
        """The estimator's probabilities, which are not certified.

        Parameters
        ----------
        X : array-like
            New rows, in the form that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`.
        """
        return self._for_every_class(self._call("predict_proba", X), 0.0)

    def get_metadata_routing(self) -> Any:
        """Fit parameters go to the estimator, as it requests them.

        Returns
        -------
        MetadataRouter or MetadataRequest
            What scikit-learn needs to route metadata.
        """
        inner = self.estimator
        if inner is None:
            with config_context(enable_metadata_routing=True):
                inner = PriorSVC().set_fit_request(sample_weight=True)
        return wrapping.router_to(inner, self).add_self_request(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        estimator = PriorSVC() if self.estimator is None else self.estimator
        if not wrapping.has_tags(estimator):
            return tags
        inner = get_tags(estimator)
        tags.input_tags = deepcopy(inner.input_tags)
        is_multi = inner.classifier_tags is None or inner.classifier_tags.multi_class
        tags.classifier_tags.multi_class = is_multi and self.min_recall is None
        return tags


def _seen_by(reference: Any, X: Any, holdout: Array) -> Any:
    """Of a precomputed kernel matrix, the columns of the rows that the reference was fitted on."""
    if not wrapping.is_pairwise(reference):
        return X
    X = check_array(X, accept_sparse="csr")
    if X.shape[1] != len(holdout):
        raise ValueError(
            f"X has {X.shape[1]} features, but CertifiedClassifier is expecting {len(holdout)} "
            "features as input: a precomputed kernel has a column for each row given to fit."
        )
    return wrapping.select_columns(X, ~holdout)


def labels_needed(
    expected_error: float, target: float, delta: float = 0.05, power: float = 0.8
) -> int:
    """The held-out rows that it takes to certify an error of at most `target`.

    This is a plan, not a guarantee, and it is for independent rows, not for groups. For a class's
    figure, count that class's rows, and pass its share of delta.

    Parameters
    ----------
    expected_error : float
        The classifier's true error, which must be below `target`.
    target : float
        The error bound that is wanted.
    delta : float, default=0.05
        The chance that the certificate is false.
    power : float, default=0.8
        The chance of meeting the target, with this many rows or with any larger number.

    Returns
    -------
    int
        The number of rows.
    """
    target, power = check_share("target", target), check_share("power", power)
    error = 0.0 if expected_error == 0 else check_share("expected_error", expected_error)
    if error >= target:
        raise ValueError(
            f"No number of rows will do: target ({target}) must be above expected_error ({error})."
        )
    return planning.rows_for_power(error, target, check_delta(delta), power)

"""CertifiedClassifier."""

from contextlib import nullcontext, suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from pbsvm import guards
from pbsvm._typing import Array
from pbsvm.bounds.held_out_methods import Disagreement, Holdout
from pbsvm.bounds.recall_method import RequiredRecall
from pbsvm.data import validation
from pbsvm.data.frames import column_names
from pbsvm.data.labels import as_labels, class_index, label_indices, to_jsonable
from pbsvm.data.options import check_delta, check_flag, check_share
from pbsvm.data.overlap import remember_rows
from pbsvm.data.sample import Sample, as_seed
from pbsvm.data.subgroups import read_subgroups
from pbsvm.estimator import PriorSVC
from pbsvm.guards import held_out
from pbsvm.reports import statements
from pbsvm.svm import given
from pbsvm.tuning.default_search import SharedGridSearchCV, tuned
from pbsvm.wrapping import fitting, steps
from pbsvm.wrapping.columns import call_in_order, in_fitted_order
from pbsvm.wrapping.threshold import fit_threshold


def _inner_has(method: str) -> Any:
    def check(self: Any) -> bool:
        inner = getattr(self, "estimator_", self.estimator)
        return hasattr(PriorSVC if inner is None else inner, method)

    return available_if(check)


class CertifiedClassifier(
    MetaEstimatorMixin, ClassifierMixin, fitting.RequestsWeights, BaseEstimator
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
        certificate then has both classes' bounds. It takes no unlabelled rows.
    pos_label : label, default=None
        The class that recall and sensitivity are about. None is that of a prefit estimator or
        of a given prior, or else ``classes_[1]``.
    n_jobs : int, default=None
        For the default search, or for a search as `estimator` whose own `n_jobs` is None.
    random_state : int, RandomState or None, default=0
        Picks the held-out rows, and seeds the steps that have no seed. Choose it once: fitting
        again with other settings and keeping the best voids the certificate.
    prefit : bool, default=False
        Whether `estimator` is fitted already, on other rows. It is then not refitted, and every
        row is held out: an external validation. `min_recall` can still set its threshold.
    verbose : int, default=0
        Show the default search's progress.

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
        prefit: bool = False,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.holdout_size = holdout_size
        self.delta = delta
        self.per_class = per_class
        self.min_recall = min_recall
        self.pos_label = pos_label
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.prefit = prefit
        self.verbose = verbose

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Earlier releases lacked these parameters.
        super().__setstate__({"prefit": False, "verbose": 0} | state)

    def __sklearn_clone__(self) -> Self:
        if not self.prefit:
            return super().__sklearn_clone__()
        return steps.clone_keeping(self, "estimator")

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        X_unlabeled: Any = None,
        groups_unlabeled: Any = None,
        holdout: Any = None,
        subgroups: Any = None,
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
        holdout : array-like of bool of shape (n_samples,), default=None
            Your own mask of the rows to hold out, in place of a random draw. It must take whole
            groups, and be picked without regard to labels or predictions.
        subgroups : array-like or frame, default=None
            A column such as each row's site, or several, with at most 100 values in all. Each value
            gets a figure, and with `per_class` one for each class. All the figures hold together.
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
            self._check_arguments(X_unlabeled, subgroups, fit_params)
            if self.estimator is not None and groups is None:
                groups = fitting.groups_among(self.estimator, fit_params)
            seed, sample = as_seed(self.random_state), self._sample(X, y, groups)
            validate_data(self, X, skip_check_array=True)
            X_unlabeled = in_fitted_order(X_unlabeled, column_names(X), self.estimator)
            pool = guards.check_unlabeled(sample, groups, X_unlabeled, groups_unlabeled)
            cells, is_drawn = (
                read_subgroups(subgroups, len(sample)),
                holdout is None and not self.prefit,
            )
            self.holdout_, self.classes_ = self._holdout(sample, holdout, seed), sample.classes
            sample, pos_label = replace(sample, reserved=~self.holdout_), self.pos_label
            if pos_label is None:
                earlier = self.estimator if self.prefit else given.prior_of(self.estimator)
                pos_label = steps.inherited_pos_label(sample.classes, earlier)
            positive = (
                len(sample.classes) - 1
                if pos_label is None
                else class_index(sample.classes, pos_label)
            )
            recall = None
            if self.min_recall is not None:
                wanted = check_share("min_recall", self.min_recall)
                recall = RequiredRecall(sample, positive, wanted, delta, cells)
            assumed = [
                statements.SPLIT_ONCE,
                statements.on_seed(sample.is_grouped) if is_drawn else statements.PICKED_ROWS,
            ]
            assumed += guards.check_fit_params(
                fitting.params_from_outside(fit_params, sample.reserved), sample
            )
            X_test = validation.select_rows(X, np.flatnonzero(self.holdout_))
            if self.prefit:
                self.estimator_, notes = self._checked_copy(X_test, sample)
            else:
                template, fit_params = self._template(sample, seed, fit_params)
                self.estimator_, notes = self._fit_reference(deepcopy(template), sample, fit_params)
            notes += guards.notes_on_index(X, groups=groups, subgroups=subgroups, holdout=holdout)
            notes += guards.notes_on_index(X_unlabeled, groups_unlabeled=groups_unlabeled)
            if is_drawn:
                notes += guards.notes_on_order(sample)
            X_test = self._as_seen(X_test)
            assumed += guards.check_given(self.estimator_, X_test)
            if recall is not None:
                notes += self._set_threshold(X_test, sample, positive, recall)
            predicted = np.zeros(len(sample), np.intp)
            predicted[self.holdout_], more_notes = self._probed_predictions(X_test)
            notes += more_notes

            # Rows that a user has picked may come from another population than the rest.
            population = self.holdout_ | is_drawn
            is_seen = sample.reserved & (not self.prefit)
            if recall is not None:
                result = recall.result(predicted, population)
                is_seen = is_seen | recall.scope.rows
            elif pool is None:
                result = Holdout.by_errors(sample, predicted, delta, per_class, cells)
            else:
                said = held_out.predicted_indices(
                    self.estimator_, self._as_seen(pool.X), sample.classes
                )
                self.reference_, is_seen = self.estimator_, np.ones(len(sample), bool)
                settings = fitting.chosen_settings(self.reference_, template)
                self.estimator_ = self._fit(settings, sample, is_seen, fit_params)
                assumed += guards.check_given(self.estimator_, pool.X)
                others, more_notes = self._probed_predictions(pool.X)
                notes += more_notes
                pool = replace(pool, labels=said)
                notes += guards.notes_on_repeats(pool, "unlabelled rows")
                result = Disagreement.by_disagreements(
                    sample, predicted, pool, others, delta, per_class, population
                )
            guards.check_wrapper(self, partial(self._call, "predict"), X)
            final = held_out.predicted_indices(self.estimator_, self._as_seen(X), sample.classes)
            self.certificate_ = held_out.certify_held_out(
                self, sample, result, delta, assumed, notes, pos_label=pos_label, predicted=final
            )
            remember_rows(self, X, is_seen)
        return self

    def _check_arguments(
        self, X_unlabeled: Any, subgroups: Any, fit_params: dict[str, Any]
    ) -> None:
        if check_flag("prefit", self.prefit):
            validation.check_classifier(self.estimator, "With prefit=True, estimator", "predict")
            if fit_params:
                raise ValueError(
                    f"With prefit=True nothing is fitted, so {sorted(fit_params)} has no use."
                )
        elif self.estimator is not None:
            # Some, such as StackingClassifier, have no predict until they are fitted.
            validation.check_classifier(self.estimator, "estimator", "fit")
        clashes = {
            "min_recall": self.min_recall,
            "subgroups": subgroups,
            "prefit": self.prefit or None,
        }
        for name in (
            name for name in clashes if clashes[name] is not None and X_unlabeled is not None
        ):
            raise ValueError(
                f"{name} cannot be used with X_unlabeled, which certifies a refit on every row. "
                "Leave X_unlabeled out, to certify the classifier on the held-out rows."
            )

    def _sample(self, X: Any, y: Any, groups: Any) -> Sample:
        if not self.prefit:
            return validation.raw_sample(X, y, groups, given.classes_for(self.estimator))
        if fitting.has_tags(self.estimator) and not hasattr(self.estimator, "classes_"):
            raise NotFittedError(
                "With prefit=True, estimator must be a fitted classifier; it is not fitted."
            )
        y = as_labels(y)
        first = validation.select_rows(X, np.arange(min(len(y), 2)))
        known = held_out.held_out_sample(self.estimator, first, y[:2])[0].classes
        return validation.raw_sample(X, y, groups, np.union1d(known, y))

    def _holdout(self, sample: Sample, holdout: Any, seed: int) -> Array:
        if holdout is None and self.prefit:
            return np.ones(len(sample), bool)
        if holdout is None:
            return sample.pick(
                sample.resolve_size(self.holdout_size, "holdout_size"), seed, "holdout"
            )
        mask = validation.check_mask("holdout", holdout, len(sample))
        if not mask.any() or (mask.all() and not self.prefit):
            raise ValueError(
                "holdout must mark some rows, and leave others to train on. For a model that is "
                "fitted already, pass prefit=True."
            )
        if sample.count(mask) + sample.count(~mask) > sample.count():
            raise ValueError("holdout splits a group. Hold out all of a group's rows, or none.")
        return mask

    def _checked_copy(self, X_test: Any, sample: Sample) -> tuple[Any, tuple[str, ...]]:
        """A copy of the fitted estimator, which a later refit of the original cannot change."""
        notes = guards.check_unseen(self.estimator, X_test, "X", sample.y[self.holdout_])
        if not sample.is_grouped:
            notes += guards.notes_on_missing_groups(self.estimator)
        with suppress(TypeError):  # Some objects, such as open sessions, cannot be copied.
            return deepcopy(self.estimator), notes
        return self.estimator, notes

    def _probed_predictions(self, X_test: Any) -> tuple[Array, tuple[str, ...]]:
        predicted = held_out.predicted_indices(self.estimator_, X_test, self.classes_)
        return predicted, guards.check_batches(self.estimator_, X_test, self.classes_, predicted)

    def _set_threshold(
        self, X_test: Any, sample: Sample, positive: int, recall: RequiredRecall
    ) -> tuple[str, ...]:
        notes, classes = self._probed_predictions(X_test)[1], sample.classes
        X_positive = validation.select_rows(
            X_test, np.flatnonzero(recall.is_positive[self.holdout_])
        )
        self.estimator_ = fit_threshold(
            self.estimator_, classes, classes[positive], X_positive, recall.allowed_misses
        )
        if (held_out.predicted_indices(self.estimator_, X_test, classes) == positive).all():
            notes += statements.warned(statements.CONSTANT_THRESHOLD)
        return notes

    def _as_seen(self, X: Any) -> Any:
        """Of a precomputed kernel matrix, the columns that `estimator_` was fitted on."""
        is_fitted_on_part = hasattr(self, "holdout_") and not (
            self.prefit or hasattr(self, "reference_")
        )
        if not (is_fitted_on_part and fitting.is_pairwise(self.estimator_)):
            return X
        X = check_array(X, accept_sparse="csr")
        if X.shape[1] != len(self.holdout_):
            raise ValueError(
                f"X has {X.shape[1]} features, but CertifiedClassifier is expecting "
                f"{len(self.holdout_)} features as input: a precomputed kernel has a column for "
                "each row given to fit."
            )
        return fitting.select_columns(X, ~self.holdout_)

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

    def _template(
        self, sample: Sample, seed: int, params: dict[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        """The unfitted classifier, and the fit parameters as it names them."""
        if self.estimator is None:
            width = validation.numeric_table(sample.X, "CertifiedClassifier()").shape[1]
            # The RBF kernel ignores a shift, so the rows need no centring.
            svc = PriorSVC(eta=0.0, intercept_scaling=1.0, multi_class="ovo")
            model = make_pipeline(StandardScaler(with_mean=False), svc)
            grid = {"C": [1.0, 10.0, 100.0], "gamma": [m / width for m in (0.0625, 0.25, 1.0, 4.0)]}
            params = {f"priorsvc__{name}": value for name, value in params.items()}
            search = partial(SharedGridSearchCV, verbose=self.verbose)
            return tuned(
                model, grid, sample, sample.reserved, seed, self.n_jobs, search=search
            ), params
        if fitting.is_routing():
            process_routing(self, "fit", **params)  # This names any that nothing asks for.
        template = fitting.seeded(self.estimator, seed)
        guards.refuse_fitted(template, "CertifiedClassifier cannot certify this estimator")
        settings = template.get_params(deep=False)
        if "cv" in settings and settings.get("n_jobs", 1) is None:
            template.set_params(n_jobs=self.n_jobs)
        if fitting.is_pairwise(template):
            shape = check_array(sample.X, accept_sparse=True).shape
            if shape[0] != shape[1]:
                raise ValueError(f"A precomputed kernel matrix must be square; got shape {shape}.")
        return template, params

    def _fit(self, model: Any, sample: Sample, rows: Array, params: dict[str, Any]) -> Any:
        is_ours = self.estimator is None
        with config_context(enable_metadata_routing=False) if is_ours else nullcontext():
            return fitting.fit_on(model, sample, rows, params)

    def _call(self, method: str, X: Any) -> Array:
        check_is_fitted(self)
        X = self._as_seen(steps.protected(self.estimator_, X))
        names = getattr(self, "feature_names_in_", None)
        return call_in_order(getattr(self.estimator_, method), X, names, self.estimator_)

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
        return fitting.router_to(inner, self).add_self_request(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        estimator = PriorSVC() if self.estimator is None else self.estimator
        if not fitting.has_tags(estimator):
            return tags
        inner = get_tags(estimator)
        tags.input_tags = deepcopy(inner.input_tags)
        is_multi = inner.classifier_tags is None or inner.classifier_tags.multi_class
        tags.classifier_tags.multi_class = is_multi and self.min_recall is None
        return tags

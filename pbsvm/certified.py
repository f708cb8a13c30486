"""CertifiedClassifier."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from pbsvm import guards
from pbsvm._typing import Array, Column, Estimator, Label, Seed, Table
from pbsvm.bounds.holdout import Holdout
from pbsvm.bounds.registry import RULES_BY_ARGUMENT
from pbsvm.bounds.rules.acceptance import accepted
from pbsvm.data import validation
from pbsvm.data.fingerprint import as_table
from pbsvm.data.frames import check_order, column_names
from pbsvm.data.labels import as_labels
from pbsvm.data.options import check_delta, check_flag, check_rule
from pbsvm.data.overlap import remember_rows, row_hashes
from pbsvm.data.sample import Sample, as_seed
from pbsvm.data.seeds import mixed_seed
from pbsvm.estimator import PriorSVC
from pbsvm.held_out import training
from pbsvm.held_out.evidence import evidence_for, evidence_for_refit, scorer_of
from pbsvm.held_out.issuing import certificate_of
from pbsvm.held_out.split import split_rows
from pbsvm.svm import given, migrations
from pbsvm.tuning.default_search import default_classifier
from pbsvm.tuning.default_steps import mark_default_input
from pbsvm.wrapping import fitting, steps
from pbsvm.wrapping.checked_scores import probabilities
from pbsvm.wrapping.enclosing import TestsOnOtherRows
from pbsvm.wrapping.parts import inherited_pos_label
from pbsvm.wrapping.scores import for_every_class
from pbsvm.wrapping.steps import call_in_order, in_fitted_order
from pbsvm.wrapping.threshold import Score, ThresholdedClassifier


def _inner_has(method: str) -> Any:
    def check(self: Any) -> bool:
        inner = getattr(self, "estimator_", self.estimator)
        # The inner model's own error says why it lacks the method.
        getattr(PriorSVC() if inner is None else inner, method)
        return True

    return available_if(check)


class CertifiedClassifier(
    guards.WithholdsCertificate,
    TestsOnOtherRows,
    migrations.FillsNewParameters,
    MetaEstimatorMixin,
    ClassifierMixin,
    fitting.RequestsWeights,
    BaseEstimator,
):
    """Any classifier, fitted on most of the rows and certified on the rest.

    The estimator may scale, resample, search and calibrate, as its fit never sees the held-out
    rows. With unlabelled rows, the certificate is for a refit on every labelled row.

    Parameters
    ----------
    estimator : classifier, pipeline or search, default=None
        None takes a table with missing values, categories and free text: see `docs/tables.md`.
        Its ``PriorSVC(eta=0, multi_class="ovo")`` is cross-validated over C = 1, 10, 100 and
        gamma = 1/16, 1/4, 1, 4 over the features' total variance, which for scaled numbers is their
        count. With `min_recall` or `min_precision`, it has balanced class weights and is tuned on
        AUC.
    holdout_size : float or int, default=0.25
        The share of the rows, or of the groups, to hold out; or their number. The draw is not
        stratified.
    delta : float, default=0.05
        The chance that the certificate is false.
    per_class : bool, default=False
        Also bound the error within each class. All the bounds then hold together.
    min_recall : float, default=None
        For two classes: set the threshold so that this recall of `pos_label` is guaranteed. The
        certificate then has both classes' bounds. It takes no unlabelled rows.
    pos_label : label, default=None
        The class that recall and sensitivity are about. None is that of the estimator or of a given
        prior, or else ``classes_[1]``. `min_recall` and `min_precision` need one, unless the labels
        are 0 and 1, -1 and 1, or booleans.
    n_jobs : int, default=None
        For the default search, or for a search as `estimator` whose own `n_jobs` is None.
    random_state : int, RandomState or None, default=0
        Picks the held-out rows, together with a hash of the data, and seeds the steps that have no
        seed. Choose it once: fitting again with other hyperparameters, or with the rows in another
        order, and keeping the best invalidates the certificate.
    prefit : bool, default=False
        Whether `estimator` is fitted already, on other rows. It is then not refitted, and every
        row is held out: an external validation. A threshold can still be set for it. It takes no
        unlabelled rows.
    verbose : int, default=0
        Show the default search's progress.
    min_precision : float, default=None
        For two classes: set the threshold so that at least this share of the rows called
        `pos_label` truly are. If no threshold passes, no row is called so, with a warning.
    max_error : float, default=None
        Set a threshold on `confidence`, so that at most this share of the rows that `accepts`
        marks are wrong. `predict` still answers every row. If no threshold passes, none is
        accepted.
    coverage : float, default=None
        Set that threshold so that about this share of the rows is accepted, and guarantee their
        error. Unlike `max_error`, it always gives a threshold. Give at most one of this,
        `max_error`, `min_recall` and `min_precision`, and no unlabelled rows with any.

    Attributes
    ----------
    certificate_ : Certificate
        It is about `predict`.
    estimator_ : classifier
        What `predict` uses. By default it is a GridSearchCV, whose ``cv_results_`` has NaN for what
        it did not try, and which keeps no rows but its support vectors. With `min_recall` or
        `min_precision` it is a wrapper, which has the fitted model as its own ``estimator_``, and a
        ``threshold_``.
    reference_ : classifier
        With unlabelled rows only: the fit that never saw the held-out rows, with any search in it.
    holdout_ : ndarray of shape (n_samples,)
        The mask of held-out rows.
    classes_ : ndarray of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Notes
    -----
    `min_precision` and `max_error` take up to 10,000,000 held-out rows. With groups, the
    bounds at any threshold count one random row of each group.

    With groups, every ``cv`` in the estimator keeps groups whole, at any depth. A splitter that
    ignores groups, such as KFold, is applied to the groups. After a resampler, a synthetic row
    joins the group of its nearest real one. A PredefinedSplit or a list of folds is about the rows
    given to `fit`. It loses the held-out ones, and is otherwise used as it is, groups or not.

    Put pipelines and searches inside this class, and not around it. `fit` refuses to run behind a
    step that learns or resamples, in a search, or in a wrapper such as ``RFE``. Cross-validation of
    such a model runs, and its fits have no `certificate_`.

    New rows are made sparse or dense, as those of `fit` were. A frame whose columns are in another
    order is refused if the estimator checks them, and is otherwise put in the order of `fit`. The
    same goes for unlabelled rows, `BoundSearch` and a given prior. A precomputed kernel has a
    column for every row given to `fit`, in `predict` and for unlabelled rows too.

    The model keeps a 64-bit hash of each row that it was fitted on, so that `holdout_bound` can
    refuse those rows.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from pbsvm import CertifiedClassifier
    >>> model = CertifiedClassifier().fit(*load_breast_cancer(return_X_y=True))
    >>> model.certificate_.error_bound < 0.1
    True
    """

    # Groups that are left out make a certificate false, so routing hands them over unasked.
    __metadata_request__fit = {"groups": True}

    def __init__(
        self,
        estimator: Estimator = None,
        *,
        holdout_size: float = 0.25,
        delta: float = 0.05,
        per_class: bool = False,
        min_recall: float | None = None,
        pos_label: Label = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        prefit: bool = False,
        verbose: int = 0,
        min_precision: float | None = None,
        max_error: float | None = None,
        coverage: float | None = None,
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
        self.min_precision = min_precision
        self.max_error = max_error
        self.coverage = coverage

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrations.upgraded_wrapper(state))
        self._share_seen_rows()

    def __sklearn_clone__(self) -> Self:
        if not self.prefit:
            return super().__sklearn_clone__()
        return steps.clone_keeping(self, "estimator")

    def fit(
        self,
        X: Table,
        y: Column,
        *,
        groups: Column = None,
        X_unlabeled: Table = None,
        groups_unlabeled: Column = None,
        holdout: Column = None,
        subgroups: Table = None,
        **fit_params: Any,
    ) -> Self:
        """Hold rows out, fit on the others, and certify.

        Parameters
        ----------
        X, y : array-like
            Whatever the estimator takes. The default takes an array, a sparse matrix, or a pandas,
            polars or Arrow table.
        groups : array-like of shape (n_samples,), default=None
            The independent unit of each row, such as its patient. Whole groups are held out, an
            inner search's folds keep them whole, and the bounds are about a new group.
        X_unlabeled : array-like, default=None
            Other rows from the same population. The chosen hyperparameters are then refitted on all
            the labelled rows, and the certificate accounts for how often that changes a prediction.
        groups_unlabeled : array-like, default=None
            Their groups, none of which may have labelled rows.
        holdout : array-like of bool of shape (n_samples,), default=None
            Your own mask of the rows to hold out, in place of a random draw. It must take whole
            groups, and be picked without regard to labels or predictions.
        subgroups : array-like or frame, default=None
            A column such as each row's site, or several, with at most 100 values in all. Each value
            gets a bound, and with `per_class` one for each class. All the bounds hold together.
            With `min_recall` or `min_precision`, only those classes get one. Missing is a value
            too. Values keep the order of their categories, or are sorted. To cross two columns,
            give one of tuples: ``{"site and sex": list(zip(site, sex))}``. A bare list of rows is
            read as a table. It takes no unlabelled rows.
        **fit_params
            For the estimator's `fit`. Those with an entry for each row are split with the rows.
            They follow metadata routing when it is on. Others are checked for leaks, and named in
            the certificate's assumptions. Groups given as ``step__groups`` count as `groups`.

        Returns
        -------
        self
            The fitted estimator.
        """
        with validation.fresh_fit(self, X):
            refusal = guards.check_nesting(self, y, X_unlabeled is not None)
            rule = self._check_arguments(X_unlabeled, subgroups, fit_params)
            delta = check_delta(self.delta)
            seed = as_seed(self.random_state)
            if groups is None and self.estimator is not None:
                groups = fitting.groups_among(self.estimator, fit_params)
            check_order(X=X, y=y, groups=groups, holdout=holdout, subgroups=subgroups, **fit_params)
            known_classes = self._known_classes(X, y)
            sample = validation.raw_sample(X, y, groups, known_classes)
            validate_data(self, X, skip_check_array=True)
            steps.remember_form(self, X)

            # 1. Hold rows out, and refuse at once if they cannot be certified.
            size = None if self.prefit else self.holdout_size
            pos_label = self._positive_class(sample.classes)
            in_numbers = replace(sample, X=as_table(sample.X))
            split_seed = mixed_seed(seed, in_numbers)
            split = split_rows(sample, holdout, size, split_seed, rule, pos_label, subgroups)
            sample = split.sample
            guards.check_sample(in_numbers, None if holdout is None else split.is_held_out)
            rule.refuse_unmet(split.rows, delta)
            pool = self._pool(sample, groups, X_unlabeled, groups_unlabeled)

            # 2. Train on the other rows.
            if self.prefit:
                trained = training.as_fitted(self.estimator, split)
            else:
                recipe = self._recipe(sample, rule, seed, fit_params)
                trained = training.train(recipe, sample, known_classes)

            # 3. Test on the held-out rows.
            if pool is None:
                evidence = evidence_for(trained, split, rule, delta, self.per_class)
            else:
                refitted = training.refit(recipe, trained, sample)
                evidence = evidence_for_refit(trained, refitted, split, pool, delta, self.per_class)
                self.reference_ = trained.model
            hashes = row_hashes(in_numbers.X)
            if trained.rows is not None:
                guards.refuse_remembered_rows(sample, hashes, trained.rows, evidence.result)

            # 4. Issue the certificate, unless the nesting has made it invalid.
            self.classes_ = sample.classes
            self.holdout_ = split.is_held_out
            self.estimator_ = evidence.trained.model
            self._columns = evidence.trained.columns
            self._refusal = refusal
            guards.check_wrapper(self, partial(self._call, "predict"), sample.X)
            certificate = certificate_of(self, evidence, split, rule, delta, pos_label)
            if not refusal:
                self.certificate_ = certificate
            is_seen = rule.choosing_rows(split.rows)
            if evidence.trained.rows is not None:
                is_seen = is_seen | evidence.trained.rows
            remember_rows(self, hashes, is_seen)
            self._share_seen_rows()
        return self

    def _share_seen_rows(self) -> None:
        """`estimator_` holds any threshold between the classes, so it has seen the same rows."""
        inner = getattr(self, "estimator_", None)
        if isinstance(inner, ThresholdedClassifier) and "_seen_rows" in vars(self):
            vars(inner)["_seen_rows"] = vars(self)["_seen_rows"]

    def _check_arguments(
        self, X_unlabeled: Table, subgroups: Table, fit_params: dict[str, Any]
    ) -> Holdout:
        """Return the rule that sets the threshold."""
        check_flag("per_class", self.per_class)
        rule = check_rule(**{name: getattr(self, name) for name in RULES_BY_ARGUMENT})
        if check_flag("prefit", self.prefit):
            validation.check_classifier(self.estimator, "With prefit=True, estimator", "predict")
            if fitting.has_tags(self.estimator) and not hasattr(self.estimator, "classes_"):
                raise NotFittedError(
                    "With prefit=True, estimator must be a fitted classifier; it is not fitted."
                )
            if fit_params:
                raise ValueError(
                    f"With prefit=True nothing is fitted, so {sorted(fit_params)} has no use."
                )
        elif self.estimator is not None:
            # Some, such as StackingClassifier, have no predict until they are fitted.
            validation.check_classifier(self.estimator, "estimator", "fit")
        is_used = {rule.argument: bool(rule.argument), "subgroups": subgroups is not None}
        clashes = [name for name, used in (is_used | {"prefit": self.prefit}).items() if used]
        if clashes and X_unlabeled is not None:
            raise ValueError(
                f"{clashes[0]} cannot be used with X_unlabeled, which certifies a refit on every "
                "row. Leave X_unlabeled out, to certify the classifier on the held-out rows."
            )
        return rule

    def _known_classes(self, X: Table, y: Column) -> Array | None:
        if not self.prefit:
            return given.classes_for(self.estimator, X, y)
        y = as_labels(y)
        if not len(y):
            return None
        return guards.classes_of_test(self.estimator, X, y)

    def _positive_class(self, classes: Array) -> Label:
        if self.pos_label is not None:
            return self.pos_label
        return inherited_pos_label(classes, self.estimator, given.prior_of(self.estimator))

    def _pool(
        self, sample: Sample, groups: Column, X_unlabeled: Table, groups_unlabeled: Column
    ) -> guards.Pool | None:
        """The unlabelled rows, in the form of the labelled ones."""
        if X_unlabeled is not None:
            X_unlabeled = in_fitted_order(X_unlabeled, column_names(sample.X), self.estimator)
            X_unlabeled = steps.in_fitted_form(X_unlabeled, self)
        return guards.check_unlabeled(sample, groups, X_unlabeled, groups_unlabeled)

    def _recipe(
        self, sample: Sample, rule: Holdout, seed: int, params: dict[str, Any]
    ) -> training.Recipe:
        if self.estimator is None:
            template = default_classifier(PriorSVC(), sample, rule, seed, self.n_jobs, self.verbose)
            params = {f"priorsvc__{name}": value for name, value in params.items()}
            return training.Recipe(template, params, is_default=True)
        if fitting.is_routing():
            process_routing(self, "fit", **params)  # This names any that nothing asks for.
        template = training.users_template(self.estimator, sample.X, seed, self.n_jobs)
        return training.Recipe(template, params)

    def _call(self, method: str | Score, X: Table) -> Array:
        """Pass the rows to a method of `estimator_`, or to another function of its input."""
        check_is_fitted(self)
        call = getattr(self.estimator_, method) if isinstance(method, str) else method
        X = steps.protected(self.estimator_, steps.in_fitted_form(X, self))
        X = training.with_columns(X, self._columns)
        return call_in_order(call, X, getattr(self, "feature_names_in_", None), self.estimator_)

    def predict(self, X: Table) -> Array:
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
    def decision_function(self, X: Table) -> Array:
        """The estimator's scores, shifted so that any threshold between the classes is at 0.

        Parameters
        ----------
        X : array-like
            New rows, in the form that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The scores, with columns in the order of `classes_`.
        """
        scores = self._call("decision_function", X)
        return for_every_class(scores, self.estimator_, self.classes_, np.finfo(float).min)

    @_inner_has("predict_proba")
    def predict_proba(self, X: Table) -> Array:
        """The estimator's probabilities, which are not certified, nor shifted by a threshold.

        Parameters
        ----------
        X : array-like
            New rows, in the form that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`.
        """
        check_is_fitted(self)
        columns = self._call(partial(probabilities, self.estimator_), X)
        return for_every_class(columns, self.estimator_, self.classes_, 0.0)

    def confidence(self, X: Table) -> Array:
        """The score that `certificate_.threshold` is on.

        It is how far the predicted class is ahead: of the next probability, or for an SVM of the
        nearest rival's decision value. With `min_recall` or `min_precision`, it is the estimator's
        own score for `pos_label`. An SVM that votes gives the winner's least pairwise value.

        If the threshold must lie among rows whose probabilities round to 1, each of those
        rows has 2 plus the lead of its decision value.

        Parameters
        ----------
        X : array-like
            New rows, in the form that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples,)
            A number for each row. It is no probability of being right.
        """
        check_is_fitted(self)
        if self.certificate_.error_terms.sets_threshold:
            return self._call("positive_scores", X).astype(float)
        scorer = scorer_of(self.estimator_, self.classes_, self.certificate_.threshold)
        return self._call(scorer.confidence, X)

    def accepts(self, X: Table) -> Array:
        """The rows that the model answers under `max_error` or `coverage`.

        `certificate_.accepted_error_bound` is about `predict` on these. With `min_precision`, they
        are the rows that `predict` calls positive.

        Parameters
        ----------
        X : array-like
            New rows, in the form that `fit` was given.

        Returns
        -------
        ndarray of bool of shape (n_samples,)
            True where `confidence` is at least `certificate_.threshold`.

        Examples
        --------
        >>> from sklearn.datasets import make_moons
        >>> from pbsvm import CertifiedClassifier
        >>> X, y = make_moons(2000, noise=0.25, random_state=0)
        >>> model = CertifiedClassifier(max_error=0.04).fit(X, y)
        >>> model.accepts([[-1, 0.5], [0.5, 0.25]]).tolist()
        [True, False]
        """
        check_is_fitted(self)
        if self.certificate_.acceptance_terms is None:
            raise ValueError("accepts needs a fit with max_error, coverage or min_precision.")
        return accepted(self.confidence(X), self.certificate_.threshold)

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
        if self.estimator is None:
            mark_default_input(tags)
        is_multi = inner.classifier_tags is None or inner.classifier_tags.multi_class
        tags.classifier_tags.multi_class = (
            is_multi and self.min_recall is None and self.min_precision is None
        )
        return tags

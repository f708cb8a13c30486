"""Step 2: a model that has seen no held-out row, and its refit on every row."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.utils.validation import check_array

from pbsvm import guards
from pbsvm._typing import Array, Estimator, Table
from pbsvm.data import validation
from pbsvm.data.labels import label_indices, to_jsonable
from pbsvm.data.missing import unmasked
from pbsvm.data.sample import Sample
from pbsvm.held_out.split import Split
from pbsvm.reports.statements import Remarks, noted
from pbsvm.svm.state import without_training_rows
from pbsvm.tuning.default_steps import remarks_on
from pbsvm.wrapping import fitting
from pbsvm.wrapping.containers import past_row_wise_steps


@dataclass(frozen=True)
class Trained:
    model: Estimator
    #: All the labelled rows, as the user gave them.
    X: Table
    #: The mask of the rows that it was fitted on, or None if it was fitted elsewhere.
    rows: Array | None
    remarks: Remarks = Remarks()

    @property
    def columns(self) -> Array | None:
        """For a precomputed kernel, the mask of the columns that it takes, if it lacks some."""
        if self.rows is None or self.rows.all() or not fitting.is_pairwise(self.model):
            return None
        return self.rows

    @cached_property
    def _last_step(self) -> tuple[Estimator, Table]:
        return past_row_wise_steps(self.model, with_columns(self.X, self.columns))

    def asked_about(self, rows: Array | None = None) -> tuple[Estimator, Table]:
        """A classifier that answers as the model does, and its input for these rows, or all."""
        classifier, features = self._last_step
        if rows is not None:
            features = validation.select_rows(features, np.flatnonzero(rows))
        return classifier, features


def with_columns(X: Table, columns: Array | None) -> Table:
    """X as a model with these `Trained.columns` takes it."""
    if columns is None:
        return X
    X = check_array(unmasked(X), accept_sparse="csr")
    if X.shape[1] != len(columns):
        raise ValueError(
            f"X has {X.shape[1]} features, but CertifiedClassifier is expecting {len(columns)} "
            "features as input: a precomputed kernel has a column for each row given to fit."
        )
    return fitting.select_columns(X, columns)


@dataclass(frozen=True)
class Recipe:
    """An unfitted classifier, and the fit parameters as it names them."""

    template: Estimator
    fit_params: dict[str, Any]
    #: Whether it is our default model, which routes no metadata and need keep no rows.
    is_default: bool = False

    def fit(self, model: Estimator, sample: Sample, rows: Array) -> Estimator:
        """`model` is a copy of the template, which is fitted in place."""
        if not self.is_default:
            return fitting.fit_on(model, sample, rows, self.fit_params)
        with config_context(enable_metadata_routing=False):
            fitting.fit_on(model, sample, rows, self.fit_params)
        return without_training_rows(model, keeps_hashes=False)


def users_template(estimator: Estimator, X: Table, seed: int, n_jobs: int | None) -> Estimator:
    """The seed is the user's own, so that it carries no trace of the held-out rows."""
    template = fitting.seeded(estimator, seed)
    guards.refuse_fitted(template, "CertifiedClassifier cannot certify this estimator")
    settings = template.get_params(deep=False)
    if "cv" in settings and settings.get("n_jobs", 1) is None:
        template.set_params(n_jobs=n_jobs)
    if fitting.is_pairwise(template):
        shape = check_array(X, accept_sparse=True).shape
        if shape[0] != shape[1]:
            raise ValueError(f"A precomputed kernel matrix must be square; got shape {shape}.")
    return template


def train(recipe: Recipe, sample: Sample, known_classes: Array | None) -> Trained:
    """Fit on the rows that are not held out, and note any class that they and a prior lack."""
    from_outside = fitting.params_from_outside(recipe.fit_params, sample.reserved)
    if recipe.is_default:
        from_outside = {name.partition("__")[2]: value for name, value in from_outside.items()}
    remarks = guards.check_fit_params(from_outside, sample)
    lacking = np.setdiff1d(sample.y, sample.y[sample.reserved])
    if len(lacking) and known_classes is not None:
        lacking = lacking[label_indices(lacking, known_classes) < 0]
    missing = to_jsonable(list(lacking))
    cause = (
        f"Every row of the classes {missing} was held out, so the estimator never saw them. "
        "Give more rows of those classes, or lower holdout_size."
    )
    if len(sample.classes) - len(missing) < 2:
        raise ValueError(f"The rows that are not held out have only one class. {cause}")
    try:
        model = recipe.fit(deepcopy(recipe.template), sample, sample.reserved)
    except ValueError as error:
        if missing:
            raise ValueError(f"{error}\n\n{cause}") from error
        raise
    validation.check_classifier(model, "estimator", "predict")
    remarks += remarks_on(getattr(model, "best_estimator_", model))
    return Trained(model, sample.X, sample.reserved, remarks + noted(cause) if missing else remarks)


def refit(recipe: Recipe, reference: Trained, sample: Sample) -> Trained:
    """The hyperparameters that the reference chose, fitted on every row."""
    every_row = np.ones(len(sample), bool)
    chosen = fitting.chosen_settings(reference.model, recipe.template)
    return Trained(recipe.fit(chosen, sample, every_row), sample.X, every_row, reference.remarks)


def as_fitted(estimator: Estimator, split: Split) -> Trained:
    """A copy, which a later refit of the user's estimator cannot change."""
    y = split.sample.y[split.is_held_out]
    guards.check_test_rows(estimator, split.X_held_out, y, "X", split.sample.is_grouped)
    with suppress(TypeError):  # Some objects, such as open sessions, cannot be copied.
        estimator = deepcopy(estimator)
    return Trained(estimator, split.sample.X, None, guards.on_unknown_labels(estimator, y))

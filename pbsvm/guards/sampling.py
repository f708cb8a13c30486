"""Rows that are not independent draws of labelled rows, and splits that would cut a group."""

from dataclasses import replace

import numpy as np

from pbsvm._typing import Array, Column, Estimator, Table
from pbsvm.data.fingerprint import numeric_columns
from pbsvm.data.sample import Sample
from pbsvm.data.scaling import mark_of_scaling
from pbsvm.guards.copies import find_copies
from pbsvm.guards.synthetic import find_synthetic
from pbsvm.reports.statements import NOT_SCALED
from pbsvm.runtime.threads import managed_threads
from pbsvm.svm.fit import FitState


def check_sample(sample: Sample, counted: Array | None = None) -> None:
    """`counted` leaves out the rows that a user has set aside, which may be anything."""
    refuse_unlabeled_marks(sample)
    refuse_made_up_rows(sample, "X", "groups", counted)


def refuse_unlabeled_marks(sample: Sample) -> None:
    """-1 against one other label is a common way to write two classes."""
    names = sample.class_names
    marks = [index for index, name in enumerate(names) if name in (-1, "-1")]
    if marks and len(names) > 2 and 2 * np.sum(sample.labels == marks[0]) > len(sample):
        raise ValueError(
            "Most rows have the label -1, which marks unlabelled rows in scikit-learn. A "
            "certificate would count it as a class. Drop those rows, or pass them to "
            "CertifiedClassifier as X_unlabeled. If it is a class, give it another label."
        )


@managed_threads()
def refuse_made_up_rows(sample: Sample, name: str, groups: str, counted: Array | None) -> None:
    """`name` and `groups` are those of the arguments. Groups state what is independent."""
    if sample.is_grouped:
        return
    counted = np.ones(len(sample), bool) if counted is None else counted
    if copies := find_copies(sample, counted):
        within = "" if copies.label is None else f" of class {sample.class_names[copies.label]!r}"
        finding = (
            f"{name} has {copies.n_rows} rows{within:.80} that are copies of only "
            f"{copies.n_distinct}: far more duplicates than chance explains, as after oversampling"
        )
    elif (label := find_synthetic(sample, counted)) is not None:
        finding = (
            f"Many rows of class {sample.class_names[label]!r:.60} in {name} lie exactly between "
            "two others, like the synthetic rows that oversampling with SMOTE makes"
        )
    else:
        return
    raise ValueError(
        f"{finding}. A certificate needs independent rows, and would be false. Pass the original "
        "rows, and use class_weight, or resample in a pipeline inside CertifiedClassifier. For "
        f"repeated subjects, pass {groups}. If the rows are independent, state that with "
        f"{groups}=np.arange({len(sample)})."
    )


def refuse_scaled_columns(X: Table, scaled: bool | None, caller: str) -> None:
    """For a caller that fits any scaler itself. `scaled` is what the user has stated."""
    if scaled is False:
        return
    cause = "The columns were scaled on these rows"
    if scaled is None:
        if (mark := mark_of_scaling(numeric_columns(X))) is None:
            return
        cause = f"The columns seem to have been scaled on these rows ({mark})"
    raise ValueError(
        f"{cause}, which would void the certificate. Give {caller} the raw rows, and as its "
        f"estimator make_pipeline(StandardScaler(), PriorSVC()). {NOT_SCALED}"
    )


def regroup(fit: FitState, groups: Column, uses_fitted_priors: bool) -> FitState:
    """The fit with its rows in these groups, unless a draw that matters can have split one."""
    if groups is None:
        return fit
    before = fit.sample
    sample = before.grouped(groups)
    pairs = np.unique(sample.draws * len(sample) + before.draws)
    is_same_partition = len(pairs) == sample.count() == before.count()
    if is_same_partition and (fit.search or fit.learned):
        # The draws keep the numbers by which they were split.
        return replace(fit, sample=replace(before, groups=before.draws))
    if before.is_grouped or (fit.search and before.reserved.any()):
        raise ValueError(
            "The search drew its rows without these groups. Pass them to BoundSearch.fit instead."
        )
    if uses_fitted_priors and fit.learned and (fit.learned.unseen == before.reserved).any():
        raise ValueError(
            "The learned prior's rows were drawn one by one, so they can split a group. Use "
            "BoundSearch.fit(X, y, groups=groups), which draws whole groups."
        )
    return replace(fit, sample=sample)


def refuse_resamplers(pipeline: Estimator) -> None:
    for name, step in pipeline.get_params(deep=True).items():
        if hasattr(step, "fit_resample"):
            raise ValueError(
                f"BoundSearch cannot certify step {name!r}: a resampler adds or drops rows, so "
                "they are no longer independent draws. Remove it, and use PriorSVC's class_weight "
                "or CertifiedClassifier."
            )

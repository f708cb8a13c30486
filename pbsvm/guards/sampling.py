"""Rows that are not independent draws of labelled rows, and splits that would cut a group."""

from dataclasses import replace

import numpy as np
from scipy.special import bdtrc

from pbsvm._typing import Array, Column, Estimator, Table
from pbsvm.bounds.method import BoundResult
from pbsvm.data.fingerprint import as_table, without_text
from pbsvm.data.sample import Sample
from pbsvm.data.scaling import mark_of_scaling
from pbsvm.guards.copies import MOST_COPIES, find_copies
from pbsvm.guards.synthetic import find_appended, find_interpolated
from pbsvm.reports.statements import NOT_SCALED
from pbsvm.runtime.threads import managed_threads
from pbsvm.svm.fit import FitState

# Rows with no copy err more than a bound allows if the chance of so many errors is below this. That
# is put down to copying if the table holds at least this share of copies.
_UNLIKELY = 0.01
_FEW_COPIES = 0.05


def check_sample(sample: Sample, counted: Array | None = None) -> None:
    """`counted` leaves out the rows that a user has set aside, which may be anything."""
    refuse_unlabeled_marks(sample)
    refuse_made_up_rows(sample, counted)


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
def refuse_made_up_rows(sample: Sample, counted: Array | None, labeled: Table = None) -> None:
    """With the `labeled` rows, the sample is of unlabelled ones."""
    if sample.is_grouped:  # Groups state what is independent.
        return
    name = "X" if labeled is None else "X_unlabeled"
    counted = np.ones(len(sample), bool) if counted is None else counted
    real = None if labeled is None else lambda: without_text(*as_table(labeled))
    X, vocabularies = as_table(sample.X)
    labels = sample.labels

    def of_class(label: int | None) -> str:
        return "" if label is None else f" of class {sample.class_names[label]!r:.60}"

    if copies := find_copies(X, vocabularies, labels, counted, MOST_COPIES):
        finding = (
            f"{name} has {copies.n_rows} rows{of_class(copies.label)} that are copies of only "
            f"{copies.n_distinct}: far more duplicates than chance explains, as after oversampling "
            "or a join"
        )
    elif (
        label := find_interpolated(without_text(X, vocabularies), labels, counted, real)
    ) is not None:
        finding = (
            f"Many rows{of_class(label)} in {name} lie exactly between two others, like the "
            "synthetic rows that oversampling with SMOTE makes"
        )
    elif (label := find_appended(X, labels, counted)) is not None:
        finding = (
            f"{name} ends in a long run of rows{of_class(label)}, like the copies or synthetic "
            "rows that oversampling adds, as with SMOTE"
        )
    else:
        return
    raise _not_independent(finding, name.replace("X", "groups"), len(sample))


def refuse_remembered_rows(
    sample: Sample, hashes: Array, is_trained_on: Array, result: BoundResult
) -> None:
    """Even a few copies make a bound false, if the model remembers its training rows.

    It then errs more than its bound allows on the counted rows that have no copy among those.
    `hashes` are equal where the rows are.
    """
    if sample.is_grouped:
        return
    scope, terms = result.overall
    is_wrong = result.predicted != sample.labels
    is_new = ~np.isin(hashes[scope.rows], hashes[is_trained_on])
    n_new = int(is_new.sum())
    n_errors = int(is_wrong[scope.rows][is_new].sum())
    if not n_errors or bdtrc(n_errors - 1, n_new, terms.bound) > _UNLIKELY:
        return
    # Categories repeat by chance, and then the rare combinations are the hard ones.
    if find_copies(*as_table(sample.X), sample.labels, np.ones(len(sample), bool), _FEW_COPIES):
        finding = (
            f"X has duplicates, as after a join. The model errs on {n_errors} of the {n_new} "
            f"counted rows that repeat no training row, far above its bound of {terms.bound:.3f}"
        )
        raise _not_independent(finding, "groups", len(sample))


def _not_independent(finding: str, groups: str, n_rows: int) -> ValueError:
    return ValueError(
        f"{finding}. A certificate needs independent rows, and would be false. Pass the original "
        "rows, and use class_weight, or resample in a pipeline inside CertifiedClassifier. For "
        f"repeated subjects, pass {groups}. If the rows are independent, state that with "
        f"{groups}=np.arange({n_rows})."
    )


def refuse_scaled_columns(X: Table, scaled: bool | None, caller: str) -> None:
    """For a caller that fits any scaler itself. `scaled` is what the user has stated."""
    if scaled is False:
        return
    cause = "The columns were scaled on these rows"
    if scaled is None:
        if (mark := mark_of_scaling(without_text(*as_table(X)))) is None:
            return
        cause = f"The columns seem to have been scaled on these rows ({mark})"
    raise ValueError(
        f"{cause}, which would invalidate the certificate. Give {caller} the raw rows, and as its "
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
        # The samples keep the numbers by which they were split.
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

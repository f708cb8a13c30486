"""Unlabelled rows, which must be new to both classifiers and come in groups if the others do."""

from typing import Any

import numpy as np

from pbsvm._typing import Array
from pbsvm.certification.held_out import predictions
from pbsvm.data.groups import group_names, number_groups
from pbsvm.data.labels import label_indices
from pbsvm.data.overlap import Overlap, comparable
from pbsvm.data.sample import Sample
from pbsvm.data.validation import count_rows


def check_unlabeled(labeled: Sample, groups: Any, X: Any, own_groups: Any) -> Array | None:
    """Return the unlabelled rows' group numbers. `groups` are the labelled rows' own names."""
    if X is None:
        if own_groups is not None:
            raise ValueError("groups_unlabeled needs X_unlabeled.")
        return None
    if not (n_rows := count_rows(X)):
        raise ValueError("X_unlabeled has no rows. Give some, or leave it out.")
    if (groups is None) != (own_groups is None):
        raise ValueError("Give both groups and groups_unlabeled, or neither.")
    _refuse_repeats(comparable(labeled.X), comparable(X))
    if groups is None:
        return None
    names = group_names(own_groups, n_rows, "groups_unlabeled")
    if shared := set(names) & set(group_names(groups, len(labeled))):
        raise ValueError(
            f"{len(shared)} of the groups in groups_unlabeled, such as {min(shared, key=str)!r}, "
            "also have labelled rows. Unlabelled rows must come from other groups."
        )
    return number_groups(names)


def _refuse_repeats(labeled: Any, unlabeled: Any) -> None:
    if labeled.shape[1] != unlabeled.shape[1]:
        raise ValueError(
            f"X_unlabeled has {unlabeled.shape[1]} features, but the labelled rows have "
            f"{labeled.shape[1]}."
        )
    overlap = Overlap(unlabeled, labeled)
    is_copy = overlap.is_at(np.arange(labeled.shape[0]))
    if is_copy or overlap.is_surprising or Overlap(labeled, unlabeled).is_surprising:
        raise ValueError(
            f"{overlap.count} rows of X_unlabeled are labelled rows over again. The classifiers "
            "agree on rows that they were fitted on, so the bound would be false. Pass only other "
            "rows."
        )


def reference_sample(reference: Any, X: Any, labeled: Sample, groups: Array | None) -> Sample:
    """The unlabelled rows, with the reference's predictions as their labels."""
    labels = predicted_indices(reference, X, labeled)
    if (labels < 0).any():
        raise ValueError("The reference predicts a class that is not among its classes_.")
    return Sample(X, labels, labeled.classes, np.zeros(len(labels), bool), groups)


def predicted_indices(classifier: Any, X: Any, labeled: Sample) -> Array:
    return label_indices(predictions(classifier, X, labeled.classes), labeled.classes)

"""Unlabelled rows, which must be new to both classifiers and come in groups if the others do."""

from typing import Any, NamedTuple

import numpy as np

from pbsvm._typing import Array, Column, Estimator, Table
from pbsvm.bounds.disagreement import Unlabeled
from pbsvm.data.frames import check_order
from pbsvm.data.labels import group_names, number_groups
from pbsvm.data.overlap import Overlap, comparable
from pbsvm.data.sample import Sample
from pbsvm.data.validation import count_rows
from pbsvm.guards.held_out import observe
from pbsvm.guards.sampling import refuse_made_up_rows
from pbsvm.reports import statements
from pbsvm.reports.statements import Remarks, assumed


class Pool(NamedTuple):
    """Unlabelled rows that have passed the guards, with the number of each one's group."""

    X: Table
    groups: Array | None


def check_unlabeled(labeled: Sample, groups: Column, X: Table, new_groups: Column) -> Pool | None:
    """`groups` and `new_groups` name the labelled and the unlabelled rows' groups."""
    if X is None:
        if new_groups is not None:
            raise ValueError("groups_unlabeled needs X_unlabeled.")
        return None
    if not (n_rows := count_rows(X)):
        raise ValueError("X_unlabeled has no rows. Give some, or leave it out.")
    if (groups is None) != (new_groups is None):
        raise ValueError("Give both groups and groups_unlabeled, or neither.")
    numbers = None
    if groups is not None:
        names = group_names(new_groups, n_rows, "groups_unlabeled")
        _refuse_shared_groups(group_names(groups, len(labeled)), names)
        numbers = number_groups(names)
    check_order(X_unlabeled=X, groups_unlabeled=new_groups)
    unlabeled = Sample(
        X, np.zeros(n_rows, np.intp), np.array(["unlabelled"]), np.zeros(n_rows, bool), numbers
    )
    _refuse_repeats(labeled, unlabeled)
    refuse_made_up_rows(unlabeled, None, labeled.X)
    return Pool(X, numbers)


def observe_unlabeled(
    pool: Pool, by_reference: Array, model: Estimator, classes: Array
) -> tuple[Unlabeled, Remarks]:
    """What the model says of the unlabelled rows, beside what its reference said."""
    predicted, remarks = observe(model, pool.X, classes)
    remarks = assumed(statements.FRESH_UNLABELED) + remarks
    return Unlabeled(by_reference, predicted, pool.groups), remarks


def _refuse_shared_groups(labeled: list[Any], unlabeled: list[Any]) -> None:
    old, new = np.split(number_groups(labeled + unlabeled), [len(labeled)])
    if len(shared := np.intersect1d(old, new)):
        example = unlabeled[np.argmax(new == shared[0])]
        raise ValueError(
            f"{len(shared)} of the groups in groups_unlabeled, such as {example!r}, also have "
            "labelled rows. Unlabelled rows must come from other groups."
        )


def _refuse_repeats(labeled: Sample, unlabeled: Sample) -> None:
    old = comparable(labeled.X)
    new = comparable(unlabeled.X)
    if old.shape[1] != new.shape[1]:
        raise ValueError(
            f"X_unlabeled has {new.shape[1]} features, but the labelled rows have {old.shape[1]}."
        )
    overlap = Overlap.of_tables(new, old)
    positions = np.arange(len(labeled))
    # Only the samples are independent, so one row stands for each group.
    draws = overlap
    if labeled.is_grouped:
        draws = Overlap(overlap.rows[unlabeled.first_rows], overlap.known[labeled.first_rows])
    sharing = draws.compare_with_chance()
    if (
        sharing > 0
        or overlap.is_at(positions)
        or overlap.is_at(positions + len(unlabeled) - len(labeled))
        or overlap.is_surprising
        or overlap.swapped().is_surprising
    ):
        raise ValueError(
            f"{overlap.count} rows of X_unlabeled are labelled rows over again. The classifiers "
            "agree on rows that they were fitted on, so the bound would be false. Pass only other "
            "rows."
        )
    n_draws = len(draws.rows)
    if sharing < 0 and draws.n_distinct < 0.75 * n_draws:
        raise ValueError(
            f"X_unlabeled repeats {draws.n_distinct} distinct rows to make {n_draws}, and the "
            "labelled rows do not repeat like that. Copies are not independent draws, so the bound "
            "would be false. Pass each subject once, or give groups and groups_unlabeled."
        )

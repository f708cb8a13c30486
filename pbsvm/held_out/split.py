"""Step 1: which rows are held out."""

from dataclasses import dataclass, replace

import numpy as np

from pbsvm._typing import Array, Column, Label, Table
from pbsvm.bounds.holdout import HeldOutRows, Holdout
from pbsvm.data import validation
from pbsvm.data.sample import Sample
from pbsvm.data.subgroups import read_subgroups
from pbsvm.reports import statements
from pbsvm.reports.statements import Remarks, assumed


@dataclass(frozen=True)
class Split:
    #: Its reserved rows are those that are not held out.
    sample: Sample
    #: With groups, a rule may test only some of the held-out rows.
    rows: HeldOutRows
    remarks: Remarks

    @property
    def is_held_out(self) -> Array:
        return ~self.sample.reserved

    @property
    def X_held_out(self) -> Table:
        return validation.select_rows(self.sample.X, np.flatnonzero(self.is_held_out))

    @property
    def X_test(self) -> Table:
        return validation.select_rows(self.sample.X, np.flatnonzero(self.rows.is_test))


def split_rows(
    sample: Sample,
    holdout: Column,
    size: float | None,
    split_seed: int,
    rule: Holdout,
    pos_label: Label,
    subgroups: Table,
) -> Split:
    """Hold out the user's mask, or else a random `size`. A fitted model has None, for every row."""
    is_drawn = holdout is None and size is not None
    if holdout is not None:
        mask = _checked_mask(sample, holdout, must_leave_rows=size is not None)
    elif size is not None:
        mask = sample.pick(sample.resolve_size(size, "holdout_size"), split_seed, "holdout")
    else:
        mask = np.ones(len(sample), bool)
    sample = replace(sample, reserved=~mask)
    cells = read_subgroups(subgroups, len(sample))
    rows = sample.held_out(pos_label, cells, is_drawn, rule, split_seed)
    remarks = assumed(statements.SPLIT_ONCE)
    if not is_drawn:
        remarks += assumed(statements.PICKED_ROWS)
    return Split(sample, rows, remarks)


def _checked_mask(sample: Sample, holdout: Column, must_leave_rows: bool) -> Array:
    mask = validation.check_mask("holdout", holdout, len(sample))
    if not mask.any() or (mask.all() and must_leave_rows):
        raise ValueError(
            "holdout must mark some rows, and leave others to train on. For a model that is "
            "fitted already, pass prefit=True."
        )
    if sample.splits_a_group(mask):
        raise ValueError("holdout splits a group. Hold out all of a group's rows, or none.")
    return mask

"""How much less a model errs than a previous one, from their answers on the same test rows.

Of n rows, b are wrong under the previous model alone and c under the new one alone. Let D = b + c.
The gain is P(they differ) × (1 − 2 P(the new one is wrong | they differ)). Given D, c is binomial,
so the second factor is at least

    L = 1 − 2 CP(c, D, 0.8 δ)

The first is bounded from below if L ≥ 0, and from above if not, each at 0.05 δ. A positive bound is
McNemar's exact one-sided test. The new model's own bounds have the last 0.1 δ.
"""

from dataclasses import replace

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.holdout import Answers, HeldOutRows, Holdout, tail_bound
from pbsvm.bounds.method import BoundResult
from pbsvm.bounds.record import OWN_SHARE, GainTerms, Record
from pbsvm.bounds.terms import agree, require


def gain_bound(terms: GainTerms, size: int, delta: float) -> float:
    n_differing = terms.n_gained + terms.n_lost
    lead = 1 - 2 * tail_bound(terms.n_lost, n_differing, 0.8 * delta, is_grouped=False)
    if lead >= 0:
        return lead * (1 - tail_bound(size - n_differing, size, 0.05 * delta, is_grouped=False))
    return lead * tail_bound(n_differing, size, 0.05 * delta, is_grouped=False)


def bounds_with_gain(
    rule: Holdout,
    rows: HeldOutRows,
    answers: Answers,
    previous: Array | None,
    delta: float,
    per_class: bool,
) -> BoundResult:
    """The rule's bounds, and the gain over any `previous` class indices.

    The test rows must be independent, and the rule must choose no threshold on them.
    """
    if previous is None:
        return rule.figures(rows, answers, delta, per_class)
    result = rule.figures(rows, answers, OWN_SHARE * delta, per_class)
    is_wrong = (answers.predicted != rows.labels)[rows.is_test]
    was_wrong = (previous != rows.labels)[rows.is_test]
    terms = GainTerms(int(np.sum(was_wrong & ~is_wrong)), int(np.sum(is_wrong & ~was_wrong)))
    gain = {"gain_terms": terms, "gain_bound": gain_bound(terms, len(is_wrong), delta)}
    return replace(result, guarantees=result.guarantees | gain)


def check_gain(record: Record) -> None:
    terms = record.gain_terms
    require((terms is None) == (record.gain_bound is None), "gain_bound needs its terms")
    if terms is None:
        return
    is_fixed = record.method == "holdout" and record.requirement is None
    require(is_fixed, "only models that were fixed beforehand can be compared")
    n_right = record.n_samples - record.n_errors
    is_possible = 0 <= terms.n_lost <= record.n_errors and 0 <= terms.n_gained <= n_right
    require(is_possible, "the gain's counts are impossible")
    agree("gain_bound", record.gain_bound, gain_bound(terms, record.n_samples, record.delta))

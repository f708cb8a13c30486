"""Abstention: the model answers only the accepted rows, and a wrong answer is a loss.

The share of rows that is accepted has 0.1 δ. The bounds about every row share the last 0.1 δ.
"""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from pbsvm._typing import Array
from pbsvm.bounds.holdout import Answers, HeldOutRows, Layout, any_count_terms, holdout_terms
from pbsvm.bounds.method import BoundResult
from pbsvm.bounds.record import AcceptanceTerms, Record
from pbsvm.bounds.rules.acceptance import Acceptance, TestedAcceptance
from pbsvm.bounds.scope import ScopeName
from pbsvm.bounds.terms import CountedTerms, require


class Abstention(Acceptance):
    """At a threshold that was fixed before these rows were seen."""

    key = "accepted error at a given threshold"
    headline = ("accepted error", "accepted share")
    abstains = True
    words = ("accepts", "are wrong")

    def _is_loss(self, rows: HeldOutRows, answers: Answers) -> Array:
        return answers.predicted != rows.labels

    def figures(
        self, rows: HeldOutRows, answers: Answers, delta: float, per_class: bool
    ) -> BoundResult:
        terms = self._count(rows, answers, answers.is_accepted, delta)
        if len(answers.scores):
            is_right = ~self._is_loss(rows, answers)[rows.is_test]
            terms = replace(terms, confidence_auc=_auc(answers.scores[rows.is_test], is_right))
        guarantees = self._guarantees(terms, int(rows.is_test.sum()), delta)
        return replace(super().figures(rows, answers, delta, per_class), guarantees=guarantees)

    def terms_of(self, name: ScopeName, errors: float, size: int, layout: Layout) -> CountedTerms:
        return holdout_terms(errors, size, layout.delta, 10 * layout.n_figures)

    def _bounds(self, terms: AcceptanceTerms, size: int, delta: float) -> dict[str, float | None]:
        not_accepted = any_count_terms(size - terms.n_accepted, size, delta, 10).bound
        return {
            "accepted_error_bound": self._risk_bound(terms, delta),
            "accepted_share_bound": 1 - not_accepted,
        }

    def check(self, record: Record) -> None:
        super().check(record)
        terms = self._checked_terms(record)
        n_other_errors = record.n_errors - terms.n_losses
        require(0 <= n_other_errors <= record.n_samples - terms.n_accepted, "n_losses is wrong")


class RequiredError(TestedAcceptance, Abstention):
    """At the lowest threshold that passes the test."""

    key = "max_error"
    argument = "max_error"

    @property
    def alpha(self) -> float:
        return self.level

    def refuse_unmet(self, rows: HeldOutRows, delta: float) -> None:
        self._refuse_few(rows, rows.is_test, "rows", delta)


def _auc(scores: Array, is_right: Array) -> float | None:
    """Among pairs of a right and a wrong answer, the share where the right one scores higher."""
    n_right = int(is_right.sum())
    n_wrong = len(is_right) - n_right
    if not (n_right and n_wrong and np.isfinite(scores).all()):
        return None
    n_ahead = rankdata(scores.astype(float))[is_right].sum() - n_right * (n_right + 1) / 2
    return float(n_ahead / (n_right * n_wrong))

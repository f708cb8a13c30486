"""A chosen coverage: answer that share of the rows, and guarantee their error.

Of n test rows, K = ⌈coverage × n⌉ are to be accepted. Let t be the highest score among the others.
The threshold is just above t. Given t and the rows below the threshold, the rest are independent
draws from the accepted population. So the bounds for a given threshold hold.
"""

import math

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.holdout import Answers, HeldOutRows
from pbsvm.bounds.method import BoundResult
from pbsvm.bounds.record import AcceptanceTerms, Record
from pbsvm.bounds.rules.abstention import Abstention
from pbsvm.bounds.rules.acceptance import finite_scores
from pbsvm.bounds.score_types import threshold_above
from pbsvm.bounds.terms import require


class Coverage(Abstention):
    key = "coverage"
    argument = "coverage"
    source = "a threshold at a rank of the scores that was fixed beforehand"
    level: float

    def _n_wanted(self, size: int) -> int:
        """K. The last digits of 0.07 × 100 must not make it 8."""
        return max(math.ceil(round(self.level * size, 9)), 1)

    def refuse_unmet(self, rows: HeldOutRows, delta: float) -> None:
        size = int(rows.is_test.sum())
        if self._n_wanted(size) >= size:
            raise ValueError(
                f"coverage={self.level} would accept all the {size} held-out rows; with groups, "
                "one row of each counts. Give more or lower coverage. To answer every row, leave "
                "it out."
            )

    def choose_threshold(self, rows: HeldOutRows, answers: Answers, delta: float) -> float:
        """The accepted rows have no say in it, so not even the rounding seen in them is used."""
        ranked = np.sort(finite_scores(rows, answers, self))
        return threshold_above(
            ranked[-self._n_wanted(len(ranked)) - 1], ranked, answers.may_saturate
        )

    def figures(
        self, rows: HeldOutRows, answers: Answers, delta: float, per_class: bool
    ) -> BoundResult:
        is_accepted = answers.is_accepted[rows.is_test]
        if is_accepted.sum() < max(self._n_wanted(len(is_accepted)) // 2, 1):
            scores = answers.scores[rows.is_test]
            raise ValueError(self._on_ties(scores, is_accepted.sum(), answers.may_saturate))
        return super().figures(rows, answers, delta, per_class)

    def _on_ties(self, scores: Array, n_accepted: int, may_saturate: bool) -> str:
        size = len(scores)
        ranked = np.sort(scores)[::-1]
        # The tie ends at the first score whose threshold would accept the row before it.
        n_reaching = self._n_wanted(size) + 1
        while n_reaching < size:
            if threshold_above(ranked[n_reaching], scores, may_saturate) <= ranked[n_reaching - 1]:
                break
            n_reaching += 1
        remedy = "Use a model with finer scores."
        if (enough := math.ceil(1000 * n_reaching / size) / 1000) <= 1 - 1 / size:
            remedy += f" Or take in the tied rows, with coverage={enough} or with max_error."
        return (
            f"coverage={self.level} cannot be met: {n_reaching - n_accepted} of the {size} "
            f"held-out rows tie at the threshold, which leaves only {n_accepted} above it. "
            f"{remedy} Certify the next try on new rows."
        )

    def _check_test(self, record: Record, terms: AcceptanceTerms) -> None:
        super()._check_test(record, terms)
        require(record.threshold is not None, "the threshold is missing")
        require(terms.n_accepted <= self._n_wanted(record.n_samples), "too many rows are accepted")

    def _opening(self, terms: AcceptanceTerms) -> str:
        return f"at the threshold for a coverage of {self.level}. It {self._outcome(terms)}"

    def describe_choice(self, record: Record) -> str:
        return (
            f"A threshold on the confidence was set on the test set, to accept a share of "
            f"{self.level}; the bounds allow for that choice."
        )

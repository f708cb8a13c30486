"""What the rules share that guarantee a share of losses among the rows with a high score.

That guarantee has 0.8 δ, and the other bounds share the rest. A precision and abstention differ in
what a loss is. Either may be at a threshold that a test picks here, or at one that needs no test.
"""

from abc import abstractmethod
from typing import Any

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.boundary import MOST_ROWS, boundary, boundary_at, rows_needed
from pbsvm.bounds.holdout import Answers, HeldOutRows, Holdout, tail_bound
from pbsvm.bounds.method import errs_on
from pbsvm.bounds.record import AcceptanceTerms, Record
from pbsvm.bounds.score_types import lowest_threshold, threshold_between
from pbsvm.bounds.terms import agree, require

_SHARE = 0.8
ACCEPTANCE_BOUNDS = ("precision_bound", "accepted_error_bound", "accepted_share_bound")


def accepted(scores: Array, threshold: float | None) -> Array:
    if threshold is None:
        return np.zeros(len(scores), bool)
    # A float64 is compared exactly, even if it is beyond the range of the scores' type.
    return scores >= np.float64(threshold)


class Acceptance(Holdout):
    """Here the accepted rows are independent draws, so their risk is at most CP(losses, rows)."""

    draws_one_row = True
    #: What the threshold does to a row, and what a loss is, in a sentence.
    words: tuple[str, str]

    @abstractmethod
    def _is_loss(self, rows: HeldOutRows, answers: Answers) -> Array: ...

    @abstractmethod
    def _bounds(self, terms: AcceptanceTerms, size: int, delta: float) -> dict[str, float | None]:
        """The certificate's fields among `ACCEPTANCE_BOUNDS`."""

    def _risk_bound(self, terms: AcceptanceTerms, delta: float) -> float | None:
        """The most that the share of losses among the accepted rows can be."""
        return tail_bound(terms.n_losses, terms.n_accepted, _SHARE * delta, is_grouped=False)

    def _terms(self, n_accepted: int, n_losses: int, size: int, delta: float) -> AcceptanceTerms:
        return AcceptanceTerms(n_accepted, n_losses)

    def _count(
        self, rows: HeldOutRows, answers: Answers, is_accepted: Array, delta: float
    ) -> AcceptanceTerms:
        """Count the test rows as the stored threshold accepts them."""
        is_accepted = is_accepted & rows.is_test
        n_losses = int(np.sum(is_accepted & self._is_loss(rows, answers)))
        return self._terms(int(is_accepted.sum()), n_losses, int(rows.is_test.sum()), delta)

    def _guarantees(self, terms: AcceptanceTerms, size: int, delta: float) -> dict[str, Any]:
        return self.asked | {"acceptance_terms": terms} | self._bounds(terms, size, delta)

    def _checked_terms(self, record: Record) -> AcceptanceTerms:
        terms = record.acceptance_terms
        assert terms is not None
        size = record.n_samples
        require(0 <= terms.n_losses <= terms.n_accepted <= size, "the accepted rows are impossible")
        require(0 <= (terms.confidence_auc or 0) <= 1, "confidence_auc is impossible")
        self._check_test(record, terms)
        bounds = dict.fromkeys(ACCEPTANCE_BOUNDS) | self._bounds(terms, size, record.own_delta)
        for name, bound in bounds.items():
            require((getattr(record, name) is None) == (bound is None), f"{name} is wrong")
            agree(name, getattr(record, name), bound)
        return terms

    def _check_test(self, record: Record, terms: AcceptanceTerms) -> None:
        require(terms.allowed_losses is terms.step is None, "this threshold was not tested")

    def _outcome(self, terms: AcceptanceTerms) -> str:
        accepts, loss = self.words
        return f"{accepts} {terms.n_accepted} rows, of which {terms.n_losses} {loss}"

    def _opening(self, terms: AcceptanceTerms) -> str:
        return f"at a threshold that was fixed beforehand. It {self._outcome(terms)}"

    def describe(self, record: Record) -> str:
        assert record.acceptance_terms is not None
        return (
            f"Hold-out bound for {record.estimator}, {self._opening(record.acceptance_terms)}; "
            f"{record.answers_name} {errs_on(record, 'test')}."
        )


class TestedAcceptance(Acceptance):
    """All thresholds are tested against one `Boundary`, for a risk of at most `alpha`."""

    source = "one exact test of all thresholds at once (proved in the pbsvm manual)"
    level: float

    @property
    @abstractmethod
    def alpha(self) -> float: ...

    def _refuse_few(self, rows: HeldOutRows, usable: Array, kind: str, delta: float) -> None:
        """`usable` marks the rows that can be accepted without a loss."""
        n_test = int(rows.is_test.sum())
        if n_test > MOST_ROWS:
            raise ValueError(f"{self.argument} takes at most {MOST_ROWS:,} held-out rows.")
        needed = rows_needed(self.alpha, _SHARE * delta)
        if (found := int(np.sum(rows.is_test & usable))) < needed:
            raise ValueError(
                f"{self.argument}={self.level} needs at least {needed} held-out {kind}, and there "
                f"are {found}; with groups, one row of each counts. Give more, or ask for less."
            )

    def choose_threshold(self, rows: HeldOutRows, answers: Answers, delta: float) -> float | None:
        """The lowest threshold that passes on the test rows, or None."""
        scores = finite_scores(rows, answers, self)
        order = np.argsort(-scores)
        ranked = scores[order].astype(float)

        # 1. Scores within rounding of each other form a run, which is never parted.
        with np.errstate(over="ignore"):
            is_float32 = np.array_equal(ranked, ranked.astype(np.float32))
            gaps = ranked[:-1] - ranked[1:]
        last_digits = (3e-7 if is_float32 else 1e-12) * np.abs(ranked[:-1]) + 1e-320
        ends_a_run = np.append(gaps > np.maximum(answers.rounding, last_digits), True)

        # 2. Test the end of each run, from the highest score down.
        test = boundary(len(scores), self.alpha, _SHARE * delta)
        n_losses = np.cumsum(self._is_loss(rows, answers)[rows.is_test][order])
        passes = n_losses <= test.allowed(np.arange(1, len(scores) + 1))
        if not (passing := np.flatnonzero(passes & ends_a_run)).size:
            return None

        # 3. Neither a lower nor a higher threshold inherits a pass, so no allowance is taken off.
        last = passing[-1]
        if last == len(scores) - 1:
            # On the lowest score, the threshold would turn away tied rows that round lower.
            return lowest_threshold(scores)
        return threshold_between(ranked[last + 1], ranked[last], scores)

    def _risk_bound(self, terms: AcceptanceTerms, delta: float) -> float | None:
        return self.alpha if terms.n_accepted else None

    def _terms(self, n_accepted: int, n_losses: int, size: int, delta: float) -> AcceptanceTerms:
        test = boundary(size, self.alpha, _SHARE * delta)
        allowed = int(test.allowed(np.array(n_accepted)))
        if n_accepted and n_losses > allowed:
            raise ValueError(
                f"The threshold for {self.argument} accepts other rows when they are scored again. "
                "A certificate needs scores that are a fixed function of one row."
            )
        return AcceptanceTerms(n_accepted, n_losses, allowed, test.step)

    def _check_test(self, record: Record, terms: AcceptanceTerms) -> None:
        step = -1 if terms.step is None else terms.step
        require(
            record.n_samples <= MOST_ROWS and 0 <= step < 1000, "the test's terms are impossible"
        )
        test = boundary_at(record.n_samples, self.alpha, _SHARE * record.delta, step)
        require(test.crossing <= _SHARE * record.delta, "the test's step is too low")
        allowed = test.allowed(np.array(terms.n_accepted))
        agree("allowed_losses", terms.allowed_losses, allowed)
        require(not terms.n_accepted or terms.n_losses <= allowed, "the threshold does not pass")
        require((record.threshold is None) == (not terms.n_accepted), "the threshold is wrong")

    def _opening(self, terms: AcceptanceTerms) -> str:
        outcome = "none passed"
        if terms.n_accepted:
            outcome = (
                f"the chosen one {self._outcome(terms)}, where up to {terms.allowed_losses} would "
                "pass"
            )
        return f"by one exact test of all thresholds: {outcome}"

    def describe_choice(self, record: Record) -> str:
        side = "at most" if self.abstains else "at least"
        outcome = "none passed" if record.found_no_threshold else "the bounds allow for that choice"
        return (
            f"A threshold for {self.headline[0]} {side} {self.level} was sought on the test set; "
            f"{outcome}."
        )


def finite_scores(rows: HeldOutRows, answers: Answers, rule: Holdout) -> Array:
    """Those of the test rows."""
    scores = answers.scores[rows.is_test]
    if not np.isfinite(scores).all():
        raise ValueError(f"{rule.argument} needs finite scores, but some are NaN or infinite.")
    return scores

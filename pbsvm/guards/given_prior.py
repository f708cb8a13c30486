"""A given prior, or a step that came with one, that is not independent of the counted rows."""

from typing import Any

import numpy as np

from pbsvm import statements
from pbsvm.data.sample import Sample
from pbsvm.data.validation import select_rows
from pbsvm.fitting import given, state
from pbsvm.fitting.parts import parts_of
from pbsvm.fitting.steps import FittedStep
from pbsvm.guards.seen_rows import has_seen, views

_SEEN = (
    "The prior, or a step that came with it, was fitted on some of these rows: it holds them among "
    "its training rows. A certificate would be false. Use only rows that the old model never saw."
)


def refusal_of_prior(prior: Any, X: Any, sample: Sample, is_precomputed: bool) -> str | None:
    """Why a fit with this prior cannot be certified from its training rows X, or None."""
    if is_precomputed:
        return (
            "With a precomputed kernel, a given prior scores a row through the training rows, so "
            "it is not fixed in advance. Pass the kernel as a function, or use holdout_bound."
        )
    counted = np.flatnonzero(~sample.reserved)
    if has_seen(prior, select_rows(X, counted)):
        return _SEEN
    assert sample.prior_scores is not None
    allowance = 1e-4 * np.abs(sample.prior_scores).max()
    rows = counted[:: -max(len(counted) // 16, 2)]
    again = given.scores(prior, select_rows(X, rows), sample.X[rows], sample.classes)
    if np.abs(again - sample.prior_scores[rows]).max() > allowance:
        return (
            "The prior's score for a row depends on the other rows in its batch, or on chance. A "
            "certificate needs a fixed function of one row."
        )
    return None


def check_given(model: Any, X: Any) -> tuple[str, ...]:
    """Refuse a model whose given parts have seen rows of X, and return what is assumed of them."""
    if not any(map(_given_part, (part for part, _ in parts_of(model)))):
        return ()
    for parts, features in views(model, X, set()):
        if has_seen([_given_part(part) for part, _ in parts], features):
            raise ValueError(_SEEN)
    return (statements.GIVEN_PRIOR,)


def _given_part(part: Any) -> list[Any]:
    if isinstance(part, FittedStep):
        return [part]
    if isinstance(part, state.BasePriorSVC) and (prior := state.given_prior(part)) is not None:
        return [prior, part.get_params(deep=False)["prior"]]
    return []

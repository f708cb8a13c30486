"""A user's scales, stretches and weights, checked and made into a `PriorGrid`."""

from operator import length_hint
from typing import Any

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.pac_bayes.theorem import PriorGrid
from pbsvm.svm_bounds.priors import Prior

# This keeps the squares of scales, and of μ, far from overflow.
_LARGEST_SCALE = 1e12
_LARGEST_GRID = 100_000


def _check_size(name: str, size: int) -> None:
    if size > _LARGEST_GRID:
        raise ValueError(f"{name} may have at most {_LARGEST_GRID:,} entries; got {size:,}.")


def _numbers(name: str, given: Any) -> Array:
    _check_size(name, length_hint(given))
    try:
        values = np.atleast_1d(np.array(given, dtype=float))
    except (TypeError, ValueError, OverflowError):
        values = np.empty(0)
    if not values.size or not np.all(np.abs(values) <= _LARGEST_SCALE):
        raise ValueError(f"{name} must hold finite numbers, none above 1e12; got {given!r:.200}.")
    return values


def prior_grid(prior: Prior, scales: Any = None, weights: Any = None, tau: Any = 1.0) -> PriorGrid:
    if scales is not None and not any(prior.default_scales):
        raise ValueError(f'prior="{prior.name}" has no scales. Use prior="expectation".')
    if prior.has_anchors and not (scales is None and weights is None):
        raise ValueError(f'prior="{prior.name}" has fixed scales and weights. Leave them at None.')
    scales = _numbers("scales", prior.default_scales if scales is None else scales)
    taus = _numbers("tau", tau)
    if scales.ndim > 1 or (scales < 0).any():
        raise ValueError(f"scales must be a list of numbers, each at least 0; got {scales}.")
    if taus.ndim > 1 or (taus < 1).any():
        raise ValueError(f"tau must be at least 1, or the theorem does not hold; got {tau!r}.")
    if (taus != 1).any() and not prior.is_estimated:
        raise ValueError(f'tau stretches the expectation prior only, not prior="{prior.name}".')
    shape = (len(scales), len(taus))
    _check_size("The grid of scales and tau", shape[0] * shape[1])
    table = np.ones(shape) if weights is None else _weight_table(weights, shape)
    return PriorGrid(
        np.repeat(scales, len(taus)), np.tile(taus, len(scales)), table.ravel() / table.sum()
    )


def _weight_table(weights: Any, shape: tuple[int, int]) -> Array:
    table = _numbers("weights", weights)
    if table.shape == shape[:1]:
        table = np.tile(table[:, None] / shape[1], shape[1])
    elif table.shape not in (shape, (shape[0] * shape[1],)):
        raise ValueError(
            f"weights needs one number for each of the {shape[0]} scales, or shape {shape} for "
            f"each pair of a scale and a tau; got shape {table.shape}."
        )
    if (table <= 0).any() or abs(table.sum() - 1) > 1e-6:
        raise ValueError(
            f"weights must be positive and sum to 1; they sum to {table.sum():g} and the least is "
            f"{table.min():g}. Leave weights=None for equal ones."
        )
    return table

"""The hold-out bound, in the same terms as the others."""

import math

from pbsvm.bounds.case import shares_of_delta
from pbsvm.bounds.kl import clopper_pearson
from pbsvm.bounds.terms import Terms


def holdout_terms(errors: int, n_rows: int, delta: float, n_class_bounds: int) -> Terms:
    """Clopper–Pearson's exact tail takes the place of kl⁻¹, and there is no posterior."""
    share = delta / (n_class_bounds + 1)
    return Terms(
        bound=clopper_pearson(errors, n_rows, share) if share else 1.0,
        prior="holdout",
        n_samples=n_rows,
        mu=0.0,
        theta=0.0,
        empirical_risk=errors / n_rows if n_rows else 1.0,
        kl=0.0,
        prices={"confidence": -math.log(delta)} | shares_of_delta(1, n_class_bounds),
        divisor=1.0,
        parts=(),
    )

"""The constants in which the published theorems and their tight versions differ."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from pbsvm.bounds.kl import log_xi


@dataclass(frozen=True)
class Form:
    name: str
    #: Each shift θ on offer, with its prior weight. The first is 0.
    shifts: dict[float, float]
    #: The logarithm of a bound on E exp(m kl(q̂ ‖ q)).
    log_moment: Callable[[int], float]
    #: A bound on √m E‖ŵ_p − w_p‖.
    mean_deviation: float

    def radius(self, n_rows: int, squared_length: float, log_inverse_delta: float) -> float:
        """b: with probability 1 − δ/2, the sample's mean vector is this close to the true one."""
        spread = self.mean_deviation + math.sqrt(2 * (math.log(2) + log_inverse_delta))
        return spread * math.sqrt(squared_length / n_rows)


_MIDDLE_SHIFTS = (0.5, 1.0, 1.5, 2.0)
FORMS = {
    form.name: form
    for form in (
        Form("tight", {0.0: 0.5, **dict.fromkeys(_MIDDLE_SHIFTS, 0.1), 2.5: 0.1}, log_xi, 1.0),
        # This suits a posterior whose noise is negligible, so that the largest shift wins.
        Form("sharp", {0.0: 0.5, **dict.fromkeys(_MIDDLE_SHIFTS, 0.025), 2.5: 0.4}, log_xi, 1.0),
        Form("published", {0.0: 1.0}, math.log1p, 2.0),
    )
}

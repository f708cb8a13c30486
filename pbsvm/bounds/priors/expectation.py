"""N(s w_p, I), or its stretched form, where w_p = E[yψ(x)] is estimated from the counted rows."""

from pbsvm.bounds.evidence import Evidence
from pbsvm.bounds.priors.base import Part, Prior, all_rows


def _parts(evidence: Evidence) -> list[Part]:
    return [Part(all_rows(evidence), evidence.mean)]


EXPECTATION = Prior(
    "expectation", (0.0, *(2 ** (i / 2) for i in range(25))), _parts, is_estimated=True
)

"""N(0, I): McAllester's prior, which knows nothing of the data."""

from pbsvm.bounds.evidence import Direction, Evidence
from pbsvm.bounds.priors.base import Part, Prior, all_rows


def _parts(evidence: Evidence) -> list[Part]:
    return [Part(all_rows(evidence), Direction(0.0, 0.0))]


ZERO = Prior("zero", (0.0,), _parts)

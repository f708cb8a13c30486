"""N(s ũ_k, I) for fold k, where ũ_k is the same estimator fitted without that fold."""

from pbsvm.bounds.evidence import Evidence
from pbsvm.bounds.priors.base import Part, Prior


def _parts(evidence: Evidence) -> list[Part]:
    return [Part(fold.rows, fold.direction) for fold in evidence.fitted]


CROSSFIT = Prior("crossfit", tuple(2 ** (i / 4) for i in range(33)), _parts, needs="folds")

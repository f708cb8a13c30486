"""N(s ũ, I), where ũ is a plain SVM fitted on rows that are not counted."""

from pbsvm.bounds.evidence import Evidence
from pbsvm.bounds.priors.base import Part, Prior, all_rows


def _parts(evidence: Evidence) -> list[Part]:
    return [Part(all_rows(evidence), evidence.fitted[0].direction)]


LEARNED = Prior("learned", tuple(2.0**i for i in range(13)), _parts, needs="prior rows")

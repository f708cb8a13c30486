"""The priors by name."""

from pbsvm.bounds.priors.base import Prior
from pbsvm.bounds.priors.crossfit import CROSSFIT
from pbsvm.bounds.priors.expectation import EXPECTATION
from pbsvm.bounds.priors.learned import LEARNED
from pbsvm.bounds.priors.zero import ZERO

PRIORS = {prior.name: prior for prior in (ZERO, EXPECTATION, CROSSFIT, LEARNED)}


def priors_for(name: str) -> tuple[Prior, ...]:
    """The priors that a name asks for. They share δ evenly."""
    if not isinstance(name, str) or name not in (*PRIORS, "auto"):
        raise ValueError(f"prior must be one of {[*PRIORS, 'auto']}; got {name!r}.")
    return (EXPECTATION, CROSSFIT) if name == "auto" else (PRIORS[name],)

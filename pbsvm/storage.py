"""A fitted estimator's private state, as plain dicts and arrays under a version number.

Pickles outlive releases. They name no internal class, so those may change; this layout may only
change along with `VERSION` and a migration in `unpack`.
"""

from typing import Any

from pbsvm.certification import Selection, Trained
from pbsvm.kernels.vectors import Vectors
from pbsvm.sample import Sample
from pbsvm.settings import Settings
from pbsvm.training import Apart

VERSION = 1


def pack(trained: Trained) -> dict[str, Any]:
    """All but the classifier's own vectors, which live in the public attributes."""

    def packed(prior: Apart) -> dict[str, Any]:
        return {"unseen": prior.unseen, **vars(prior.vectors)}

    return {
        "version": VERSION,
        "sample": dict(vars(trained.sample)),
        "settings": dict(vars(trained.settings)),
        "name": trained.name,
        "params": trained.params,
        "converged": trained.converged,
        "learned": trained.learned and packed(trained.learned),
        "folds": [packed(fold) for fold in trained.folds],
        "selection": trained.selection and dict(vars(trained.selection)),
    }


def unpack(state: dict[str, Any], vectors: Vectors) -> Trained:
    def unpacked(prior: dict[str, Any]) -> Apart:
        return Apart(prior["unseen"], Vectors(prior["coef"], prior["intercept"]))

    if state["version"] > VERSION:
        raise ValueError("This estimator was fitted by a newer pbsvm. Upgrade pbsvm, or refit it.")
    return Trained(
        sample=Sample(**state["sample"]),
        settings=Settings(**state["settings"]),
        vectors=vectors,
        name=state["name"],
        params=state["params"],
        converged=state["converged"],
        learned=state["learned"] and unpacked(state["learned"]),
        folds=tuple(map(unpacked, state["folds"])),
        selection=state["selection"] and Selection(**state["selection"]),
    )

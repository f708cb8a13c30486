"""The certificate of an SVM, from the rows that it was trained on."""

from dataclasses import replace
from typing import Any

import numpy as np

from pbsvm import guards
from pbsvm._typing import Matrix
from pbsvm.certification.examination import examine
from pbsvm.certification.issue import issue
from pbsvm.certification.request import Request
from pbsvm.certification.sources import SOURCES
from pbsvm.data.fingerprint import fingerprint
from pbsvm.data.labels import plain
from pbsvm.fitting.state import Trained
from pbsvm.reports import statements
from pbsvm.reports.certificate import Certificate


def in_groups(trained: Trained, groups: Any, request: Request) -> Trained:
    """The fit with its rows in these groups, unless it has drawn rows regardless of them."""
    before = trained.sample
    if groups is None:
        return trained
    sample = before.grouped(groups)
    if np.array_equal(sample.draws, before.draws):
        return replace(trained, sample=sample)
    if before.is_grouped or (trained.selection and before.reserved.any()):
        raise ValueError(
            "The search drew its rows without these groups. Pass them to BoundSearch.fit instead."
        )
    is_used = request.wants_pac_bayes and any(
        SOURCES[p.needs].uses_learned for p, _ in request.offers
    )
    if is_used and trained.learned and not np.array_equal(~trained.learned.unseen, before.reserved):
        raise ValueError(
            "The learned prior's rows were drawn one by one, so they can split a group. Use "
            "BoundSearch.fit(X, y, groups=groups), which draws whole groups."
        )
    return replace(trained, sample=sample, folds=())


def certify(trained: Trained, request: Request, seed: int, given: Matrix = None) -> Certificate:
    """`given` is the rows as a user passed them to `svc_bound`, which cannot be sure of them."""
    sample, selection, kernel = trained.sample, trained.selection, trained.settings.feature_map
    ((examined, finding),) = examine([trained], request, seed)
    notes = selection.notes if selection else guards.notes_on_repeats(sample)
    notes += (statements.STOPPED_EARLY,) * (not trained.model.converged)
    notes += (statements.CONSTANT,) * (not np.ptp(finding.predicted[finding.counted]))
    assumptions = [statements.SAME_MATRIX] * (given is not None and kernel.is_precomputed)
    if request.n_candidates is not None and not selection:
        assumptions.append(statements.candidates(request.n_candidates))
    assumptions += [statements.USER_KERNEL] * kernel.is_user_supplied
    assumptions += [statements.KNOWN_CLASSES, statements.CHOSEN_ONCE]
    assumptions += [statements.SEARCH_RUN_ONCE] * bool(selection)
    if sample.reserved.any() or examined.folds or examined.learned:
        assumptions.append(statements.RANDOM_POSITIONS)
        notes += guards.notes_on_order(sample)
    rows = sample.X if given is None else given, sample.y
    return issue(
        finding,
        sample,
        request.delta,
        assumptions,
        **({"prior": request.prior, "form": request.form.name} if request.wants_pac_bayes else {}),
        methods=request.methods,
        notes=notes,
        pos_label=request.pos_label,
        estimator=trained.name,
        settings=plain(trained.params | (selection.params if selection else {})),
        fingerprint=selection.fingerprint if selection else fingerprint(*rows),
    )

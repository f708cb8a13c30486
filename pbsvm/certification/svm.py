"""The certificate of an SVM, from the rows that it was trained on."""

import numpy as np

from pbsvm._typing import Matrix
from pbsvm.certification.examination import examine
from pbsvm.certification.issue import issue
from pbsvm.certification.request import Request
from pbsvm.data.fingerprint import fingerprint
from pbsvm.data.labels import plain
from pbsvm.fitting.state import Trained
from pbsvm.reports import statements
from pbsvm.reports.certificate import Certificate


def certify(trained: Trained, request: Request, seed: int, given: Matrix = None) -> Certificate:
    """`given` is the rows as a user passed them to `svc_bound`, which cannot be sure of them."""
    sample, selection, kernel = trained.sample, trained.selection, trained.settings.feature_map
    ((_, finding),) = examine([trained], request, seed)
    notes = selection.notes if selection else statements.notes_on_rows(sample)
    notes += (statements.STOPPED_EARLY,) * (not trained.model.converged)
    notes += (statements.CONSTANT,) * (not np.ptp(finding.predicted[finding.counted]))
    assumptions = [statements.SAME_MATRIX] * (given is not None and kernel.is_precomputed)
    if request.n_candidates is not None and not selection:
        assumptions.append(statements.candidates(request.n_candidates))
    assumptions += [statements.USER_KERNEL] * kernel.is_user_supplied
    assumptions += [statements.KNOWN_CLASSES, statements.CHOSEN_ONCE]
    assumptions += [statements.SEARCH_RUN_ONCE] * bool(selection)
    rows = sample.X if given is None else given, sample.y
    return issue(
        finding,
        sample,
        request.delta,
        assumptions,
        **({"prior": request.prior, "form": request.form.name} if request.wants_pac_bayes else {}),
        methods=request.methods,
        notes=notes,
        estimator=trained.name,
        settings=plain(trained.params | (selection.params if selection else {})),
        fingerprint=selection.fingerprint if selection else fingerprint(*rows),
    )

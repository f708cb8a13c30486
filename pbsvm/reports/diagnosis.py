"""Whether a guarantee is empty or no better than guessing, and the likely cause."""

import math

import numpy as np

from pbsvm.bounds.record import Record
from pbsvm.reports.figures import leads_with_sensitivity
from pbsvm.reports.tables import short

# An area under the ROC curve differs from ½ if it is this many standard errors away.
_CLEAR = 2.0
# With a standard error below this, the rows are enough to show whether a score ranks them.
_PRECISE = 0.04


def weakness(cert: Record) -> str:
    """A sentence, if the guarantee that was asked for is worth nothing."""
    guess = (
        "no better than always guessing the commonest class, which errs on "
        f"{cert.baseline_error:.4f} of these rows."
    )
    if cert.found_no_threshold:
        return ""  # The headline says so.
    if cert.acceptance_terms and not cert.acceptance_terms.n_accepted:
        return "This guarantee is empty: no test row reaches the threshold."
    if cert.accepted_error_bound is not None:
        is_weak = cert.accepted_error_bound >= cert.baseline_error
        return f"The bound on the accepted error is {guess}" if is_weak else ""
    if cert.precision_bound is not None:
        share = cert.class_terms[cert.sides()[0]].n_samples / cert.n_samples
        if cert.precision_bound > share:
            return ""
        return (
            "The precision bound is no better than always guessing the positive class, which is "
            f"right on {share:.4f} of these rows."
        )
    if leads_with_sensitivity(cert):
        if _has_informative_classes(cert):
            return ""
        return (
            "The bounds on sensitivity and specificity add up to no more than 1, so they are no "
            "better than guessing at random."
        )
    if cert.beats_baseline or _has_informative_classes(cert) or trade_off(cert):
        return ""
    if cert.error_bound >= 1:
        return f"The error bound is empty, and so {guess}"
    return f"The error bound is {guess}"


def trade_off(cert: Record) -> str:
    """A sentence, if the error is high because the model gives up accuracy for a rarer class."""
    if cert.rule or cert.beats_baseline or not cert.confusion or _has_informative_classes(cert):
        return ""
    confusion = np.array(cert.confusion)
    sizes = confusion.sum(axis=1)
    rows_in_a_draw = cert.n_rows / cert.n_samples
    # The recalls of a guess add up to 1.
    skill = np.sum(confusion.diagonal()[sizes > 0] / sizes[sizes > 0]) - 1
    has_skill = skill > _CLEAR * math.sqrt(rows_in_a_draw * np.sum(0.25 / sizes[sizes > 0]))
    commonest = sizes.argmax()
    n_lost = sizes[commonest] - confusion[commonest, commonest]
    n_gained = confusion[:, commonest].sum() - confusion[commonest, commonest]
    favours_rare = n_lost - n_gained > _CLEAR * math.sqrt(rows_in_a_draw * (n_lost + n_gained))
    if not (has_skill and favours_rare):
        return ""
    advice = "" if cert.class_bounds else " To bound each class's recall, pass per_class=True."
    return (
        "The model gives up overall accuracy to find more rows of a rarer class, so judge it by "
        f"class. Always choosing the commonest class errs on {cert.baseline_error:.4f} of these "
        f"rows.{advice}"
    )


def _has_informative_classes(cert: Record) -> bool:
    """Whether the classes' bounds beat guessing at random, whose recalls add up to 1."""
    return sum(1 - bound for bound in cert.class_bounds.values()) > 1


def likely_cause(cert: Record) -> str:
    if not cert.error_terms.is_held_out:
        return (
            "Bounds from the training rows are loose on hard tasks or few rows. "
            "CertifiedClassifier holds rows out, which is usually much tighter."
        )
    auc, error = _ranking(cert)
    if auc + _CLEAR * error < 0.5:
        return f"The likely cause is {_wrong_way(cert, auc)}"
    terms = cert.acceptance_terms
    if terms and not terms.n_accepted and not cert.found_no_threshold:
        if cert.requirement:
            return "The likely cause is that the highest scores are tied. Use finer scores."
        return "The likely cause is that the scores have fallen, or are in other units."
    if cert.rule is not None and not cert.abstains:
        has_no_skill = error < _PRECISE and auc - _CLEAR * error < 0.5
    else:
        has_no_skill = _observed_error(cert) >= cert.baseline_error > 0
    if has_no_skill:
        return "The likely cause is the model, which does no better than guessing on these rows."
    return f"The likely cause is too few test {_few(cert)}."


def _ranking(cert: Record) -> tuple[float, float]:
    """The AUC of the score that a threshold is on, and its standard error were the score noise."""
    auc = None
    sizes = [sum(row) for row in cert.confusion]
    if cert.abstains and cert.acceptance_terms:
        auc = cert.acceptance_terms.confidence_auc
        sizes = [cert.n_errors, cert.n_rows - cert.n_errors]
    elif cert.auc is not None:
        auc = cert.auc
    elif len(sizes) == 2 and all(sizes):  # The predictions themselves are a score of two values.
        auc = (cert.confusion[0][0] / sizes[0] + cert.confusion[1][1] / sizes[1]) / 2
    if auc is None:
        return 0.5, math.inf
    rows_in_a_draw = cert.n_rows / cert.n_samples
    return auc, math.sqrt(rows_in_a_draw * (sum(sizes) + 1) / (12 * math.prod(sizes)))


def _wrong_way(cert: Record, auc: float) -> str:
    if cert.abstains:
        return (
            "a score that points the wrong way: wrong answers have the higher confidence "
            f"(AUC {auc:.2f}). It may be an uncertainty or a distance."
        )
    return (
        f"a score that points the wrong way (AUC {auc:.2f}): it is higher for the other class. "
        "Check pos_label, and the encoding of the labels."
    )


def _observed_error(cert: Record) -> float:
    """Among the accepted rows, if there are some."""
    if (terms := cert.acceptance_terms) and terms.n_accepted:
        return terms.n_losses / terms.n_accepted
    return cert.n_errors / cert.n_rows


def _few(cert: Record) -> str:
    units = f"{cert.unit}s"
    if cert.error_terms.sets_threshold or leads_with_sensitivity(cert):
        label = min(cert.sides(), key=lambda label: cert.class_terms[label].n_samples)
        kind = "positives" if label == cert.sides()[0] else "negatives"
        size = cert.class_terms[label].n_samples
        return f"{kind}: {size} {units} have the class {short(repr(label))}"
    if (terms := cert.acceptance_terms) and terms.n_accepted:
        return f"{units}: {terms.n_accepted} of the {cert.n_samples} are accepted"
    if cert.found_no_threshold:
        return f"{units} for this level, or confident answers that are too often wrong"
    return f"{units}: there are {cert.n_samples}"

"""A certificate in plain words. Guarantees are rounded to the safe side."""

import textwrap
from decimal import ROUND_FLOOR, Decimal

from pbsvm.bounds.record import Record
from pbsvm.bounds.terms import Terms
from pbsvm.reports import diagnosis, figures, follow_up, statements, tables
from pbsvm.reports.figures import up
from pbsvm.reports.lookup import method_of

_PLACES = Decimal("0.0001")
# A bound this far above the training error is called loose.
_LOOSE = 0.2
# The threshold that takes every row is the lowest value of its type, which is this for float16.
_LOWEST = -65504.0


def confidence(delta: float) -> str:
    if delta < 1e-6:
        return f"1 - {delta!r}"
    percent = (100 - 100 * Decimal(repr(delta))).quantize(_PLACES, ROUND_FLOOR)
    return f"{percent.normalize():f}%"


def opening(cert: Record) -> list[str]:
    """The first paragraphs. A reader who stops there must not think too well of the model."""
    paragraphs = [headline(cert)]
    if cert.found_no_threshold:
        paragraphs.append(diagnosis.likely_cause(cert))
    elif weakness := diagnosis.weakness(cert):
        paragraphs.insert(0, f"{weakness} {diagnosis.likely_cause(cert)}")
    elif trade_off := diagnosis.trade_off(cert):
        paragraphs.append(trade_off)
    if cert.gain_bound is not None:
        paragraphs.append(_on_gain(cert.gain_bound))
    return paragraphs + follow_up.sentences(cert)


def headline(cert: Record) -> str:
    """The guarantee that was asked for, and what it costs."""
    if cert.found_no_threshold:
        return (
            f"No threshold passed the test for {cert.requirement}={cert.required_level} with "
            f"{confidence(cert.delta)} confidence, so that guarantee is not given."
        )
    where = " on a new group" if cert.is_grouped else ""
    claim = f"the true error of {cert.answers_name}{where} is at most {up(cert.error_bound)}"
    if cert.rule:
        asked, cost = figures.in_reading_order(cert)[:2]
        name = "error among the accepted rows"
        if asked.is_lower:
            name = f"{asked.figure} for class {tables.short(repr(cert.sides()[0]))}"
        claim = f"the {name}{where} is {asked.guarantee}, with {cost.figure} {cost.guarantee}"
    return f"With {confidence(cert.delta)} confidence, {claim}."


def _on_gain(gain_bound: float) -> str:
    if gain_bound > 0:
        return (
            "With the same confidence, it is better than the previous model: on all rows, its "
            f"error is lower by at least {figures.down(gain_bound)}."
        )
    return (
        "These rows do not show that it is better than the previous model. With the same "
        f"confidence, its error on all rows is higher by at most {up(-gain_bound)}."
    )


def threshold_rule(cert: Record) -> str:
    """Where the model cuts, in its own units. It is empty if the certificate has no threshold."""
    if cert.threshold is None:
        return ""
    if cert.abstains:
        outcome = "accepted"
        side = "the predicted class"
        score = "confidence"
    else:
        outcome = f"called {tables.short(repr(cert.threshold_label))}"
        side = "that class"
        score = "score for that class"
    takes_all = cert.acceptance_terms and cert.acceptance_terms.n_accepted == cert.n_samples
    if takes_all and cert.threshold <= _LOWEST:
        return f"Every row is {outcome}, whatever its score."
    if cert.estimator == statements.BARE_PREDICTIONS:
        score = "score"
    exact = f"its {score} is at least {cert.threshold!r}"
    if (probability := cert.threshold_probability) is None:
        return f"A row is {outcome} if {exact}."
    if probability == cert.threshold:
        exact = repr(probability)
    elif not cert.abstains:
        exact = f"log-odds of {cert.threshold!r}"
    digits = f"{probability:.4g}" if probability < 0.999 else repr(probability)
    return (
        f"A row is {outcome} if the model's probability of {side} is at least about {digits} "
        f"(exactly: {exact})."
    )


def _on_gibbs(terms: Terms) -> str:
    scales = " and ".join(f"{part.scale:.4g}" for part in terms.parts)
    return (
        f"gibbs_bound, which papers report, is not about predict(). It has mu = {terms.mu:.4g}, "
        f"and the {terms.prior} prior at scale {scales}."
    )


def _on_scaler(cert: Record, terms: Terms) -> str:
    price = terms.prices["scaler"] / max(len(terms.parts), 1)
    return (
        f"The scaler adds a penalty of {price:.1f} nats, and {terms.n_drawn} {cert.unit}s that set "
        "the columns' scales are left out of the bound."
    )


def derivation(cert: Record) -> str:
    """The method and its main terms."""
    sentences = [method_of(cert, cert.error_terms).describe(cert)]
    if isinstance(cert.gibbs_terms, Terms):
        sentences.append(_on_gibbs(cert.gibbs_terms))
    if paid := [terms for terms in cert.all_terms if isinstance(terms, Terms) and terms.scaler]:
        sentences.append(_on_scaler(cert, paid[0]))
    return " ".join(sentences)


def interpretation(cert: Record) -> str:
    """What the bounds are about, where that is not obvious."""
    sentences = []
    if cert.is_grouped:
        sentences.append(
            statements.GROUP_FIGURES if cert.averages_groups else statements.ONE_ROW_OF_EACH
        )
    if cert.averages_groups and cert.class_bounds:
        sentences.append(statements.GROUP_CLASSES)
    if cert.abstains:
        sentences.append('A bound without "accepted" in its name is about all the rows.')
    if (n_figures := len(figures.rows(cert)) + (cert.gain_terms is not None)) > 1:
        sentences.append(f"All {n_figures} bounds on {cert.answers_name} hold together.")
    return " ".join(sentences)


def notes(cert: Record) -> list[str]:
    gap = cert.error_bound - cert.n_errors / cert.n_rows
    is_loose = not cert.error_terms.is_held_out and gap > _LOOSE and not diagnosis.weakness(cert)
    return [statements.LOOSE, *cert.notes] if is_loose else list(cert.notes)


def text(cert: Record) -> str:
    # The guarantee itself stays on one line.
    lines = [one if one == headline(cert) else tables.paragraph(one) for one in opening(cert)]
    lines.append(textwrap.indent(tables.text(*figures.cells(cert)), "  "))
    if rule := threshold_rule(cert):
        lines.append(tables.paragraph(rule))
    lines.append(tables.paragraph(f"{derivation(cert)} {interpretation(cert)}"))
    lines += [tables.paragraph(f"Note: {note}") for note in notes(cert)]
    lines.append(f"The guarantee assumes independent {cert.unit}s, and more: see cert.assumptions.")
    return "\n".join(lines)

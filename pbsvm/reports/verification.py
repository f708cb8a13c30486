"""Redo a certificate's arithmetic from its primitive terms, and compare every derived number."""

import math
from collections import Counter, defaultdict
from dataclasses import asdict
from fractions import Fraction
from typing import Any

from scipy.special import expit

from pbsvm.bounds.gain import check_gain
from pbsvm.bounds.prices import check_same_features
from pbsvm.bounds.record import Counts, Record
from pbsvm.bounds.registry import RULES_BY_ARGUMENT
from pbsvm.bounds.rules.acceptance import ACCEPTANCE_BOUNDS
from pbsvm.bounds.scope import ScopeName
from pbsvm.bounds.terms import Terms, agree, require
from pbsvm.reports import earlier, statements
from pbsvm.reports.figures import FIGURES
from pbsvm.reports.lookup import method_of, rule_of
from pbsvm.reports.statements import assumes


def verify(cert: Record) -> None:
    _check_header(cert)
    _check_rule(cert)
    _check_sizes(cert)
    _check_subgroups(cert)
    _redo_bounds(cert)
    check_gain(cert)
    _check_counts(cert)
    _check_confusion(cert)
    _check_settings(cert)
    _check_threshold(cert)
    _check_training(cert)
    _check_auc(cert)
    _check_roc(cert)


def _check_header(cert: Record) -> None:
    require(0 < cert.delta < 1, "delta is outside (0, 1)")
    require(cert.n_samples > 0 and 0 <= cert.n_errors <= cert.n_rows, "n_errors is impossible")
    is_by_row = (cert.unit, cert.n_rows) == ("row", cert.n_samples)
    require(is_by_row or (cert.is_grouped and cert.n_rows >= cert.n_samples), "n_rows is wrong")
    labels = list(cert.class_bounds or cert.classes)
    require(cert.pos_label in [None, *labels] or not labels, "pos_label is not one of the classes")
    other_unit = statements.INDEPENDENT_ROWS if cert.is_grouped else statements.INDEPENDENT_GROUPS
    require(not assumes(cert, other_unit), "the unit is not that of the assumptions")
    is_baseline = cert.n_classes >= 1 and 0 <= cert.baseline_error <= 1 - 1 / cert.n_classes + 1e-9
    require(is_baseline, "the baseline is impossible")
    require(list(cert.class_bounds) == list(cert.class_terms), "the classes differ")
    require(cert.assumptions and all(map(str.strip, cert.assumptions)), "it lists no assumptions")
    require(len(cert.assumption_keys) == len(cert.assumptions), "each assumption needs its key")
    used = {terms.method for terms in cert.all_terms}
    require(used <= set(cert.methods), "a bound's method was not asked for")
    if any(terms.is_held_out for terms in cert.all_terms):
        agree("the methods", cert.methods, (cert.method,))
    for name in ("gibbs_bound", "prior", "form"):
        require((getattr(cert, name) is None) == (cert.gibbs_terms is None), f"{name} is wrong")
    if cert.gibbs_terms is None:
        require(Terms.method not in used, "the Gibbs bound's terms are missing")
    elif not isinstance(cert.gibbs_terms, Terms):  # Earlier releases filled these in.
        require(cert.gibbs_terms == cert.error_terms, "gibbs_terms should repeat error_terms")
        agree("prior and form", (cert.prior, cert.form), (cert.method, "exact"))


def _check_rule(cert: Record) -> None:
    rule = rule_of(cert)
    require(cert.requirement == rule.argument, "the requirement is wrong")
    require(cert.rule is None or cert.method == "holdout", "only held-out rows have a rule")
    require(rule.cuts_classes == cert.error_terms.sets_threshold, "the requirement is missing")
    if cert.requirement is None:
        require(cert.required_level is None, "the requirement is missing")
    else:
        require(0 < (cert.required_level or 0) < 1, "required_level is outside (0, 1)")
    # The rules that guarantee a share of the accepted rows are those that draw one row of a group.
    has_terms = cert.acceptance_terms is not None
    require(rule.draws_one_row == has_terms, "the test is not the requirement's")
    has_bounds = any(getattr(cert, name) is not None for name in ACCEPTANCE_BOUNDS)
    require(has_terms or not has_bounds, "a bound on the accepted rows has no test")
    if cert.threshold is not None or cert.requirement:
        require(cert.settings.get("threshold") == cert.threshold, "the thresholds differ")
    for guarantee in cert.earlier_guarantees:
        is_possible = guarantee.figure in FIGURES and 0 <= guarantee.bound <= 1
        require(is_possible and cert.method == "holdout", "an earlier guarantee is impossible")


def _check_sizes(cert: Record) -> None:
    error = cert.error_terms
    gibbs = cert.gibbs_terms or error
    agree("n_samples", cert.n_samples, error.n_samples)
    # The anchored prior counts fewer samples than the other priors and methods do.
    n_gibbs = gibbs.n_samples + gibbs.n_drawn
    n_error = error.n_samples + error.n_drawn
    if gibbs.method == error.method:
        agree("the Gibbs bound's n_samples", n_gibbs, n_error)
    require(gibbs.n_samples > 0 and n_gibbs <= n_error, "the Gibbs bound's n_samples is impossible")
    if not (classes := cert.class_terms.values()):
        return
    sizes = [terms.n_samples for terms in classes]
    agree("the number of classes", len(classes), cert.n_classes)
    # Two methods may count different rows: a learned prior's are left out of PAC-Bayes alone.
    is_alike = all((t.method, t.n_drawn) == (error.method, error.n_drawn) for t in classes)
    if is_alike and cert.averages_groups:
        require(max(sizes) <= cert.n_samples <= sum(sizes), "the classes' n_samples are wrong")
    elif is_alike:
        agree("the classes' n_samples", sum(sizes), cert.n_samples)
        agree("baseline_error", cert.baseline_error, 1 - max(sizes) / cert.n_samples)


def _redo_bounds(cert: Record) -> None:
    stated: dict[str, Any] = {"error_bound": cert.error_bound}
    stated |= {f"class {label!r}": bound for label, bound in cert.class_bounds.items()}
    stated |= {f"subgroup bound {i}": s.terms.bound for i, s in enumerate(cert.subgroup_terms)}
    names: list[ScopeName | None] = list(cert.terms_by_scope)
    if cert.gibbs_terms is not None:
        stated["gibbs_bound"] = cert.gibbs_bound
        names.append(None)
    for title, name, terms in zip(stated, names, cert.all_terms, strict=True):
        require(0 <= terms.empirical_risk <= 1, f"{title} has a risk outside [0, 1]")
        redone = method_of(cert, terms).redo(cert, terms, name)
        agree(title, stated[title], redone.bound)
        if terms != redone:  # They may differ by rounding.
            agree(f"the kind of {title}'s terms", type(terms), type(redone))
            agree(f"{title}'s terms", asdict(terms), asdict(redone))
    check_same_features(cert.all_terms)
    for terms in {terms.method: terms for terms in cert.all_terms}.values():
        method_of(cert, terms).check(cert)


def _is_name(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_name, value))
    return not isinstance(value, list | dict)


def _check_subgroups(cert: Record) -> None:
    """Each column must divide the rows of each main bound among its values."""
    cells = cert.subgroup_terms
    names = [(cell.column, cell.value, cell.label) for cell in cells]
    require(all(map(_is_name, names)), "a subgroup has no name")
    require(len(set(names)) == len(names), "a subgroup is repeated")
    require(not cells or cert.methods == ("holdout",), "only a hold-out bound has subgroups")
    labels = [*cert.class_terms] if cert.error_terms.sets_threshold else [None, *cert.class_terms]
    subgroups = dict.fromkeys(name[:2] for name in names)
    agree("the subgroups' bounds", names, [(*s, label) for s in subgroups for label in labels])
    sizes: Counter[Any] = Counter()
    for cell in cells:
        sizes[cell.column, cell.label] += cell.terms.n_samples
    for (_, label), size in sizes.items():
        whole = cert.class_terms.get(label, cert.error_terms).n_samples
        require(
            size >= whole if cert.averages_groups else size == whole,
            "the subgroups' sizes are wrong",
        )


def _check_counts(cert: Record) -> None:
    if not cert.counts:
        earlier.check_no_counts(cert)
        return
    require(len(cert.counts) == cert.n_figures, "each bound needs its counts")
    require(
        not any(isinstance(label, list | dict | None) for label in cert.classes),
        "a class has no name",
    )
    require(len(cert.classes) == len(set(cert.classes)) == cert.n_classes, "the classes differ")
    require(not cert.class_bounds or (*cert.class_bounds,) == cert.classes, "the classes differ")
    agree(
        "the counts", (cert.counts[0].n_rows, cert.counts[0].n_errors), (cert.n_rows, cert.n_errors)
    )
    rule = rule_of(cert)
    for counts, (name, terms) in zip(cert.counts, cert.terms_by_scope.items(), strict=True):
        is_possible = 0 <= counts.total <= counts.n_errors <= counts.n_rows >= terms.n_samples
        is_by_row = (counts.n_rows, counts.n_errors) == (terms.n_samples, counts.total)
        require(
            is_possible and (is_by_row or cert.averages_groups), "a bound's counts are impossible"
        )
        # A group's share of wrong rows is at most 1, and is 0 only if it has none.
        is_shared = counts.n_errors / max(counts.n_rows, 1) - 1e-9 <= counts.total
        require(is_shared and counts.total <= terms.n_samples + 1e-9, "a total is impossible")
        if terms.is_held_out:
            rule.check_counts(cert, name, counts, terms)
    _check_sums(cert)


def _check_sums(cert: Record) -> None:
    """A bound's rows and errors are the sum of its classes', and of each column's subgroups'."""
    counts = dict(zip(cert.terms_by_scope, cert.counts, strict=True))
    # Two methods or priors may count different rows.
    if len({(terms.method, terms.n_drawn) for terms in cert.terms_by_scope.values()}) > 1:
        return
    parts: dict[tuple[ScopeName, Any], list[Counts]] = defaultdict(list)
    for scope, found in counts.items():
        if scope.label is not None:
            parts[ScopeName(None, scope.subgroup), "classes"].append(found)
        if scope.subgroup:
            parts[ScopeName(scope.label), ("column", scope.subgroup[0])].append(found)
    for (scope, _), pieces in parts.items():
        if whole := counts.get(scope):
            agree("a bound's n_rows", whole.n_rows, sum(piece.n_rows for piece in pieces))
            agree("a bound's n_errors", whole.n_errors, sum(piece.n_errors for piece in pieces))


def _check_confusion(cert: Record) -> None:
    if not (matrix := cert.confusion):
        return
    require(cert.error_terms.is_held_out, "only held-out rows have a confusion matrix")
    is_square = {len(matrix), *map(len, matrix)} == {cert.n_classes}
    require(is_square and min(map(min, matrix)) >= 0, "the confusion matrix is impossible")
    sizes = [sum(row) for row in matrix]
    errors = [sum(row) - row[index] for index, row in enumerate(matrix)]
    agree("the confusion matrix", (sum(sizes), sum(errors)), (cert.n_rows, cert.n_errors))
    if not cert.averages_groups:
        agree("baseline_error", cert.baseline_error, 1 - max(sizes) / cert.n_rows)
    by_class = cert.counts[1 : 1 + len(cert.class_terms)]
    for counts, size, n_errors in zip(by_class, sizes, errors, strict=False):
        agree("the confusion matrix", (size, n_errors), (counts.n_rows, counts.n_errors))


def _check_settings(cert: Record) -> None:
    """`holdout_bound` lists the parameters of any model, which need not be about the test."""
    if not (cert.requirement or assumes(cert, statements.SPLIT_ONCE)):
        return
    settings = cert.settings
    if "delta" in settings:
        agree("the parameter delta", _as_number(settings["delta"]), cert.delta)
    if settings.get("pos_label") in cert.classes:
        agree("the parameter pos_label", settings["pos_label"], cert.pos_label)
    if "per_class" in settings and not cert.error_terms.sets_threshold:
        agree("the parameter per_class", settings["per_class"], bool(cert.class_bounds))
    is_drawn = not assumes(cert, statements.PICKED_ROWS)
    require(not (is_drawn and settings.get("prefit")), "prefit=True draws no rows")
    if is_drawn and isinstance(settings.get("holdout_size"), int):
        agree("the parameter holdout_size", settings["holdout_size"], cert.n_samples)
    for name in RULES_BY_ARGUMENT.keys() & settings.keys():
        if name == cert.requirement:
            agree(f"the parameter {name}", _as_number(settings[name]), cert.required_level)
        else:
            require(settings[name] is None, f"no bound is for the parameter {name}")


def _check_threshold(cert: Record) -> None:
    labels = [None] if cert.abstains or cert.threshold is None else [None, *cert.classes]
    if cert.error_terms.sets_threshold:
        labels = cert.sides()[:1]
    require(cert.threshold_label in labels, "threshold_label is wrong")
    if (stated := cert.threshold_probability) is not None:
        score = math.nan if cert.threshold is None else cert.threshold
        readings = [max((1 + score) / 2, 0.0)] if cert.abstains else [score, expit(score)]
        is_read = any(math.isclose(stated, reading) for reading in readings)
        require(is_read and 0 <= stated <= 1, "threshold_probability is not the threshold's")


def _check_training(cert: Record) -> None:
    is_named = cert.n_features is not None and len(cert.feature_names) <= cert.n_features
    require(is_named or (cert.n_features is None and not cert.feature_names), "n_features is wrong")
    if (n_rows := cert.n_train_rows) is None:
        require(cert.n_train_groups is None, "the training groups have no rows")
        return
    require(cert.is_grouped == (cert.n_train_groups is not None), "n_train_groups is wrong")
    n_draws = n_rows if cert.n_train_groups is None else cert.n_train_groups
    require(0 < n_draws <= n_rows, "the training rows are impossible")
    is_elsewhere = assumes(cert, statements.UNTOUCHED_TEST_ROWS) or cert.settings.get("prefit")
    require(not is_elsewhere, "a model that was fitted elsewhere has no known training rows")
    n_in_all = n_draws + cert.n_samples
    if cert.method != "holdout":
        n_in_all = n_draws
        is_within = cert.n_rows <= n_rows and cert.n_samples <= n_draws
        require(is_within, "the counted rows are more than the training rows")
    share = cert.settings.get("holdout_size")
    if statements.is_split_at_random(cert) and isinstance(share, float):
        size = min(max(round(share * n_in_all), 1), n_in_all - 1)
        agree("the parameter holdout_size", size, cert.n_samples)


def _check_auc(cert: Record) -> None:
    if cert.auc_standard_error is not None:
        is_possible = cert.auc is not None and 0 <= cert.auc_standard_error <= 0.75
        require(is_possible and not cert.averages_groups, "the AUC's standard error is impossible")
    if cert.auc is None:
        return
    is_two_classes = len(cert.confusion) == 2 and all(map(sum, cert.confusion))
    require(is_two_classes and cert.method == "holdout", "an AUC needs two held-out classes")
    first, second = (row[index] / sum(row) for index, row in enumerate(cert.confusion))
    # The ROC curve rises through the point that the confusion matrix gives.
    is_within = first * second - 1e-9 <= cert.auc <= 1 - (1 - first) * (1 - second) + 1e-9
    require(is_within, "the AUC is not that of the confusion matrix")


def _check_roc(cert: Record) -> None:
    """The curve rises from no row to every row, through the point of the confusion matrix."""
    if not (points := cert.roc_counts):
        return
    require(cert.auc is not None and {*map(len, points)} == {2}, "the ROC curve is impossible")
    is_rising = all(list(counts) == sorted(counts) for counts in zip(*points, strict=True))
    has_ends = (points[0], points[-1]) == ((0, 0), tuple(map(sum, cert.confusion)))
    operating = tuple(row[1] for row in cert.confusion)
    require(is_rising and has_ends and operating in points, "the ROC curve is not these rows'")


def _as_number(setting: Any) -> float:
    """NaN if the value is no number. A fraction is stored as text."""
    try:
        return float(Fraction(setting))
    except (TypeError, ValueError, ArithmeticError):
        return math.nan

"""Redo a certificate's arithmetic from its primitive terms, and compare every derived number."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from pbsvm.bounds.checks import agree, require
from pbsvm.bounds.prices import check_same_features
from pbsvm.bounds.record import Record
from pbsvm.methods.registry import method_of


def verify(cert: Record) -> None:
    error, gibbs, classes = cert.error_terms, cert.gibbs_terms, list(cert.class_terms.values())
    require(0 < cert.delta < 1, "delta is outside (0, 1)")
    require(cert.n_samples > 0 and 0 <= cert.n_errors <= cert.n_rows, "n_errors is impossible")
    is_by_row = (cert.unit, cert.n_rows) == ("row", cert.n_samples)
    require(is_by_row or (cert.is_grouped and cert.n_rows >= cert.n_samples), "n_rows is wrong")
    is_label = cert.pos_label is None or cert.pos_label in list(cert.class_bounds)
    require(is_label or not classes, "pos_label is not one of the classes")
    require(cert.n_classes >= 1 and 0 <= cert.baseline_error < 1, "the baseline is impossible")
    require(list(cert.class_bounds) == list(cert.class_terms), "the classes differ")
    require(cert.assumptions and all(map(str.strip, cert.assumptions)), "it lists no assumptions")
    used = {terms.method for terms in cert.all_terms}
    require(used <= set(cert.methods), "a figure's method was not asked for")
    agree("n_samples", cert.n_samples, error.n_samples)
    # The anchored prior counts fewer draws than the other priors and methods do.
    n_gibbs, n_error = (terms.n_samples + terms.n_drawn for terms in (gibbs, error))
    if gibbs.method == error.method:
        agree("the Gibbs bound's n_samples", n_gibbs, n_error)
    require(gibbs.n_samples > 0 and n_gibbs <= n_error, "the Gibbs bound's n_samples is impossible")
    if error.is_held_out:
        agree("the methods", cert.methods, (error.method,))
    if not gibbs.is_randomised:
        require(gibbs == error, "gibbs_terms should repeat error_terms")
        agree("prior and form", (cert.prior, cert.form), (error.prior, "exact"))
    if classes:
        sizes = [terms.n_samples for terms in classes]
        agree("the number of classes", len(classes), cert.n_classes)
        # Two methods may count different rows: a learned prior's are left out of PAC-Bayes alone.
        is_alike = all((t.method, t.n_drawn) == (error.method, error.n_drawn) for t in classes)
        if is_alike and cert.is_grouped:
            require(max(sizes) <= cert.n_samples <= sum(sizes), "the classes' n_samples are wrong")
        elif is_alike:
            agree("the classes' n_samples", sum(sizes), cert.n_samples)
            agree("baseline_error", cert.baseline_error, 1 - max(sizes) / cert.n_samples)
    figures = {"error_bound": cert.error_bound, "gibbs_bound": cert.gibbs_bound}
    figures |= {f"class {label!r}": bound for label, bound in cert.class_bounds.items()}
    figures |= {f"subgroup figure {i}": s.terms.bound for i, s in enumerate(cert.subgroup_terms)}
    _check_subgroups(cert)
    for index, (name, terms) in enumerate(zip(figures, cert.all_terms, strict=True)):
        require(0 <= terms.empirical_risk <= 1, f"{name} has a risk outside [0, 1]")
        redone = method_of(terms).redo(cert, terms, is_gibbs=index == 1)
        agree(name, figures[name], redone.bound)
        if terms != redone:  # They may differ by rounding.
            agree(f"{name}'s terms", asdict(terms), asdict(redone))
    check_same_features(cert.all_terms)
    for method in dict.fromkeys(map(method_of, cert.all_terms)):
        method.check(cert)
    _check_counts(cert)


def _is_name(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_name, value))
    return not isinstance(value, list | dict)


def _check_subgroups(cert: Record) -> None:
    """Each column must divide the rows of each main figure among its values."""
    cells = cert.subgroup_terms
    names = [(cell.column, cell.value, cell.label) for cell in cells]
    require(all(map(_is_name, names)), "a subgroup has no name")
    require(len(set(names)) == len(names), "a subgroup is repeated")
    require(not cells or cert.methods == ("holdout",), "only a hold-out bound has subgroups")
    labels = [*cert.class_terms] if cert.error_terms.sets_threshold else [None, *cert.class_terms]
    subgroups = dict.fromkeys(name[:2] for name in names)
    agree("the subgroups' figures", names, [(*s, label) for s in subgroups for label in labels])
    sizes: Counter[Any] = Counter()
    for cell in cells:
        sizes[cell.column, cell.label] += cell.terms.n_samples
    for (_, label), size in sizes.items():
        whole = cert.class_terms.get(label, cert.error_terms).n_samples
        require(
            size >= whole if cert.is_grouped else size == whole, "the subgroups' sizes are wrong"
        )


def _check_counts(cert: Record) -> None:
    if not cert.counts:  # Earlier releases kept none.
        return
    require(len(cert.counts) == cert.n_figures, "each figure needs its counts")
    require(len(cert.classes) == cert.n_classes, "the classes differ")
    require(
        not any(isinstance(label, list | dict | None) for label in cert.classes),
        "a class has no name",
    )
    require(not cert.class_bounds or (*cert.class_bounds,) == cert.classes, "the classes differ")
    agree(
        "the counts", (cert.counts[0].n_rows, cert.counts[0].n_errors), (cert.n_rows, cert.n_errors)
    )
    for counts, terms in zip(cert.counts, cert.terms_by_scope.values(), strict=True):
        is_possible = 0 <= counts.total <= counts.n_errors <= counts.n_rows >= terms.n_samples
        is_by_row = (counts.n_rows, counts.n_errors) == (terms.n_samples, counts.total)
        require(is_possible and (is_by_row or cert.is_grouped), "a figure's counts are impossible")
        if terms.is_held_out:
            # Positives that tie with a threshold are caught, so there may be fewer misses.
            spare = terms.empirical_risk * terms.n_samples - counts.total
            is_exact = spare < 1e-6 or cert.error_terms.sets_threshold
            require(spare > -1e-6 and is_exact, "a figure's counts and terms differ")
    if matrix := cert.confusion:
        require(
            {len(matrix), *map(len, matrix)} == {cert.n_classes},
            "the confusion matrix has a wrong shape",
        )
        n_rows, n_right = sum(map(sum, matrix)), sum(row[i] for i, row in enumerate(matrix))
        agree("the confusion matrix", (n_rows, n_rows - n_right), (cert.n_rows, cert.n_errors))

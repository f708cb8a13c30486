"""Redo a certificate's arithmetic from its primitive terms, and compare every derived number."""

from dataclasses import asdict

from pbsvm.bounds.base import agree, require
from pbsvm.bounds.methods import method_of
from pbsvm.bounds.prices import check_same_features
from pbsvm.bounds.record import Record


def verify(cert: Record) -> None:
    error, gibbs, *classes = cert.all_terms
    require(0 < cert.delta < 1, "delta is outside (0, 1)")
    require(0 <= cert.n_errors <= cert.n_samples > 0, "n_errors or n_samples is impossible")
    require(cert.n_classes >= 1 and 0 <= cert.baseline_error < 1, "the baseline is impossible")
    require(list(cert.class_bounds) == list(cert.class_terms), "the classes differ")
    require(cert.assumptions and all(map(str.strip, cert.assumptions)), "it lists no assumptions")
    require(len({type(terms) for terms in cert.all_terms}) == 1, "the methods differ")
    agree("n_samples", (error.n_samples, gibbs.n_samples), (cert.n_samples,) * 2)
    if not gibbs.is_randomised:
        require(gibbs == error, "gibbs_terms should repeat error_terms")
        agree("prior and form", (cert.prior, cert.form), (error.prior, "exact"))
    if classes:
        sizes = [terms.n_samples for terms in classes]
        agree("the number of classes", len(classes), cert.n_classes)
        agree("the classes' n_samples", sum(sizes), cert.n_samples)
        agree("baseline_error", cert.baseline_error, 1 - max(sizes) / cert.n_samples)
    figures = {"error_bound": cert.error_bound, "gibbs_bound": cert.gibbs_bound}
    figures |= {f"class {label!r}": bound for label, bound in cert.class_bounds.items()}
    for index, (name, terms) in enumerate(zip(figures, cert.all_terms, strict=True)):
        require(0 <= terms.empirical_risk <= 1, f"{name} has a risk outside [0, 1]")
        redone = method_of(terms).redo(cert, terms, is_gibbs=index == 1)
        agree(name, figures[name], redone.bound)
        agree(f"{name}'s terms", asdict(terms), asdict(redone))
    check_same_features(cert.all_terms)
    for method in dict.fromkeys(map(method_of, cert.all_terms)):
        method.check(cert)

"""The report's text on what was validated, on the methods, and on the technical details."""

from decimal import Decimal

from pbsvm.bounds.record import Record
from pbsvm.bounds.terms import Terms
from pbsvm.reports import diagnosis, printout, statements, tables
from pbsvm.reports.lookup import rule_of
from pbsvm.reports.nouns import Nouns
from pbsvm.reports.plain_words import model_in_words
from pbsvm.reports.statements import assumes

#: What each penalty is for, in a reader's words.
_PRICED = {
    "classes": "holding together with the other bounds",
    "method choice": "the choice of theorem",
    "prior choice": "the choice of prior",
    "settings": "any tuning of the hyperparameters",
    "gamma": "the kernel's width",
    "intercept_scaling": "the intercept's scale",
    "eta": "the prior's weight",
    "class weights": "the class weights",
    "scaler": "the fitted scaler",
    "scale": "the prior's scale",
    "theta": "the choice of margin",
    "threshold": "the choice of margin",
    "mean estimate": "estimating the prior's mean",
    "sample size": "the theorem's term for the sample size",
}


def _validation(cert: Record) -> str:
    if not cert.error_terms.is_held_out:
        return "No test set: the bounds come from the training rows, and allow for that."
    if statements.is_split_at_random(cert):
        return f"Internal: the test {cert.unit}s were held out at random from one data set."
    if assumes(cert, statements.UNTOUCHED_TEST_ROWS) or cert.settings.get("prefit"):
        how = "were given separately, for a model that was fitted beforehand"
    elif assumes(cert, statements.PICKED_ROWS):
        how = "were picked by the analyst"
    else:
        return ""
    return (
        f"The test rows {how}. This is external validation only if they come from another source "
        "than the training rows, which the certificate does not record."
    )


def _counted(cert: Record) -> str:
    if cert.is_grouped and not cert.averages_groups:
        return f"one random row from each of {cert.n_samples} groups"
    return _rows(cert.n_rows, cert.n_samples if cert.is_grouped else None)


def _rows(n_rows: int | None, n_groups: int | None) -> str:
    if n_rows is None:
        return ""
    return f"{n_rows} rows" if n_groups is None else f"{n_rows} rows in {n_groups} groups"


def study(cert: Record, nouns: Nouns) -> dict[str, str]:
    names = ", ".join(cert.feature_names)
    if names and (n_unnamed := (cert.n_features or 0) - len(cert.feature_names)):
        names += f" and {n_unnamed} more"
    counted = {"holdout": "tested on", "disagreement": "reference tested on"}
    classes = ", ".join(map(tables.short, cert.classes)) or str(cert.n_classes)
    if rule_of(cert).headline == ("error",) and not diagnosis.trade_off(cert):
        classes += f"; guessing the commonest errs on {cert.baseline_error:.4f}"
    return {
        "validation": nouns.say(_validation(cert)),
        "trained on": nouns.say(_rows(cert.n_train_rows, cert.n_train_groups)),
        counted.get(cert.method, "bounds from"): nouns.say(_counted(cert)),
        "classes": classes,
        "predictors": names or (f"{cert.n_features} unnamed columns" if cert.n_features else ""),
        "model": model_in_words(cert),
    }


def technical(cert: Record) -> dict[str, str]:
    settings = {name: value for name, value in cert.settings.items() if value is not None}
    fitted = settings.pop("fitted_model", "")
    chosen = settings.pop("chosen_params", "")
    given = str(settings.get("estimator"))
    is_repeated = given == _value(fitted) or (
        fitted and not chosen and given.startswith("Pipeline")
    )
    is_hidden = dict.fromkeys(("n_jobs", "verbose"), True) | {
        "estimator": is_repeated,
        "holdout_size": assumes(cert, statements.PICKED_ROWS),
        "random_state": settings.get("prefit") and not assumes(cert, statements.DRAW_NOT_RETRIED),
        "per_class": cert.error_terms.sets_threshold,
        "threshold": cert.threshold is not None,
    }
    shown = {name: value for name, value in settings.items() if not is_hidden.get(name)}
    caller = cert.estimator
    if assumes(cert, statements.UNTOUCHED_TEST_ROWS) and caller != statements.BARE_PREDICTIONS:
        # The `settings` are those of the model's own fit, and say nothing of this study.
        caller = f"{cert.method}_bound"
        shown = {"delta": cert.delta, "per_class": bool(cert.class_bounds)}
        if cert.pos_label is not None:
            shown["pos_label"] = repr(cert.pos_label)
    found = {"fitted model": fitted, "chosen by search": chosen}
    found["certified as"] = f"{caller}: {_value(shown)}" if shown else caller
    terms = {"error_bound": cert.error_terms}
    if isinstance(cert.gibbs_terms, Terms):
        terms["gibbs_bound"] = cert.gibbs_terms
    for name, behind in terms.items():
        found[f"terms of {name}"] = {key: _rounded(value) for key, value in behind.shown().items()}
        found[f"{name} allows for"] = _allowances(behind.prices)
    found["data fingerprint"] = cert.fingerprint
    found["hash of predictions"] = cert.predictions_hash
    return {name: tables.without_addresses(_value(value)) for name, value in found.items()}


def _allowances(prices: dict[str, float]) -> str:
    """Each penalty as the factor that it divides δ by. That of the confidence is δ itself."""
    factors = [
        f"{_PRICED.get(name, name)} ({Decimal(price).exp():.3g})"
        for name, price in prices.items()
        if name != "confidence" and price > 0
    ]
    if not factors:
        return ""
    return (
        f"{', '.join(factors)}. Each number divides the chance of error that is left to the bound."
    )


def _value(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={item}" for name, item in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _rounded(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_rounded, value))})"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def methods(cert: Record) -> str:
    """A paragraph for a paper."""
    rule = rule_of(cert)
    sentences = [_design(cert), rule.describe_choice(cert)]
    used = list(cert.methods)
    if cert.error_terms.is_held_out:
        is_mean = cert.averages_groups and not rule.draws_for_each_bound
        used = ["groups" if is_mean else "holdout"]
        if cert.method != "holdout":
            used.append(cert.method)
        if cert.gain_terms:
            used.append("gain")
    cited = [statements.SOURCES.get(name, f"the {name} bound") for name in used]
    sources = " and ".join(filter(None, [*cited, rule.source]))
    sentences.append(
        f"One-sided, finite-sample bounds that hold jointly with {printout.confidence(cert.delta)} "
        f"confidence were computed with pbsvm {cert.library_version}, using {sources}."
    )
    if cert.method == "holdout":
        kind = "Hoeffding-Bentkus" if cert.averages_groups else "Clopper-Pearson"
        on_auc = "; for the AUC, DeLong's on the logit scale" if cert.auc_standard_error else ""
        sentences.append(
            f"Two-sided 95% intervals ({kind}{on_auc}) are descriptive and unadjusted."
        )
    return " ".join(filter(None, sentences))


def _design(cert: Record) -> str:
    training = _rows(cert.n_train_rows, cert.n_train_groups)
    fitted = f" was fitted on {training}, and" if training else ""
    if not cert.error_terms.is_held_out:
        return (
            f"The model{fitted} had no test set: the bounds count {_counted(cert)} from training."
        )
    how = ", held out at random" if statements.is_split_at_random(cert) else ""
    test = f"was evaluated on a test set of {_counted(cert)}{how}"
    if cert.method == "disagreement":
        return (
            f"The model{fitted} was compared with a reference classifier, which {test}. That set "
            "need not have been new to the model itself."
        )
    return f"The model{fitted} {test}."

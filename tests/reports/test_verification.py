"""Certificates that contradict themselves."""

import json
import math

import numpy as np
import pytest
from samples import blobs
from sklearn.svm import SVC

from pbsvm import Certificate, CertifiedClassifier, PriorSVC, holdout_bound
from pbsvm.bounds.kl import kl_inverse, log_xi
from pbsvm.bounds.pac_bayes.priors import PRIORS_BY_CHOICE

X, Y = blobs(spread=3)

NEW = blobs(spread=3, seed=1)


def forged(cert, change):
    """The certificate's file after `change`, with each changed figure worked out afresh."""
    document = json.loads(cert.to_json())
    change(document)
    figures = [(document, name, document[name.replace("bound", "terms")]) for name in FIGURES]
    for holder, name, terms in figures if cert.prior != "holdout" else ():
        rate = (terms["kl"] + math.fsum(terms["prices"].values())) / terms["n_samples"]
        bound = min(1.0, kl_inverse(terms["empirical_risk"], rate) / terms["divisor"])
        holder[name] = terms["bound"] = bound
    return json.dumps(document)


FIGURES = ("error_bound", "gibbs_bound")


def one_fold(document):
    terms = document["error_terms"]
    terms["parts"] = [terms["parts"][0] | {"n_samples": 200}]
    terms["kl"] = terms["parts"][0]["kl"]
    terms["prices"] = {name: price / 2 for name, price in terms["prices"].items()}
    terms["prices"]["sample size"] = log_xi(200)


def too_aligned(document):
    terms = document["error_terms"]
    for part in terms["parts"]:
        part["alignment"], part["kl"] = 1.5, (terms["mu"] - 1.5 * part["scale"]) ** 2 / 2
    terms["kl"] = sum(part["kl"] for part in terms["parts"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (one_fold, "folds should have"),
        (too_aligned, "alignment"),
        (lambda d: d["error_terms"]["prices"].pop("gamma"), "penalty"),
        (lambda d: d["gibbs_terms"]["prices"].pop("settings"), "penalty"),
        (lambda d: d["error_terms"]["prices"].update(settings=0.0), "penalty"),
        (lambda d: d.update(assumptions=[]), "no assumptions"),
        (lambda d: d["settings"].update(C=math.nan), "holds nan"),
        (lambda d: d["settings"].update(C=json.loads("[" * 300 + "]" * 300)), "nested too deeply"),
    ],
)
def test_files_that_contradict_themselves_are_refused(change, message):
    cert = PriorSVC().fit(X, Y).bound(prior="crossfit")
    assert Certificate.from_json(forged(cert, lambda _: None)) == cert
    with pytest.raises(ValueError, match=message) as caught:
        Certificate.from_json(forged(cert, change))
    assert len(str(caught.value)) < 200


def test_a_holdouts_errors_must_add_up():
    model = SVC().fit(*NEW)
    cert = holdout_bound(model, X, Y, per_class=True)
    rows = 3 * np.eye(2, 4)[Y] + 0.1 * X
    perfect = json.loads(holdout_bound(model, rows, Y, per_class=True).to_json())
    assert perfect["n_errors"] == 0 < cert.n_errors
    for names in (["class_bounds", "class_terms"], ["n_errors"]):
        with pytest.raises(ValueError, match="does not add up"):
            Certificate.from_json(
                json.dumps(json.loads(cert.to_json()) | {name: perfect[name] for name in names})
            )


def held_out(**options):
    fit_options = {name: options.pop(name) for name in ("groups", "subgroups") if name in options}
    model = CertifiedClassifier(SVC(), holdout_size=120, **options)
    return model.fit(*blobs(300), **fit_options).certificate_


def shifted(counts, name, by):
    counts[name] += by


def moved(first, second, by):
    """An edit that keeps a sum: (container, key) loses what another gains."""
    shifted(*first, -by)
    shifted(*second, by)


RECALL, SITES = {"min_recall": 0.7}, {"subgroups": np.arange(300) % 2}
GROUPS = {"groups": np.arange(300) // 2}


@pytest.mark.parametrize(
    ("options", "change"),
    [
        ({}, lambda d: moved((d["confusion"][0], 0), (d["confusion"][1], 1), 200)),
        ({}, lambda d: moved((d["confusion"][0], 0), (d["confusion"][1], 1), 20)),
        ({}, lambda d: d.update(baseline_error=0.3)),
        ({}, lambda d: d.update(counts=[], confusion=[[1, 0], [0, 1]])),
        ({}, lambda d: d.update(classes=[0, 0])),
        ({}, lambda d: d.update(pos_label=7)),
        ({}, lambda d: d["settings"].update(min_recall=0.9)),
        ({}, lambda d: d["settings"].update(delta=0.01)),
        ({}, lambda d: d["settings"].update(per_class=True)),
        ({}, lambda d: d["settings"].update(holdout_size=200)),
        ({}, lambda d: d["settings"].update(prefit=True)),
        (RECALL, lambda d: d["settings"].update(min_recall=0.99)),
        (RECALL, lambda d: d["settings"].update(min_recall=0.5)),
        (RECALL, lambda d: d["settings"].update(min_recall=None)),
        (RECALL, lambda d: d["settings"].update(pos_label=0)),
        (RECALL, lambda d: moved((d["confusion"][1], 0), (d["confusion"][0], 1), 1)),
        (RECALL | GROUPS, lambda d: d["settings"].update(min_recall=0.71)),
        (GROUPS | SITES, lambda d: shifted(d["counts"][1], "n_rows", 9)),
        (GROUPS | {"per_class": True}, lambda d: shifted(d["counts"][1], "n_errors", 1)),
    ],
)
def test_what_the_report_shows_must_agree_with_the_rest_of_the_file(options, change):
    document = json.loads(held_out(**options).to_json())
    Certificate.from_json(json.dumps(document))
    change(document)
    with pytest.raises(ValueError, match="does not add up"):
        Certificate.from_json(json.dumps(document))


def test_rewording_the_assumptions_changes_nothing_else():
    cert = CertifiedClassifier(SVC()).fit(X, Y).certificate_
    document = json.loads(cert.to_json())
    document["assumptions"] = [f"Reworded {key}." for key in cert.assumption_keys]
    page = Certificate.from_json(json.dumps(document)).to_html()
    assert "held out at random" in page
    assert "<strong>Pre-specified analysis.</strong> Reworded split once." in page
    document["settings"]["delta"] = 0.01
    with pytest.raises(ValueError, match="the parameter delta"):
        Certificate.from_json(json.dumps(document))


def test_a_stored_certificate_does_not_depend_on_what_auto_means_today(monkeypatch):
    cert = PriorSVC().fit(X, Y).bound(prior="auto")
    monkeypatch.setitem(PRIORS_BY_CHOICE, "auto", PRIORS_BY_CHOICE["zero"])
    assert Certificate.from_json(cert.to_json()) == cert
    with pytest.raises(ValueError, match="several known ones"):
        Certificate.from_json(forged(cert, lambda d: d.update(priors=["anchored"] * 3)))

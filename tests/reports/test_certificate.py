import dataclasses
import json
import math
from html.parser import HTMLParser

import numpy as np
import pytest
from samples import PRIORS, blobs, model_for
from scipy.optimize import brentq
from scipy.special import rel_entr
from scipy.stats import norm

from pbsvm import Certificate, CertifiedClassifier, PriorSVC, holdout_bound
from pbsvm.reports import printout

X, CODES = blobs(300, spread=4)
Y = np.array(["$x$", "<b>é"])[CODES]


MAY_BE_UNKNOWN = ("n_train_rows", "n_features", "auc", "auc_standard_error")
HELD_OUT = {
    "disagreement": {"X_unlabeled": X + 0.5},
    "recall": {},
    "groups": {"groups": np.arange(300) // 3},
    "recall, groups and subgroups": {"groups": np.arange(300) // 2, "subgroups": X[:, 3] > 0},
}


@pytest.fixture(scope="module", params=[*PRIORS, "holdout", "compression", "both", *HELD_OUT])
def cert(request):
    name = request.param
    clf = model_for(name, class_weight={"$x$": 1.5}).fit(X, Y)
    if name in HELD_OUT:
        model = CertifiedClassifier(
            clf, per_class=True, min_recall=0.6 if "recall" in name else None, pos_label="<b>é"
        )
        return model.fit(X, Y, **HELD_OUT[name]).certificate_
    if name == "holdout":
        return holdout_bound(clf, X + 0.5, Y, per_class=True)
    if name in PRIORS:
        return clf.bound(prior=name, per_class=True)
    return clf.bound(method=name.replace("both", "auto"), per_class=True)


def leaves(node, path=()):
    if isinstance(node, dict | list):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield from leaves(value, (*path, key))
    else:
        yield path, node


def is_sampled(path):
    return "eigenvalues" not in path or path[-1] == 0


def edited(cert, path, value):
    node = document = json.loads(cert.to_json())
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    return json.dumps(document)


def test_the_last_step_can_be_redone_with_a_calculator():
    terms = PriorSVC().fit(X, Y).bound(prior="crossfit").error_terms
    q, budget = terms.empirical_risk, (terms.kl + sum(terms.prices.values())) / terms.n_samples
    p = brentq(lambda p: rel_entr(q, p) + rel_entr(1 - q, 1 - p) - budget, q, 0.999)
    assert terms.bound == pytest.approx(p / norm.cdf(terms.theta))


def test_it_is_frozen_and_hashable(cert):
    with pytest.raises(dataclasses.FrozenInstanceError):
        cert.error_bound = 0.0
    assert len({cert, dataclasses.replace(cert)}) == 1


@pytest.mark.parametrize("encoding", [None, "utf-8", "utf-8-sig", "utf-16"])
def test_json_round_trip(cert, encoding):
    text = cert.to_json()
    assert Certificate.from_json(text.encode(encoding) if encoding else "\ufeff" + text) == cert


def test_a_change_to_any_term_is_caught(cert):
    descriptive = ("settings", "baseline_error", "format_version", "n_errors")
    descriptive += ("n_train_rows", "n_train_groups", "n_features", "auc", "auc_standard_error")
    descriptive += ("roc_counts",)
    descriptive += ("n_rows", "counts") if cert.is_grouped else ()
    numbers = [
        (path, value)
        for path, value in leaves(json.loads(cert.to_json()))
        if type(value) in (int, float) and path[0] not in descriptive and is_sampled(path)
    ]
    assert len(numbers) > 25
    for path, value in numbers:
        with pytest.raises(ValueError, match="does not add up"):
            Certificate.from_json(edited(cert, path, value + (1 if type(value) is int else 0.01)))


def test_a_value_of_the_wrong_kind_never_escapes_as_another_error(cert):
    for path, old in leaves(json.loads(cert.to_json())):
        repeated = ("class_terms", "class_bounds", "gibbs_terms", "subgroup_terms")
        if path[0] not in ("settings", *repeated) and is_sampled(path):
            values = [[], True, math.nan, -1e308, 10**400]
            if path[0] not in MAY_BE_UNKNOWN:
                values.append(None)
            for value in [v for v in values if v is not old]:
                with pytest.raises(ValueError, match="certificate"):
                    Certificate.from_json(edited(cert, path, value))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "not valid JSON"),
        (lambda text: text[:-40], "not valid JSON"),
        (lambda text: "[" * 10**5, "not valid JSON"),
        (lambda text: "[1]", "not a pbsvm certificate"),
        (lambda text: text.replace('"format_version": 6', '"format_version": 7'), "Upgrade pbsvm"),
        (lambda text: text.replace('"mu"', '"nu"'), "lacks mu"),
        (lambda text: text.replace('"delta"', '"extra": 1, "delta"'), "unknown keys"),
        (lambda text: text.replace('"delta"', '"delta": 1e-9, "delta"'), "key is repeated"),
        (lambda text: text.replace('"label"', '"name"'), 'each "label" once'),
    ],
)
def test_damaged_and_newer_files(damage, message):
    text = PriorSVC().fit(X, Y).bound(per_class=True).to_json()
    with pytest.raises(ValueError, match=message):
        Certificate.from_json(damage(text))


def test_the_fingerprint_sees_every_row_and_label():
    cert, nudged = PriorSVC().fit(X, Y).bound(), X.copy()
    nudged[-1, -1] = np.nextafter(nudged[-1, -1], 9)
    assert cert.matches(X.tolist(), Y.tolist())
    assert not any(cert.matches(*rows) for rows in ((nudged, Y), (X, Y[::-1]), (X, CODES)))


def test_the_text_says_what_is_guaranteed(cert):
    text = " ".join(str(cert).split())
    subject = "the true error of predict()" + " on a new group" * cert.is_grouped
    claim = f"95% confidence, {subject} is at most {printout.up(cert.error_bound)}"
    assert (claim in text) == (cert.requirement is None)
    assert text.endswith("see cert.assumptions.")
    assert len(str(cert).splitlines()) - len(cert.figures) <= 13
    assert cert.to_html().count("<li>") >= len(cert.assumptions)
    sensitivity = float(text.split("recall of class '<b>é'")[1].split("at least ")[1][:6])
    assert "sensitivity: recall of class '<b>é'" in text
    assert 0 <= 1 - cert.class_bounds["<b>é"] - sensitivity < 1e-4
    is_useless = cert.error_bound >= cert.baseline_error
    if cert.requirement:
        is_useless = sum(cert.class_bounds.values()) >= 1
    assert ("no better than" in text) == is_useless


def test_printed_figures_err_on_the_safe_side():
    assert [printout.up(v) for v in (0.10001, 0.1, 1e-9, 1.0)] == [
        "0.1001",
        "0.1000",
        "0.0001",
        "1.0000",
    ]
    assert [printout.confidence(d) for d in (0.1, 0.025, 0.05 / 6)] == ["90%", "97.5%", "99.1666%"]


def test_labels_stay_text_in_html(cert):
    tags, words, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), words.append
    parser.feed(cert._repr_html_())
    assert "b" not in tags
    assert "<b>é" in "".join(words)
    assert "mathjax_ignore" in cert._repr_html_()

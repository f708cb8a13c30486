"""Texts in a graph, in any script."""

import numpy as np
import pytest
from agreement import assert_agrees_or_gives_nan, exported, is_unanswered
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline

from pbsvm import PriorSVC, to_onnx

PLAIN = [
    *(
        "iade",
        "ade",
        "ıi",
        "the",
        "a",
        "it's",
        "a-b",
        "x_1",
        "42",
        "Straße",
        "STRAẞE",
        "ǅungla",
        "Kelvin",
    ),
    *("café", "cafe\u0301", "好的", "हिन्दी", "٣٤", "x²", "ⅧⅨ", "𐐀𐐁", "ﬁn", "Σοφός", "οδος", "ΣΑ"),
    *("Москва", "МОСКВА", "москва", "Я", "Éa", "éA", "Ǆungla", "ǅÉ", "ÉTÉ", "Été", "CAFÉ"),
    *("😀", "#", "\u200d", "\ufeff", "\u00a0", "\n", "\t", "", "\\", "]", "\U0010ffff", "\0"),
]
LOWERED_OTHERWISE = ["İade", "ΟΔΟΣ", "ΟΔΟΣ.", "ΟΔΟΣ ΣΑ", "aǅ", "\u212aelvin", "étÉ"]


def texts(words, count, seed=0):
    rng = np.random.default_rng(seed)
    words = np.array(words, object)
    joined = [rng.choice([" ", ", ", "/"]).join(rng.choice(words, 5)) for _ in range(count)]
    return np.array(joined, object)


X = texts(PLAIN + LOWERED_OTHERWISE, 200)
Y = np.arange(200) % 2


def fitted(vectoriser):
    return make_pipeline(clone(vectoriser), PriorSVC(kernel="linear")).fit(X, Y)


@pytest.mark.parametrize(
    "vectoriser",
    [
        CountVectorizer(),
        CountVectorizer(lowercase=False, binary=True, token_pattern=r"\w+"),
        CountVectorizer(token_pattern=r"[a-zé'-]{2,}", ngram_range=(2, 3)),
        CountVectorizer(vocabulary=["the", "iade", "οδος", "a b"], stop_words="english"),
        TfidfVectorizer(ngram_range=(1, 2), max_features=60, sublinear_tf=True),
        TfidfVectorizer(stop_words="english", binary=True, use_idf=False, norm="l1"),
    ],
)
def test_any_text_gets_the_same_score_or_nan(vectoriser):
    model = fitted(vectoriser)
    run = exported(model, ["iade"])
    new = np.array([*texts(PLAIN, 500, seed=1), *PLAIN], object)
    expected = model.decision_function(new)
    np.testing.assert_allclose(run(new)["scores"].ravel(), expected, atol=1e-12)
    for word, score in zip(PLAIN, expected[500:], strict=True):
        assert run(np.array([word], object))["scores"].item() == pytest.approx(score)
    assert_agrees_or_gives_nan(model, run, X)
    mask = is_unanswered(run(np.array(LOWERED_OTHERWISE, object)))
    assert mask.tolist() == [vectoriser.lowercase] * len(LOWERED_OTHERWISE)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "lowers '.*lowercase=False"),
        ({"dtype": np.uint8}, "dtype is too small"),
        ({"strip_accents": "unicode"}, "strip_accents=None"),
        ({"analyzer": "char"}, "analyzer='word'"),
        ({"preprocessor": str.casefold}, "preprocessor=None"),
        ({"token_pattern": r"\S+"}, "token_pattern"),
        ({"token_pattern": r"\b[a-z]+\b"}, "token_pattern"),
    ],
)
def test_other_vectorisers_are_refused_by_name(settings, message):
    with pytest.raises(ValueError, match=f"convert CountVectorizer: .*{message}"):
        to_onnx(fitted(CountVectorizer(**settings)), X)


def test_a_graph_names_only_the_locale_that_every_system_has():
    nodes = to_onnx(fitted(CountVectorizer()), ["Été"]).graph.node
    assert {one.s for node in nodes for one in node.attribute if one.name == "locale"} == {b"C"}

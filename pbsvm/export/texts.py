"""Counting the words of a text, as CountVectorizer does."""

import re
import sys
from functools import cache

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from pbsvm.export.check import MOST_UNANSWERED
from pbsvm.export.graph import Graph, Tensor, refusal

# These patterns take a whole run of one class of characters, as scikit-learn's default does.
_RUN_OF_WORD_CHARACTERS = re.compile(r"(?:\(\?u\))?(?:\\b)?((?:\\w)+(?:\+|\{\d+,\}))(?:\\b)?")
_RUN_OF_LISTED_CHARACTERS = re.compile(r"\[[\w'-]+\](?:\+|\{[1-9]\d*,\})")
_PLAIN_OPTIONS = {
    "input": "content",
    "analyzer": "word",
    "preprocessor": None,
    "tokenizer": None,
    "strip_accents": None,
}
# Python lowers Σ to ς at the end of a word, and ONNX never does.
_FINAL_SIGMA = "Σ(?:[^Α-ΡΣ-ΩΆΈ-ΊΌΎΏά-ώ]|$)"
# The default locale, en_US, is missing from most containers.
_LOWERING = {"case_change_action": "LOWER", "is_case_sensitive": 1, "locale": "C.UTF-8"}


def word_counts(graph: Graph, vectoriser: CountVectorizer, texts: Tensor) -> str:
    _check_options(vectoriser)
    if texts.rows.dtype != object:
        raise refusal(vectoriser, "its column of X holds no text.")
    pattern = _token_pattern(vectoriser)
    column = graph.op("Reshape", texts.name, [-1])
    if vectoriser.lowercase:
        column = _lowered(graph, vectoriser, Tensor(column, texts.rows))
    counts = _term_counts(graph, vectoriser, _tokens(graph, column, pattern))
    if vectoriser.binary:
        return graph.op("Min", counts, 1.0)
    return counts


def _check_options(vectoriser: CountVectorizer) -> None:
    for name, plain in _PLAIN_OPTIONS.items():
        if getattr(vectoriser, name) != plain:
            raise refusal(vectoriser, f"ONNX has no form of its {name}. Fit with {name}={plain!r}.")
    if np.dtype(vectoriser.dtype).itemsize < 4 and not vectoriser.binary:
        raise refusal(vectoriser, "its dtype is too small for some counts. Fit with the default.")
    if vectoriser.get_stop_words() and vectoriser.ngram_range[1] > 1:
        raise refusal(vectoriser, "ONNX has no n-grams across stop words. Fit with only one.")


def _token_pattern(vectoriser: CountVectorizer) -> str:
    pattern = vectoriser.token_pattern
    if run := _RUN_OF_WORD_CHARACTERS.fullmatch(pattern):
        # In onnxruntime, \w and \b know only ASCII. A run of \w is taken whole, so it needs no \b.
        return run[1].replace(r"\w", _word_characters())
    if _RUN_OF_LISTED_CHARACTERS.fullmatch(pattern):
        return pattern
    raise refusal(
        vectoriser,
        f"onnxruntime may read token_pattern={pattern!r} otherwise than Python does. Fit with a "
        r"run of one class of characters, such as \w+ or [a-z]{2,}.",
    )


def _lowered(graph: Graph, vectoriser: CountVectorizer, texts: Tensor) -> str:
    """The texts in lower case. Those that Python would lower otherwise are left unanswered."""
    pattern = f"[{_characters_lowered_otherwise()}]|{_FINAL_SIGMA}"
    found = [match[0] for text in texts.rows.flat if (match := re.search(pattern, text))]
    if len(found) > max(1, MOST_UNANSWERED * len(texts.rows)):
        raise refusal(
            vectoriser,
            f"ONNX lowers {found[0][0]!r} otherwise than Python does, in {len(found)} of the "
            f"{len(texts.rows)} texts tried. Lower the texts yourself, and fit with "
            "lowercase=False.",
        )
    matches = _tokens(graph, texts.name, pattern)
    graph.leave_unanswered(graph.op("Less", graph.find(matches, [""]), 0))
    return graph.op("StringNormalizer", texts.name, **_LOWERING)


def _tokens(graph: Graph, texts: str, pattern: str) -> str:
    """A row of matches for each text, padded with empty strings."""
    options = {"tokenexp": pattern, "mark": 0, "mincharnum": 1, "pad_value": ""}
    return graph.op("Tokenizer", texts, domain="com.microsoft", **options)


def _term_counts(graph: Graph, vectoriser: CountVectorizer, tokens: str) -> str:
    shortest, longest = vectoriser.ngram_range
    stop_words = vectoriser.get_stop_words() or ()
    pool: list[str] = []
    starts = []
    columns = []
    for length in range(1, longest + 1):
        starts.append(len(pool))
        for term, column in vectoriser.vocabulary_.items():
            words = term.split(" ")
            # A given vocabulary may hold terms that are never counted.
            if len(words) == length and all(words) and term not in stop_words:
                pool += words
                columns.append(int(column))
    counts = graph.op(
        "TfIdfVectorizer",
        tokens,
        mode="TF",
        min_gram_length=shortest,
        max_gram_length=longest,
        max_skip_count=0,
        pool_strings=pool,
        ngram_counts=starts,
        ngram_indexes=columns,
    )
    n_missing = len(vectoriser.vocabulary_) - 1 - max(columns)
    return graph.op("Pad", graph.as_float(counts), [0, 0, 0, n_missing])


def _every_character() -> str:
    """All that UTF-8 can hold, from the space on."""
    return "".join(map(chr, [*range(0x20, 0xD800), *range(0xE000, sys.maxunicode + 1)]))


@cache
def _word_characters() -> str:
    r"""Python's \w as a list of ranges, since each runtime knows its own version of Unicode."""
    ranges = [f"{run[0]}-{run[-1]}" for run in re.findall(r"\w+", _every_character())]
    return f"[{''.join(ranges)}]"


@cache
def _characters_lowered_otherwise() -> str:
    """Those, such as İ, to which onnxruntime and Python give different lower cases."""
    characters = _every_character()
    rows = np.array([characters], object)
    graph = Graph()
    lowering = graph.op("StringNormalizer", "X", **_LOWERING)
    ((lowered,),) = graph.runner([Tensor("X", rows)], [lowering])([rows])
    return "".join(old for old, new in zip(characters, lowered, strict=True) if old.lower() != new)

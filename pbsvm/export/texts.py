"""Counting the words of a text, as CountVectorizer does."""

import re
import sys
from functools import cache

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from pbsvm.export.check import most_unanswered
from pbsvm.export.graph import Graph, Tensor, refusal

# These patterns take a whole run of one class of characters, as scikit-learn's default does.
_RUN_OF_WORD_CHARACTERS = re.compile(r"(?:\(\?u\))?(?:\\b)?((?:\\w)+(?:\+|\{\d+,\}))(?:\\b)?")
_RUN_OF_LISTED_CHARACTERS = re.compile(r"(\[[\w'-]+\])(?:\+|\{[1-9]\d*,\})")
_PLAIN_OPTIONS = {
    "input": "content",
    "analyzer": "word",
    "preprocessor": None,
    "tokenizer": None,
    "strip_accents": None,
}
# Python lowers Σ to ς at the end of a word, and ONNX never does.
_FINAL_SIGMA = "Σ(?:[^Α-ΡΣ-ΩΆΈ-ΊΌΎΏά-ώ]|$)"
# These are İ and the kelvin sign.
_LOWERED_TO_ASCII = "\u0130\u212a"
# This is the only locale that every system has. It lowers nothing but A to Z.
_LOWERING = {"case_change_action": "LOWER", "is_case_sensitive": 1, "locale": "C"}


def word_counts(graph: Graph, vectoriser: CountVectorizer, texts: Tensor) -> str:
    _check_options(vectoriser)
    if texts.rows.dtype != object:
        raise refusal(vectoriser, "its column of X holds no text.")
    pattern, letter = _token_pattern(vectoriser)
    column = graph.op("Reshape", texts.name, [-1])
    if vectoriser.lowercase:
        _leave_unusual_capitals(graph, vectoriser, Tensor(column, texts.rows), letter)
        tokens = _tokens(graph, graph.op("StringNormalizer", column, **_LOWERING), pattern)
        tokens = _lowered_words(graph, vectoriser, tokens)
    else:
        tokens = _tokens(graph, column, pattern)
    counts = _term_counts(graph, vectoriser, tokens)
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


def _token_pattern(vectoriser: CountVectorizer) -> tuple[str, str]:
    """The pattern of a token for onnxruntime, and that of one of its characters."""
    pattern = vectoriser.token_pattern
    if run := _RUN_OF_WORD_CHARACTERS.fullmatch(pattern):
        # In onnxruntime, \w and \b know only ASCII. A run of \w is taken whole, so it needs no \b.
        letter = _as_ranges(r"\w", vectoriser.lowercase)
        return run[1].replace(r"\w", letter), letter
    if run := _RUN_OF_LISTED_CHARACTERS.fullmatch(pattern):
        letter = _as_ranges(run[1], vectoriser.lowercase)
        return pattern.replace(run[1], letter), letter
    raise refusal(
        vectoriser,
        f"onnxruntime may read token_pattern={pattern!r} otherwise than Python does. Fit with a "
        r"run of one class of characters, such as \w+ or [a-z]{2,}.",
    )


def _leave_unusual_capitals(
    graph: Graph, vectoriser: CountVectorizer, texts: Tensor, letter: str
) -> None:
    """Leave unanswered the texts that `_lowered_words` may not lower as Python does."""
    capitals = _capitals()
    usual = "".join(forms[0] for forms in capitals.values())
    rare = "".join(form for forms in capitals.values() for form in forms[1:])
    small = "".join(capitals)
    mixed = f"{letter}[{usual}]{letter}*[{small}]|[{small}]{letter}*[{usual}]"
    pattern = f"[{_LOWERED_TO_ASCII}]|{_FINAL_SIGMA}|{letter}[{rare}]|{mixed}"
    found = [match[0] for text in texts.rows.flat if (match := re.search(pattern, text))]
    if len(found) > most_unanswered(len(texts.rows)):
        raise refusal(
            vectoriser,
            f"ONNX lowers {found[0].strip()!r:.40} otherwise than Python does, in {len(found)} of "
            f"the {len(texts.rows)} texts tried. Lower the texts yourself, and fit with "
            "lowercase=False.",
        )
    matches = _tokens(graph, texts.name, pattern)
    graph.leave_unanswered(graph.op("Less", graph.find(matches, [""]), 0))


def _lowered_words(graph: Graph, vectoriser: CountVectorizer, tokens: str) -> str:
    """Look up the known words whose letters past ASCII are capitals: the first alone, or all."""
    capitals = _capitals()
    to_usual = {ord(small): forms[0] for small, forms in capitals.items()}
    words = {word for term in vectoriser.vocabulary_ for word in term.split(" ") if word}
    lowered = {
        first + rest: word
        for word in sorted(words)
        for first in capitals.get(word[0], word[0])
        for rest in (word[1:], word[1:].translate(to_usual))
        # A given vocabulary may have words that are not in lower case, which are never counted.
        if first + rest != word and word == word.lower()
    }
    if not lowered:
        return tokens
    positions = graph.find(tokens, list(lowered))
    replaced = graph.op("Gather", np.array(list(lowered.values()), object), positions)
    return graph.op("Where", graph.op("Less", positions, 0), tokens, replaced)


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
def _as_ranges(letter: str, is_lowered: bool) -> str:
    """The characters that Python takes for this class, as each runtime has its own Unicode."""
    characters = _every_character()
    # İ is the one character whose lower case is two.
    seen = characters.replace("İ", "i").lower() if is_lowered else characters
    runs = (characters[run.start() : run.end()] for run in re.finditer(f"{letter}+", seen))
    ranges = [f"{re.escape(run[0])}-{re.escape(run[-1])}" for run in runs]
    return f"[{''.join(ranges)}]"


@cache
def _capitals() -> dict[str, list[str]]:
    """The capitals of each small letter past ASCII, with the usual one first."""
    found: dict[str, list[str]] = {}
    for capital in _every_character():
        small = capital.lower()
        if small != capital and not small[0].isascii():
            forms = found.setdefault(small, [])
            forms.insert(0 if small.upper() == capital else len(forms), capital)
    return found

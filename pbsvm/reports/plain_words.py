"""A certificate's sentences and model, for a reviewer who does not read code."""

import re
from typing import Any

from pbsvm.bounds.record import BARE_PREDICTIONS, Record
from pbsvm.reports.nouns import QUOTED

_PHRASES = {
    "predict()": "the model",
    "for min_precision=": "for a precision of ",
    "for max_error=": "for an accepted error of ",
    "for min_recall": "for the required sensitivity",
    "for min_precision": "for the required precision",
    "for max_error": "for the required error",
    "delta": "the confidence level",
    "Delta": "The confidence level",
    "features in X": "features",
    "X is": "The input is",
    "the SVC": "the SVM",
    "as StandardScaler does": "as standardisation does",
    "a pipeline inside BoundSearch or CertifiedClassifier": "the validated model",
    "fixed before the data were seen (n_candidates=1)": "fixed before the data were seen",
}
_LONGEST_FIRST = sorted(_PHRASES, key=len, reverse=True)
_PHRASE = re.compile(rf"{QUOTED}|\b(?:{'|'.join(map(re.escape, _LONGEST_FIRST))})")
_SENTENCE = re.compile(rf"(?:{QUOTED}|.)+?(?:\.(?: |$)|$)", re.DOTALL)
#: An argument, a name with an underscore, or the name of a class.
_CODE = re.compile(r"\w=|\w_\w|[a-z][A-Z]|\beta\b")

#: The models and steps whose class names do not split into their usual words.
_MODELS = {
    **dict.fromkeys(("PriorSVC", "SVC", "NuSVC"), "support vector machine"),
    "LinearSVC": "linear support vector machine",
    "StandardScaler": "standardisation",
    "TableEncoder": "encoding and scaling of the columns",
    "ColumnTransformer": "preprocessing by column",
    "FunctionTransformer": "a fixed transformation",
    "SimpleImputer": "imputation of missing values",
    "SelectKBest": "feature selection",
    "PCA": "principal component analysis",
    "TfidfVectorizer": "TF-IDF weights of words",
    "CountVectorizer": "word counts",
    "KNeighborsClassifier": "nearest neighbours",
    "MLPClassifier": "neural network",
    "SGDClassifier": "linear model fitted by stochastic gradient descent",
    "CalibratedClassifierCV": "classifier with calibrated probabilities",
    "GaussianNB": "Gaussian naive Bayes",
    "MultinomialNB": "multinomial naive Bayes",
    **dict.fromkeys(
        ("HistGradientBoostingClassifier", "LGBMClassifier", "XGBClassifier"),
        "gradient-boosted trees",
    ),
}
_KERNELS = {"rbf": "Gaussian", "poly": "polynomial"}


def in_words(text: str) -> str:
    """The text with words in the place of our own names. What is quoted is the user's."""

    def replacement(match: re.Match[str]) -> str:
        words = _PHRASES.get(match[0], match[0])
        if match[0] in _PHRASES and not match.start():
            return words[0].upper() + words[1:]
        return words

    return _PHRASE.sub(replacement, text)


def without_code(text: str) -> tuple[str, str]:
    """The sentences that a reviewer can read, and those that only a programmer can act on."""
    plain = []
    technical = []
    for sentence in _SENTENCE.findall(text):
        words = in_words(sentence)
        if _CODE.search(re.sub(QUOTED, "", words)):
            technical.append(sentence)
        else:
            plain.append(words)
    return "".join(plain).strip(), "".join(technical).strip()


def model_in_words(cert: Record) -> str:
    """Its steps in order. A certificate holds each as the text of its `repr`."""
    if cert.estimator == BARE_PREDICTIONS:
        return "Not recorded: only its predictions were given."
    settings = cert.settings
    if "fitted_model" in settings:
        steps = _as_list(settings["fitted_model"])
    else:
        kernel = f"{cert.estimator}(kernel={settings.get('kernel')!r})"
        steps = [*_as_list(settings.get("transformers", [])), kernel]
    text = ", then ".join(map(_step_in_words, steps))
    if settings.get("chosen_params") or "search_seed" in settings:
        text += ", with hyperparameters that a search chose"
    return f"{text[:1].upper()}{text[1:]}."


def _as_list(setting: Any) -> list[str]:
    return list(map(str, setting)) if isinstance(setting, list) else [str(setting)]


def _step_in_words(shown: str) -> str:
    name = re.split(r"[(>]", shown)[0].strip("<")
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name.removesuffix("CV")) or ["unnamed"]
    words = _MODELS.get(name, " ".join(part if part.isupper() else part.lower() for part in parts))
    if words == _MODELS["SVC"]:
        found = re.search(r"kernel=(?:'(\w+)')?", shown)
        kernel = (found[1] or "custom") if found else "rbf"
        words += f" ({_KERNELS.get(kernel, kernel)} kernel)"
    return words

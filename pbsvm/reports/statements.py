"""The sentences in a certificate: what it assumes, and what was noticed."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

from pbsvm.bounds.record import BARE_PREDICTIONS, Record


class Assumption(NamedTuple):
    #: Certificates store this beside the text, and code goes by it alone. So a key never changes,
    #: and a text may be reworded at any time.
    key: str
    text: str


INDEPENDENT_ROWS = Assumption(
    "independent rows",
    "The rows are independent draws (i.i.d.) from the population that the classifier will meet: no "
    "oversampling, no repeated subjects, no drift.",
)
INDEPENDENT_GROUPS = Assumption(
    "independent groups",
    "The groups are independent draws (i.i.d.) from the population that the classifier will meet, "
    "and no subject is in two of them. The rows within a group may depend on each other.",
)
GROUP_FIGURES = (
    "Each bound is about a random row of a new group, so every group weighs the same whatever its "
    "size, in the observed rates too."
)
GROUP_CLASSES = (
    "A class's bound is over the groups that hold that class, so predictive values describe a "
    "group-weighted mix."
)
ONE_ROW_OF_EACH = (
    "One random row of each held-out group was counted, so each bound is about a random row of a "
    "new group. A bound on some of the rows, such as a class, a subgroup or the accepted ones, "
    "weighs a group by its share of such rows."
)
SPLIT_ONCE = Assumption(
    "split once",
    "The estimator and the other arguments were chosen without looking at the held-out rows or at "
    "an earlier certificate on them. The split was not retried, with another seed or with "
    "reordered or edited rows.",
)
FRESH_UNLABELED = Assumption(
    "fresh unlabelled rows",
    "The unlabelled rows are further independent draws from the same population as the labelled "
    "ones (so no case-control sampling), and played no part in making either classifier. The test "
    "rows need be new to the reference alone.",
)
FIXED_FEATURES = Assumption(
    "fixed features",
    "The features in X, as given, were neither fitted nor tuned on the counted rows. A scaler, PCA "
    "or feature selector that saw them beforehand, as before a split, invalidates the "
    "certificate; as a step of a pipeline inside BoundSearch or CertifiedClassifier it is safe.",
)
ONLY_A_SCALER = Assumption(
    "only a scaler",
    "The only step that was fitted on the counted rows shifted and scaled each column, as "
    "StandardScaler does, and came just before the SVM. No other step, such as a PCA or a feature "
    "selector, was fitted or tuned on them.",
)
SAME_MATRIX = Assumption(
    "same kernel matrix",
    "X is the very kernel matrix that the SVC was fitted on, and predict() will be given the same "
    "kernel. This can be checked only in part.",
)
USER_KERNEL = Assumption(
    "valid kernel",
    "The supplied kernel is positive semi-definite everywhere (only the training rows were "
    "checked), and was fixed before the data were seen.",
)
GIVEN_PRIOR = Assumption(
    "independent prior",
    "The given prior, and any steps that came with it, were made without these rows: neither "
    "fitted nor chosen on any counted, held-out or unlabelled row, or on another row of its group.",
)
UNCHANGED_PRIOR = Assumption(
    "unchanged prior",
    "The given prior is a fixed function of one row, and does not change after the fit: no "
    "variable or model that it reads is reassigned or refitted.",
)
CLASSES_OF_PRIOR_OR_ROWS = Assumption(
    "known classes",
    "The list of classes was known in advance: those that the given prior knows, and any others "
    "that occur in the rows.",
)
KNOWN_CLASSES = Assumption(
    "known classes", "The list of classes was known in advance, and every class occurs in the rows."
)
CHOSEN_ONCE = Assumption(
    "options chosen once",
    "Delta and the bound's options were chosen once, without looking at the data. No random split "
    "was retried, with another seed or with reordered or edited rows.",
)
SEARCH_RUN_ONCE = Assumption(
    "search run once",
    "The search was run once: its arguments and its random seed were chosen without looking at "
    "the data, and not retried.",
)
UNTOUCHED_TEST_ROWS = Assumption(
    "test rows given",
    "The test rows played no part in training, preprocessing or choosing the classifier, and "
    "neither the split nor delta was retried.",
)
UNTOUCHED_BY_PREVIOUS = Assumption(
    "previous model",
    "The test rows played no part in training or choosing the previous model either.",
)
PICKED_ROWS = Assumption(
    "test rows picked",
    "The held-out rows were picked without regard to their labels or predictions. Neither they nor "
    "any row of their groups played a part in fitting, preprocessing or choosing the estimator. "
    "The bounds are about their population, which may differ from that of the other rows.",
)
LEVEL_CHOSEN_ONCE = Assumption(
    "level chosen once",
    "The required level was chosen once, beforehand. Trying other levels, seeds or models until a "
    "threshold passes invalidates the guarantee.",
)
NATURAL_MIX = Assumption(
    "natural prevalence",
    "The classes are as common in the held-out rows as in the population, so there was no "
    "case-control sampling. A precision or an accepted error depends on that mix, and does not "
    "hold within each class or subgroup.",
)
DRAW_NOT_RETRIED = Assumption(
    "draw not retried",
    "The draw of one row from each group was not retried, with another seed or order of rows.",
)
FIXED_THRESHOLD = Assumption(
    "fixed threshold", "The threshold was chosen without looking at these rows."
)
KNOWN_SUBGROUPS = Assumption(
    "known subgroups",
    "The subgroups' columns and values were chosen in advance, and every value occurs in the rows.",
)
RANDOM_RESERVED = Assumption(
    "random reserved rows",
    "The reserved rows were picked at random, without regard to their content. The first rows of a "
    "sorted file, or a stratified draw, will not do.",
)
UNMIXED_SEED = Assumption(
    "random order",
    "This model was fitted before pbsvm 0.5, so its seed picks fixed positions among the rows or "
    "the sorted groups. Their order has nothing to do with their content, or else the seed was "
    "drawn at random, once. A new fit needs no such assumption.",
)
ONE_MODEL = Assumption(
    "one model",
    "Each row was predicted on its own, by the one fixed model that will predict the new rows.",
)
CONSTANT = "predict() gives the same class to every counted row."
CONSTANT_THRESHOLD = (
    "At the threshold for min_recall, predict() calls every held-out row positive, so it is a "
    "constant classifier. Use an estimator with finer scores, lower min_recall, or hold out "
    "more rows."
)
HARD_MARGIN = (
    "With C=inf there is no compression bound. Use a finite C, or for two classes "
    'method="pac-bayes".'
)
PRIOR_UNUSED = (
    "This SVM's classes vote one against one, so it has no PAC-Bayes bound. The prior, "
    "form or scales that were asked for had no effect, and this is the compression bound."
)
NOT_SCALED = "If no scaler saw these rows, pass scaled=False."
STOPPED_EARLY = "The solver stopped early. The certificate is valid, but may be looser for it."

MEANING = "The guarantees hold if these assumptions do, and no program can check them in full."
#: Each method of bounding, as a paper would cite it.
SOURCES = {
    "holdout": "the exact binomial bound (Clopper and Pearson, 1934)",
    "groups": "the Hoeffding-Bentkus bound on a mean over groups (Bates et al., 2021)",
    "disagreement": "a bound on how often the model differs from a reference classifier on "
    "unlabelled rows (after Kääriäinen, 2005)",
    "pac-bayes": "a PAC-Bayes bound for SVMs (after Parrado-Hernández et al., 2012)",
    "compression": "a sample compression bound (after Campi and Garatti, 2023)",
    "gain": "an exact test on the rows where the two models differ (after McNemar, 1947)",
}
LOOSE = (
    "This bound is far above the error on the training rows. CertifiedClassifier, which holds some "
    "rows out, usually gives a much tighter one."
)
#: What a reviewer would call each assumption, by its key.
HEADINGS = {
    "independent rows": "Independent, representative sample",
    "independent groups": "Independent, representative sample",
    "fresh unlabelled rows": "Independent, representative sample",
    "fixed features": "No data leakage",
    "only a scaler": "No data leakage",
    "independent prior": "No data leakage",
    "unchanged prior": "Fixed model",
    "one model": "Fixed model",
    "test rows given": "Independent test set",
    "previous model": "Independent test set",
    "test rows picked": "Independent test set",
    "split once": "Pre-specified analysis",
    "options chosen once": "Pre-specified analysis",
    "search run once": "Pre-specified analysis",
    "level chosen once": "Pre-specified analysis",
    "draw not retried": "Pre-specified analysis",
    "fixed threshold": "Pre-specified analysis",
    "natural prevalence": "Natural prevalence",
    "known classes": "Pre-specified classes",
    "known subgroups": "Pre-specified subgroups",
    "random order": "Random split",
    "random reserved rows": "Random split",
    "same kernel matrix": "Valid kernel",
    "valid kernel": "Valid kernel",
}


@dataclass(frozen=True)
class Remarks:
    """The sentences that a call gathers on its way to a certificate."""

    assumptions: tuple[Assumption, ...] = ()
    notes: tuple[str, ...] = ()

    def __add__(self, other: "Remarks") -> "Remarks":
        return Remarks(self.assumptions + other.assumptions, self.notes + other.notes)


def assumed(*assumptions: Assumption) -> Remarks:
    return Remarks(assumptions=assumptions)


def noted(*notes: str) -> Remarks:
    return Remarks(notes=notes)


def assumes(cert: Record, assumption: Assumption) -> bool:
    return assumption.key in cert.assumption_keys


def is_split_at_random(cert: Record) -> bool:
    """Whether a CertifiedClassifier drew the held-out rows."""
    return assumes(cert, SPLIT_ONCE) and not assumes(cert, PICKED_ROWS)


def on_classes(are_all_present: bool) -> Assumption:
    return KNOWN_CLASSES if are_all_present else CLASSES_OF_PRIOR_OR_ROWS


def on_model(name: str, is_scaled: bool) -> Assumption:
    if is_scaled:
        return ONLY_A_SCALER
    return ONE_MODEL if name == BARE_PREDICTIONS else FIXED_FEATURES


def on_independence(is_grouped: bool) -> Assumption:
    return INDEPENDENT_GROUPS if is_grouped else INDEPENDENT_ROWS


def none_passed(requirement: str | None, abstains: bool) -> str:
    effect = "no row is accepted" if abstains else "no row is called positive"
    return (
        f"No threshold passed the test for {requirement}, so {effect}, and nothing is claimed of "
        "such rows. More held-out rows, a model whose highest scores are more often right, or a "
        f"less strict {requirement} would help. Certify the next try on new rows."
    )


def candidates(count: int | None) -> Assumption:
    text = (
        f"The hyperparameters came from a list of {count} that was fixed before the data were seen."
    )
    if count == 1:
        text = "The hyperparameters were fixed before the data were seen (n_candidates=1)."
    return Assumption("fixed candidates", text)


def on_fit_params(names: list[str]) -> Assumption:
    text = f"The fit parameters {sorted(names)} carry no trace of the held-out rows."
    return Assumption("independent fit parameters", text)


def on_scaling_by_hand(mark: str) -> str:
    return (
        f"The columns seem to have been scaled on these rows ({mark}). So each bound is the "
        "larger of two bounds: one that has accounted for a scaler, and the ordinary one. In the "
        "next study, make the scaler a step of a pipeline, or pass scaled=True or scaled=False."
    )


def on_distance(distance: float) -> tuple[str, ...]:
    if distance <= 1:
        return ()
    effect = "says nothing" if distance > 3 else "is looser"
    return (
        f"The classifier's scores can differ from an ordinary SVM's by D = {distance:.3g}, so the "
        f"compression bound {effect}. It loses nothing up to 1, and is empty past 3. To lower D, "
        "lower eta, use the default prior and no sample weights, scale the features, and let the "
        "solver converge.",
    )


def warned(note: str) -> Remarks:
    """A note that is also given as a warning, for a user who reads nothing but the bound."""
    warnings.warn(note, UserWarning, stacklevel=4)
    return noted(note)

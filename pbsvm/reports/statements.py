"""The sentences in a certificate: what it assumes, and what was noticed."""

import numpy as np

from pbsvm.data.fingerprint import as_table
from pbsvm.data.repeats import surplus_repeats
from pbsvm.data.sample import Sample

INDEPENDENT_ROWS = (
    "The rows are independent draws (i.i.d.) from the population that the classifier will meet: no "
    "oversampling, no repeated subjects, no drift."
)
INDEPENDENT_GROUPS = (
    "The groups are independent draws (i.i.d.) from the population that the classifier will meet, "
    "and no subject is in two of them. The rows within a group may depend on each other."
)
GROUP_FIGURES = (
    "Each figure is about a random row of a new group, so every group weighs the same whatever its "
    "size."
)
GROUP_CLASSES = (
    "A class's figure is over the groups that hold that class, so predictive values describe a "
    "group-weighted mix."
)
SPLIT_ONCE = (
    "The estimator and the other arguments were chosen without looking at the held-out rows or at "
    "an earlier certificate on them, and the seed was not retried."
)
FRESH_UNLABELED = (
    "The unlabelled rows are further independent draws from the same population as the labelled "
    "ones (so no case-control sampling), and played no part in making either classifier. The test "
    "rows need be new to the reference alone."
)
FIXED_FEATURES = (
    "The features in X, as given, were neither fitted nor tuned on the counted rows. A scaler, PCA "
    "or feature selector fitted on them beforehand voids the certificate; as a step of a pipeline "
    "inside BoundSearch or CertifiedClassifier it is safe."
)
SAME_MATRIX = (
    "X is the very kernel matrix that the SVC was fitted on, and predict() will be given the same "
    "kernel. This can be checked only in part."
)
USER_KERNEL = (
    "The supplied kernel is positive semi-definite everywhere (only the training rows were "
    "checked), and was fixed before the data were seen."
)
KNOWN_CLASSES = "The list of classes was known in advance, and every class occurs in the rows."
CHOSEN_ONCE = (
    "Delta, the bound's options, the reserved rows and any random split were chosen once, without "
    "looking at the data, and not retried."
)
SEARCH_RUN_ONCE = (
    "The search was run once: its arguments and its random seed were chosen without looking at "
    "the data, and not retried."
)
UNTOUCHED_TEST_ROWS = (
    "The test rows played no part in training, preprocessing or choosing the classifier, and "
    "neither the split nor delta was retried."
)
CONSTANT = "predict() gives the same class to every counted row."
STOPPED_EARLY = "The solver stopped early. The certificate is valid, but may be looser for it."


def candidates(count: int) -> str:
    if count == 1:
        return "The settings were fixed before the data were seen (n_candidates=1)."
    return f"The settings came from a list of {count} that was fixed before the data were seen."


def notes_on_rows(sample: Sample) -> tuple[str, ...]:
    X, labels = as_table(sample.X)[0], sample.labels
    if sample.is_grouped:  # a group's own rows may well repeat
        firsts = np.unique(sample.draws, return_index=True)[1]
        X, labels = X[firsts], labels[firsts]
    if not (repeats := surplus_repeats(X, labels)):
        return ()
    rows = "groups' first rows" if sample.is_grouped else "rows"
    return (
        f"{repeats} of the {len(labels)} {rows} are duplicates or near-duplicates of others. This "
        "is only a hint, as counts and categories can repeat by chance. But the certificate "
        "assumes independent rows: if these are copies, drop them, and if they are repeated "
        "subjects, give each subject one group.",
    )


def notes_on_distance(distance: float, is_hard_margin: bool) -> tuple[str, ...]:
    if is_hard_margin:
        return ("With C=inf there is no compression bound. Use a finite C to have one.",)
    if distance <= 1:
        return ()
    effect = "says nothing" if distance > 3 else "is looser"
    return (
        f"The classifier is too far from the plain SVM that is its reference (D = {distance:.3g}, "
        f"where 1 is free and 3 the most), so the compression bound {effect}. To bring it closer, "
        "lower eta, use the default prior and no sample weights, scale the features, and let the "
        "solver converge.",
    )

"""The sentences in a certificate: what it assumes, and what was noticed."""

from pbsvm._typing import Matrix
from pbsvm.data.repeats import surplus_repeats

INDEPENDENT_ROWS = (
    "The rows are independent draws (i.i.d.) from the population that the classifier will meet: no "
    "oversampling, no repeated subjects, no drift."
)
FIXED_FEATURES = (
    "The features in X, as given, were neither fitted nor tuned on the counted rows. A scaler, PCA "
    "or feature selector fitted on them beforehand voids the certificate; as a step of a pipeline "
    "inside BoundSearch it is safe."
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


def notes_on_rows(X: Matrix) -> tuple[str, ...]:
    if not (repeats := surplus_repeats(X)):
        return ()
    return (
        f"{repeats} of the {X.shape[0]} rows are duplicates or near-duplicates of others, far more "
        "than chance suggests. The certificate assumes independent rows, and is void if these are "
        "copies or repeated subjects.",
    )

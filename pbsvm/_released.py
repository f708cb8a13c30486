"""The paths by which stored models name our classes, which must not change when a class moves.

Pickles look classes up by these paths, and programs list them as trusted types for skops.
"""

import sys
from types import ModuleType

from pbsvm.reports.certificate import Certificate
from pbsvm.reports.comparison import Comparison, ComparisonRow
from pbsvm.tuning.default_search import SharedGridSearchCV
from pbsvm.wrapping.folds import GroupFolds
from pbsvm.wrapping.steps import FittedStep
from pbsvm.wrapping.threshold import ThresholdedClassifier

STORED_PATHS: dict[type, str] = {
    Certificate: "pbsvm.bounds.certificate",
    Comparison: "pbsvm.comparison",
    ComparisonRow: "pbsvm.comparison",
    SharedGridSearchCV: "pbsvm.default_search",
    GroupFolds: "pbsvm.fitting.folds",
    FittedStep: "pbsvm.fitting.steps",
    ThresholdedClassifier: "pbsvm.fitting.threshold",
}


def keep_stored_paths() -> None:
    """Call this once the package's real modules are imported."""
    # Importing a module imports its parent too.
    sys.modules["pbsvm.fitting"] = ModuleType("pbsvm.fitting")
    for moved, path in STORED_PATHS.items():
        sys.modules.setdefault(path, sys.modules[moved.__module__])
        moved.__module__ = path

"""Support vector machines with certificates of their error.

The names here and in `pbsvm.plotting` are public. Every other module is internal.
"""

from pbsvm._released import keep_stored_paths
from pbsvm._version import __version__
from pbsvm.adaptation import adapt
from pbsvm.bounds.terms import PriorTerms, Terms
from pbsvm.certified import CertifiedClassifier
from pbsvm.comparison import compare
from pbsvm.estimator import PriorSVC
from pbsvm.fitted_models import disagreement_bound, holdout_bound
from pbsvm.plain_svc import svc_bound
from pbsvm.planning import labels_needed
from pbsvm.predictions import certify_predictions
from pbsvm.reports.certificate import Certificate
from pbsvm.reports.comparison import Comparison, ComparisonRow
from pbsvm.scoring import bound_scorer
from pbsvm.search import BoundSearch
from pbsvm.shipping import for_prediction, to_onnx

keep_stored_paths()

__all__ = [
    "BoundSearch",
    "Certificate",
    "CertifiedClassifier",
    "Comparison",
    "ComparisonRow",
    "PriorSVC",
    "PriorTerms",
    "Terms",
    "__version__",
    "adapt",
    "bound_scorer",
    "certify_predictions",
    "compare",
    "disagreement_bound",
    "for_prediction",
    "holdout_bound",
    "labels_needed",
    "svc_bound",
    "to_onnx",
]

"""Support vector machines with certificates of their error.

The names here and in `pbsvm.plotting` are public. Every other module is internal.
"""

from pbsvm._version import __version__
from pbsvm.adaptation import adapt
from pbsvm.baselines import disagreement_bound, holdout_bound, svc_bound
from pbsvm.bounds.terms import PriorTerms, Terms
from pbsvm.certified import CertifiedClassifier
from pbsvm.comparison import Comparison, ComparisonRow, compare
from pbsvm.estimator import PriorSVC
from pbsvm.planning import labels_needed
from pbsvm.reports.certificate import Certificate
from pbsvm.search import BoundSearch
from pbsvm.shipping import for_prediction, to_onnx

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
    "compare",
    "disagreement_bound",
    "for_prediction",
    "holdout_bound",
    "labels_needed",
    "svc_bound",
    "to_onnx",
]

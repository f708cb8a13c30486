"""Every method of bounding."""

from pbsvm.bounds.base import Method
from pbsvm.bounds.compression import Compression
from pbsvm.bounds.disagreement import Disagreement
from pbsvm.bounds.holdout import Holdout
from pbsvm.bounds.pac_bayes.method import PacBayes
from pbsvm.bounds.recall import Recall
from pbsvm.bounds.terms import Terms

METHODS: list[Method] = [
    PacBayes(),
    Compression(),
    Holdout(),
    Disagreement(),
    Recall(),
]


def method_of(terms: Terms) -> Method:
    return next(method for method in METHODS if type(terms) is method.terms)

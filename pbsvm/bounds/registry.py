"""Every method of bounding. `bound`, the searches, the JSON and the reports all look here."""

from typing import Any

from pbsvm.bounds.held_out_methods import Disagreement, Holdout
from pbsvm.bounds.method import Method, SvmMethod
from pbsvm.bounds.recall_method import Recall
from pbsvm.bounds.terms import Terms
from pbsvm.data.options import check_choice
from pbsvm.svm_bounds.compression import Compression
from pbsvm.svm_bounds.pac_bayes import PacBayes

PAC_BAYES = PacBayes()
METHODS: list[Method] = [PAC_BAYES, Compression(), Holdout(), Disagreement(), Recall()]


def method_of(terms: Terms) -> Method:
    return next(method for method in METHODS if type(terms) in method.kinds.values())


def svm_methods(name: Any) -> tuple[SvmMethod, ...]:
    """The methods that `bound(method=name)` asks for."""
    methods = [method for method in METHODS if isinstance(method, SvmMethod)]
    auto = tuple(method for method in methods if method.in_auto)
    return check_choice("method", name, {m.name: (m,) for m in methods} | {"auto": auto})

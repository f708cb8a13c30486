"""Every method of bounding, and every rule for a threshold."""

from pbsvm.bounds.compression import Compression
from pbsvm.bounds.disagreement import Disagreement
from pbsvm.bounds.holdout import Holdout
from pbsvm.bounds.method import Method
from pbsvm.bounds.pac_bayes.method import PacBayes
from pbsvm.bounds.rules.abstention import Abstention, RequiredError
from pbsvm.bounds.rules.coverage import Coverage
from pbsvm.bounds.rules.precision import Precision, RequiredPrecision
from pbsvm.bounds.rules.recall import Recall, RequiredRecall

METHODS: list[Method] = [PacBayes(), Compression(), Holdout(), Disagreement()]
RULES: list[type[Holdout]] = [
    RequiredRecall,
    RequiredPrecision,
    RequiredError,
    Coverage,
    Recall,
    Precision,
    Abstention,
]
#: The rules by which held-out rows choose a threshold, by the argument that asks for each.
RULES_BY_ARGUMENT = {rule.argument: rule for rule in RULES if rule.argument}

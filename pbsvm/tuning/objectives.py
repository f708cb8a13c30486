"""What a search can aim for, and how each aim scores and ranks the candidates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pbsvm._typing import Array
from pbsvm.data.sample import Sample

#: One candidate's entries in `results_`.
Row = dict[str, Any]


@dataclass(frozen=True)
class Objective:
    #: The certificate's figure to minimise.
    figure: str = "error_bound"
    #: Whether only the candidates with a cross-validated score near the best may win.
    is_scored: bool = False
    #: Whether every class weighs the same in that score.
    is_balanced: bool = False

    def merit(self, row: Row) -> tuple[float, ...]:
        """Lower is better. The later entries settle ties, which are common at a bound of 1."""
        if row["pruned"]:
            return (3.0,)
        if not self.is_scored:
            return row[self.figure], row["gibbs_bound"], row["train_error"]
        bound = min(row[self.figure], row.get("estimate", 1.0)) if row["shortlisted"] else 2.0
        return bound, -row["mean_test_score"], row["gibbs_bound"]

    def score(self, sample: Sample, is_right: Array, is_tested: Array) -> Row:
        """The score and its standard error, from each row's share of right predictions."""
        strata = sample.labels if self.is_balanced else np.zeros(len(sample))
        scopes = (sample.scope(is_tested & (strata == s)) for s in np.unique(strata[is_tested]))
        by_draw = [scope.means(is_right) for scope in scopes]
        variance = sum(np.var(means) / len(means) for means in by_draw)
        return {
            "mean_test_score": float(np.mean([means.mean() for means in by_draw])),
            "sem_test_score": float(np.sqrt(variance) / len(by_draw)),
        }


OBJECTIVES = {
    "error_bound": Objective(),
    "gibbs_bound": Objective("gibbs_bound"),
    "accuracy": Objective(is_scored=True),
    "balanced_accuracy": Objective(is_scored=True, is_balanced=True),
}


def shortlisted(rows: Mapping[int, Row]) -> dict[int, Row]:
    """Mark the rows that are within one standard error of the best cross-validated score."""
    best = max(rows.values(), key=lambda row: row["mean_test_score"])
    least = best["mean_test_score"] - best["sem_test_score"]
    return {i: row | {"shortlisted": row["mean_test_score"] >= least} for i, row in rows.items()}

"""How a search ranks its candidates."""

from collections.abc import Mapping
from typing import Any

BOUNDS = ("error_bound", "gibbs_bound")
SCORES = ("accuracy", "balanced_accuracy")
Row = dict[str, Any]


def merit(row: Row, objective: str) -> tuple[float, ...]:
    """Lower is better. The later entries settle ties, which are common at a bound of 1."""
    if row["pruned"]:
        return (3.0,)
    if objective in BOUNDS:
        return row[objective], row["gibbs_bound"], row["train_error"]
    bound = row["error_bound"] if row["shortlisted"] else 2.0
    return bound, -row["mean_test_score"], row["gibbs_bound"]


def shortlisted(rows: Mapping[int, Row]) -> dict[int, Row]:
    """Mark the rows that are within one standard error of the best cross-validated score."""
    best = max(rows.values(), key=lambda row: row["mean_test_score"])
    least = best["mean_test_score"] - best["sem_test_score"]
    return {i: row | {"shortlisted": row["mean_test_score"] >= least} for i, row in rows.items()}

"""How a search ranks its candidates, and which of them it drops. The grid is paid for, so any way
of choosing within it is valid."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

BOUNDS = ("error_bound", "gibbs_bound")
SCORES = ("accuracy", "balanced_accuracy")
Row = dict[str, Any]

# A trial on some of the rows lets through, for each method, this many tasks with this many
# candidates each, if they come this close to the best.
_MOST_TASKS = 4
_MOST_IN_TASK = 2
_NEAR = 1.25


def merit(row: Row, objective: str) -> tuple[float, ...]:
    """Lower is better. The later entries settle ties, which are common at a bound of 1."""
    if objective in BOUNDS:
        return row["pruned"], row[objective], row["gibbs_bound"], row["train_error"]
    bound = row["error_bound"] if row["shortlisted"] else 2.0
    return row["pruned"], bound, -row["mean_test_score"], row["gibbs_bound"]


def shortlisted(rows: Mapping[int, Row]) -> dict[int, Row]:
    """Mark the rows that are within one standard error of the best cross-validated score."""
    best = max(rows.values(), key=lambda row: row["mean_test_score"])
    least = best["mean_test_score"] - best["sem_test_score"]
    return {i: row | {"shortlisted": row["mean_test_score"] >= least} for i, row in rows.items()}


def survivors(rows: Mapping[int, Row], tasks: Mapping[int, Hashable], objective: str) -> list[int]:
    """The candidates that are worth fitting on all the rows, given their results on some."""

    def loss(index: int) -> float:
        return rows[index][objective] if objective in BOUNDS else 1 - rows[index]["mean_test_score"]

    order, kept = sorted(rows, key=loss), []
    taken: dict[str, Counter[Hashable]] = {row["method"]: Counter() for row in rows.values()}
    for index in order:
        own, task = taken[rows[index]["method"]], tasks[index]
        has_room = own[task] < _MOST_IN_TASK if task in own else len(own) < _MOST_TASKS
        if has_room and loss(index) <= _NEAR * loss(order[0]):
            own[task] += 1
            kept.append(index)
    return sorted(kept)

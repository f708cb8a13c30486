"""The share of rows that is answered at a guaranteed error, beside two other tests.

All three get the same SVC, the same confidence, the same held-out rows and the same delta.
"""

import argparse
import math
import time
import warnings

import datasets
import numpy as np
import reporting
from joblib import Parallel, delayed
from mapie.risk_control import BinaryClassificationController
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import certify_predictions
from pbsvm.bounds.kl import clopper_pearson

LEVELS = {"spambase": 0.05, "waveform": 0.05, "letter": 0.05, "magic": 0.1}
LEVELS |= {"optdigits": 0.02, "ringnorm": 0.02}
DELTA = 0.05
#: MAPIE's procedure, and the number of thresholds that it is offered.
MAPIE_GRIDS = [("bonferroni_holm", size) for size in (3, 5, 10, 100)] + [("fixed_sequence", 10)]


def ours(scores: np.ndarray, is_wrong: np.ndarray, level: float) -> float:
    y = np.arange(len(scores)) % 2
    cert = certify_predictions(y, y ^ is_wrong, y_score=scores, max_error=level, delta=DELTA)
    return math.inf if cert.threshold is None else cert.threshold


def binary_search(scores: np.ndarray, is_wrong: np.ndarray, level: float) -> float:
    """Geifman and El-Yaniv's selection with guaranteed risk, keeping the last one that passed."""
    ranked = np.sort(scores)
    n_steps = math.ceil(math.log2(len(scores)))
    low = -1
    high = len(scores) - 1
    threshold = math.inf
    for _ in range(n_steps):
        middle = math.ceil((low + high) / 2)
        is_accepted = scores >= ranked[middle]
        if clopper_pearson(is_wrong[is_accepted].sum(), is_accepted.sum(), DELTA / n_steps) < level:
            high = middle
            threshold = ranked[middle]
        else:
            low = middle
    return threshold


def mapie(ranks: np.ndarray, is_wrong: np.ndarray, level: float, method: str, size: int) -> float:
    """The precision of "this row is right". The grid starts where enough rows could pass."""
    least_share = min(1.5 * math.log(DELTA) / math.log1p(-level) / len(ranks), 1.0)
    controller = BinaryClassificationController(
        lambda rows: np.column_stack([1 - rows, rows]),
        "precision",
        1 - level,
        1 - DELTA,
        list_predict_params=np.unique(np.linspace(0, 1 - least_share, size)),
        fwer_method=method,
    )
    valid = controller.calibrate(ranks, (~is_wrong).astype(int)).valid_predict_params
    return float(np.min(valid, initial=math.inf))


def one_draw(task: str, n_held_out: int, seed: int) -> list[tuple[float, bool]]:
    """For each test, the share of the remaining rows that it accepts, and whether they err more."""
    X, y = datasets.load(task)
    order = np.random.default_rng(seed).permutation(len(y))
    train, spare, held_out, rest = np.split(order, [1000, 1500, 1500 + n_held_out])
    model = make_pipeline(StandardScaler(), SVC(C=10)).fit(X[train], y[train])
    values = model.decision_function(X)
    is_wrong = (values > 0) != y
    # Ranks among 500 spare, unlabelled rows spread MAPIE's grid evenly over the shares accepted.
    known = np.sort(np.abs(values[spare]))
    ranks = np.interp(np.abs(values), [0, *known, 1e3], np.linspace(0, 1, len(known) + 2))
    arguments = ranks[held_out], is_wrong[held_out], LEVELS[task]
    with warnings.catch_warnings(action="ignore"):
        thresholds = [ours(*arguments), binary_search(*arguments)]
        thresholds += [mapie(*arguments, *grid) for grid in MAPIE_GRIDS]
    masks = (ranks[rest] >= threshold for threshold in thresholds)
    return [(m.mean(), is_wrong[rest][m].sum() > LEVELS[task] * m.sum()) for m in masks]


def seconds(n_rows: int, level: float) -> float:
    """The whole call, on scores whose risk grows evenly from 0 to three times the level."""
    random = np.random.default_rng(0)
    scores = random.random(n_rows)
    is_wrong = random.random(n_rows) < 3 * level * (1 - scores)
    began = time.perf_counter()
    ours(scores, is_wrong, level)
    return time.perf_counter() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=30)
    seeds = range(parser.parse_args().draws)
    names = ["pbsvm", "Binary search", *(f"MAPIE, {m}, {size}" for m, size in MAPIE_GRIDS)]
    for n_held_out in (250, 1000):
        reporting.header(f"{n_held_out:,} held-out rows", ["Task", "Level", *names])
        results = []
        for task, level in LEVELS.items():
            results.append(Parallel(-1)(delayed(one_draw)(task, n_held_out, s) for s in seeds))
            reporting.row(task, level, *(f"{x:.2f}" for x in np.mean(results[-1], axis=0)[:, 0]))
        shares, broken = np.mean(results, axis=(0, 1)).T
        reporting.row("*mean*", "", *(f"{share:.3f}" for share in shares))
        reporting.row("*over the level*", "", *(f"{share:.1%}" for share in broken))
    reporting.header("Seconds to certify", ["Held-out rows", "Level 0.05", "Level 0.3"])
    for n_rows in (20_000, 1_000_000):
        reporting.row(f"{n_rows:,}", *(f"{seconds(n_rows, level):.2f}" for level in (0.05, 0.3)))

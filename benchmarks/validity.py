"""Count false certificates on samples from known distributions.

A certificate is false if any of its bounds is below the truth, which a large fresh sample gives.
The classes' bounds are asked for on every other sample, and the Gibbs bound is checked for the
plain PriorSVCs whose posterior is isotropic.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import reporting
from joblib import Parallel, delayed
from scipy import special
from sklearn.feature_selection import SelectKBest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pbsvm import BoundSearch, Certificate, PriorSVC, Terms, holdout_bound, svc_bound

DELTA = 0.05
ISOTROPIC = ("zero", "expectation", "crossfit", "learned")
GRIDS = {
    "expectation": {"gamma": [0.01, 0.3], "C": [0.1, 100], "eta": [0, 10]},
    "learned": {"gamma": [0.01, 0.3], "C": [0.01, 1], "eta": [1e4]},
}


@dataclass(frozen=True)
class World:
    """Unit Gaussians, with class k's mean at `spread` along axis k."""

    n_rows: int
    shares: tuple[float, ...]
    spread: float
    n_features: int = 4

    def draw(self, n_rows: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        y = random.choice(len(self.shares), n_rows, p=self.shares)
        means = self.spread * np.eye(len(self.shares), self.n_features)
        return means[y] + random.normal(size=(n_rows, self.n_features)), y


WORLDS = {
    "balanced, 200 rows": World(200, (0.5, 0.5), 2.0),
    "balanced, 30 rows": World(30, (0.5, 0.5), 3.0),
    "1 in 10, 200 rows": World(200, (0.9, 0.1), 2.0),
    "three classes, 150 rows": World(150, (0.5, 0.3, 0.2), 3.0),
    "pure noise, 100 rows": World(100, (0.5, 0.5), 0.0, 40),
}


def certified(X: Any, y: Any, seed: int) -> Iterator[tuple[str, Any, Certificate]]:
    """Each method's classifier and certificate, leaving out those that these rows cannot have."""
    options: dict[str, Any] = {"delta": DELTA, "per_class": seed % 2 == 1}
    clf = PriorSVC().fit(X, y)
    for prior in ("zero", "expectation", "crossfit", "anchored", "auto"):
        yield prior, clf, clf.bound(prior=prior, random_state=seed, **options)
    yield "stretched, published", clf, clf.bound(form="published", tau=[1, 3], **options)
    for method in ("compression", "auto"):
        yield f"method={method}", clf, clf.bound(method=method, **options)
    learned = PriorSVC(prior="learned", eta=100, C=0.01, random_state=seed).fit(X, y)
    yield "learned", learned, learned.bound(**options)
    voter = PriorSVC(eta=0, multi_class="ovo").fit(X, y)
    yield 'multi_class="ovo"', voter, voter.bound(method="compression", **options)
    for prior, grid in GRIDS.items():
        model = make_pipeline(StandardScaler(), SelectKBest(k=3), PriorSVC(prior=prior))
        grid = {f"priorsvc__{name}": values for name, values in grid.items()}
        search = BoundSearch(model, grid, random_state=seed, **options).fit(X, y)
        yield f"BoundSearch, {search.certificate_.prior}", search, search.certificate_
    scaled = make_pipeline(StandardScaler(), PriorSVC()).fit(X, y)
    yield "auto, behind a scaler", scaled, scaled[-1].bound(prior="auto", **options)
    svc = SVC(gamma="auto").fit(X, y)
    yield "svc_bound", svc, svc_bound(svc, X, y, method="auto", **options)
    half = len(y) // 2
    if len(set(y[:half])) > 1:
        rival = PriorSVC().fit(X[:half], y[:half])
        yield "holdout_bound", rival, holdout_bound(rival, X[half:], y[half:], **options)


def gibbs_error(clf: PriorSVC, mu: float, X: Any, y: Any, random: np.random.Generator) -> float:
    """Each score of a classifier drawn from the posterior is its mean plus a unit Gaussian."""
    offset = clf.intercept_scaling_**2
    K = rbf_kernel(clf.support_vectors_, gamma=clf.gamma_) + offset
    coef = clf.dual_coef_ - clf.dual_coef_.mean(axis=0) * (len(clf.dual_coef_) > 1)
    norm = np.sqrt(np.trace(coef @ K @ coef.T) * (1 + offset))
    means = mu * clf.decision_function(X) / (norm or 1.0)
    if means.ndim == 1:
        return float(special.ndtr(np.where(y == clf.classes_[1], -means, means)).mean())
    return float(np.mean(clf.classes_[(means + random.normal(size=means.shape)).argmax(1)] != y))


@reporting.quietly
def trial(world: World, seed: int, n_fresh: int) -> dict[str, tuple[bool, float]]:
    """For each method, whether its certificate is false, and its error bound less the truth."""
    random = np.random.default_rng([seed, world.n_rows, len(world.shares)])
    X, y = world.draw(world.n_rows, random)
    X_fresh, y_fresh = world.draw(n_fresh, random)
    outcomes = {}
    for method, model, cert in certified(X, y, seed):
        is_wrong = model.predict(X_fresh) != y_fresh
        pairs = [(cert.error_bound, is_wrong.mean())]
        pairs += [(bound, is_wrong[y_fresh == c].mean()) for c, bound in cert.class_bounds.items()]
        has_gibbs = isinstance(model, PriorSVC) and isinstance(cert.gibbs_terms, Terms)
        if has_gibbs and cert.gibbs_terms.prior in ISOTROPIC:
            truth = gibbs_error(model, cert.gibbs_terms.mu, X_fresh, y_fresh, random)
            pairs.append((cert.gibbs_bound, truth))
        is_false = any(bound < truth for bound, truth in pairs)
        outcomes[method] = (is_false, cert.error_bound - is_wrong.mean())
    return outcomes


def summary(trials: list[dict[str, tuple[bool, float]]], method: str) -> str:
    outcomes = np.array([outcome[method] for outcome in trials if method in outcome])
    if not len(outcomes):
        return "n/a"
    return f"{outcomes[:, 0].sum():.0f} of {len(outcomes)} ({outcomes[:, 1].min():+.2f})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=60)
    parser.add_argument("--fresh-rows", type=int, default=20_000)
    arguments = parser.parse_args()
    runs = [
        Parallel(-1)(
            delayed(trial)(world, i, arguments.fresh_rows) for i in range(arguments.samples)
        )
        for world in WORLDS.values()
    ]
    reporting.header("False certificates (least error bound minus true error)", ["", *WORLDS])
    for method in runs[0][0]:
        reporting.row(method, *(summary(trials, method) for trials in runs))

"""Small seeded data sets, and a way to certify under every prior."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from pbsvm import PriorSVC

PRIORS = ("zero", "expectation", "crossfit", "anchored", "auto", "learned")
#: An argument of `compare` that leaves its searches only C and eta to try.
QUICK = {"estimator": PriorSVC(gamma=0.25, intercept_scaling=1)}


def blobs(n=200, classes=2, features=4, spread=2.0, seed=0):
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(n) % classes)
    return random.normal(size=(n, features)) + spread * np.eye(classes, features)[y], y


def noise(n=200, features=50, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(n, features)), random.permutation(np.arange(n) % 2)


def mixed_table(n, seed=0):
    """IDs, numbers with gaps, bools, common and rare categories, an empty column and free text."""
    random = np.random.default_rng(seed)
    is_ill = random.random(n) < 0.45
    sites = [*["north", "south", None] * 30, *(f"village {seed}{i}" for i in range(10))]
    words = np.where(is_ill ^ (random.random(n) < 0.1), "coughs", "rests")
    notes = [f"the patient {word} for {random.integers(999)} hours" for word in words]
    table = {
        "row": np.arange(n) + seed * n,
        "customer": [f"C{seed}-{i}" for i in range(n)],
        "age": np.where(
            random.random(n) < 0.1, np.nan, random.normal(45 + 20 * is_ill, 9).round(1)
        ),
        "visits": random.poisson(2, n),
        "smoker": random.random(n) < 0.2 + 0.4 * is_ill,
        "site": random.choice(sites, n),
        "blank": np.nan,
        "note": np.where(random.random(n) < 0.05, None, notes),
    }
    return pd.DataFrame(table), np.where(is_ill, "ill", "well")


def overconfident(classes):
    model = LogisticRegression().fit(*blobs(300, classes, spread=1.5, seed=1))
    model.coef_ *= 200
    model.intercept_ *= 200
    return model


def model_for(prior, **params):
    own = "learned" if prior == "learned" else "expectation"
    return PriorSVC(prior=own, random_state=0, **params)


def figures(cert):
    gibbs = [cert.gibbs_bound] if hasattr(cert.gibbs_terms, "mu") else []
    return np.array([cert.error_bound, *gibbs, *cert.class_bounds.values()])

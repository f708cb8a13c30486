"""The published Gibbs bounds side by side, as eta and the number of rows m vary."""

import numpy as np

from pbsvm import PriorSVC

SCALES = [0, 4, 8, 16, 32]
THEOREMS = {
    "zero": {"prior": "zero"},
    "one scale": {"scales": [8]},
    "five scales": {"scales": SCALES},
    "tau = 2": {"scales": [8], "tau": 2},
}


def two_gaussians(m):
    random = np.random.default_rng(0)
    y = random.choice([-1, 1], m)
    return random.normal(size=(m, 20)) + 0.45 * y[:, None], y


columns = [*THEOREMS, "Hoeffding", "Bernstein", "tight form"]
print(f"{'m':>5}{'eta':>5}", *(f"{name:>12}" for name in columns))
for m in (200, 1000, 5000):
    for eta in (0, 4, 32):
        clf = PriorSVC(eta=eta, C=0.1, gamma=0.025, fit_intercept=False).fit(*two_gaussians(m))
        certs = [clf.bound(form="published", n_candidates=1, **own) for own in THEOREMS.values()]
        zero = certs[0].gibbs_terms  # the two additive relaxations are shown for the zero prior
        bounds = [cert.gibbs_bound for cert in certs]
        bounds += [zero.hoeffding_relaxation, zero.bernstein_relaxation]
        bounds += [clf.bound(scales=SCALES, n_candidates=1).gibbs_bound]
        print(f"{m:5}{eta:5}", *(f"{bound:12.4f}" for bound in bounds))

"""
The published theorems
======================

The Gibbs bounds of Sun's slides and Dekel's notes side by side, as η and the number of rows m vary.
The last column is this library's tighter form of the same theorem.
"""

import matplotlib.pyplot as plt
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
sizes = [200, 1000, 5000]
curves = []
for m in sizes:
    for eta in (0, 4, 32):
        clf = PriorSVC(eta=eta, C=0.1, gamma=0.025, fit_intercept=False).fit(*two_gaussians(m))
        certs = [clf.bound(form="published", n_candidates=1, **own) for own in THEOREMS.values()]
        zero = certs[0].gibbs_terms  # the two additive relaxations are shown for the zero prior
        bounds = [cert.gibbs_bound for cert in certs]
        bounds += [zero.hoeffding_relaxation, zero.bernstein_relaxation]
        bounds += [clf.bound(scales=SCALES, n_candidates=1).gibbs_bound]
        print(f"{m:5}{eta:5}", *(f"{bound:12.4f}" for bound in bounds))
        if eta == 4:
            curves.append(bounds)

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
ax.plot(sizes, curves, "o-", label=columns)
ax.set(xscale="log", xlabel="Rows, m", ylabel="Gibbs bound at η = 4", ylim=(0, None))
ax.set_xticks(sizes, sizes)
ax.minorticks_off()
ax.legend()
plt.show()

"""
What η does to the boundary
===========================

As η grows, the boundary moves from the ordinary SVM's to that of the prior alone, which predicts
the class whose rows are, in sum, most similar to the new one.

Run this in ``docs`` to draw the README's picture again.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons
from sklearn.inspection import DecisionBoundaryDisplay

from pbsvm import PriorSVC

TITLES = {0: "η = 0: an ordinary SVM", 300: "η = 300", 10_000: "η = 10,000: the prior alone"}

X, y = make_moons(400, noise=0.2, random_state=0)
figure, axes = plt.subplots(1, 3, figsize=(9, 2.3), layout="constrained")
for ax, (eta, title) in zip(axes, TITLES.items(), strict=True):
    clf = PriorSVC(eta=eta, gamma=1).fit(X, y)
    DecisionBoundaryDisplay.from_estimator(
        clf,
        X,
        response_method="predict",
        grid_resolution=300,
        eps=0.2,
        cmap="coolwarm",
        alpha=0.25,
        ax=ax,
    )
    ax.scatter(*X.T, c=y, s=6, cmap="coolwarm")
    ax.set(title=title, xticks=[], yticks=[])
    print(f"eta={eta}: training error {1 - clf.score(X, y):.3f}")
figure.savefig("decision_boundary.png", dpi=130)
plt.show()

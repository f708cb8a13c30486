"""As eta grows, the boundary moves from the plain SVM's to that of the kernel mean classifier."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons
from sklearn.inspection import DecisionBoundaryDisplay

from pbsvm import PriorSVC

X, y = make_moons(400, noise=0.2, random_state=0)
figure, axes = plt.subplots(1, 4, figsize=(12, 3.3), layout="constrained")
for ax, eta in zip(axes, (0, 30, 300, 10_000), strict=True):
    clf = PriorSVC(eta=eta, gamma=0.5).fit(X, y)
    DecisionBoundaryDisplay.from_estimator(
        clf,
        X,
        response_method="predict",
        grid_resolution=300,
        eps=0.3,
        cmap="coolwarm",
        alpha=0.25,
        ax=ax,
    )
    ax.scatter(*X.T, c=y, s=8, cmap="coolwarm")
    title = (
        f"η = {eta}\ntraining error {1 - clf.score(X, y):.3f}, bound {clf.bound().error_bound:.3f}"
    )
    ax.set(title=title, xticks=[], yticks=[])
plt.show()

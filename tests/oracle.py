"""A second derivation of the tight bounds, by brute force on explicit feature vectors.

It shares no code with the library: the SVMs are solved in the primal and the search is a scan.
"""

import cvxpy as cp
import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import comb, gammaln, logsumexp, rel_entr
from scipy.stats import beta, norm

SHIFTS = {0: 0.5, 0.5: 0.1, 1: 0.1, 1.5: 0.1, 2: 0.1, 2.5: 0.1}
THRESHOLDS = {1: 0.8, 1.25: 0.05, 1.5: 0.05, 2: 0.05, 3: 0.05}
MU = np.geomspace(0.05, 400, 5000)


def signs(y, n_classes):
    table = 2.0 * np.eye(n_classes)[y] - 1
    return table[:, 1:] if n_classes == 2 else table


def primal(features, Y, C, centre, weights=1.0):
    W = cp.Variable(centre.shape)
    hinge = cp.sum(cp.pos(1 - cp.multiply(Y, features @ W)), axis=1)
    objective = cp.sum_squares(W - centre) / 2 + C * cp.sum(cp.multiply(weights, hinge))
    cp.Problem(cp.Minimize(objective)).solve(solver=cp.CLARABEL)
    return W.value


def expectation_svm(features, Y, C, eta):
    return primal(features, Y, C, eta * features.T @ Y / len(Y))


def unit(W):
    return centred(W) / np.linalg.norm(centred(W))


def xi(m):
    k = np.arange(m + 1)
    return np.sum(comb(m, k) * (k / m) ** k * (1 - k / m) ** (m - k))


def kl_inverse(q, budget):
    low, high = q.copy(), np.ones_like(q)
    for _ in range(45):
        p = (low + high) / 2
        is_inside = rel_entr(q, p) + rel_entr(1 - q, 1 - p) <= budget
        low, high = np.where(is_inside, p, low), np.where(is_inside, high, p)
    return high


def risk(psi, y, w, theta, shares, mu=MU):
    scores = psi @ w
    if w.shape[1] == 1:
        return norm.cdf(theta - np.outer(mu, (2 * y - 1) * scores[:, 0])) @ shares
    leads = (scores[np.arange(len(y)), y][:, None] - scores) / np.sqrt(2)
    rivals = 1 - np.eye(w.shape[1])[y]
    losses = (norm.cdf(theta - mu[:, None, None] * leads) * rivals).sum(axis=2)
    return np.minimum(losses, 1) @ shares


def bounds(psi, y, w, parts, menu, delta, radius=0.0, shares=None):
    """(error, Gibbs) for parts given as (number of rows, direction), and {scale: weight}."""
    fixed, m = 0, sum(size for size, _ in parts)
    shares = np.full(len(y), 1 / m) if shares is None else shares
    for size, v in parts:
        costs = [
            (np.linalg.norm(MU[:, None] * w.ravel() - s * v.ravel(), axis=1) + s * radius) ** 2 / 2
            - np.log(weight)
            for s, weight in menu.items()
        ]
        fixed = fixed + np.min(costs, axis=0) + np.log(xi(size) / delta)
    by_shift = [
        kl_inverse(risk(psi, y, w, theta, shares), (fixed - len(parts) * np.log(weight)) / m).min()
        / norm.cdf(theta)
        for theta, weight in SHIFTS.items()
    ]
    return min(1, *by_shift), by_shift[0] / 2


def radius(psi, Y, m, delta):
    """b, from the explicit second moment of these rows, by a search over the proof's own t."""
    stacked = np.einsum("ik,ij->ikj", centred(Y), psi).reshape(len(Y), -1)
    length = np.linalg.norm(centred(Y)[0])
    top = np.linalg.svd(stacked / length, compute_uv=False)[0] ** 2 / len(Y)
    variance = kl_inverse(np.array([top]), np.log(10 / delta) / len(Y))[0]
    rate = -np.log(0.4 * delta) / m
    t = np.geomspace(1e-3, 2.999, 100_000)
    # The first is Bernstein's bound on the log moment, and the second is Hoeffding's.
    deviations = [(moment + rate) / t for moment in (variance * t**2 / (2 - 2 * t / 3), t**2 / 2)]
    return length * (m**-0.5 + np.min(deviations))


def centred(W):
    return W - W.mean(axis=1, keepdims=True) if W.shape[1] > 1 else W


def epsilon(k, m, delta):
    """Campi and Garatti's root, from the sum that defines it."""
    if k >= m or (k == m - 1 and delta / m**2 < 1e-15):
        return 1.0
    j = np.arange(k, m)
    ways = gammaln(j + 1) - gammaln(j - k + 1) - gammaln(m + 1) + gammaln(m - k + 1)
    return brentq(
        lambda p: logsumexp(ways - (m - j) * np.log1p(-p)) + np.log(delta / m), k / m, 1 - 1e-15
    )


def compression(features, margins, distance, rows, delta, draws=None):
    """(bound, k, t) for the marked rows. `features` leave out the intercept's."""
    draws = np.arange(len(rows)) if draws is None else draws
    own, lengths = set(draws[rows]), np.linalg.norm(features, axis=1)
    longest = draws[rows][lengths[rows].argmax()]
    offers = []
    for t, weight in THRESHOLDS.items():
        k = len((set(draws[margins <= t + 1e-5]) | {longest}) & own)
        offers.append((epsilon(k, len(own), delta * weight) if distance <= t else 1.0, k, t))
    return min(offers)


def distance(w, reference, longest):
    """D for explicit weights whose last entry is the intercept."""
    apart = np.geomspace(0.05, 20, 200_001)[:, None] * w - reference
    return np.min(np.linalg.norm(apart[:, :-1], axis=1) * longest + np.abs(apart[:, -1]))


def clopper_pearson(k, n, delta):
    return beta.isf(delta, k + 1, n - k) if k < n else 1.0


def hoeffding_bentkus(means, delta):
    n, total = len(means), np.sum(means)
    hoeffding = kl_inverse(np.array([total / n]), np.log(1 / delta) / n)[0]
    return min(hoeffding, clopper_pearson(np.ceil(total - 1e-9), n, delta / np.e))


def even(scales):
    return dict.fromkeys(scales, 1 / len(scales))


def anchored(psi, y, w, anchors, rows, t, t0, mu, s, theta, shares):
    """(risk, KL) at one entry of the menu, from explicit covariance matrices."""
    A, identity = psi[anchors].T @ psi[anchors], np.eye(psi.shape[1])
    precision, covariance = identity + t0 * A, np.linalg.inv(identity + t * A)
    labels = centred(signs(y, max(w.shape[1], 2)))[anchors]
    u, w = np.linalg.solve(A + identity / t0, psi[anchors].T @ labels), centred(w)
    u, w = (v / np.sqrt(np.trace(v.T @ precision @ v)) for v in (u, w))
    apart, ratio = mu * w - s * u, precision @ covariance
    spread = np.trace(ratio) - len(ratio) - np.linalg.slogdet(ratio)[1]
    kl = (np.trace(apart.T @ precision @ apart) + max(w.shape[1] - 1, 1) * spread) / 2
    scaled = psi / np.sqrt(np.einsum("ij,jk,ik->i", psi, covariance, psi))[:, None]
    return risk(scaled[rows], y[rows], w, theta, shares, np.array([mu]))[0], kl


def scaled_linear(raw, is_anchor, decision_function):
    """(features, w, price) in the anchors' units. The weights are read off the model's scores."""
    features = (raw - raw[is_anchor].mean(axis=0)) / raw[is_anchor].std(axis=0)
    features = np.column_stack([features, np.ones(len(raw))])
    scores = decision_function(raw).reshape(len(raw), -1)
    return features, np.linalg.lstsq(features, scores, rcond=None)[0], np.log(2)


def scaled_rbf(raw, is_anchor, gammas, alpha, constant):
    """(features, w, price) for two columns, from a grid of Fourier features of the raw rows.

    The model's kernel is exp(-sum(gammas * differences ** 2)) + constant ** 2.
    """
    variances, step = raw[is_anchor].var(axis=0), 0.5
    z = np.rint(np.log(2 * gammas * variances) / step)
    b = np.exp(step * z) / (2 * variances)
    axis = np.linspace(-9, 9, 61)
    frequencies = np.reshape(np.meshgrid(axis, axis), (2, -1)).T * np.sqrt(2 * gammas)
    cell = np.prod((axis[1] - axis[0]) * np.sqrt(2 * gammas))

    def density(widths):
        return np.tile(norm.pdf(frequencies, 0, np.sqrt(2 * widths)).prod(axis=1) * cell, 2)

    waves = np.hstack([np.cos(raw @ frequencies.T), np.sin(raw @ frequencies.T)])
    features = np.column_stack([waves * np.sqrt(density(b)), np.full(len(raw), constant)])
    w = (density(gammas) / np.sqrt(density(b)))[:, None] * (waves.T @ alpha)
    median = z.min()
    of_median = np.log(4 * abs(median) * (abs(median) + 1) or 2)
    ratios = np.exp(-(2.0 ** np.arange(-7, 3)))
    of_steps = 2 * np.log((1 + ratios) / (1 - ratios)) - np.ptp(z) * np.log(ratios)
    price = np.log(2) + of_median + np.log(10) + of_steps.min()
    return features, np.vstack([w, constant * alpha.sum(axis=0)]), price


def crossing(allowed, alpha):
    """The chance that a Bernoulli walk has at most allowed[k - 1] ones in its first k steps."""
    chances, crossed = np.ones(1), 0.0
    for most in allowed:
        chances = np.convolve(chances, [1 - alpha, alpha])
        crossed += chances[: most + 1].sum()
        chances[: most + 1] = 0
    return crossed


def acceptance_boundary(n, alpha, delta):
    tails = stats.binom.cdf(np.arange(n + 1), np.arange(1, n + 1)[:, None], alpha)
    for step in range(1000):
        allowed = (tails <= delta * 2 ** (-step / 8)).sum(axis=1) - 1
        if crossing(allowed, alpha) <= delta:
            return allowed


def acceptance_threshold(scores, is_loss, alpha, delta):
    allowed = acceptance_boundary(len(scores), alpha, 0.8 * delta)
    values = np.unique(scores)
    for lower, value in zip([-np.inf, *values], values, strict=False):
        if is_loss[scores >= value].sum() <= allowed[np.sum(scores >= value) - 1]:
            return max((lower + value) / 2, -1e299)
    return None


def at_any_threshold(errors, n, delta):
    return clopper_pearson(errors, n, delta / (errors + 1) / np.sum(1 / np.arange(1, n + 1)))

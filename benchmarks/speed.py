"""Our times beside those of SVC, Intel's SVC and LinearSVC, at tol = 1e-3, in one run.

The contestants take turns after a warm-up, and each time is a median. Accuracy is in brackets.
"""

import argparse
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import certified
import datasets
import numpy as np
import pandas as pd
import reporting
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import (
    load_breast_cancer,
    load_digits,
    load_iris,
    make_blobs,
    make_classification,
)
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, normalize, scale
from sklearn.svm import SVC, LinearSVC

from pbsvm import (
    BoundSearch,
    Certificate,
    CertifiedClassifier,
    PriorSVC,
    for_prediction,
    holdout_bound,
    to_onnx,
)
from pbsvm.bounds.kl import clopper_pearson

try:
    from sklearnex.svm import SVC as IntelSVC
except ImportError:
    IntelSVC = None

HELD_OUT = 1000


def race(*contestants: Callable[[], Any], rounds: int = 5) -> list[tuple[float, Any]]:
    """Each contestant's median time and last result. One that has used 20 seconds sits out."""
    times, results = [[] for _ in contestants], [None] * len(contestants)
    for _ in range(rounds):
        for index, contestant in enumerate(contestants):
            if sum(times[index]) > 20:
                continue
            time.sleep(0.1)  # lets the last contestant's threads stop spinning
            began = time.perf_counter()
            results[index] = contestant()
            times[index].append(time.perf_counter() - began)
    return [(float(np.median(own)), result) for own, result in zip(times, results, strict=True)]


def timed(entry: tuple[float, Any], test: datasets.Data) -> str:
    return f"{entry[0]:.3g} s ({entry[1].score(*test):.3f})"


def ratio(slow: tuple[float, Any], fast: tuple[float, Any]) -> str:
    return f"{slow[0] / fast[0]:.1f}×"


def standardised(task: str) -> tuple[datasets.Data, datasets.Data]:
    """All the rows but a few, which measure accuracy."""
    X, y = datasets.load(task)
    order = np.random.default_rng(0).permutation(len(y))
    n_test = min(HELD_OUT, len(y) // 10)
    # The test rows fit the scaler, so that a bound on the others has nothing to account for.
    X = np.ascontiguousarray(StandardScaler().fit(X[order[:n_test]]).transform(X[order]))
    y = y[order]
    return (X[n_test:], y[n_test:]), (X[:n_test], y[:n_test])


def fit_and_bound(clf: PriorSVC, data: datasets.Data) -> PriorSVC:
    clf.fit(*data).bound()
    return clf


def rbf_row(task: str, C: float) -> None:
    train, test = standardised(task)
    ours, bounded, svc, *intel = race(
        lambda: PriorSVC(C=C).fit(*train),
        lambda: fit_and_bound(PriorSVC(C=C), train),
        lambda: SVC(C=C).fit(*train),
        *([lambda: IntelSVC(C=C).fit(*train)] if IntelSVC else []),
    )
    peers = [timed(intel[0], test), ratio(intel[0], ours)] if intel else ["n/a"] * 2
    cells = [timed(ours, test), timed(svc, test), ratio(svc, ours), *peers]
    reporting.row(task, len(train[1]), C, *cells, f"{bounded[0]:.3g} s", ratio(svc, bounded))


def rbf() -> None:
    columns = ["PriorSVC", "SVC", "speed-up", "Intel", "speed-up", "fit + bound", "against SVC"]
    reporting.header("RBF fit", ["", "rows", "C", *columns])
    for task in ("spambase", "optdigits", "ringnorm", "magic", "letter"):
        for C in (1, 10):
            rbf_row(task, C)


def predict() -> None:
    reporting.header("predict", ["", "C", "PriorSVC", "SVC", "speed-up", "Intel"])
    for task in ("magic", "letter"):
        X, y = datasets.load(task)
        X = np.ascontiguousarray(scale(X))
        for C in (1, 10):
            models = [kind(C=C).fit(X, y) for kind in (PriorSVC, SVC, IntelSVC) if kind]
            ours, svc, *intel = race(*(lambda m=m, X=X: m.predict(X) for m in models), rounds=3)
            cells = [f"{seconds:.3g} s" for seconds, _ in (ours, svc, *intel)] + ["n/a"]
            reporting.row(task, C, *cells[:2], ratio(svc, ours), cells[2])


def one_row() -> None:
    reporting.header("predict on one row", ["", "eta", "PriorSVC", "SVC", "ratio"])
    random = np.random.default_rng(0)
    wide = normalize(sparse.random_array((2000, 2**20), density=5e-5, rng=random, format="csr"))
    wide.indices, wide.indptr = wide.indices.astype(np.int32), wide.indptr.astype(np.int32)
    dense, magic = random.normal(size=(5000, 784)), standardised("magic")[0]
    cases = [
        ("magic", magic, 0),
        ("magic", magic, 1),
        ("5,000 × 784", (dense, dense[:, :20].sum(axis=1) > 0), 0),
        ("2,000 × 2²⁰ sparse", (wide, np.arange(2000) % 2), 0),
    ]
    for name, (X, y), eta in cases:
        rows, models = [X[i : i + 1] for i in range(100)], (PriorSVC(eta=eta), SVC())
        calls = (partial(_each_alone, model.fit(X, y), rows) for model in models)
        ours, svc = (seconds / len(rows) for seconds, _ in race(*calls))
        reporting.row(name, eta, f"{1e3 * ours:.2f} ms", f"{1e3 * svc:.2f} ms", f"{ours / svc:.2f}")


def embeddings() -> datasets.Data:
    """5,000 rows like the embeddings of 77 intents: of unit length, in clusters that overlap."""
    random = np.random.default_rng(0)
    y = random.integers(77, size=5000)
    topics = 0.8 * random.normal(size=(77, 40))[y] + random.normal(size=(5000, 40))
    spread = topics @ random.normal(size=(40, 384)) / np.sqrt(40)
    return normalize(
        spread + 0.4 * random.normal(size=spread.shape) + 0.7 * random.normal(size=384)
    ), y


def routers() -> None:
    reporting.header("Several classes, C = 10", ["", "time", "peer", "its time", "ratio"])
    X, y = datasets.load("letter", every_class=True)
    tasks = {
        "letter": (np.ascontiguousarray(scale(X)), y, "scale"),
        "embeddings": (*embeddings(), 1),
    }
    for task, (X, y, gamma) in tasks.items():
        svc = SVC(C=10, gamma=gamma)
        ours = {name: PriorSVC(C=10, gamma=gamma, multi_class=name) for name in ("ovo", "ovr")}
        fits = {f'{task}, "{name}" fit': partial(ours[name].fit, X, y) for name in ours}
        against("SVC", partial(svc.fit, X, y), fits)
        rows = [X[i : i + 1] for i in range(100)]
        title = '{}, "{}", 100 rows one at a time'
        calls = {title.format(task, name): partial(_each_alone, ours[name], rows) for name in ours}
        against("SVC", partial(_each_alone, svc, rows), calls)


def _each_alone(model: Any, rows: list[Any]) -> list[Any]:
    return [model.predict(row) for row in rows]


def against(peer_name: str, peer: Callable[[], Any], jobs: dict[str, Callable[[], Any]]) -> None:
    """A row for each of our jobs, with its time over the peer's."""
    (theirs, _), *ours = race(peer, *jobs.values(), rounds=3)
    for name, (seconds, _) in zip(jobs, ours, strict=True):
        cells = f"{seconds:.3g} s", peer_name, f"{theirs:.3g} s", f"{seconds / theirs:.2f}"
        reporting.row(name, *cells)


def wide() -> None:
    reporting.header(
        "Wide rows and many classes, C = 10", ["", "time", "peer", "its time", "ratio"]
    )
    X, y = make_classification(
        20_000, 384, n_informative=40, n_classes=10, class_sep=2, random_state=0
    )
    X, ovr, ovo = scale(X), PriorSVC(C=10), PriorSVC(C=10, multi_class="ovo")
    name, peer = ("Intel's SVC", IntelSVC(C=10)) if IntelSVC else ("SVC", SVC(C=10))
    jobs = {'Wide, "ovo"': partial(ovo.fit, X, y), 'Wide, "ovr"': partial(ovr.fit, X, y)}
    against(name, partial(peer.fit, X, y), jobs)
    jobs = {"Wide, odd against even classes": partial(ovr.fit, X, y % 2)}
    against(name, partial(peer.fit, X, y % 2), jobs)
    X, y = make_classification(
        10_000, 64, n_informative=40, n_classes=100, class_sep=2, random_state=0
    )
    jobs = {'100 classes, 10,000 × 64, "ovo"': partial(ovo.fit, scale(X), y)}
    against("SVC", partial(SVC(C=10).fit, scale(X), y), jobs)


def blobs(n_classes: int) -> datasets.Data:
    return make_blobs(2000, n_features=20, centers=n_classes, cluster_std=4, random_state=0)


def peak_megabytes(work: Callable[[], Any]) -> str:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.0f} MB"


def classes() -> None:
    reporting.header("Many small classes", ["", "time", "peer", "its time", "ratio"])
    ovo = PriorSVC(multi_class="ovo")
    for n_classes in (50, 100, 200):
        X, y = blobs(n_classes)
        jobs = {f'"ovo" fit, {n_classes} classes': partial(ovo.fit, X, y)}
        against("SVC", partial(SVC().fit, X, y), jobs)
    against("its fit", partial(ovo.fit, X, y), {"bound(), 200 classes": ovo.bound})
    exported = to_onnx(ovo, X).ByteSize(), len(pickle.dumps(for_prediction(ovo)))
    for n_classes in (50, 200):
        X, y = blobs(n_classes)
        model = CertifiedClassifier(random_state=0).fit(X, y)
        trained = ~model.holdout_
        peer = partial(certified.cross_validated_svc(X.shape[1]).fit, X[trained], y[trained])
        jobs = {f"CertifiedClassifier(), {n_classes} classes": partial(model.fit, X, y)}
        against("GridSearchCV(SVC)", peer, jobs)
    X = normalize(sparse.random_array((2000, 200_000), density=2.5e-4, rng=0, format="csr"))
    X.indices = X.indices.astype(np.int32)
    X.indptr = X.indptr.astype(np.int32)
    y = np.arange(2000) % 50
    linear = partial(PriorSVC(kernel="linear", multi_class="ovo").fit, X, y)
    name = 'Linear "ovo" fit, 50 classes, 2,000 × 200,000 sparse'
    against("SVC", partial(SVC(kernel="linear").fit, X, y), {name: linear})
    print(f"\nThe last allocates {peak_megabytes(linear)} at most.")
    sizes = [f"{size / 1e6:.1f} MB" for size in exported]
    print("With 200 classes, the ONNX graph takes {}, and the pickle {}.".format(*sizes))


def afresh(work: Callable[[], Any]) -> Any:
    """Without the bounds that the last round left in the cache."""
    clopper_pearson.cache_clear()
    return work()


def figures() -> None:
    columns = ["rows", "classes", "figures", "holdout_bound", "from_json", "peak allocated"]
    reporting.header("Many bounds: 100 subgroups, with per_class", columns)
    for n_rows, n_classes in ((20_000, 5), (20_000, 50), (500_000, 2)):
        X, y = make_blobs(n_rows + 2000, centers=n_classes, cluster_std=2, random_state=0)
        model = LinearDiscriminantAnalysis().fit(X[:2000], y[:2000])
        sites = np.random.default_rng(0).integers(100, size=n_rows)
        certify = partial(holdout_bound, model, X[2000:], y[2000:], per_class=True, subgroups=sites)
        cert = certify()
        read = partial(Certificate.from_json, cert.to_json())
        times = race(partial(afresh, certify), partial(afresh, read), rounds=3)
        cells = [f"{seconds:.2f} s" for seconds, _ in times]
        reporting.row(f"{n_rows:,}", n_classes, cert.n_figures, *cells, peak_megabytes(certify))


def jobs() -> None:
    reporting.header("Whole jobs", ["", "time", "peer", "its time", "ratio"])
    X, y = standardised("magic")[0]

    def fits(model: Any) -> Any:
        return lambda: [model.fit(X[:100], y[:100]) for _ in range(200)]

    def searching(**options: Any) -> Any:
        return partial(BoundSearch(scaled=False, **options).fit, X, y)

    against("SVC", fits(SVC()), {"200 fits on 100 rows": fits(PriorSVC())})
    on_magic = {
        "Fit and compression bound on magic, C = 10, eta = 0": (
            lambda: PriorSVC(C=10, eta=0).fit(X, y).bound(method="compression")
        ),
        "CertifiedClassifier() on magic": partial(CertifiedClassifier().fit, X, y),
        "BoundSearch on magic": searching(),
        'The same with objective="accuracy"': searching(objective="accuracy"),
        'The same with method="auto"': searching(method="auto"),
    }
    against("one SVC fit", partial(SVC().fit, X, y), on_magic)
    against(
        "GridSearchCV(SVC)",
        partial(certified.cross_validated_svc(X.shape[1]).fit, X[:300], y[:300]),
        {"CertifiedClassifier() on 300 rows": partial(CertifiedClassifier().fit, X[:300], y[:300])},
    )
    for kernel in ("rbf", "linear"):
        clf = PriorSVC(kernel=kernel).fit(X, y)
        against(
            "bound()",
            clf.bound,
            {f"Anchored bound on magic, {kernel}": partial(clf.bound, prior="anchored")},
        )
    random, model = np.random.default_rng(0), CertifiedClassifier(PriorSVC())
    pool = random.choice(X[1000:], 500_000) + random.normal(0, 0.01, (500_000, X.shape[1]))
    refit = partial(model.fit, X[:1000], y[:1000], X_unlabeled=pool)
    name = "A PriorSVC certified on 1,000 rows and 500,000 unlabelled"
    against("predicting those", partial(refit().predict, pool), {name: refit})


def scaler() -> None:
    columns = ["rows", "rbf", "rbf, anchored", "linear", "linear, anchored"]
    reporting.header("bound() behind a scaler, over the ordinary bound", ["", *columns])
    for task in ("wdbc", "spambase", "optdigits", "ringnorm", "magic", "letter"):
        X, y = datasets.load(task)
        cells = []
        for kernel in ("rbf", "linear"):
            fitted, paying = make_pipeline(StandardScaler(), PriorSVC(kernel=kernel)).fit(X, y)
            unpaid = PriorSVC(kernel=kernel).fit(fitted.transform(X), y)
            for prior in ("expectation", "anchored"):
                bounds = (
                    partial(paying.bound, prior=prior),
                    partial(unpaid.bound, prior=prior, scaled=False),
                )
                cells.append(ratio(*race(*bounds)))
        reporting.row(task, len(y), *cells)


def search_row(task: str) -> None:
    train, test = datasets.split(task, 0)
    values = {"C": [0.01, 0.1, 1, 10], "gamma": [m / train[0].shape[1] for m in (0.25, 1)]}

    def tuned(search: Any, model: Any, **options: Any) -> Any:
        pipeline = make_pipeline(StandardScaler(), model)
        grid = {f"{pipeline.steps[-1][0]}__{name}": value for name, value in values.items()}
        return search(pipeline, grid, **options).fit(*train)

    *ours, peer = race(
        lambda: tuned(BoundSearch, PriorSVC(), random_state=0, method="pac-bayes"),
        lambda: tuned(BoundSearch, PriorSVC(), random_state=0),
        lambda: tuned(BoundSearch, PriorSVC(prior="learned"), random_state=0),
        lambda: tuned(GridSearchCV, SVC()),
        rounds=3,
    )
    cells = [cell for own in ours for cell in (timed(own, test), ratio(peer, own))]
    reporting.row(task, len(train[1]), timed(peer, test), *cells)


def search() -> None:
    columns = [
        "GridSearchCV",
        "PAC-Bayes alone",
        "speed-up",
        "both methods",
        "speed-up",
        "learned prior",
        "speed-up",
    ]
    reporting.header("BoundSearch", ["", "rows", *columns])
    for task in datasets.TASKS[:6]:
        search_row(task)


def per_call(*calls: Callable[[], Any]) -> list[float]:
    """The median time of each quick call, which is repeated until a clock can measure it."""
    for call in calls:
        call()
    count = max(int(0.05 / race(calls[0], rounds=1)[0][0]), 1)
    repeated = (lambda call=call: [call() for _ in range(count)] for call in calls)
    return [seconds / count for seconds, _ in race(*repeated, rounds=7)]


def quick_row(name: str, ours: Callable[[], Any], peer_name: str, peer: Callable[[], Any]) -> None:
    seconds, theirs = per_call(ours, peer)
    reporting.row(name, f"{1e3 * seconds:,.2f} ms", peer_name, f"{seconds / theirs:.2f}")


def short_texts(n_classes: int) -> datasets.Data:
    """3,000 rows of TF-IDF for 12 words, of which a quarter depend on the class."""
    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=3000)
    words = random.zipf(1.3, (3000, 12)) % 20_000
    words = np.where(random.random(words.shape) < 0.25, 7 * words + 1013 * y[:, None], words)
    return TfidfVectorizer().fit_transform([" ".join(f"w{w}" for w in row) for row in words]), y


def small() -> None:
    reporting.header("Default fits on small tables", ["", "RBF", "linear", "polynomial"])
    cancer, diagnoses = load_breast_cancer(return_X_y=True)
    tables = {
        "iris": load_iris(return_X_y=True),
        "breast cancer, standardised": (scale(cancer), diagnoses),
        "digits": load_digits(return_X_y=True),
        "2,000 × 20, 6 classes that overlap": make_classification(
            2000, 20, n_informative=10, n_classes=6, random_state=0
        ),
        "2,000 × 20, 8 clusters that touch": blobs(8),
        "2,000 × 20, 10 clusters far apart": make_blobs(2000, 20, centers=10, random_state=0),
        "2,000 × 5, 6 clusters far apart": make_blobs(2000, 5, centers=6, random_state=0),
    }
    for name, data in tables.items():
        cells = []
        for kernel in ("rbf", "linear", "poly"):
            fits = (partial(kind(kernel=kernel).fit, *data) for kind in (PriorSVC, SVC))
            ours, svc = per_call(*fits)
            cells.append(f"{ours / svc:.2f}")
        reporting.row(name, *cells)


def small_jobs() -> None:
    reporting.header("Other small jobs", ["", "time", "peer", "ratio"])
    linear_tasks = {
        "5,000 × 20": make_classification(5000, random_state=0),
        "3,000 short texts": short_texts(2),
        "3,000 short texts, 10 classes": short_texts(10),
    }
    for name, data in linear_tasks.items():
        ours, peer = (partial(one.fit, *data) for one in (PriorSVC(kernel="linear"), LinearSVC()))
        quick_row(f"Linear fit, {name}", ours, "LinearSVC()", peer)
    X = sparse.random_array((2000, 10**6), density=3e-5, rng=0, format="csr")
    X.indices = X.indices.astype(np.int32)
    X.indptr = X.indptr.astype(np.int32)
    models = (one.fit(X, np.arange(2000) % 20) for one in (PriorSVC(kernel="linear"), LinearSVC()))
    ours, peer = (partial(model.predict, X[:1]) for model in models)
    quick_row("One sparse row, 20 classes and a million columns", ours, "LinearSVC()", peer)
    for n_rows in (2000, 20_000, 100_000):
        frame_rows(n_rows)


def frame_rows(n_rows: int) -> None:
    random = np.random.default_rng(0)
    floats = pd.DataFrame(random.normal(size=(n_rows, 12))).add_prefix("x")
    y = floats.x0 + random.normal(size=n_rows) > 0
    mixed = floats.assign(x10=floats.x10 > 0, x11=random.choice(["north", "south", "west"], n_rows))
    steps = make_column_transformer((OneHotEncoder(), ["x11"]), remainder=StandardScaler())
    pipeline = make_pipeline(steps, LogisticRegression())
    ours = partial(CertifiedClassifier(pipeline).fit, mixed, y)
    name = f"Certifying a logistic pipeline, {n_rows:,} mixed rows"
    quick_row(name, ours, "its bare fit", partial(pipeline.fit, mixed, y))
    steps = make_column_transformer((StandardScaler(), slice(10)))
    certify = CertifiedClassifier(make_pipeline(steps, LogisticRegression())).fit
    name = "The same, if it leaves the bool and the text out"
    quick_row(name, partial(certify, mixed, y), "all floats", partial(certify, floats, y))


def linear_data(n_rows: int, is_sparse: bool) -> tuple[datasets.Data, datasets.Data]:
    """A noisy linear rule on 50 Gaussian features, or on 50 of 100,000 in rows of unit length."""
    random, total = np.random.default_rng(0), n_rows + 10_000
    if is_sparse:
        X = normalize(sparse.random_array((total, 100_000), density=5e-4, rng=random, format="csr"))
    else:
        X = random.normal(size=(total, 50))
    scores = X @ random.normal(size=X.shape[1])
    y = scores + 0.3 * scores.std() * random.normal(size=total) > 0
    return (X[:n_rows], y[:n_rows]), (X[n_rows:], y[n_rows:])


def linear_row(n_rows: int, is_sparse: bool, C: float) -> None:
    train, test = linear_data(n_rows, is_sparse)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        ours, peer = race(
            lambda: fit_and_bound(PriorSVC(kernel="linear", C=C), train),
            lambda: LinearSVC(loss="hinge", C=C, tol=1e-3, random_state=0).fit(*train),
            rounds=3,
        )
    marks = [
        "†" * ("stopped early" in str(ours[1].bound())),
        "†" * (peer[1].n_iter_ >= peer[1].max_iter),
    ]
    shape = "{:,} × {:,}".format(*train[0].shape) + " sparse" * is_sparse
    cells = [timed(entry, test) + mark for entry, mark in zip((ours, peer), marks, strict=True)]
    reporting.row(shape, C, *cells, ratio(peer, ours))


def linear() -> None:
    reporting.header(
        "Linear (†: did not converge)", ["", "C", "fit + bound", "LinearSVC", "speed-up"]
    )
    for case in ((1_000_000, False, 1), (200_000, True, 1), (200_000, True, 10)):
        linear_row(*case)


def in_new_process(code: str, **environment: str) -> list[float]:
    command, folder = [sys.executable, "-c", code], os.path.dirname(os.path.abspath(__file__))
    output = subprocess.check_output(command, cwd=folder, env=os.environ | environment)
    return [float(word) for word in output.split()]


GROWTH = """
import time, tracemalloc
from sklearn.datasets import make_classification
from pbsvm import PriorSVC
kernel, n_rows, is_sparse = {case}
if kernel == "linear":
    from speed import linear_data
    (X, y), _ = linear_data(n_rows, is_sparse)
else:
    X, y = make_classification(n_rows, n_informative=10, random_state=0)
    X /= X.std(axis=0)
PriorSVC(kernel=kernel).fit(X[:2000], y[:2000]).bound()
began = time.perf_counter()
PriorSVC(kernel=kernel).fit(X, y).bound()
seconds = time.perf_counter() - began
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
tracemalloc.start()
clf = PriorSVC(kernel=kernel).fit(X, y)
clf.bound()
print(seconds, clf.n_iter_[0], tracemalloc.get_traced_memory()[1] / 1e6, int(peak) * 1024 / 1e6)
"""


def growth() -> None:
    columns = ["", "rows", "fit + bound", "n_iter_", "peak allocated", "peak of the whole process"]
    reporting.header("Growth (needs Linux)", columns)
    for kernel, most, is_sparse in (
        ("rbf", 10**5, 0),
        ("linear", 10**6, 0),
        ("linear", 200_000, 1),
    ):
        for n_rows in (most // 10, most):
            code = GROWTH.format(case=(kernel, n_rows, is_sparse))
            seconds, n_iter, *peaks = in_new_process(code)
            name = kernel + ", sparse" * is_sparse
            sizes = [f"{peak:.0f} MB" for peak in peaks]
            reporting.row(name, f"{n_rows:,}", f"{seconds:.3g} s", f"{n_iter:.0f}", *sizes)


FIRST_FIT = """
import time
import sklearn.svm
from sklearn.datasets import load_{data}
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
X, y = load_{data}(return_X_y=True)
began = time.perf_counter()
from pbsvm import CertifiedClassifier, PriorSVC
{work}
print(time.perf_counter() - began)
"""


NEW_PROCESS = """
from sklearn.datasets import load_digits
from {module} import {kind}
{kind}().fit(*load_digits(return_X_y=True)){then}
"""


def startup() -> None:
    ours = NEW_PROCESS.format(module="pbsvm", kind="PriorSVC", then=".bound()")
    peer = NEW_PROCESS.format(module="sklearn.svm", kind="SVC", then="")
    reporting.header("A new process", ["", "time", "peer", "ratio"])
    runs = [partial(in_new_process, code) for code in (ours, peer)]
    quick_row("Import, fit and bound on digits", runs[0], "importing and fitting SVC", runs[1])
    reporting.header("Import and first fit", ["", "after install", "in a later process"])
    fit_and_bound = "make_pipeline(StandardScaler(), PriorSVC()).fit(X, y)[-1].bound()"
    for name, data, work in (
        ("Fit and bound on wdbc", "breast_cancer", fit_and_bound),
        ("A linear fit on iris", "iris", 'PriorSVC(kernel="linear").fit(X, y)'),
        ("CertifiedClassifier() on iris", "iris", "CertifiedClassifier().fit(X, y)"),
    ):
        code = FIRST_FIT.format(data=data, work=work)
        first = []
        later = []
        for _ in range(5):
            with tempfile.TemporaryDirectory() as cache:
                first += in_new_process(code, NUMBA_CACHE_DIR=cache)
                later += in_new_process(code, NUMBA_CACHE_DIR=cache)
        reporting.row(name, f"{np.median(first):.2f} s", f"{np.median(later):.2f} s")


BATCH = """
import numpy as np, onnxruntime
def peak():
    return int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
session = onnxruntime.InferenceSession({path!r})
X = np.random.default_rng(0).normal(size=(2000, 20))
session.run(None, dict(X=X[:1]))
before = peak()
session.run(None, dict(X=X))
print((peak() - before) * 1024 / len(X))
"""


def graphs() -> None:
    columns = ["classes", "support vectors", "memory for each row"]
    reporting.header("A batch of 2,000 rows in onnxruntime (needs Linux)", columns)
    for n_classes in (2, 200):
        X, y = blobs(n_classes)
        model = PriorSVC(multi_class="ovo").fit(X, y)
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(to_onnx(model, X).SerializeToString())
            (size,) = in_new_process(BATCH.format(path=file.name))
        reporting.row(n_classes, f"{len(model.support_):,}", f"{size / 1e3:,.0f} kB")


def lag(work: Callable[[], Any], after: float) -> float:
    """The seconds from a Ctrl-C to its exception."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    began = time.perf_counter()
    signal.setitimer(signal.ITIMER_REAL, after)
    try:
        work()
    except KeyboardInterrupt:
        return time.perf_counter() - began - after
    signal.setitimer(signal.ITIMER_REAL, 0)
    return np.nan


def longest_deaf_spell(work: Callable[[], Any]) -> float:
    """The longest time in which no signal is handled, which a few sampled moments could miss."""
    ticks = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: ticks.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    work()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return float(np.diff([*ticks, time.perf_counter()]).max())


def interrupt() -> None:
    columns = ["", "longest wait", "longest spell with no signal handled"]
    reporting.header("Ctrl-C (needs POSIX)", columns)
    cases = {
        "rbf, 100,000 × 50": ("rbf", 100_000, False, 20),
        "linear, 1,000,000 × 50": ("linear", 1_000_000, False, 3),
        "linear, 200,000 × 100,000 sparse": ("linear", 200_000, True, 3),
    }
    for name, (kernel, n_rows, is_sparse, latest) in cases.items():
        train, _ = linear_data(n_rows, is_sparse)
        work = partial(fit_and_bound, PriorSVC(kernel=kernel, C=10), train)
        deaf = longest_deaf_spell(work)
        lags = [lag(work, after) for after in np.geomspace(0.05, latest, 8)]
        reporting.row(name, f"{np.nanmax(lags):.2f} s", f"{deaf:.2f} s")


SECTIONS = {
    section.__name__: section
    for section in (
        small,
        small_jobs,
        rbf,
        predict,
        one_row,
        routers,
        wide,
        classes,
        figures,
        jobs,
        scaler,
        search,
        linear,
        growth,
        graphs,
        startup,
        interrupt,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default all")
    chosen = parser.parse_args().sections or SECTIONS
    print(reporting.machine())
    warnings.filterwarnings("ignore", "The search's winner|This grid leaves eta")
    for warm_up in (PriorSVC(), *([IntelSVC()] if IntelSVC else [])):
        warm_up.fit(*standardised("waveform")[0])
    for name in chosen:
        SECTIONS[name]()

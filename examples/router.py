"""From the names of the classes to a router with a guaranteed error, shipped as an ONNX file."""

from pathlib import Path

import numpy as np
import onnxruntime

from pbsvm import CertifiedClassifier, PriorSVC, to_onnx

# Sentence embeddings of 1,200 newsgroup posts, and of the names of their ten groups.
data = np.load(Path(__file__).parents[1] / "benchmarks" / "data" / "newsgroups.npz")
order = np.random.default_rng(0).permutation(len(data["y"]))
X, X_new = np.split(data["X"][order].astype(float), [600])
y, y_new = np.split(data["y"][order], [600])
names = dict(zip(data["classes"], data["name_embeddings"], strict=True))

# The names do most of the work, so most labels can go to the guarantee.
svm = PriorSVC(prior=names, kernel="linear", eta=4)
router = CertifiedClassifier(svm, max_error=0.1, holdout_size=0.75).fit(X, y)
cert = router.certificate_
print(f"With 95% confidence, at least {cert.accepted_share_bound:.0%} of posts are routed,")
print(f"and at most {cert.accepted_error_bound:.0%} of those go to the wrong group.")

# The file holds one matrix, the threshold and the certificate.
Path("router.onnx").write_bytes(to_onnx(router, X).SerializeToString())
session = onnxruntime.InferenceSession("router.onnx")
groups, is_accepted = session.run(["label", "accepted"], {"X": X_new})
assert np.array_equal(is_accepted, router.accepts(X_new))
error = np.mean(groups[is_accepted] != y_new[is_accepted])
print(f"Of the new posts, {is_accepted.mean():.0%} were routed, {error:.0%} of them wrongly.")
print("The others go to a person.")

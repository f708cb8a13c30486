"""The theorems, as pure functions of arrays. Nothing here knows of an estimator."""

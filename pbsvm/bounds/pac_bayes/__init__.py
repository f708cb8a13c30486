"""The PAC-Bayes bounds: priors, forms, the theorem, and the search for its best terms."""

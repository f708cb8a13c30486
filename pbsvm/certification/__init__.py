"""From a fitted model to evidence, and the one function that issues a certificate."""

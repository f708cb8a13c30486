"""Working with other people's estimators: looking inside, fitting, scoring and thresholds."""

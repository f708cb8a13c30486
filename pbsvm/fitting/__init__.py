"""Settings, training, and the fitted state with its migrations."""

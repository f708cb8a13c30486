"""The parts of BoundSearch: its grid, its transformers, and the work for each task."""

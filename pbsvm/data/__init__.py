"""Checked rows and labels, every random draw, and fingerprints."""

"""Kernel values, diagonals and blocked products."""

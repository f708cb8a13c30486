"""Threads, workers, compilation and progress."""

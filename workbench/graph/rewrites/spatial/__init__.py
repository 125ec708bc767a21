"""Rewrites of operators that slide over an image or a signal, or resample it."""

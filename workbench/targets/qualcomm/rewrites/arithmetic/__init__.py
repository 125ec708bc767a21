"""Rewrites of activations, norms, reductions and products."""

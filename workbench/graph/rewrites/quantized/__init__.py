"""Rewrites for models that were quantized elsewhere."""

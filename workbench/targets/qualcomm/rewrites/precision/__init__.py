"""Rewrites that keep values within what half precision holds."""

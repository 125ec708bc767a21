"""Rewrites of operators that pick or move elements."""

"""Check a compiled model: that it loads, and that its numbers match the original's."""

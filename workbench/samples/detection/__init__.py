"""Boxes: how detectors give them, how two sets match, and how they score against true ones."""

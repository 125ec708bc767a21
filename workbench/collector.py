"""Tune the garbage collector for the app's own processes. A program that imports the package keeps its settings."""

import gc

# Imports and graphs make objects that stay, and at Python's default the collector keeps searching through them.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def collect_less_often() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)

"""The user's edits, and the helpers that every change to a graph uses."""

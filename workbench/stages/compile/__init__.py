"""Compile one graph for one target, and say where its nodes went."""

"""Compile a GenAI folder into a GenAI folder."""

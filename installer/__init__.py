"""Builds the Windows installer: `python -m installer.build`. docs/architecture.md describes it."""

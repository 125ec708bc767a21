"""Builds the Windows installer: `python -m installer.build`. docs/install.md describes it."""

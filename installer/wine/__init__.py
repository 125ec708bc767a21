"""Tries the installer under Wine: `python -m installer.check`. Nothing here is shipped."""

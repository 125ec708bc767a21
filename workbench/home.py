"""The folder in which the app keeps what it remembers."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    return Path(os.environ.get("WORKBENCH_HOME") or platformdirs.user_data_dir("NPU Workbench", appauthor=False))


def settings_file() -> Path:
    return home() / "settings.json"

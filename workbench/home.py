"""The folder in which the app keeps what it remembers."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    folder = os.environ.get("WORKBENCH_HOME") or platformdirs.user_data_dir("NPU Workbench", appauthor=False)
    return Path(folder).absolute()


def settings_file() -> Path:
    return home() / "settings.json"

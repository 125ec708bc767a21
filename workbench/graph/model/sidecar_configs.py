"""The config files that exporters leave beside a model."""

import json
from pathlib import Path
from typing import Any, Literal

from workbench.base.errors import WorkbenchError
from workbench.base.files import read_small
from workbench.base.input_log import log_input

CONFIG_NAMES = ("config.json", "genai_config.json", "preprocessor_config.json")
PREPROCESSOR, PROCESSOR = "preprocessor_config.json", "processor_config.json"
_NESTED_KEYS = {"image": ("image_processor",), "audio": ("feature_extractor", "audio_processor")}


def find_config(folder: Path | None, name: str) -> Path | None:
    """The file in the model's folder or, where models sit in an `onnx` subfolder as on the Hub, one level up."""
    if folder is None:
        return None
    homes = [folder, folder.parent] if folder.name.lower() == "onnx" else [folder]
    for home in homes:
        if found := next((path for path in home.glob("*") if path.name.lower() == name), None):
            return found
        log_input(home / name)  # one that appears later would change the result
    return None


def read_config(folder: Path | None, name: str) -> dict[str, Any]:
    """The config's content, empty if there is no such file."""
    if (path := find_config(folder, name)) is None:
        return {}
    try:
        content = json.loads(read_small(path))
    except (ValueError, RecursionError) as error:
        raise WorkbenchError(f"{path.name} is not valid JSON: {error}.", "Repair or remove that file.") from error
    return content if isinstance(content, dict) else {}


def read_processor(place: Path | None, part: Literal["image", "audio"]) -> tuple[str, dict[str, Any]]:
    """The name of the file that has the settings for pictures or for sound, and those. Empty if there is none.

    `place` is a folder or the file itself. transformers 5 nests the settings in processor_config.json, and reads that
    file first.
    """
    is_file = place is not None and place.is_file()
    for path in [place] if is_file else [find_config(place, name) for name in (PROCESSOR, PREPROCESSOR)]:
        if path is None:
            continue
        config = read_config(path.parent, path.name.lower())
        for key in _NESTED_KEYS[part]:
            if isinstance(config.get(key), dict):
                return path.name, config[key]
        if is_file or path.name.lower() == PREPROCESSOR:
            return path.name, config
    return "", {}


def lookup(config: Any, *keys: str) -> Any:
    for key in keys:
        config = config.get(key) if isinstance(config, dict) else None
    return config

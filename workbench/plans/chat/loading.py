"""What must be known of a GenAI folder before the runtime loads it. No model is opened for that."""

import contextlib
from pathlib import Path
from typing import Any

import msgspec

from workbench.base.errors import WorkbenchError
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.consent import native_libraries


def own_libraries(config: ConfigText) -> list[str]:
    """The native libraries that loading the folder would run."""
    return list(dict.fromkeys(str(node.scalar) for node in native_libraries(config)))


def window_of(config: ConfigText) -> int:
    """The multiple to which the runtime pads a prompt."""
    sliding = config.get("model", "decoder", "sliding_window")
    if isinstance(sliding, dict) and sliding.get("slide_inputs", True):
        return whole_number(config, "decoder", "sliding_window", "window_size")
    return 1


def chat_template(folder: Path) -> str:
    """Empty if the folder has none."""
    with contextlib.suppress(OSError):
        return (folder / "chat_template.jinja").read_text("utf-8", errors="replace")
    return str(tokenizer_settings(folder).get("chat_template") or "")


def tokenizer_settings(folder: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):  # the runtime's own message is the better one
        return msgspec.json.decode((folder / "tokenizer_config.json").read_text("utf-8-sig"), type=dict[str, Any])
    return {}


def whole_number(config: ConfigText, *place: str) -> int:
    value = config.get("model", *place)
    if isinstance(value, bool) or not isinstance(value, int | float) or value < 1 or value % 1:
        raise WorkbenchError(
            f"model.{'.'.join(place)} in genai_config.json must be a positive whole number.",
            "Correct it; `workbench config check FOLDER` lists what else is wrong.",
        )
    return int(value)

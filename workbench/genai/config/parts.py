"""The ONNX files of a GenAI folder."""

from pathlib import Path

from msgspec import Struct

from workbench.genai.config.sections import find_sections
from workbench.genai.config.storage import config_file, read_config


class Part(Struct, frozen=True):
    """`path` is where the config says that the file is; it may be missing."""

    section: str
    filename: str
    path: Path


def list_parts(folder: Path) -> list[Part]:
    """`folder` may also be the config itself."""
    file = config_file(folder)
    return [
        Part(section.name, section.filename, file.parent / section.filename.replace("\\", "/"))
        for section in find_sections(read_config(file)).values()
        if section.filename
    ]

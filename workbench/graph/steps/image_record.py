"""What the image step did to the camera's pictures. It is kept in the metadata, so a saved model still has it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from workbench.graph.model.pictures.framing import Framing

if TYPE_CHECKING:
    import onnx_ir as ir

BOXES_MARK = "workbench.boxes"
"""The key under which the boxes step names the layout that it decoded."""

_KEY = "workbench.image"


class ImageRecord(Struct, frozen=True):
    planes: str
    """The tensor that holds the camera's picture as NCHW."""
    framing: Framing | None
    """None if it is not resized."""
    is_masked: bool = False
    """Whether a mask tells the model of the padding."""


def write_image_record(model: "ir.Model", record: ImageRecord) -> None:
    model.metadata_props[_KEY] = msgspec.json.encode(record).decode()


def read_image_record(metadata: Mapping[str, str]) -> ImageRecord | None:
    try:
        return msgspec.json.decode(metadata.get(_KEY, ""), type=ImageRecord)
    except msgspec.DecodeError:
        return None

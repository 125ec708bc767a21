"""Recognise a picture, and its mask, among a model's inputs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from workbench.graph.steps.image_record import read_image_record

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.steps.editor import Dim, Editor


class PictureLayout(NamedTuple):
    dims: "list[Dim]"
    """Batch, channels, height and width."""
    channels_last: bool


def picture_layout(shape: "Sequence[Dim] | None") -> PictureLayout | None:
    if shape is None or len(shape) != 4:
        return None
    first, last = (dim in (1, 3) or "chan" in str(dim).lower() for dim in (shape[1], shape[3]))
    if last and not first:
        return PictureLayout([shape[0], shape[3], shape[1], shape[2]], channels_last=True)
    if first or not isinstance(shape[1], int):
        return PictureLayout(list(shape), channels_last=False)
    return None


def network_size(shapes: "Iterable[Sequence[Dim] | None]", metadata: Mapping[str, str]) -> tuple[int, int] | None:
    """The height and width of the picture behind any image step, from the inputs' shapes. None if they are open."""
    found = next(filter(None, map(picture_layout, shapes)), None)
    height, width = found.dims[2:] if found else (None, None)
    if not (isinstance(height, int) and isinstance(width, int) and height and width):
        return None
    record = read_image_record(metadata)
    return record.framing.layout(height, width)[-2:] if record and record.framing else (height, width)


def picture_mask(graph: "Editor") -> "ir.Value | None":
    """The input that marks the pixels that are not padding, as DETR's does."""
    masks = (value for value in graph.inputs if "pixel_mask" in str(value.name).lower())
    return next((value for value in masks if len(graph.shape(value) or ()) == 3), None)

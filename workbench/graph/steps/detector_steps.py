"""The steps that take a recognised detector from a camera's pixels to boxes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.graph.model.description import TensorInfo
from workbench.graph.model.pictures.reading import read_preprocessor
from workbench.graph.steps.detector_heads import find_head
from workbench.graph.steps.picture_inputs import network_size, picture_layout


def detector_steps(
    inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo], metadata: Mapping[str, str], folder: Path | None
) -> tuple[str, ...]:
    """Each as `SIDE:STEP`. Empty unless the metadata or the outputs' names say that the model is a detector."""
    try:
        head = find_head(outputs, metadata, folder, network_size((each.shape for each in inputs), metadata))
    except WorkbenchError:
        return ()
    batch = next((each.shape or ())[0] for each in outputs if each.name == head.scores)
    if not (head.is_stated and inputs and picture_layout(inputs[0].shape)) or (isinstance(batch, int) and batch != 1):
        return ()
    image = _image_step(inputs[0], metadata, folder, is_yolov5=head.layout == "yolov5")
    return (*image, "post:boxes")


def _image_step(picture: TensorInfo, metadata: Mapping[str, str], folder: Path | None, *, is_yolov5: bool) -> list[str]:
    """Empty where it is not known how the model takes pictures."""
    try:
        config = read_preprocessor(folder, metadata)
    except WorkbenchError:
        return []
    if "float" not in picture.dtype:
        return []
    if config.states_scaling:
        return ["pre:image"]
    has_size = all(isinstance(side, int) for side in (picture.shape or ())[1:])
    return ["pre:image:fit=letterbox,filter=opencv"] if is_yolov5 and has_size else []  # its metadata has no imgsz

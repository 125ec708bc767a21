"""What an image step makes of one of the user's pictures, found by running the nodes that the step adds."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx_ir as ir
from msgspec.structs import replace
from PIL import Image, ImageOps

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute
from workbench.base.limits import MAX_IMAGE_PIXELS
from workbench.graph.model.signature import fed_inputs
from workbench.graph.steps.catalogue import read_step
from workbench.graph.steps.editor import Editor
from workbench.graph.steps.kinds.image import Image as ImageStep
from workbench.graph.steps.parameters import build
from workbench.graph.steps.picture_inputs import picture_layout
from workbench.graph.steps.run import apply_step, values_in_effect
from workbench.graph.transforms.apply import apply_steps
from workbench.graph.transforms.edits import Edits
from workbench.plans.sources import source_of
from workbench.samples.folders import list_files
from workbench.samples.images import IMAGE_SUFFIXES, read_image
from workbench.stages.context import Context
from workbench.stages.session import run_on_cpu

_MOST_PIXELS = MAX_IMAGE_PIXELS // 4
"""Each takes sixteen bytes as floats."""


@dataclass(frozen=True)
class StepPictures:
    file: Path
    before: Image.Image
    """What the app would feed: the picture, cropped to the camera's size where that is set."""
    after: Image.Image
    """What the model gets, with its normalisation undone."""
    lowest: float
    highest: float
    """Of the values that the model gets."""
    is_camera_open: bool


def first_picture(samples: str | None) -> Path | None:
    if not samples:
        return None
    top = absolute(samples)
    try:
        files = list_files(top) if top.is_dir() else [top]
    except OSError:  # the samples' own field says why
        return None
    return next((file for file in files if file.suffix.lower() in IMAGE_SUFFIXES), None)


def preview_step(context: Context, source: str, edits: Edits, file: Path) -> StepPictures:
    """The image step is the last of the edits."""
    try:
        picture = read_image(file)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise WorkbenchError(f"Cannot read {file.name}: {reason}.", "Choose another picture.") from error
    model, kind = _step_alone(source, edits)
    [camera], [given] = fed_inputs(model.graph), model.graph.outputs
    batch, height, width, channels = (
        dim if isinstance(dim, int) else edits.dims.get(str(dim.value), 0) for dim in camera.shape or ()
    )
    size = width or picture.width, height or picture.height
    in_effect = values_in_effect(model)[edits.steps[-1]]
    used = build(ImageStep, {key: in_effect[key] for key in ("scale", "mean", "std", "model-order")})
    assert isinstance(used, ImageStep)
    given_size = [dim for dim in given.shape or () if isinstance(dim, int)]
    if max(max(batch, 1) * size[0] * size[1], math.prod(given_size) // 3) > _MOST_PIXELS:
        raise WorkbenchError("The pictures are too large to preview.", "Give a smaller camera size or model size.")
    before = ImageOps.fit(picture, size)
    planes = (
        [before.convert("L")] if channels == 1 else list(map(before.convert("RGBA").getchannel, kind.order.upper()))
    )
    pixels = np.repeat(np.stack(list(map(np.asarray, planes)), -1)[None], max(batch, 1), 0)
    name = str(given.name)
    values = run_on_cpu(context, model, {str(camera.name): pixels}, [name])[name].astype(np.float32)
    after = _as_picture(values, used)
    return StepPictures(file, before, after, float(values.min()), float(values.max()), not (height and width))


def _step_alone(path: str, edits: Edits) -> tuple[ir.Model, ImageStep]:
    """The step on a model that has the real one's input, metadata and folder, and only passes the input on."""
    source, (*earlier, step) = source_of(path), edits.steps
    real, kind = source.open(), read_step(step)
    assert isinstance(kind, ImageStep)
    apply_steps(real, replace(edits, steps=tuple(earlier)), source.folder)
    target = Editor(real, step.side, kind.name, source.folder, edits.dims).floats(kind.on)
    # The other inputs stay while the step is applied, since a mask among them changes how it pads.
    inputs = {each.name: ir.Value(name=each.name, type=each.type, shape=each.shape) for each in fed_inputs(real.graph)}
    node = ir.node("Cast", [inputs[target.name]], {"to": ir.DataType.FLOAT})
    [output] = node.outputs
    output.name, output.dtype = f"{target.name}/preview", ir.DataType.FLOAT
    opsets = {"": real.opset_imports.get("", kind.oldest_opset)}
    graph = ir.Graph(list(inputs.values()), [output], nodes=[node], opset_imports=opsets, name="preview")
    model = ir.Model(graph, ir_version=max(real.ir_version, 7), metadata_props=dict(real.metadata_props))
    apply_step(model, step, folder=source.folder, dims=edits.dims)
    for other in [each for each in fed_inputs(model.graph) if each.name != target.name]:
        model.graph.inputs.remove(other)
    return model, kind


def _as_picture(values: np.ndarray, used: ImageStep) -> Image.Image:
    assert used.scale
    layout = picture_layout(values.shape)
    planes = values[0] if layout and layout.channels_last else values[0].transpose(1, 2, 0)
    levels = (planes * np.array(used.std) + np.array(used.mean)) / used.scale
    pixels = np.clip(np.rint(levels), 0, 255).astype(np.uint8)
    if pixels.shape[-1] == 1:
        return Image.fromarray(pixels[..., 0]).convert("RGB")
    return Image.fromarray(pixels[..., ::-1] if used.model_order == "bgr" else pixels)

"""Map a detector's boxes to the pixels of the picture that the edited model takes."""

from typing import TYPE_CHECKING

from workbench.base.errors import WorkbenchError
from workbench.graph.steps.framed import Framed, picture_size
from workbench.graph.steps.image_record import read_image_record
from workbench.graph.steps.picture_inputs import picture_layout, picture_mask

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.steps.editor import Editor


def to_camera(graph: "Editor", corners: "ir.Value", *, are_shares: bool) -> "ir.Value":
    """`corners` are rows of x1, y1, x2, y2: the network's own pixels, or shares of what it takes for the picture."""
    record = read_image_record(graph.model.metadata_props)
    made = (value for node in graph.model.graph for value in node.outputs)
    planes = next((value for value in made if value.name == record.planes), None) if record else None
    if record and planes is not None and record.framing:
        framed = Framed(graph, record.framing, planes)
        camera = framed.given
        if are_shares:
            seen = framed.resized if record.is_masked else graph.constant(framed.size, "float32")
            corners = graph.op("Mul", corners, _for_corners(graph, seen))
        corners = graph.op("Sub", corners, _for_corners(graph, framed.start))
        corners = graph.op("Mul", corners, _for_corners(graph, graph.op("Div", camera, framed.resized)))
    else:
        camera = _input_size(graph) if planes is None else picture_size(graph, planes)
        if are_shares:
            corners = graph.op("Mul", corners, _for_corners(graph, _unpadded(graph, camera)))
    return graph.op("Min", graph.op("Relu", corners), _for_corners(graph, camera))


def _for_corners(graph: "Editor", height_and_width: "ir.Value") -> "ir.Value":
    return graph.op("Gather", height_and_width, graph.constant([1, 0, 1, 0]))


def _input_size(graph: "Editor") -> "ir.Value":
    for value in graph.inputs:
        found = picture_layout(graph.shape(value))
        if found:
            return picture_size(graph, value, (1, 2) if found.channels_last else (2, 3))
    raise WorkbenchError("boxes needs a model that takes a picture, and no input is one.", "Remove the step.")


def _unpadded(graph: "Editor", size: "ir.Value") -> "ir.Value":
    """Going by the first column and the first row of a mask that the app feeds."""
    mask = picture_mask(graph)
    if mask is None:
        return size
    marks = graph.cast(mask, "float32")
    counts = [graph.reduce("ReduceSum", graph.slice(marks, axis, 0, 1), [1, 2]) for axis in (2, 1)]
    return graph.op("Mul", graph.concat(counts, 0), graph.op("Div", size, picture_size(graph, mask, (1, 2))))

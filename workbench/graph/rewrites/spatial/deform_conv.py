"""DeformConv, as a GridSample of every tap and a 1×1 Conv over the samples."""

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import FLOATS, Declined, Outputs, required, sizes, standard_rewrite, typed
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import Array, operand


def _points(rows: Array, columns: Array) -> Array:
    """Every pair as x and y, row by row."""
    return np.stack(np.meshgrid(columns, rows), -1).reshape(-1, 2)


def _grid(build: NodeBuilder, node: ir.Node, images: int) -> ir.Value:
    """Images × taps × outputs × 2, where an image runs from -1 to 1."""
    setting, offsets = node.attributes, required(node, 2)
    lengths, kernel, outputs = (sizes(required(node, index))[2:] for index in range(3))
    strides, dilations = (setting.get_ints(name, [1, 1]) for name in ("strides", "dilations"))
    pads = setting.get_ints("pads", [0] * 4)
    taps = _points(*(np.arange(kernel[axis]) * dilations[axis] - pads[axis] for axis in (0, 1)))
    corners = _points(*(np.arange(outputs[axis]) * strides[axis] for axis in (0, 1)))
    pixel = 2 / np.array(lengths[::-1])
    pairs = build.take(build.reshape(offsets, images, len(taps), 2, -1), 2, [1, 0])
    # The small terms are added first, so that half precision rounds only once at the size of the image.
    within = build.apply("Add", build.transpose(pairs, 0, 1, 3, 2), taps[None, :, None])
    return build.apply("Add", build.apply("Mul", within, pixel), ((corners + 0.5) * pixel - 1)[None, None])


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    source, weights, offsets = (required(node, index) for index in range(3))
    typed(source, FLOATS)
    typed(offsets, FLOATS)
    batch, _, *lengths = sizes(source)
    if len(lengths) != 2:
        raise Declined("The rewrite takes only images of two axes.")
    images, outputs = batch * node.attributes.get_int("offset_group", 1), sizes(offsets)[2:]
    samples = build.op("GridSample", build.reshape(source, images, -1, *lengths), _grid(build, node, images))
    if mask := operand(node, 4):
        samples = build.op("Mul", samples, build.reshape(mask, images, 1, -1, outputs[0] * outputs[1]))
    operands = [build.reshape(samples, batch, -1, *outputs), build.reshape(weights, sizes(weights)[0], -1, 1, 1)]
    if bias := operand(node, 3):
        operands.append(bias)
    return [build.op("Conv", *operands, group=node.attributes.get_int("group", 1), kernel_shape=[1, 1])]


REWRITE = standard_rewrite("DeformConv rewritten as GridSample and Conv", ["DeformConv"], _build, oldest_opset=16)

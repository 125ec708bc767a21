"""ConvTranspose. Qualcomm's compiler refuses dilation, and often gets `output_padding` and `output_shape` wrong."""

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import FLOATS, Needless, Outputs, required, sizes, standard_rewrite, typed
from workbench.graph.rewrites.spatial.pad import pad_with
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import operand


def _applies(node: ir.Node) -> bool:
    setting = node.attributes
    is_extended = any(setting.get_ints("output_padding", ())) or "output_shape" in setting
    is_automatic = setting.get_string("auto_pad", "").startswith("SAME")
    return is_extended or is_automatic or max(setting.get_ints("dilations", [1])) > 1


def _dilated(build: NodeBuilder, weight: ir.Value, dilations: list[int]) -> ir.Value:
    """With zeros between its taps. The runtime computes this ahead of the compile, so no weight is read here."""
    kernels = sizes(weight)[2:]
    for axis, (kernel, dilation) in enumerate(zip(kernels, dilations, strict=True)):
        if dilation > 1:
            places = np.arange((kernel - 1) * dilation + 1)
            is_tap = (places % dilation == 0).reshape(-1, *[1] * (len(kernels) - axis - 1))
            weight = build.apply("Mul", build.take(weight, axis + 2, places // dilation), is_tap)
    return weight


def _crops(node: ir.Node, whole: list[int], strides: list[int]) -> list[tuple[int, int]]:
    """How much each axis loses at either end. What it gains holds only the bias."""
    setting, count = node.attributes, len(whole)
    auto_pad, extras = setting.get_string("auto_pad", "NOTSET"), setting.get_ints("output_padding", [0] * count)
    wanted = list(setting.get_ints("output_shape", ()))[-count:]
    if not wanted and not auto_pad.startswith("SAME"):
        pads = setting.get_ints("pads", [0] * 2 * count)
        return [(pads[axis], pads[count + axis] - extras[axis]) for axis in range(count)]
    crops = []
    for axis, size in enumerate(sizes(required(node, 0))[2:]):
        natural = whole[axis] + extras[axis]
        length = wanted[axis] if wanted else min(size * strides[axis], natural)
        excess = max(natural - length, 0)
        before = excess // 2 if auto_pad == "SAME_UPPER" else excess - excess // 2
        crops.append((before, whole[axis] - before - length))
    return crops


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    source, weight, bias = required(node, 0), required(node, 1), operand(node, 2)
    dtype, group = typed(source, FLOATS), node.attributes.get_int("group", 1)
    batch, _, *lengths = sizes(source)
    strides, dilations = (list(node.attributes.get_ints(name, [1] * len(lengths))) for name in ("strides", "dilations"))
    if not len(lengths) == len(strides) == len(dilations) == len(sizes(weight)) - 2:
        raise Needless
    spans = [(kernel - 1) * dilation + 1 for kernel, dilation in zip(sizes(weight)[2:], dilations, strict=True)]
    whole = [(size - 1) * stride + span for size, stride, span in zip(lengths, strides, spans, strict=True)]
    crops = _crops(node, whole, strides)
    pads = [max(crop[end], 0) for end in range(2) for crop in crops]
    grows = any(after < 0 for _, after in crops)
    inputs = [source, _dilated(build, weight, dilations)]
    if bias is not None and not grows:
        inputs.append(bias)
    result = build.op("ConvTranspose", *inputs, group=group, kernel_shape=spans, strides=strides, pads=pads)
    if not grows:
        return [result]
    shape = [batch, sizes(weight)[1] * group, *(n - a - max(b, 0) for n, (a, b) in zip(whole, crops, strict=True))]
    for axis, (_, after) in enumerate(crops, 2):
        result = pad_with(build, result, shape, axis, 0, max(-after, 0), build.constant(0, dtype))
    if bias is not None:
        result = build.add(result, build.reshape(bias, 1, -1, *[1] * len(lengths)))
    return [result]


REWRITE = standard_rewrite(
    "ConvTranspose given plain pads and a dense kernel, which the NPU computes right",
    ["ConvTranspose"],
    _build,
    _applies,
    oldest_opset=8,
)

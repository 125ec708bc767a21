"""Weights with a scale for each channel or block, beside float activations.

The NPU takes many scales only for a product that is fully quantized, and would leave this DequantizeLinear to the
CPU on every run. As plain arithmetic on constants, the optimiser computes it once, while it compiles.
"""

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.quantized.pairs import DEQUANTIZE, QUANTIZE, scale_count
from workbench.graph.rewrites.rewrite import Outputs, Rewrite, required
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import dtype_of, operand, operator, stored_tensor


def _is_fully_quantized(node: ir.Node) -> bool:
    data = operand(node, 0)
    source = data.producer() if data else None
    readers: list[ir.Node] = []
    for reader in node.successors():
        if reader.op_type in ("Relu", "Clip"):
            readers += reader.successors()
        else:
            readers.append(reader)
    is_fed = source is not None and operator(source) in DEQUANTIZE and node.op_type != "Gather"
    return is_fed and bool(readers) and all(operator(reader) in QUANTIZE for reader in readers)


def _applies(node: ir.Node) -> bool:
    weights = operand(node, 0)
    is_stored = weights is not None and stored_tensor(weights) is not None
    return is_stored and scale_count(node) > 1 and not all(map(_is_fully_quantized, node.successors()))


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    weights, scale = required(node, 0), required(node, 1)
    tensor, dtype = stored_tensor(weights), dtype_of(scale)
    assert tensor is not None and dtype is not None
    shape = tensor.shape.numpy()
    axis, block = node.attributes.get_int("axis", 1) % len(shape), node.attributes.get_int("block_size", 0)

    def spread(parameter: ir.Value) -> ir.Value:
        real = build.cast(parameter, ir.DataType.FLOAT)
        if block:
            return build.op("Gather", real, build.constant(np.arange(shape[axis]) // block), axis=axis)
        return build.reshape(real, -1, *[1] * (len(shape) - axis - 1))

    centred = build.cast(weights, ir.DataType.FLOAT)
    if (zero := operand(node, 2)) is not None:
        centred = build.op("Sub", centred, spread(zero))
    result = build.op("Mul", centred, spread(scale))
    wanted = ir.DataType(node.attributes.get_int("output_dtype") or dtype)
    return [result if wanted == ir.DataType.FLOAT else build.cast(result, wanted)]


REWRITE = Rewrite("Weights of a float product dequantized ahead", DEQUANTIZE, _build, _applies, needs_shapes=False)

"""Dynamic quantization, which finds a range for each activation while the model runs.

The NPU computes such a product in half precision. So the activation stays float and only the weights are dequantized,
which is closer to the float model than the original is.
"""

import onnx_ir as ir

from workbench.graph.rewrites.quantized.pairs import dequantize, parameter
from workbench.graph.rewrites.rewrite import Outputs, Rewrite, required
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import MICROSOFT, Array, made_by, operand, rank_of, stored_tensor

_PRODUCTS = {"MatMulInteger": "MatMul", "ConvInteger": "Conv"}


def _quantizer(node: ir.Node, zero_point: int) -> ir.Node | None:
    """The DynamicQuantizeLinear that gives the node its first operand, and that operand's zero point."""
    found = made_by(operand(node, 0), "DynamicQuantizeLinear")
    return found if found and operand(node, zero_point) is found.outputs[2] else None


def _match(rescale: ir.Node) -> tuple[ir.Node, ir.Node, Array] | None:
    """The quantizer, the product and `scale` in Mul(Cast(product), Mul(the activation's scale, scale))."""
    for sums, scales in (rescale.inputs, rescale.inputs[::-1]):
        cast, both = made_by(sums, "Cast"), made_by(scales, "Mul")
        product = made_by(cast.inputs[0], *_PRODUCTS) if cast else None
        quantizer = _quantizer(product, 2) if product else None
        if not (cast and both and product and quantizer):
            continue
        others = [place for place, value in enumerate(both.inputs) if value is not quantizer.outputs[1]]
        constants = [operand(product, 1), operand(product, 3), *(both.inputs[place] for place in others)]
        if len(others) == 1 and all(value is None or stored_tensor(value) is not None for value in constants):
            scale = parameter(both, others[0])
            is_by_channel = (
                scale.ndim == 1 if product.op_type == "MatMulInteger" else scale.shape[-3:-2] == (scale.size,)
            )
            if cast.attributes.get_int("to") == ir.DataType.FLOAT and (scale.size == 1 or is_by_channel):
                return quantizer, product, scale
    return None


def _weights(build: NodeBuilder, node: ir.Node, scale: Array, zero_point: int) -> ir.Value:
    weights = required(node, 1)
    axis = 0 if node.op_type == "ConvInteger" else (rank_of(weights) or 0) - 1
    return dequantize(build, weights, scale, parameter(node, zero_point) if operand(node, zero_point) else None, axis)


def _build(build: NodeBuilder, rescale: ir.Node) -> Outputs:
    found = _match(rescale)
    assert found is not None
    quantizer, product, scale = found
    attributes = {name: attribute.value for name, attribute in product.attributes.items()}
    operands = required(quantizer, 0), _weights(build, product, scale, 3)
    return [build.op(_PRODUCTS[product.op_type], *operands, **attributes)]


def _is_fused_dynamic(node: ir.Node) -> bool:
    if node.op_type == "DynamicQuantizeMatMul":
        return True
    quantizer = _quantizer(node, 4)
    return quantizer is not None and operand(node, 2) is quantizer.outputs[1]


def _build_fused(build: NodeBuilder, node: ir.Node) -> Outputs:
    """The forms into which ONNX Runtime's optimiser fuses the same nodes."""
    quantizer = _quantizer(node, 4) if node.op_type == "MatMulIntegerToFloat" else None
    scale, zero_point, bias = (3, 5, 6) if quantizer else (2, 3, 4)
    weights = _weights(build, node, parameter(node, scale), zero_point)
    return [build.add(build.op("MatMul", required(quantizer or node, 0), weights), operand(node, bias))]


_SUMMARY = "Dynamic quantization of an activation dropped, and its product computed in float"

REWRITE = Rewrite(_SUMMARY, {("", "Mul")}, _build, lambda node: _match(node) is not None, needs_shapes=False)
FUSED_REWRITE = Rewrite(
    _SUMMARY,
    {(MICROSOFT, "DynamicQuantizeMatMul"), (MICROSOFT, "MatMulIntegerToFloat")},
    _build_fused,
    _is_fused_dynamic,
    needs_shapes=False,
)

"""Signed activations. The NPU refuses int16 beside int16 weights, and gets an int8 Softmax wrong.

Shifting the zero point by half the range gives unsigned integers that stand for the same values.
"""

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.quantized.pairs import DEQUANTIZE, QUANTIZE, constant, parameter, scale_count
from workbench.graph.rewrites.rewrite import Outputs, Rewrite
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import dtype_of, operand, operator, stored_tensor

_UNSIGNED = {ir.DataType.INT8: ir.DataType.UINT8, ir.DataType.INT16: ir.DataType.UINT16}


def _integer_type(node: ir.Node) -> ir.DataType | None:
    zero = operand(node, 2)
    return dtype_of(zero) if zero else ir.DataType(node.attributes.get_int("output_dtype") or ir.DataType.UINT8)


def _has_one_constant_range(node: ir.Node) -> bool:
    zero = operand(node, 2)
    return scale_count(node) == 1 and (zero is None or stored_tensor(zero) is not None)


def _applies(node: ir.Node) -> bool:
    integers, source = node.outputs[0], operand(node, 0)
    if _integer_type(node) not in _UNSIGNED or integers.is_graph_output() or not source or stored_tensor(source):
        return False
    readers = integers.consumers()
    return all(operator(r) in DEQUANTIZE for r in readers) and all(map(_has_one_constant_range, (node, *readers)))


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    signed = _integer_type(node)
    assert signed is not None
    for each in (node, *node.outputs[0].consumers()):
        zero = parameter(each, 2).astype(np.int64) if operand(each, 2) else np.zeros(parameter(each, 1).shape, np.int64)
        each.resize_inputs(3)
        each.replace_input_with(2, constant(build, np.asarray(zero - signed.min).astype(_UNSIGNED[signed].numpy())))
    node.attributes.pop("output_dtype", None)
    node.outputs[0].type = ir.TensorType(_UNSIGNED[signed])
    return None


REWRITE = Rewrite("Signed activation made unsigned", QUANTIZE, _build, _applies, needs_shapes=False)

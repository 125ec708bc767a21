"""Estimate a node's computation from its shapes: multiply-adds for products, and elements for everything else."""

import math

import onnx_ir as ir

from workbench.graph.transforms.values import made_by, operand, reach, shape_of, size_of, stored_tensor

_WEIGHT_OF_CONVOLUTION = {"Conv": 1, "ConvInteger": 1, "FusedConv": 1, "DeformConv": 1, "QLinearConv": 3}
_PRODUCTS = ("MatMul", "MatMulInteger", "QLinearMatMul", "MatMulNBits", "FusedMatMul", "Gemm", "QGemm", "Einsum")
_RECURRENT = ("LSTM", "GRU", "RNN")
_ATTENTION = ("Attention", "MultiHeadAttention", "GroupQueryAttention")
_FREE = ("Constant", "Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Shape", "Size")
_PICKING = ("Gather", "GatherND", "GatherElements", "GatherBlockQuantized", "Slice")


def is_heavy(node: ir.Node) -> bool:
    """A convolution or a matrix product: what an NPU is built for, and nearly all of a model's computation."""
    return node.op_type in (*_WEIGHT_OF_CONVOLUTION, "ConvTranspose", *_PRODUCTS, *_RECURRENT, *_ATTENTION)


def elements_of(value: ir.Value | None) -> int | None:
    shape = None if value is None else shape_of(value)
    return math.prod(shape.numpy()) if shape is not None and shape.is_static() else None


def work_of(node: ir.Node) -> int | None:
    """None for a heavy node whose shapes are open. A light one's open tensors count as nothing."""
    if node.op_type in _FREE:
        return 0
    if not is_heavy(node):
        tensors = node.outputs if node.op_type in _PICKING else (*node.inputs, *node.outputs)
        return max((elements_of(value) or 0 for value in tensors), default=0)
    factors = _factors(node)
    return None if None in factors else math.prod(factor or 0 for factor in factors)


def weights_read(node: ir.Node) -> int:
    if node.op_type == "MatMulNBits":
        return node.attributes.get_int("K", 0) * node.attributes.get_int("N", 0)
    tensors = (stored_tensor(value) for value in node.inputs if value)
    return sum(tensor.size for tensor in tensors if tensor is not None)


def _factors(node: ir.Node) -> tuple[int | None, ...]:
    data, result = node.inputs[0], node.outputs[0]
    if node.op_type in _WEIGHT_OF_CONVOLUTION:
        return elements_of(result), _per_row(operand(node, _WEIGHT_OF_CONVOLUTION[node.op_type]))
    if node.op_type == "ConvTranspose":
        return elements_of(data), _per_row(operand(node, 1))
    if node.op_type in _RECURRENT:
        weights = [elements_of(operand(node, index)) for index in (1, 2)]
        return size_of(data, 0), size_of(data, 1), None if None in weights else sum(filter(None, weights))
    if node.op_type in _ATTENTION:
        present = node.outputs[1] if len(node.outputs) > 1 and node.outputs[1].name else None
        return 2, elements_of(result), size_of(present or operand(node, 1) or data, -2)
    return elements_of(result), size_of(data, 0 if node.attributes.get_int("transA", 0) else -1)


def _per_row(weight: ir.Value | None) -> int | None:
    elements, rows = elements_of(weight), size_of(weight, 0)
    return elements // rows if elements and rows else None


def has_attention(model: ir.Model) -> bool:
    """Whether it has an attention operator, or a Softmax whose result weighs another tensor."""
    for node in model.graph.all_nodes():
        if "Attention" in node.op_type:
            return True
        if node.op_type == "Softmax":
            later = reach(node.outputs, lambda value: [out for each in value.consumers() for out in each.outputs], 3)
            if any(made_by(value, "MatMul", "Einsum") for value in later):
                return True
    return False

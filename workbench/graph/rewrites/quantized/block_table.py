"""GatherBlockQuantized, which NPUs lack. It looks up the rows' bytes and scales instead, and unpacks those.

The table stays packed, and half precision holds every byte exactly.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.quantized.pairs import constant
from workbench.graph.rewrites.rewrite import Declined, Outputs, Rewrite, known, required, understand
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import MICROSOFT, dtype_of, operand, rank_of, size_of, stored_tensor

_FLOAT = ir.DataType.FLOAT
_NIBBLES = (ir.DataType.UINT4, ir.DataType.INT4)
_LookUp = Callable[[NodeBuilder, ir.Value, ir.Value], ir.Value]
"""Gives the chosen rows of a table of bytes, as floats."""


def _build(build: NodeBuilder, node: ir.Node, *, look_up: _LookUp) -> Outputs:
    understand(node, inputs=range(4), attributes=("bits", "block_size", "gather_axis", "quantize_axis"))
    table, ids, scales = (required(node, index) for index in range(3))
    axes = node.attributes.get_int("gather_axis", 0) % 2, node.attributes.get_int("quantize_axis", 1) % 2
    if rank_of(scales) != 2 or axes != (0, 1):
        raise Declined("The rewrite takes only a matrix whose rows are looked up, and are made of blocks.")
    bits = 4 if dtype_of(table) in _NIBBLES else node.attributes.get_int("bits", 4)
    is_signed, block = dtype_of(table) == ir.DataType.INT4, node.attributes.get_int("block_size", 128)
    blocks = known(size_of(scales, 1), "number of blocks")
    width = known(size_of(table, 1), "table's width") * (1 if dtype_of(table) in _NIBBLES else 8 // bits)
    if width != blocks * block:
        raise Declined("Its rows do not end with a whole block.")

    rows = build.reshape(ids, -1)
    values = build.reshape(
        _unpacked(build, look_up(build, _as_bytes(build, table), rows), bits, is_signed), -1, blocks, block
    )
    if (zeros := operand(node, 3)) is not None:
        zero = build.slice(
            _unpacked(build, look_up(build, _as_bytes(build, zeros), rows), bits, is_signed), 1, 0, blocks
        )
        values = build.op("Sub", values, build.unsqueeze(zero, 2))
    elif dtype_of(table) == ir.DataType.UINT8:
        values = build.op("Sub", values, build.constant(2 ** (bits - 1), _FLOAT))
    dtype = dtype_of(scales) or _FLOAT
    if dtype != _FLOAT:
        values = build.cast(values, dtype)
    scaled = build.op("Mul", values, build.unsqueeze(build.op("Gather", scales, rows), 2))
    shape = build.op("Concat", build.op("Shape", ids), build.constant([width]), axis=0)
    return [build.op("Reshape", scaled, shape)]


def _quantized_look_up(build: NodeBuilder, table: ir.Value, rows: ir.Value) -> ir.Value:
    unit = constant(build, np.ones((), np.float32)), constant(build, np.zeros((), np.uint8))
    looked_up = build.op("Gather", build.op("DequantizeLinear", table, *unit), rows)
    return build.op("DequantizeLinear", build.op("QuantizeLinear", looked_up, *unit), *unit)


def _cast_look_up(build: NodeBuilder, table: ir.Value, rows: ir.Value) -> ir.Value:
    return build.cast(build.op("Gather", table, rows), _FLOAT)


def _unpacked(build: NodeBuilder, rest: ir.Value, bits: int, is_signed: bool) -> ir.Value:
    """The bytes' integers, as floats. A byte holds its first one in its lowest bits."""

    def times(value: ir.Value, factor: float) -> ir.Value:
        return build.op("Mul", value, build.constant(factor, _FLOAT))

    def quotient(value: ir.Value, divisor: int) -> ir.Value:
        return build.op("Floor", times(value, 1 / divisor))

    if bits == 8:
        return rest
    digits = []
    for _ in range(8 // bits - 1):
        higher = quotient(rest, 2**bits)
        digits.append(build.op("Sub", rest, times(higher, 2**bits)))
        rest = higher
    values = build.reshape(build.op("Concat", *(build.unsqueeze(d, 2) for d in (*digits, rest)), axis=2), 0, -1)
    return build.op("Sub", values, times(quotient(values, 8), 16)) if is_signed else values


def _as_bytes(build: NodeBuilder, packed: ir.Value) -> ir.Value:
    """The same stored bytes, declared as uint8."""
    if dtype_of(packed) == ir.DataType.UINT8:
        return packed
    tensor = stored_tensor(packed)
    if tensor is None or tensor.shape.numpy()[1] % 2:
        raise Declined("Its rows do not end with a whole byte.")
    sizes = tensor.shape.numpy()
    shape, name = ir.Shape([sizes[0], sizes[1] // 2]), build.context.names.fresh(f"{packed.name}/bytes")
    view: ir.TensorProtocol
    if isinstance(tensor, ir.ExternalTensor):
        view = ir.ExternalTensor(tensor.path, tensor.offset, tensor.nbytes, ir.DataType.UINT8, shape=shape, name=name)
    else:
        view = ir.Tensor(np.frombuffer(tensor.tobytes(), np.uint8).reshape(shape.numpy()))
    value = ir.val(name, ir.DataType.UINT8, shape, const_value=view)
    build.context.model.graph.register_initializer(value)
    return value


REWRITE = Rewrite(
    "{op} rewritten as a look-up of bytes",
    {(MICROSOFT, "GatherBlockQuantized")},
    partial(_build, look_up=_quantized_look_up),
)
WITH_A_CAST = REWRITE._replace(build=partial(_build, look_up=_cast_look_up))
"""For a compiler that gathers plain bytes."""

"""RotaryEmbedding, of com.microsoft and of ai.onnx."""

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Declined, Outputs, Rewrite, known, required, understand
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import MICROSOFT, operand, rank_of, size_of, width_of


def rotate(
    build: NodeBuilder, heads: ir.Value, cos: ir.Value, sin: ir.Value, *, size: int, rotated: int, interleaved: bool
) -> ir.Value:
    """Turn the first `rotated` of the `size` numbers on the last of four axes. `cos` and `sin` are half as wide."""
    half = rotated // 2
    if interleaved:
        real, imaginary = build.slice(heads, 3, 0, rotated, 2), build.slice(heads, 3, 1, rotated, 2)
    else:
        real, imaginary = build.slice(heads, 3, 0, half), build.slice(heads, 3, half, rotated)
    parts = [
        build.op("Sub", build.op("Mul", real, cos), build.op("Mul", imaginary, sin)),
        build.op("Add", build.op("Mul", imaginary, cos), build.op("Mul", real, sin)),
    ]
    if rotated < size:
        parts.append(build.slice(heads, 3, rotated, size))
    joined = build.op("Concat", *parts, axis=3)
    if not interleaved:
        return joined
    order = [*np.arange(rotated).reshape(2, half).T.flat, *range(rotated, size)]
    return build.op("Gather", joined, build.constant(order), axis=3)


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    understand(
        node,
        inputs=range(4),
        attributes=("interleaved", "is_packed_batching", "num_heads", "rotary_embedding_dim", "scale"),
    )
    if node.attributes.get_int("is_packed_batching") or node.attributes.get_float("scale", 1.0) != 1.0:
        raise Declined("The rewrite does not reproduce packed batches or a scale.")
    source = required(node, 0)
    cos, sin, ids = (2, 3, 1) if node.domain == MICROSOFT else (1, 2, 3)
    tables, positions = [required(node, cos), required(node, sin)], operand(node, ids)
    is_split = known(rank_of(source), "input's rank") == 4
    rotated = node.attributes.get_int("rotary_embedding_dim", 0)
    if is_split:
        size = known(width_of(source), "head size")
    elif heads := node.attributes.get_int("num_heads"):
        size = known(width_of(source), "input's width") // heads
    else:
        size = 2 * known(size_of(tables[0], -1), "head size")
    rotated = rotated or size
    if positions is not None:
        if known(rank_of(positions), "position ids' rank") < 2:
            steps = build.unsqueeze(build.positions(source, 2 if is_split else 1), 0)
            positions = build.add(steps, build.cast(positions, ir.DataType.INT32))
        tables = [build.op("Gather", table, positions) for table in tables]
    if size_of(required(node, cos), -1) != rotated // 2:
        tables = [build.slice(table, 2, 0, rotated // 2) for table in tables]
    turned = rotate(
        build,
        source if is_split else build.reshape(source, 0, 0, -1, size),
        *(build.unsqueeze(table, 1 if is_split else 2) for table in tables),
        size=size,
        rotated=rotated,
        interleaved=bool(node.attributes.get_int("interleaved")),
    )
    return [turned if is_split else build.reshape(turned, 0, 0, -1)]


REWRITE = Rewrite(
    "RotaryEmbedding rewritten as Gather, Mul and Add",
    {(MICROSOFT, "RotaryEmbedding"), ("", "RotaryEmbedding")},
    _build,
)

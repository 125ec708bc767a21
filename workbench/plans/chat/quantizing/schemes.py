"""Make the float form of a decoder, and from it and its calibration the decoder in one scheme."""

import functools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import BinaryIO, Literal

import numpy as np
import onnx_ir as ir

from workbench.graph.model.weights import append_tensor, on_disk, rows_in_chunks
from workbench.graph.rewrites import skip_layer_norm
from workbench.graph.rewrites.run import fit
from workbench.graph.transforms.builder import NodeBuilder, RewriteContext
from workbench.graph.transforms.on_cpu import ASKED, keep_on_cpu, nodes_of
from workbench.graph.transforms.surgery import remove_dead, replace_value
from workbench.graph.transforms.values import MICROSOFT, Array, operator
from workbench.plans.chat.prepare import WindowedDecoder
from workbench.plans.chat.quantizing.calibration import Calibration
from workbench.plans.chat.quantizing.integer_graph import in_blocks, integer_nodes, per_output, quantize_activations
from workbench.plans.chat.quantizing.products import (
    FLOAT,
    compute_weights,
    initializer,
    is_product,
    matrix_of,
    read,
    replace_node,
    stored_matrix,
    transposed_matrix,
    unpack_products,
)
from workbench.plans.chat.quantizing.rotation import rotate
from workbench.plans.chat.quantizing.rounding import in_8_bits, scales_for_8_bits
from workbench.stages.context import Context

Bits = Literal[4, 8, 16]
"""16 is float, which the NPU holds in half precision."""

_MEAN_BITS = 16 / 3
"""Of the layers' weights in w4a16: as if a third had 8 bits."""
_TABLE_ROWS, _MATRIX_ROWS = 1024, 16


@dataclass(frozen=True)
class Variant:
    windowed: WindowedDecoder
    bits: Mapping[str, Bits]
    """Of each product in the layers."""
    mean_bits: float
    wide_tensors: int


def float_form(windowed: WindowedDecoder, on_cpu: Collection[str]) -> tuple[WindowedDecoder, bool]:
    """It computes what the source does. Also returns whether its residual stream is rotated."""
    model, look_up = windowed.decoder.model.clone(), windowed.look_up and windowed.look_up.clone()
    keep_on_cpu(nodes_of(model, on_cpu), ASKED)
    fit(model, [skip_layer_norm.REWRITE])
    for node in list(model.graph):
        if operator(node) == (MICROSOFT, "FastGelu") and not any(node.inputs[1:]):
            replace_node(node, MICROSOFT, "Gelu", node.inputs[:1])  # 0.0005 apart at most, and it has an integer form
    unpack_products(model)
    is_rotated = look_up is not None and rotate(model, look_up)
    return _with_models(windowed, model, look_up), is_rotated


def variant_of(context: Context, floats: WindowedDecoder, calibration: Calibration, *, in_4_bits: bool) -> Variant:
    """Its weights lie in the scratch space."""
    model, folder = context.compute(floats.decoder.model.clone), context.new_folder()
    nodes = integer_nodes(model, calibration.ranges)
    sizes = {node.name or "": matrix_of(node).size for node in model.graph if is_product(node)}
    sizes = {name: size for name, size in sizes.items() if name not in floats.head}
    integer = {node.name for node in nodes}
    bits: dict[str, Bits] = {name: 8 if name in integer else 16 for name in sizes}
    if in_4_bits:
        harms = {name: each.harm for name, each in calibration.blocked.items()}
        bits = _lowered(bits, sizes, harms)
    with (folder / "integers").open("wb") as file:
        for index, node in enumerate(nodes):
            if bits.get(node.name or "") == 4:
                blocked = calibration.blocked[node.name or ""]
                nodes[index] = in_blocks(model, node, blocked.packed, blocked.scales)
            elif is_product(node):
                arrays = context.compute(lambda: in_8_bits(read(matrix_of(node))))  # noqa: B023
                per_output(model, node, *(_stored(file, each) for each in arrays))
        look_up = floats.look_up and _with_small_tables(floats.look_up, file)
    context.compute(lambda: quantize_activations(model, nodes, calibration.ranges))
    context.compute(lambda: compute_weights(model, folder / "floats"))
    mean_bits = sum(bits[name] * size for name, size in sizes.items()) / max(sum(sizes.values()), 1)
    wide = sum(each.is_too_wide for each in calibration.ranges.values())
    return Variant(_with_models(floats, model, look_up), bits, mean_bits, wide)


def _lowered(bits: Mapping[str, Bits], sizes: Mapping[str, int], harms: Mapping[str, float]) -> dict[str, Bits]:
    """All that can have 4 bits get them. Then the most harmful for their size go back, while there is room."""
    able = [name for name in sizes if bits[name] == 8 and name in harms]
    found: dict[str, Bits] = {name: 4 if name in able else each for name, each in bits.items()}
    room = sum((_MEAN_BITS - found[name]) * size for name, size in sizes.items())
    for name in sorted(able, key=lambda name: -harms[name] / sizes[name]):
        if 4 * sizes[name] <= room:
            found[name] = 8
            room -= 4 * sizes[name]
    return found


def _with_models(windowed: WindowedDecoder, model: ir.Model, look_up: ir.Model | None) -> WindowedDecoder:
    return replace(windowed, decoder=windowed.decoder.in_model(model), look_up=look_up)


def _stored(file: BinaryIO, array: Array) -> ir.TensorProtocol:
    return on_disk(ir.Tensor(array), file.name, append_tensor(file, [array.tobytes()]))


def _with_small_tables(look_up: ir.Model, file: BinaryIO) -> ir.Model:
    """A float32 table would outweigh the quantized layers of a small model, so each row gets 8 bits and a scale."""
    model = look_up.clone()
    context = RewriteContext(model)
    for node in list(model.graph):
        source, ids = (*node.inputs, None)[:2] if node.op_type == "Gather" else (None, None)
        turned = transposed_matrix(source)
        table = stored_matrix(source) if turned is None else turned
        if ids is None or table is None or node.attributes.get_int("axis"):
            continue
        offset, scales = append_tensor(file, []), []
        for numbers, steps in _small_rows(table) if turned is None else [_small_columns(table)]:
            numbers.tofile(file)
            scales.append(steps[:, None])
        shape = ir.Shape(table.shape.numpy()[:: 1 if turned is None else -1])
        small = ir.ExternalTensor(file.name, offset, table.size, ir.DataType.INT8, shape=shape, name="")
        stored = {"int8": small, "scales": _stored(file, np.concatenate(scales))}
        build = NodeBuilder(context, node)
        found = [
            build.op("Gather", initializer(model, f"{node.name}/{name}", each), ids) for name, each in stored.items()
        ]
        replace_value(node.outputs[0], build.op("Mul", build.cast(found[0], FLOAT), found[1]), context.names)
    remove_dead(model.graph)
    return model


def _small_rows(table: ir.TensorProtocol) -> Iterator[tuple[Array, Array]]:
    for rows in rows_in_chunks(table, _TABLE_ROWS):
        numbers, steps = in_8_bits(rows.T)
        yield np.ascontiguousarray(numbers.T), steps


def _small_columns(matrix: ir.TensorProtocol) -> tuple[Array, Array]:
    """A tied table is stored as the head's matrix. It is read twice, so that it is never whole in memory as floats."""
    peaks = functools.reduce(np.maximum, (np.abs(rows).max(0) for rows in rows_in_chunks(matrix, _MATRIX_ROWS)))
    steps = scales_for_8_bits(peaks)
    numbers, done = np.empty(matrix.shape.numpy()[::-1], np.int8), 0
    for rows in rows_in_chunks(matrix, _MATRIX_ROWS):
        numbers[:, done : done + len(rows)] = np.rint(rows / steps).T
        done += len(rows)
    return numbers, steps

"""Look up a large table on the CPU. An NPU streams the whole table in at each call, to pick a few rows."""

import numpy as np
import onnx_ir as ir

from workbench.graph.model.weights import in_memory
from workbench.graph.rewrites.rewrite import FLOATS, Needless, Outputs, required, sizes, standard_rewrite
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.on_cpu import Kept, keep_on_cpu, kept
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.values import dtype_of, made_by, stored_tensor
from workbench.graph.transforms.work import elements_of

LOOKUP = Kept("lookup", "The CPU picks a few rows of a large table faster than the NPU streams it in.")

_LEAST_ELEMENTS = 2**20
_LEAST_PEAK = 2**-10
"""Half precision loses the digits of a table whose values are all smaller."""
_ON_INDICES = ("Reshape", "Cast", "Squeeze", "Unsqueeze", "Flatten", "Identity")
_CALL_MS, _MS_PER_BYTE = 0.02, 1e-6
"""An allowance for the CPU's part, which no simulator covers."""


def _from_an_input(indices: ir.Value) -> list[ir.Node]:
    """The nodes on the way, which go to the CPU too. Any other would split the model."""
    nodes = []
    while not indices.is_graph_input():
        node = made_by(indices, *_ON_INDICES)
        if node is None:
            raise Needless
        nodes.append(node)
        indices = required(node, 0)
    return nodes


def _in_half_precision(build: NodeBuilder, table: ir.Value) -> ir.Value:
    """The NPU would round the rows to that anyway."""
    tensor = stored_tensor(table)
    if tensor is None or tensor.dtype not in FLOATS or table.is_graph_input():
        raise Needless
    if tensor.dtype == ir.DataType.FLOAT16:
        return table
    name = f"{table.name}/float16"
    if name not in build.model.graph.initializers:
        content = in_memory(tensor).numpy()
        if not _LEAST_PEAK <= max(content.max(), -content.min()) <= np.finfo(np.float16).max:
            raise Needless
        rounded = content.astype(np.float16)
        build.model.graph.register_initializer(ir.val(name, const_value=ir.tensor(rounded, name=name)))
    return build.model.graph.initializers[name]


def _on_cpu(build: NodeBuilder, node: ir.Node) -> Outputs:
    table, indices = required(node, 0), required(node, 1)
    if node.attributes.get_int("axis", 0) or (elements_of(table) or 0) < _LEAST_ELEMENTS:
        raise Needless
    sizes(indices)
    on_the_way = _from_an_input(indices)
    rows = build.op("Gather", _in_half_precision(build, table), indices)
    keep_on_cpu(filter(None, [*on_the_way, rows.producer()]), LOOKUP)
    return [build.cast(rows, dtype_of(table) or ir.DataType.FLOAT)]


def lookup_costs(model: ir.Model) -> dict[ir.Node, float]:
    """In milliseconds, for each node that this form put on the CPU."""
    nodes = [node for node in model.graph if kept(node) == LOOKUP]
    if nodes:
        infer_shapes(model)
    return {node: _CALL_MS + _bytes_of(node.outputs[0]) * _MS_PER_BYTE for node in nodes}


def _bytes_of(value: ir.Value) -> float:
    return (elements_of(value) or 0) * (value.dtype or ir.DataType.FLOAT).itemsize


ON_CPU = standard_rewrite("A large table looked up on the CPU", {"Gather"}, _on_cpu)

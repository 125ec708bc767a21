"""`y[mask] = f(x[mask])`, whose shapes depend on the data, as f of every row and a Where.

That is equal only if f treats each row on its own. No list of operators could tell, so f is tried on two selections.
"""

import math
from collections.abc import Sequence

import numpy as np
import onnx
import onnx_ir as ir

from workbench.graph.model.weights import in_memory
from workbench.graph.rewrites.rewrite import Needless, Outputs, required, sizes, standard_rewrite, typed
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.shapes import content_of
from workbench.graph.transforms.surgery import bodies_of, replace_value
from workbench.graph.transforms.values import Array, dtype_of, is_used, made_by, operand, reach, stored_tensor

_TRIED_ROWS = 8


def _root(mask: ir.Value) -> ir.Value:
    while node := made_by(mask, "Expand", "Identity"):
        if sizes(required(node, 0)) != sizes(mask):
            break
        mask = required(node, 0)
    return mask


def _index_tables(root: ir.Value) -> list[ir.Value]:
    """An exporter recomputes the same mask's indices for each use."""
    copies = reach(
        [root], lambda value: [n.outputs[0] for n in value.consumers() if n.op_type in ("Expand", "Identity")]
    )
    places = [n.outputs[0] for v in copies for n in v.consumers() if n.op_type == "NonZero" and _root(v) is root]
    readers = [node for value in places for node in value.consumers()]
    if any(node.op_type != "Transpose" for node in readers) or any(value.is_graph_output() for value in places):
        raise Needless
    return [node.outputs[0] for node in readers if is_used(node.outputs[0])]


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    root = _root(required(node, 0))
    typed(root, [ir.DataType.BOOL])
    shape, tables = sizes(root), _index_tables(root)
    users = [each for table in tables for each in table.consumers() if each.op_type != "Shape"]
    writes = [
        each
        for each in users
        if each.op_type == "ScatterND" and each.attributes.get_string("reduction", "none") == "none"
    ]
    reads = [each for each in users if each.op_type == "GatherND" and not each.attributes.get_int("batch_dims")]
    between = reach(tables, lambda value: [out for n in value.consumers() if n not in writes for out in n.outputs])
    if (
        not (shape and writes)
        or len(reads) + len(writes) < len(users)
        or any(each.is_graph_output() for each in between)
    ):
        raise Needless
    for each in (*reads, *writes):
        if operand(each, 1) not in tables or sizes(required(each, 0))[: len(shape)] != shape:
            raise Needless
    if not _is_row_by_row(build, shape, tables, between, writes):
        raise Needless
    for each in (*reads, *writes):
        beside = NodeBuilder(build.context, each)
        if each in reads:
            new = _every_row(beside, each, root)
            each.outputs[0].shape = None
        else:
            new = _chosen(beside, each, root)
        replace_value(each.outputs[0], new, build.context.names)
    for table in tables:
        beside = NodeBuilder(build.context, table.producer() or node)
        table.replace_all_uses_with(beside.constant(np.argwhere(np.ones(shape))))
    for value in between:
        value.shape = None
    return None


def _every_row(build: NodeBuilder, read: ir.Node, mask: ir.Value) -> ir.Value:
    """A row that is left out may be no valid input for f, so the first chosen one stands in for it."""
    count, rest = math.prod(sizes(mask)), sizes(required(read, 0))[len(sizes(mask)) :]
    rows = build.reshape(required(read, 0), count, *rest)
    first = build.op("ArgMax", build.cast(build.reshape(mask, count), ir.DataType.FLOAT), axis=0, keepdims=1)
    return build.op(
        "Where", build.reshape(mask, count, *[1] * len(rest)), rows, build.op("Gather", rows, first, axis=0)
    )


def _chosen(build: NodeBuilder, write: ir.Node, mask: ir.Value) -> ir.Value:
    shape = sizes(required(write, 0))
    flags = build.reshape(mask, *sizes(mask), *[1] * (len(shape) - len(sizes(mask))))
    return build.op("Where", flags, build.reshape(required(write, 2), *shape), required(write, 0))


def _is_row_by_row(
    build: NodeBuilder,
    shape: tuple[int, ...],
    tables: Sequence[ir.Value],
    between: Sequence[ir.Value],
    writes: Sequence[ir.Node],
) -> bool:
    from onnx.reference import ReferenceEvaluator  # slow to import

    inside = {value.producer() for value in between if value not in tables} | set(writes)
    nodes = [node for node in writes[0].graph or () if node in inside]
    if len(nodes) < len(inside) or any(map(bodies_of, nodes)):
        return False
    random = np.random.default_rng(0)
    outer = (v for node in nodes for v in node.inputs if v and v.producer() not in inside and v not in tables)
    feeds = {value.name or "": _trial_input(value, random) for value in outer}
    results = [onnx.ValueInfoProto(name=write.outputs[0].name) for write in writes]
    graph = onnx.GraphProto(node=map(ir.serde.serialize_node, nodes), output=results)
    more = np.sort(random.choice(math.prod(shape), min(math.prod(shape), _TRIED_ROWS), replace=False))
    fewer = more[1::3] if len(more) > 1 else more
    try:
        evaluator = ReferenceEvaluator(graph, opsets=dict(build.context.model.opset_imports))
        with np.errstate(all="ignore"):
            one, other = (
                evaluator.run(
                    None, feeds | {table.name or "": np.transpose(np.unravel_index(rows, shape)) for table in tables}
                )
                for rows in (more, fewer)
            )
    except Exception:  # the evaluator raises whatever numpy does, as when a number of rows is built in
        return False
    shared = np.unravel_index(fewer, shape)
    return all(
        np.allclose(np.asarray(a)[shared], np.asarray(b)[shared], rtol=1e-4, atol=0)
        for a, b in zip(one, other, strict=True)
    )


def _trial_input(value: ir.Value, random: np.random.Generator) -> Array:
    if (content := content_of(value)) is not None:
        return content
    if (tensor := stored_tensor(value)) is not None:
        return in_memory(tensor).numpy()
    if (dtype := dtype_of(value)) is None:
        raise Needless
    drawn = random.uniform(0.1, 1, sizes(value)) if dtype.is_floating_point() else random.integers(0, 2, sizes(value))
    return np.asarray(drawn).astype(dtype.numpy())


REWRITE = standard_rewrite("Indexing by a mask rewritten as Where", ["NonZero"], _build, oldest_opset=11)

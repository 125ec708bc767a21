"""An If whose condition follows from constants and fixed shapes."""

import numpy as np
import onnx_ir as ir

from workbench.transforms.builder import Builder
from workbench.transforms.fit.rewrite import Declined, Outputs, Rewrite, required
from workbench.transforms.surgery import inline_branch
from workbench.transforms.values import Array, reach, shape_of, small_constant


_UNKNOWABLE = {
    *("Constant", "If", "Loop", "Scan"),  # A Constant that gets this far is a large one.
    *("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
}


def _build(build: Builder, node: ir.Node) -> Outputs:
    condition = _evaluate(required(node, 0), build.workshop.model)
    inline_branch(build.workshop.model, node, bool(condition.item()), build.workshop.names)
    return None


def _evaluate(condition: ir.Value, model: ir.Model) -> Array:
    feeds: dict[str, Array] = {}

    def needs(value: ir.Value) -> list[ir.Value | None]:
        producer = value.producer()
        if (content := small_constant(value)) is not None:
            feeds[value.name or ""] = content
        elif producer is None or producer.domain or producer.op_type in _UNKNOWABLE:
            raise Declined(f"Its condition depends on {value.name}, which is not known before the model runs.")
        elif producer.op_type in ("Shape", "Size") and (shape := shape_of(required(producer, 0))) and shape.is_static():
            nodes.add(producer)
            feeds.setdefault(required(producer, 0).name or "", np.broadcast_to(np.float32(0), shape.numpy()))
        else:
            nodes.add(producer)
            return list(producer.inputs)
        return []

    nodes: set[ir.Node] = set()
    reach([condition], needs)
    if not nodes:
        return feeds[condition.name or ""]
    from onnx import GraphProto, ValueInfoProto
    from onnx.reference import ReferenceEvaluator  # slow to import, and rarely needed

    ordered = [ir.serde.serialize_node(node) for node in model.graph.all_nodes() if node in nodes]
    graph = GraphProto(node=ordered, output=[ValueInfoProto(name=condition.name)])
    return np.asarray(ReferenceEvaluator(graph, opsets=dict(model.opset_imports)).run(None, feeds)[0])


REWRITE = Rewrite("If replaced by the branch that it always takes", {("", "If")}, _build)

"""Shape inference. It reads no large weights.

ONNX's own pass stops at the first operator of another domain, and at most arithmetic on shapes.
Here that arithmetic is carried out, and ONNX is asked about one node at a time. Its pass over the whole graph runs
first where there is something that only it can follow: named dimensions, subgraphs, functions and sequences.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx
import onnx_ir as ir

from workbench.graph.model.signature import copy_types, fed_inputs
from workbench.graph.model.weights import weightless_proto
from workbench.graph.transforms.foreign_shapes import foreign_shapes
from workbench.graph.transforms.surgery import all_values, bodies_of, branch_of
from workbench.graph.transforms.values import Array, dtype_of, operand, plain_dims, rank_of, shape_of, small_constant

COMPARISONS = ("GreaterOrEqual", "LessOrEqual")
SHAPED_SINCE = 16
"""The first opset in which ONNX gives the comparisons a shape."""

_TAKES = "workbench.takes"
_CONTENT = "workbench.content"
_MOST_ELEMENTS = 1 << 16
_RANDOM = ("Bernoulli", "Dropout", "Multinomial", "Random")


class _Fact(NamedTuple):
    dtype: ir.DataType | None = None
    shape: ir.Shape | None = None
    content: Array | None = None

    def key(self) -> Hashable:
        return self.dtype, str(self.shape), None if self.content is None else self.content.tobytes()


def infer_shapes(model: ir.Model) -> None:
    """Record the types and shapes that follow from the inputs', and the branch that each If takes."""
    if _needs_whole_pass(model):
        _run_whole_pass(model)
    _Walk(model).through(model.graph)


def branch_taken(node: ir.Node) -> bool | None:
    taken: bool | None = node.meta.get(_TAKES)
    return taken


def content_of(value: ir.Value | None) -> Array | None:
    """A small constant's content, or what the last inference computed for the value."""
    if value is None:
        return None
    stored = small_constant(value)
    return value.meta.get(_CONTENT) if stored is None else stored


def drops_the_axis(split: ir.Node) -> bool:
    """Of a SplitToSequence. ONNX Runtime honours `keepdims` beside a scalar size too, as PyTorch's unbind needs."""
    size = operand(split, 1)
    return not split.attributes.get_int("keepdims", 1) and (size is None or rank_of(size) == 0)


def evaluate(node: ir.Node, opset: int, operands: Sequence[Array | None]) -> list[Array]:
    """The results of one of ONNX's own operators, or none if it cannot be computed here."""
    contents = {f"in{index}": each for index, each in enumerate(operands) if each is not None}
    return _evaluate(_anonymous(node), opset, contents)


def _needs_whole_pass(model: ir.Model) -> bool:
    is_open = any(value.shape is None or not value.shape.is_static() for value in fed_inputs(model.graph))
    return is_open or bool(model.functions) or any(map(_is_beyond_the_walk, model.graph))


def _is_beyond_the_walk(node: ir.Node) -> bool:
    holds_tensors = "Sequence" in node.op_type or "Optional" in node.op_type
    return holds_tensors or node.domain == "ai.onnx.ml" or bool(bodies_of(node))


def _run_whole_pass(model: ir.Model) -> None:
    # ONNX keeps computed sizes by name, so it mixes up branches that use the same names.
    names = [value.name for node in model.graph.all_nodes() for value in node.outputs if value.name]
    proto = weightless_proto(model)
    splits = (node for node in model.graph if node.op_type == "SplitToSequence")
    unbound = {node.outputs[0].name for node in splits if drops_the_axis(node)}
    for node in proto.graph.node:
        if not unbound.isdisjoint(node.output):
            del node.input[1:]  # beside a size, ONNX would keep the axis
    try:
        inferred = onnx.shape_inference.infer_shapes(proto, data_prop=len(names) == len(set(names)))
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return  # Runtimes accept models that ONNX does not, and the compiler reports real faults better.
    copy_types(inferred.graph, model.graph)


class _Walk:
    def __init__(self, model: ir.Model, contents: Mapping[ir.Value, Array | None] | None = None) -> None:
        self._model = model
        self._contents = dict(contents or {})
        self._cache: dict[Hashable, list[_Fact]] = {}  # Repeated layers are inferred once.

    def through(self, graph: ir.Graph) -> None:
        for node in graph:
            for value in node.outputs:
                value.meta.pop(_CONTENT, None)
            for value, fact in zip(node.outputs, self._facts(node), strict=False):
                if fact.dtype is not None and value.type is None:
                    value.dtype = fact.dtype
                if fact.shape is not None and value.type is not None:
                    value.shape = _merged(fact.shape, value.shape)
                if fact.content is not None:
                    self._contents[value] = value.meta[_CONTENT] = fact.content

    def _fact(self, value: ir.Value | None) -> _Fact:
        if value is None or not isinstance(value.type, ir.TensorType | None):
            return _Fact()
        if value not in self._contents:
            self._contents[value] = small_constant(value)
        return _Fact(dtype_of(value), shape_of(value), self._contents[value])

    def _facts(self, node: ir.Node) -> list[_Fact]:
        if bodies := bodies_of(node):
            return self._control_flow(node, bodies)
        if node.op_type == "Constant":
            return []
        if shapes := foreign_shapes(node):
            return [_Fact(*pair) for pair in shapes]
        inputs = [self._fact(value) for value in node.inputs]
        if node.domain or any(not fact.dtype for value, fact in zip(node.inputs, inputs, strict=True) if value):
            return []
        proto = _anonymous(node)
        key = proto.SerializeToString(), *(fact.key() for fact in inputs)
        if key not in self._cache:
            named = {f"in{index}": fact for index, fact in enumerate(inputs) if fact.dtype}
            self._cache[key] = self._infer_node(proto, named)
        return self._cache[key]

    def _control_flow(self, node: ir.Node, bodies: list[ir.Graph]) -> list[_Fact]:
        if node.op_type == "Loop":
            return self._carried(node, bodies[0])
        condition = self._fact(operand(node, 0)).content if node.op_type == "If" else None
        if condition is None or condition.size != 1:
            node.meta[_TAKES] = None
            for body in bodies:
                self.through(body)
            return []
        node.meta[_TAKES] = bool(condition.item())
        branch = branch_of(node, node.meta[_TAKES])
        self.through(branch)
        return [self._fact(value) for value in branch.outputs]

    def _carried(self, loop: ir.Node, body: ir.Graph) -> list[_Fact]:
        """A carried value keeps its first shape if a turn that starts from it gives it again. ONNX gives it none."""
        facts = [self._fact(value)._replace(content=None) for value in loop.inputs[2:]]
        while any(_sizes(fact) is not None for fact in facts):
            after = zip(facts, self._one_turn(body, facts), strict=False)
            steady = [fact if _sizes(fact) == sizes else _Fact() for fact, sizes in after]
            if list(map(_sizes, steady)) == list(map(_sizes, facts)):
                return [fact if _sizes(fact) is not None else _Fact() for fact in facts]
            facts = steady
        return []

    def _one_turn(self, body: ir.Graph, carried: Sequence[_Fact]) -> list[list[int] | None]:
        """The shapes need not hold in a later turn, so the body is left as it was."""
        before = [(value, value.type, value.shape) for value in all_values(body)]
        for value, fact in zip(body.inputs[2:], carried, strict=False):
            if _sizes(fact) is not None:
                value.type, value.shape = value.type or ir.TensorType(fact.dtype or ir.DataType.UNDEFINED), fact.shape
        _Walk(self._model, self._contents).through(body)
        sizes = [_sizes(_Fact(shape=shape_of(value))) for value in body.outputs[1:]]
        for value, kind, shape in before:
            value.type, value.shape = kind, shape
            value.meta.pop(_CONTENT, None)
        for node in body.all_nodes():
            node.meta.pop(_TAKES, None)
        return sizes

    def _infer_node(self, node: onnx.NodeProto, inputs: dict[str, _Fact]) -> list[_Fact]:
        opset = self._model.opset_imports.get("", 1)
        if node.op_type in COMPARISONS:
            opset = max(opset, SHAPED_SINCE)
        contents = {name: fact.content for name, fact in inputs.items() if fact.content is not None}
        try:
            types = onnx.shape_inference.infer_node_outputs(
                onnx.defs.get_schema(node.op_type, opset),
                node,
                {name: _type_proto(fact) for name, fact in inputs.items()},
                {name: onnx.numpy_helper.from_array(content) for name, content in contents.items()},
                opset_imports=[onnx.helper.make_opsetid("", opset)],
            )
        except (onnx.defs.SchemaError, onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
            return []  # Runtimes accept nodes that ONNX does not, and the compiler reports real faults better.
        facts = [_from_proto(types.get(name)) for name in node.output]
        measured = _sizes(inputs["in0"]) if node.op_type in ("Shape", "Size") else None
        if measured is not None:
            contents = {"in0": np.broadcast_to(np.float32(0), measured)}
        is_small = all(sizes is not None and math.prod(sizes) <= _MOST_ELEMENTS for sizes in map(_sizes, facts))
        if not is_small or len(contents) < len(inputs) or node.op_type.startswith(_RANDOM):
            return facts
        results = _evaluate(node, opset, contents)
        return [fact._replace(content=result) for fact, result in zip(facts, results, strict=False)] or facts


def _evaluate(node: onnx.NodeProto, opset: int, contents: dict[str, Array]) -> list[Array]:
    from onnx.reference import ReferenceEvaluator  # slow to import

    graph = onnx.GraphProto(node=[node], output=[onnx.ValueInfoProto(name=name) for name in node.output])
    try:
        with np.errstate(all="ignore"):
            return [np.asarray(result) for result in ReferenceEvaluator(graph, opsets={"": opset}).run(None, contents)]
    except Exception:  # It raises whatever numpy does. The content then stays unknown.
        return []


def _anonymous(node: ir.Node) -> onnx.NodeProto:
    return onnx.NodeProto(
        op_type=node.op_type,
        input=[f"in{index}" if value else "" for index, value in enumerate(node.inputs)],
        output=[f"out{index}" for index in range(len(node.outputs))],
        attribute=[ir.serde.serialize_attribute(attribute) for attribute in node.attributes.values()],
    )


def _type_proto(fact: _Fact) -> onnx.TypeProto:
    return onnx.helper.make_tensor_type_proto(int(fact.dtype or 0), plain_dims(fact.shape))


def _from_proto(proto: onnx.TypeProto | None) -> _Fact:
    if proto is None or not proto.tensor_type.elem_type:
        return _Fact()
    return _Fact(ir.DataType(proto.tensor_type.elem_type), ir.serde.deserialize_type_proto_for_shape(proto))


def _sizes(fact: _Fact) -> list[int] | None:
    sizes = [dim for dim in fact.shape or () if isinstance(dim, int) and dim >= 0]
    return sizes if fact.shape is not None and len(sizes) == len(fact.shape) else None


def _merged(found: ir.Shape, recorded: ir.Shape | None) -> ir.Shape:
    if recorded is None or len(recorded) != len(found):
        return ir.Shape(found)
    pairs = zip(found, recorded, strict=True)
    return ir.Shape([new if isinstance(new, int) or old == ir.SymbolicDim(None) else old for new, old in pairs])

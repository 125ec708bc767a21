"""Add nodes to a model, in its own opset. Rewrites and steps differ in where the nodes go and how they are named."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from numpy.typing import ArrayLike

from workbench.graph.transforms.origins import mark_origin
from workbench.graph.transforms.sink_constants import foldable_values
from workbench.graph.transforms.surgery import Names, bodies_of
from workbench.graph.transforms.values import Array, dtype_of, size_of

_BOUNDS_AS_INPUTS = 10
_COMPARISONS = ("Equal", "Greater", "Less")
_KEEP_THE_TYPE = (
    *("Concat", "Conv", "Expand", "Gather", "GatherElements", "MatMul", "Pad", "Reshape", "Slice", "Transpose"),
    *("Unsqueeze", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"),
)

Operand = ir.Value | Array | float | Sequence[float]


class Builder(ABC):
    def __init__(self, model: ir.Model) -> None:
        self.model = model

    @property
    def opset(self) -> int:
        return self.model.opset_imports.get("", 0)

    @abstractmethod
    def _make(self, key: Hashable, op_type: str, inputs: Sequence[ir.Value], attributes: dict[str, Any]) -> ir.Value:
        """Add a node and return its output. Nodes with equal keys compute the same value, and may be shared."""

    def op(self, op_type: str, *inputs: ir.Value, **attributes: Any) -> ir.Value:
        result = self._make((op_type, inputs, repr(attributes)), op_type, inputs, attributes)
        return _typed(result, dtype_of(inputs[0])) if op_type in _KEEP_THE_TYPE else result

    def apply(self, op_type: str, *operands: Operand) -> ir.Value:
        """An operator whose operands have one type. Numbers become constants of the type of the values beside them."""
        terms = operands[1:] if op_type == "Where" else operands
        dtype = next(filter(None, (dtype_of(term) for term in terms if isinstance(term, ir.Value))))
        result = self.op(op_type, *(x if isinstance(x, ir.Value) else self.constant(x, dtype) for x in operands))
        return _typed(result, ir.DataType.BOOL if op_type in _COMPARISONS else dtype)

    def along(self, op_type: str, value: ir.Value, *axes: int, **attributes: Any) -> ir.Value:
        """An operator whose `axes` is an attribute in old opsets and an input in new ones."""
        if "axes" in onnx.defs.get_schema(op_type, self.opset).attributes:
            return self.op(op_type, value, axes=list(axes), **attributes)
        return self.op(op_type, value, self.constant(axes), **attributes)

    def constant(self, content: ArrayLike, dtype: ir.DataType = ir.DataType.INT64) -> ir.Value:
        array = np.asarray(content).astype(dtype.numpy())
        return self._make((dtype, array.shape, array.tobytes()), "Constant", (), {"value": ir.Tensor(array, dtype)})

    def cast(self, value: ir.Value, dtype: ir.DataType) -> ir.Value:
        return value if value.dtype == dtype else _typed(self.op("Cast", value, to=int(dtype)), dtype)

    def reshape(self, value: ir.Value, *shape: int) -> ir.Value:
        """As in ONNX, 0 keeps the size that the axis has and -1 takes what is left."""
        return self.op("Reshape", value, self.constant(shape))

    def transpose(self, value: ir.Value, *order: int) -> ir.Value:
        return self.op("Transpose", value, perm=list(order))

    def unsqueeze(self, value: ir.Value, *axes: int) -> ir.Value:
        return self.along("Unsqueeze", value, *axes)

    def reduce(self, op_type: str, value: ir.Value, axes: Sequence[int], *, keep: bool = False) -> ir.Value:
        return self.along(op_type, value, *axes, keepdims=int(keep)) if axes else value

    def sum(self, value: ir.Value, axis: int) -> ir.Value:
        return self.reduce("ReduceSum", value, [axis])

    def last_axis_max(self, value: ir.Value) -> ir.Value:
        return self.reduce("ReduceMax", value, [-1], keep=True)

    def slice(self, value: ir.Value, axis: int, start: int, stop: int, step: int = 1) -> ir.Value:
        if self.opset < _BOUNDS_AS_INPUTS and step == 1:
            return self.op("Slice", value, starts=[start], ends=[stop], axes=[axis])
        return self.op("Slice", value, *(self.constant([number]) for number in (start, stop, axis, step)))

    def take(self, value: ir.Value, axis: int, indices: ArrayLike) -> ir.Value:
        """The elements at these positions of an axis: a Slice if they follow each other, or else a Gather."""
        places = np.asarray(indices).ravel()
        if (np.diff(places) == 1).all():
            return self.slice(value, axis, int(places[0]), int(places[-1]) + 1)
        return self.op("Gather", value, self.constant(places), axis=axis)

    def concat(self, parts: Sequence[ir.Value], axis: int) -> ir.Value:
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=axis)

    def add(self, first: ir.Value, *others: ir.Value | None) -> ir.Value:
        for other in others:
            if other is not None:
                first = self.op("Add", first, other)
        return first

    def positions(self, value: ir.Value, axis: int) -> ir.Value:
        """0, 1, 2, ... along an axis, as int32."""
        if (length := size_of(value, axis)) is not None:
            return self.constant(np.arange(length), ir.DataType.INT32)
        limit = self.op("Gather", self.op("Shape", value), self.constant(axis))
        return self.cast(self.op("Range", self.constant(0), limit, self.constant(1)), ir.DataType.INT32)


class RewriteContext:
    """What the builders of one model share: its names, and the nodes made so far, so that each is made once."""

    def __init__(self, model: ir.Model) -> None:
        self.model = model
        self.names = Names(model.graph)
        self.made: dict[Hashable, ir.Value] = {}

    @functools.cached_property
    def foldable(self) -> set[ir.Value]:
        """The values that the runtime computes ahead of the compile, once shapes are fixed."""
        return foldable_values(self.model)


class NodeBuilder(Builder):
    """Inserts nodes before `original`, named after it and with it as their origin."""

    def __init__(self, context: RewriteContext, original: ir.Node) -> None:
        super().__init__(context.model)
        self.context = context
        self._original = original

    def op_anew(self, op_type: str, **attributes: Any) -> ir.Value:
        """A node without inputs that is never shared, such as one that draws random numbers."""
        return self._make(object(), op_type, (), attributes)

    def copy(self, node: ir.Node, inputs: Sequence[ir.Value | None], **changed: Any) -> ir.Value:
        """The first output of a node like this one, on other inputs and with some attributes changed."""
        attributes = {**node.attributes, **changed}
        clone = ir.node(node.op_type, inputs, attributes, domain=node.domain, num_outputs=len(node.outputs))
        self._insert(clone)
        return _typed(clone.outputs[0], node.outputs[0].dtype)

    def inline(self, body: ir.Graph, inputs: Sequence[ir.Value]) -> list[ir.Value]:
        """Insert a copy of a graph's nodes, on these inputs. Returns its outputs."""
        clone = body.clone(allow_outer_scope_values=True)
        substitutes = dict(zip(clone.inputs, inputs, strict=True))
        for weight in clone.initializers.values():
            constant = ir.node("Constant", [], {"value": weight.const_value})
            self._insert(constant)
            substitutes[weight] = constant.outputs[0]
        nodes, results = list(clone), [substitutes.get(value, value) for value in clone.outputs]
        clone.outputs.clear()
        clone.remove(nodes)
        for old, new in substitutes.items():
            old.replace_all_uses_with(new)
        for node in nodes:
            self._insert(node)
        return results

    def _insert(self, node: ir.Node) -> None:
        graph, names = self._original.graph, self.context.names
        assert graph is not None
        bodies = bodies_of(node)
        parts = [node, *(part for body in bodies for part in body.all_nodes())]
        for part in parts:
            part.name = names.fresh(f"{self._original.name}/{part.op_type}")
            for value in part.outputs:
                if value.name != "":  # an empty name marks an optional output that is left out
                    value.name = names.fresh(f"{part.name}/output")
        for body in (inner for outer in bodies for inner in (outer, *outer.subgraphs())):
            for value in (*body.inputs, *body.initializers.values()):
                value.name = names.fresh(f"{node.name}/{value.name}")
        mark_origin(parts, self._original)
        graph.insert_before(self._original, node)

    def _make(self, key: Hashable, op_type: str, inputs: Sequence[ir.Value], attributes: dict[str, Any]) -> ir.Value:
        graph, made = self._original.graph, self.context.made
        if (graph, key) not in made:
            node = ir.node(op_type, inputs, attributes)
            self._insert(node)
            made[graph, key] = node.outputs[0]
        return made[graph, key]


def _typed(value: ir.Value, dtype: ir.DataType | None) -> ir.Value:
    if dtype is not None:
        value.dtype = dtype
    return value

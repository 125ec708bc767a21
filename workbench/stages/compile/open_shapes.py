"""Trace each shape that stays open, although the dimensions are fixed, back to the one place that opens it."""

from typing import NamedTuple

import onnx_ir as ir

from workbench.graph.steps.spec import Step
from workbench.graph.steps.syntax import format_spec
from workbench.records.request.remedy import Remedy

_SELECTING = ("NonZero", "Compress", "Unique")
_SIZED_BY_AN_INPUT = ("Range", "Reshape", "Expand", "Slice", "Resize", "ConstantOfShape", "Tile", "Pad")
_PICKING = ("Gather", "Slice")
_SIZE_ARITHMETIC = (
    *("Cast", "Identity", "Unsqueeze", "Squeeze", "Reshape", "Concat", "ConstantOfShape", "Expand", *_PICKING),
    *("Add", "Sub", "Mul", "Div", "Mod", "Floor", "Ceil", "Equal", "Where"),
)
_LONGEST_ARITHMETIC = 40
_MERGED_NODES = 3
_TRUE_LENGTH = "true_length"


class Opening(NamedTuple):
    """`size` is the tensor that holds the computed size, if there is one; `source` is what makes it."""

    source: str
    advice: str | Remedy
    size: ir.Value | None = None


class OpenShapes:
    def __init__(self, compiled: ir.Graph, sent: ir.Graph) -> None:
        """The compiled graph shows what is open. The sent one has the arithmetic that went into NPU partitions."""
        self.of_node: dict[ir.Node, Opening] = {}
        self._of_tensor: dict[str | None, Opening] = {}
        self._sent = {value.name: value for node in sent for value in node.outputs}
        self._sent |= {value.name: value for value in sent.inputs}
        self._surviving = {value.name for node in compiled for value in node.outputs}
        self._sizes: dict[ir.Value, Opening | None] = {}
        for node in compiled:
            if opening := self._opening_of(node):
                self.of_node[node] = opening
                self._of_tensor |= {value.name: opening for value in node.outputs if _is_open(value)}

    def _opening_of(self, node: ir.Node) -> Opening | None:
        inputs = [value for value in node.inputs if value is not None and not value.is_initializer()]
        if inherited := next((self._of_tensor[v.name] for v in inputs if v.name in self._of_tensor), None):
            return inherited
        if node.op_type in _SIZED_BY_AN_INPUT and _is_open(node.outputs[0]):
            sizes = node.inputs if node.op_type in ("Range", "ConstantOfShape") else node.inputs[1:]
            traced = (self._trace(self._sent.get(value.name), 0) for value in sizes if value is not None)
            if opening := next(filter(None, traced), None):
                return opening
        if not any(value.shape is not None and _is_open(value) for value in node.outputs):
            return None
        source = f"{node.op_type} node {node.name}"
        if node.op_type in _SELECTING:
            return Opening(
                source,
                "No dimension cures that. Indexing by a mask is rewritten only where the result is written back under "
                "the same mask. In the source model, compute on every element and choose with Where.",
            )
        return Opening(source, "No dimension cures that. Export what follows as a model of its own, with fixed sizes.")

    def _trace(self, size: ir.Value | None, depth: int) -> Opening | None:
        """None for a size that is known in advance."""
        if size is None or size.is_initializer() or depth > _LONGEST_ARITHMETIC:
            return None
        if size not in self._sizes:
            self._sizes[size] = self._trace_anew(size, depth)
        return self._sizes[size]

    def _trace_anew(self, size: ir.Value, depth: int) -> Opening | None:
        node = size.producer()
        if node is None:
            return Opening(f"the input {size.name}", _to_make_constant(size), size)
        if node.op_type in ("Shape", "Size"):
            return self._of_measured(node.inputs[0], _MERGED_NODES)
        if node.op_type not in (*_SIZE_ARITHMETIC, "Constant"):
            return _to_pin(node, size)
        found = next(filter(None, (self._trace(value, depth + 1) for value in node.inputs)), None)
        if found and found.size and node.op_type in _PICKING and not _is_one_number(found.size):
            return _to_pin(node, size)  # it picks the size out of data
        return found

    def _of_measured(self, value: ir.Value | None, reach: int) -> Opening | None:
        """The optimiser merges equal nodes, so a tensor that is gone is judged by those that it was made from."""
        if value is None:
            return None
        node = value.producer()
        if node is None or value.name in self._surviving or not reach:
            return self._of_tensor.get(value.name)
        return next(filter(None, (self._of_measured(each, reach - 1) for each in node.inputs)), None)


def _to_make_constant(size: ir.Value) -> Remedy:
    step = Step("pre", format_spec("drop", {"on": size.name or ""}))
    return Remedy("Fix the input…", "Make that input a constant.", open_step=step)


def _to_pin(node: ir.Node, size: ir.Value) -> Opening:
    advice = (
        f"Pin that size to the largest you need. The output is then padded, and a further one, {_TRUE_LENGTH}, says "
        "where to cut it. A layer that averages along that axis sees the padding, so compare the results."
    )
    step = Step("post", format_spec("pin", {"on": size.name or "", "length": _TRUE_LENGTH}))
    return Opening(f"{node.op_type} node {node.name}", Remedy("Pin the size…", advice, open_step=step), size)


def _is_one_number(value: ir.Value) -> bool:
    if value.shape is not None:
        return all(dim == 1 for dim in value.shape)
    node = value.producer()
    return node is not None and node.op_type.startswith(("Reduce", *_PICKING))


def _is_open(value: ir.Value) -> bool:
    return value.shape is None or not value.shape.is_static()

"""The part of a decoder that depends on the position alone: masks, position embeddings, biases, rotary angles."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from workbench.graph.kv_cache.fixed.growth import Growth
from workbench.graph.model.weights import in_memory
from workbench.graph.transforms.values import Array, producer_inputs, reach, stored_tensor

Seed = Callable[[int], Array]
"""A value's content at a position."""

MEASURING = ("Shape", "Size")
_RANDOM = ("Bernoulli", "Multinomial", "Random")


class Positional:
    """Sorts a graph's values. `known` ones need no token; the `varying` among them may change with the position."""

    def __init__(self, model: ir.Model, growth: Mapping[ir.Value, Growth], inputs: Mapping[ir.Value, Seed]) -> None:
        self.model = model
        self.seeds = dict(inputs)
        self.varying = set(inputs)
        self.known = {*inputs, *model.graph.initializers.values()}
        self.measured: dict[ir.Value, Growth] = {}
        for node in model.graph:
            operands = [value for value in node.inputs if value is not None]
            if node.op_type in MEASURING and operands[0] in growth and operands[0] not in self.varying:
                self.measured[node.outputs[0]] = growth[operands[0]]
                self.seeds[node.outputs[0]] = _measure(node, growth[operands[0]])
                self.known.update(node.outputs)
                if growth[operands[0]].axes:
                    self.varying.update(node.outputs)
            elif not node.domain and not node.op_type.startswith(_RANDOM) and self.known.issuperset(operands):
                self.known.update(node.outputs)
                if not self.varying.isdisjoint(operands):
                    self.varying.update(node.outputs)

    def computes(self, node: ir.Node) -> bool:
        return node.outputs[0] in self.known


class PositionalProgram:
    """Computes some positional values with ONNX's reference operators. What the layers repeat is computed once."""

    def __init__(self, positional: Positional, wanted: Sequence[ir.Value]) -> None:
        self._opsets = {"": positional.model.opset_imports[""]}
        self._names: dict[ir.Value, str] = {}
        self._first: dict[Hashable, list[str]] = {}
        self._seeds: dict[str, Seed] = {}
        self._constants: dict[str, Array] = {}
        self._steps: list[tuple[Callable[..., Any], list[str], list[str]]] = []

        def operands(value: ir.Value) -> Sequence[ir.Value | None]:
            return () if value in positional.seeds else producer_inputs(value)

        needed = set(reach(wanted, operands))
        for value in (*positional.model.graph.inputs, *positional.model.graph.initializers.values()):
            if value in needed:
                self._add_leaf(value, value, positional)
        for node in positional.model.graph:
            if not needed.isdisjoint(node.outputs):
                self._add_node(node, positional)
        self._wanted = [self._names[value] for value in wanted]

    def at(self, position: int) -> list[Array]:
        """The wanted values. Equal ones are the same object. Raises what numpy does, as for an index past a table."""
        values = self._constants | {name: seed(position) for name, seed in self._seeds.items()}
        with np.errstate(all="ignore"):
            for run, inputs, outputs in self._steps:
                values.update(zip(outputs, run(None, {name: values[name] for name in inputs}), strict=True))
        return [values[name] for name in self._wanted]

    def _name(self, key: Hashable, values: Sequence[ir.Value]) -> list[str] | None:
        """Name the values, and return the names unless an equal computation has them already."""
        is_new = key not in self._first
        names = self._first.setdefault(key, [f"v{len(self._first)}_{index}" for index in range(len(values))])
        self._names.update(zip(values, names, strict=True))
        return names if is_new else None

    def _add_leaf(self, key: Hashable, value: ir.Value, positional: Positional) -> None:
        if (names := self._name(key, [value])) is None:
            return
        if value in positional.varying:
            self._seeds[names[0]] = positional.seeds[value]
        elif (tensor := stored_tensor(value)) is not None:
            self._constants[names[0]] = in_memory(tensor).numpy()
        else:
            self._constants[names[0]] = positional.seeds[value](0)

    def _add_node(self, node: ir.Node, positional: Positional) -> None:
        from onnx.reference import ReferenceEvaluator  # slow to import

        result = node.outputs[0]
        if (tensor := stored_tensor(result)) is not None:
            self._add_leaf((tensor.dtype, tensor.shape.numpy(), in_memory(tensor).tobytes()), result, positional)
            return
        inputs = [self._names.get(value, "") if value else "" for value in node.inputs]
        attributes = [ir.serde.serialize_attribute(attribute) for attribute in node.attributes.values()]
        proto = onnx.NodeProto(op_type=node.op_type, input=inputs, attribute=attributes)
        if result in positional.measured:
            proto.ClearField("input")
            self._add_leaf((proto.SerializeToString(), positional.measured[result]), result, positional)
        elif names := self._name((proto.SerializeToString(), len(node.outputs)), node.outputs):
            proto.output.extend(names)
            graph = onnx.GraphProto(node=[proto], output=[onnx.ValueInfoProto(name=name) for name in names])
            run, inputs = ReferenceEvaluator(graph, opsets=self._opsets).run, list(filter(None, inputs))
            if result in positional.varying:
                self._steps.append((run, inputs, names))
            else:
                results: Any = run(None, {name: self._constants[name] for name in inputs})
                self._constants.update(zip(names, results, strict=True))


def _measure(node: ir.Node, growth: Growth) -> Seed:
    if node.op_type == "Size":
        return lambda position: np.array(np.prod(growth.at(position)), np.int64)
    part = slice(node.attributes.get_int("start"), node.attributes.get_int("end"))
    return lambda position: np.array(growth.at(position)[part], np.int64)

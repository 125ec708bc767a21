"""A probe is a few nodes of a graph, cut out and fed the CPU's own inputs. Many run side by side in one model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import onnx_ir as ir

from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.surgery import bodies_of
from workbench.graph.transforms.values import Array, shape_of, stored_tensor
from workbench.stages.verify.activations import Values
from workbench.stages.verify.inputs import numpy_type
from workbench.stages.verify.reference import is_random

_GELU_AFTER_ERF = 3
_NO_ARITHMETIC = ("Constant", "Identity", "Dropout", "QuantizeLinear", "DequantizeLinear")


@dataclass(frozen=True, eq=False)
class Probe:
    subject: ir.Node
    nodes: Sequence[ir.Node]
    """In the order in which they run."""
    shapes: Mapping[ir.Value, tuple[int, ...]] = field(default_factory=dict)
    """Smaller shapes that inputs are cut to."""

    @cached_property
    def inputs(self) -> list[ir.Value]:
        inside = set(self.nodes)
        return list(dict.fromkeys(v for node in self.nodes for v in node.inputs if v and v.producer() not in inside))

    @cached_property
    def exits(self) -> list[ir.Value]:
        inside, results = set(self.nodes), (value for node in self.nodes for value in node.outputs)
        used = (value for value in results if value.is_graph_output() or not inside.issuperset(value.consumers()))
        return [value for value in used if not _is_weight(value)]


def node_probes(values: Values, is_on_cpu: Callable[[ir.Node], bool]) -> list[Probe]:
    """One for each node that the NPU computes, with the neighbours that the compiler takes only together with it."""
    order = {node: index for index, node in enumerate(values.model.graph)}
    probes = []
    for node in order:
        if node.op_type not in _NO_ARITHMETIC and node.outputs[0] not in values.constants and not is_on_cpu(node):
            group = sorted(set(_with_quantization(_with_pattern(node))), key=order.__getitem__)
            probes += [Probe(node, group)] if all(map(can_probe, group)) else []
    return probes


def can_probe(node: ir.Node) -> bool:
    if bodies_of(node) or is_random(node) or kept(node):
        return False
    fed = [value for value in node.inputs if value and stored_tensor(value) is None]
    shapes = map(shape_of, fed)
    return all(map(numpy_type, fed)) and all(shape is not None and shape.is_static() for shape in shapes)


def joined(probes: Sequence[Probe]) -> Probe:
    inside = {node for probe in probes for node in probe.nodes}
    return Probe(probes[0].subject, [node for node in probes[0].subject.graph or () if node in inside])


def _with_pattern(node: ir.Node) -> list[ir.Node]:
    """A compiler may have Erf only as a part of Gelu."""
    group = [node]
    if node.op_type == "Erf":
        for _ in range(_GELU_AFTER_ERF):
            readers = group[-1].successors()
            group += readers if len(readers) == 1 and readers[0].op_type in ("Add", "Mul") else []
        group += [before for each in group for before in each.predecessors() if before.op_type in ("Div", "Mul")]
    return group


def _with_quantization(group: list[ir.Node]) -> list[ir.Node]:
    before = [each for node in group for each in node.predecessors() if each.op_type == "DequantizeLinear"]
    after = [each for node in group for each in node.successors() if each.op_type == "QuantizeLinear"]
    return [*before, *group, *after]


def _is_weight(value: ir.Value) -> bool:
    node = value.producer()
    return bool(node and all(each is None or stored_tensor(each) is not None for each in node.inputs))


@dataclass(frozen=True)
class ProbeModel:
    model: ir.Model
    feeds: dict[str, Array]
    outputs: dict[Probe, list[str]]
    """The names of each one's exits."""
    names: dict[str, ir.Value]
    """What each tensor stands for."""


def needed_values(probes: Iterable[Probe]) -> list[ir.Value]:
    return list(dict.fromkeys(value for probe in probes for value in probe.inputs if stored_tensor(value) is None))


def probe_model(probes: Sequence[Probe], values: Values, arrays: Mapping[ir.Value, Array]) -> ProbeModel:
    source = values.model
    graph = ir.Graph([], [], nodes=[], opset_imports=dict(source.opset_imports), name="probes")
    built = ProbeModel(
        ir.Model(graph, ir_version=max(source.ir_version, 4), functions=list(source.functions.values())), {}, {}, {}
    )
    for number, probe in enumerate(probes):
        copies: dict[ir.Value | None, ir.Value | None] = {None: None}
        for index, value in enumerate(probe.inputs):
            name, tensor = f"p{number}/in{index}", stored_tensor(value)
            if tensor is None:
                array = np.ascontiguousarray(arrays[value][tuple(map(slice, probe.shapes.get(value, ())))]).reshape(
                    probe.shapes.get(value, arrays[value].shape)
                )
                tensor = ir.tensor(array)
                built.feeds.update({} if value in values.constants else {name: array})
            copy = copies[value] = ir.val(name, tensor.dtype, tensor.shape.numpy())
            built.names[name] = value
            if name in built.feeds:
                graph.inputs.append(copy)
            else:  # as a Constant, since an initializer would rename the tensor that it shares with the source
                graph.append(ir.node("Constant", [], {"value": tensor}, outputs=[copy], name=f"{name}/constant"))
        for index, node in enumerate(probe.nodes):
            name = f"p{number}/n{index}"
            results = [
                ir.Value(name=each.name and f"{name}/{n}", type=each.type) for n, each in enumerate(node.outputs)
            ]
            inputs = [copies[value] for value in node.inputs]
            graph.append(
                ir.Node(node.domain, node.op_type, inputs, node.attributes.values(), outputs=results, name=name)
            )
            copies.update(zip(node.outputs, results, strict=True))
            built.names.update({copy.name: each for copy, each in zip(results, node.outputs, strict=True) if copy.name})
        exits = [twin for value in probe.exits if (twin := copies[value])]
        graph.outputs.extend(exits)
        built.outputs[probe] = [value.name or "" for value in exits]
    return built

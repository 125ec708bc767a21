"""Give ONNX Runtime's quantizer a model up to its last quantized node, and put the rest back afterwards.

So the cache holds the quantizer's work whatever steps follow.
"""

import re

import onnx_ir as ir

from workbench.graph.transforms.extract import extract
from workbench.graph.transforms.surgery import Names, all_values, remove_dead, take_contents
from workbench.stages.quantize.layers import Layers

_DERIVED = re.compile(r"_(scale|zero_point|quantized|QuantizeLinear|DequantizeLinear)")
"""The quantizer adds these to a tensor's name. It does not look whether the name is taken."""


class Trunk:
    def __init__(self, layers: Layers) -> None:
        self._whole, self.model = layers.model, layers.model.clone()
        self.model.metadata_props.clear()
        graph, quantized = self.model.graph, {node.name for node in (*layers.body, *layers.tables)}
        graph.outputs[:] = [value for node in graph if node.name in quantized for value in node.outputs]
        remove_dead(graph)
        self._made = {value.name for node in graph for value in node.outputs}
        read = {value.name for value in self._tail().inputs}
        graph.outputs[:] = [value for node in graph for value in node.outputs if value.name in read]
        self._ends = [value.name for value in (*graph.inputs, *graph.outputs)]
        self._renamed = _rename(graph)
        _show_readers(graph)

    def name_of(self, tensor: str) -> str:
        return self._renamed.get(tensor, tensor)

    def complete(self, quantized: ir.Model) -> None:
        """Give its quantized form the rest of the whole, with the whole's inputs and outputs."""
        graph, tail = quantized.graph, self._tail()
        ends = dict(zip(self._ends, (*graph.inputs, *graph.outputs), strict=True))
        names, wanted = Names(graph), {*ends, *(value.name for value in all_values(tail))}
        for value in [each for each in all_values(graph) if each.name in wanted]:
            value.name = names.fresh(value.name or "")
        for name, value in ends.items():
            value.name = name
        outputs = [ends.get(value.name, value) for value in tail.outputs]
        nodes, weights = take_contents(tail)
        for value in tail.inputs:
            value.replace_all_uses_with(ends[value.name])
        for weight in weights:
            graph.register_initializer(weight)
        graph.extend(nodes)
        graph.outputs[:] = outputs

    def _tail(self) -> ir.Graph:
        return extract(self._whole, list(self._whole.graph.outputs), lambda value: value.name in self._made).graph


def _rename(graph: ir.Graph) -> dict[str, str]:
    """Results go by their place, since a step renames the tensor that it reads."""
    values, names = {value: value.name or "" for value in all_values(graph)}, Names(graph)
    for index, value in enumerate(graph.outputs):
        value.name = names.fresh(f"result_{index}")
    taken = {value.name for value in values}
    for value in values:
        name = value.name or ""
        if any(name[: ending.start()] in taken for ending in _DERIVED.finditer(name)):
            value.name = names.fresh(f"{name}/own")
    return {name: value.name or "" for value, name in values.items()}


def _show_readers(graph: ir.Graph) -> None:
    """The quantizer cuts a tensor's range to that of a Relu or Clip if it sees no other reader.

    It sees neither an output nor a reader in a branch, so those get an idle one.
    """
    names = Names(graph)
    for node in [each for each in graph if each.op_type in ("Relu", "Clip")]:
        value = node.inputs[0]
        if value and (value.is_graph_output() or any(each.graph is not graph for each in value.consumers())):
            result = ir.Value(name=names.fresh(f"{value.name}/read"))
            graph.append(ir.node("Identity", [value], outputs=[result], name=names.fresh(f"{value.name}/reader")))

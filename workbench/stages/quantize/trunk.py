"""Give the quantizer a model without the steps after it, so that the cache holds its work whatever steps follow."""

import onnx_ir as ir

from workbench.graph.steps.tail import part_tail
from workbench.graph.transforms.extract import extract
from workbench.graph.transforms.surgery import Names, remove_dead
from workbench.stages.quantize.layers import Layers


class Trunk:
    """Its results are named by their place, since a step renames the tensor that it reads."""

    def __init__(self, layers: Layers) -> None:
        self._whole, self.model = layers.model, layers.model.clone()
        graph = self.model.graph
        results = {value.name: value for node in graph for value in node.outputs}
        graph.outputs[:] = [results[name] for name in _ends(layers) if name in results]
        remove_dead(graph)
        self.model.metadata_props.clear()
        names, self._renamed = Names(graph), dict[str, str]()
        for index, value in enumerate(graph.outputs):
            name, value.name = value.name or "", names.fresh(f"result_{index}")
            self._renamed[name] = value.name

    def name_of(self, tensor: str) -> str:
        return self._renamed.get(tensor, tensor)

    def complete(self, quantized: ir.Model) -> None:
        """Give its quantized form the steps and the outputs of the whole."""
        graph = quantized.graph
        for value, name in zip(graph.outputs, self._renamed, strict=True):
            value.name = name
        known = {value.name: value for value in (*graph.inputs, *graph.outputs)}
        tail = extract(self._whole, list(self._whole.graph.outputs), lambda value: value.name in known).graph
        outputs = [known.get(value.name, value) for value in tail.outputs]
        nodes, weights, names = list(tail), list(tail.initializers.values()), Names(graph)
        tail.outputs.clear()
        for value in tail.inputs:
            value.replace_all_uses_with(known[value.name])
        tail.initializers.clear()
        tail.remove(nodes)
        for weight in weights:
            weight.name = names.fresh(weight.name or "")  # both parts may read it
            graph.register_initializer(weight)
        graph.extend(nodes)
        graph.outputs[:] = outputs


def _ends(layers: Layers) -> list[str | None]:
    """A step with a product of its own is quantized with the rest."""
    parted = part_tail(layers.model)
    quantized = {node.name for node in (*layers.body, *layers.tables)}
    is_apart = parted and quantized.isdisjoint(node.name for node in parted.tail.graph)
    trunk = parted.trunk if parted and is_apart else layers.model
    return list(dict.fromkeys(value.name for value in trunk.graph.outputs))

"""Cut a decoder's body into chunks that compile one after another.

The cuts follow attention nodes. The NPU's partitions end there anyway, so chunking adds none between layers.
"""

from collections.abc import Sequence

import onnx_ir as ir

from workbench.graph.model.signature import fed_inputs
from workbench.graph.transforms.extract import extract
from workbench.graph.transforms.values import operator, width_of
from workbench.plans.chat.decoder import ATTENTION
from workbench.plans.chat.head import weights_of
from workbench.plans.chat.windowing import PAST_LENGTH, TOTAL_LENGTH
from workbench.targets.chat_layout import Weights


class Body:
    """A body of fixed length as a row of units: one up to each attention node, the rest, and each slice of the head."""

    def __init__(self, model: ir.Model, head: Sequence[str], length: int, hidden_size: int) -> None:
        self.model = model
        self._hidden_shape = (1, length, hidden_size)
        self._units = _number_units(model.graph, head)
        self.first_of_head = min((unit for node, unit in self._units.items() if node.name in head), default=None)

    def weights(self) -> list[Weights]:
        totals = [Weights()] * (max(self._units.values()) + 1)
        for node, unit in self._units.items():
            if operator(node) != ATTENTION:
                totals[unit] = totals[unit].plus(weights_of(node))
        return totals

    def cut(self, chunks: Sequence[range]) -> list[ir.Model]:
        chunk_of_unit = {unit: index for index, chunk in enumerate(chunks) for unit in chunk}
        homes = {value: chunk_of_unit[unit] for node, unit in self._units.items() for value in node.outputs}
        wanted = dict.fromkeys(self.model.graph.outputs)
        by_name = {value.name: value for value in homes}
        models: list[ir.Model] = []
        # From the last chunk back, since a chunk must give what the later ones take.
        for index in reversed(range(len(chunks))):
            outputs = [value for value in wanted if homes.get(value) == index]
            model = extract(self.model, outputs, lambda value: homes.get(value, index) < index)  # noqa: B023
            for fed in model.graph.inputs:
                if fed.name in by_name:
                    value = by_name[fed.name]
                    self._describe(value)
                    fed.type, fed.shape = value.type, value.shape
                    wanted[value] = None
            for value in (value for node in model.graph for value in node.outputs):
                if value.name and value.name not in by_name:  # a copy, whose name must not clash once chunks are joined
                    value.name = f"chunk_{index + 1}/{value.name}"
            models.insert(0, model)
        return models

    def _describe(self, value: ir.Value) -> None:
        """An input needs a type and a shape. Where the exporter recorded none, it is a hidden state."""
        floats = (each for each in self.model.graph.inputs if each.dtype and each.dtype.is_floating_point())
        value.type = value.type or next(floats).type
        if value.shape is None or not value.shape.is_static():
            value.shape = ir.Shape([*self._hidden_shape[:-1], width_of(value) or self._hidden_shape[-1]])


def _number_units(graph: ir.Graph, head: Sequence[str]) -> dict[ir.Node, int]:
    """Nodes that do not depend on the tokens are left out: each chunk gets its own copy of those that it needs."""
    ready_in = {value: 0 for value in fed_inputs(graph) if value.name not in (PAST_LENGTH, TOTAL_LENGTH)}
    units: dict[ir.Node, int] = {}
    for node in graph:
        sources = [ready_in[value] for value in node.inputs if value in ready_in]
        if sources and node.op_type not in ("Shape", "Size"):
            unit = max(sources)
            if node.name in head:
                unit += head.index(node.name) + 1
            units[node] = unit
            ready_in.update(dict.fromkeys(node.outputs, unit + 1 if operator(node) == ATTENTION else unit))
    for node in units:
        if node.op_type == "DequantizeLinear":  # it makes its reader an integer operator only within one graph
            units[node] = min((units[reader] for reader in node.successors() if reader in units), default=units[node])
    return units

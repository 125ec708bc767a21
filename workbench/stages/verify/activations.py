"""The tensors of a graph as the CPU computes them."""

import functools
from collections.abc import Collection

import onnx_ir as ir

from workbench.graph.transforms.sink_constants import constants_of
from workbench.graph.transforms.values import Array, is_used
from workbench.stages.context import Context
from workbench.stages.session import REFERENCE, Arrays, open_session, run_on_cpu, taken_by
from workbench.stages.verify.inputs import numpy_type


class Activations:
    """Those of one sample. The methods raise TaskFailed or WorkerDied."""

    def __init__(self, context: Context, model: ir.Model, feeds: Arrays) -> None:
        self._context, self.model, self.feeds = context, model, feeds
        self.constants = constants_of(model)

    @functools.cached_property
    def _peaks(self) -> dict[str, float]:
        computed = (value for node in self.model.graph for value in node.outputs if value not in self.constants)
        names = {value.name or "" for value in computed if is_used(value) and (not value.type or numpy_type(value))}
        with open_session(self._context, REFERENCE, self._exposing(names), brief=True, optimise=False) as session:
            return session.peaks(taken_by(self.model, self.feeds))

    def peak(self, value: ir.Value) -> float:
        """The largest magnitude of a float tensor of the main graph, attention masks aside. Else 0."""
        return self._peaks.get(value.name or "", 0)

    def largest_at(self, node: ir.Node) -> float:
        return max(self.peak(value) for value in (*node.inputs, *node.outputs) if value)

    def arrays(self, values: Collection[ir.Value]) -> dict[ir.Value, Array]:
        found = dict(self.feeds)
        if names := {value.name or "" for value in values} - found.keys():
            found |= run_on_cpu(self._context, self._exposing(names), self.feeds, names)
        return {value: found[value.name or ""] for value in values}

    def _exposing(self, names: Collection[str]) -> ir.Model:
        model = self._context.compute(self.model.clone)
        values = (value for node in model.graph for value in node.outputs)
        model.graph.outputs.extend([value for value in values if value.name in names and not value.is_graph_output()])
        return model

"""Run a fitted graph on the CPU in the device's number format. It shows faults of range and precision."""

import contextlib
from collections.abc import Collection, Iterator

import onnx_ir as ir

from workbench.graph.number_formats import NumberFormat
from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.rounding import IsOnCpu, Rounding, with_rounding
from workbench.graph.transforms.values import Array
from workbench.records.report.report import Placement
from workbench.stages.context import Context
from workbench.stages.parted_session import RunModel, open_parted
from workbench.stages.session import Arrays


class Simulation:
    def __init__(self, run: RunModel, rounding: Rounding) -> None:
        self._run, self._rounding = run, rounding

    def run(self, feeds: Arrays, outputs: Collection[str], exact: Collection[str] = ()) -> dict[str, Array]:
        """In a switchable one, the user's nodes in `exact` compute as on the CPU."""
        return self._run({**feeds, **self._rounding.switches(exact)}, outputs)


@contextlib.contextmanager
def open_simulation(
    context: Context,
    model: ir.Model,
    number_format: NumberFormat | None,
    is_on_cpu: IsOnCpu,
    *,
    switchable: bool = False,
    bias: float = 0,
) -> Iterator[Simulation]:
    """With no format, the graph runs as it is. Raises TaskFailed or WorkerDied."""
    rounding = Rounding(model, [])
    if number_format:
        rounding = context.compute(
            lambda: with_rounding(model, number_format, is_on_cpu, switchable=switchable, bias=bias)
        )
    with open_parted(context, rounding.model, brief=True, optimise=False) as run:
        yield Simulation(run, rounding)


def placed_on_cpu(placement: Placement) -> IsOnCpu:
    """Whether a node of the fitted graph runs on the CPU, by what the compiler did. One that it split counts as not."""
    fallbacks = {(each.node, each.op) for each in placement.fallbacks}
    return lambda node: bool(kept(node)) or (origin_of(node), node.op_type) in fallbacks

"""A graph under verification, with all that a check of it needs."""

import functools
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import onnx_ir as ir

from workbench.graph.transforms.rounding import IsOnCpu, npu_nodes
from workbench.records.report.report import OutputCheck
from workbench.records.request.verification import VerifyOptions
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.compile.unit import CompileUnit
from workbench.stages.context import Context
from workbench.stages.session import Arrays
from workbench.stages.verify.durations import run_seconds
from workbench.stages.verify.limits import tightened
from workbench.stages.verify.reference import Input, Reference
from workbench.stages.verify.simulation import Simulation, open_simulation
from workbench.worker.messages.providers import RunsOn


@dataclass(frozen=True)
class Subject:
    context: Context
    unit: CompileUnit
    """With its shapes inferred."""
    is_on_cpu: IsOnCpu
    runs_on: RunsOn | None
    reference: Reference
    limits: VerifyOptions

    @functools.cached_property
    def npu_nodes(self) -> list[ir.Node]:
        return npu_nodes(self.unit.model, self.is_on_cpu)

    def seconds(self, nodes: Iterable[ir.Node]) -> float:
        return run_seconds(self.unit.choice, self.runs_on, nodes)

    def judge(self, given: Input, actual: Arrays, share: float = 1) -> list[OutputCheck]:
        """`share` is how much of the limits the error may take."""
        return self.reference.judge(given.case, actual, self.limits if share == 1 else tightened(self.limits, share))

    def simulation(
        self, model: ir.Model | None = None, *, switchable: bool = False, bias: float = 0
    ) -> AbstractContextManager[Simulation]:
        """Of this graph, or of a repaired form of it."""
        model, number_format = model or self.unit.model, self.unit.choice.number_format
        return open_simulation(self.context, model, number_format, self.is_on_cpu, switchable=switchable, bias=bias)

    def words(self, message: str) -> str:
        """The runtime's error, which may quote a value that it was fed."""
        words = runtime_words(message)
        if self.reference.is_given:
            self.context.private.append(words)
        return words


def first_wrong(checks: Sequence[OutputCheck] | None) -> OutputCheck | None:
    return next((each for each in checks or () if each.problem), None)

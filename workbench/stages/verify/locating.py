"""Tell a fault from a sensitive model: blame a node only if it is wrong on the CPU's own inputs, or out of range."""

import onnx_ir as ir

from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.values import Array
from workbench.records.report.report import FormCounts, Placement
from workbench.records.request.verification import VerifyOptions
from workbench.samples.case import Case
from workbench.stages.compile.unit import CompileUnit
from workbench.stages.context import Context
from workbench.stages.session import run_on_cpu
from workbench.stages.verify import budget
from workbench.stages.verify.activations import Activations
from workbench.stages.verify.fault import Fault
from workbench.stages.verify.forms import check_forms
from workbench.stages.verify.half import in_half_precision, rounded
from workbench.stages.verify.passed_forms import PassedForms
from workbench.stages.verify.probes import node_probes
from workbench.stages.verify.probing import Prober
from workbench.stages.verify.ranges import out_of_range, range_faults
from workbench.stages.verify.reference import Reference
from workbench.stages.verify.regions import find_region


class Locator:
    """Looks into a unit's graph on one sample. The methods raise TaskFailed or WorkerDied if the CPU cannot run it."""

    def __init__(self, context: Context, unit: CompileUnit, placement: Placement | None, case: Case) -> None:
        self._context, self._unit, self._case = context, unit, case
        self._on_cpu = {(each.node, each.op) for each in placement.fallbacks} if placement else set()
        self._activations = Activations(context, unit.model, case.feeds)
        self._prober = Prober(context, unit, self._activations)
        self._probes = node_probes(self._activations, self._is_on_cpu)

    def out_of_range(self, reference: Reference, limits: VerifyOptions) -> tuple[list[Fault], bool]:
        """The regions that half precision cannot hold, and whether the outputs suffer from it on the CPU."""
        self._context.progress("verify", "scanning for overflow")
        tensors = out_of_range(self._activations, self._is_on_cpu)
        if not (faults := range_faults(self._prober, self._activations, tensors)):
            return [], False
        names = {value.name or "" for value in tensors}
        outputs = self.cpu_outputs(reference, in_half_precision(self._unit.model, names))
        held = {name: rounded(array) if name in names else array for name, array in outputs.items()}
        exact = Case(self._case.feeds, self.cpu_outputs(reference))
        return faults, any(check.problem for check in reference.judge(exact, held, limits))

    def cpu_outputs(self, reference: Reference, model: ir.Model | None = None) -> dict[str, Array]:
        return run_on_cpu(self._context, model or self._unit.model, self._case.feeds, reference.meanings)

    def wrong_forms(self, passed: PassedForms | None = None, *, failed: bool = False) -> tuple[list[Fault], FormCounts]:
        self._context.progress("verify", "running single nodes")
        return check_forms(self._prober, self._probes, budget.NODES_SECONDS, passed, compiler_failed=failed)

    def wrong_region(self, *, failed: bool = False) -> list[Fault]:
        self._context.progress("verify", "narrowing down")
        return list(filter(None, [find_region(self._prober, self._probes, failed=failed)]))

    def crashing(self) -> list[Fault]:
        """After the compiler or the result failed."""
        faults = [fault for fault in self.wrong_forms(failed=True)[0] if fault.kind == "crash"]
        is_quick = budget.whole_run_seconds(self._unit.model) < 4 * budget.OUTPUTS_SECONDS
        return faults or (self.wrong_region(failed=True) if is_quick else [])

    def _is_on_cpu(self, node: ir.Node) -> bool:
        return bool(kept(node)) or (origin_of(node), node.op_type) in self._on_cpu

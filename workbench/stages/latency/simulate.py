"""Have the compiler simulate a unit. It is a compile of its own."""

import shutil
from dataclasses import dataclass, replace

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.base.events import Stage
from workbench.graph.forms.lookups import lookup_costs
from workbench.graph.transforms.origins import origin_of
from workbench.records.report.latency import Estimate, Layer, in_sequence
from workbench.records.request.compiler import CompilerOptions
from workbench.stages.compile.compiling import compile_unit
from workbench.stages.compile.unit import CompileUnit
from workbench.stages.context import Context
from workbench.stages.latency.user_names import UserNames
from workbench.targets.simulation import SimulatedPartition
from workbench.worker.messages.compiling import PROFILE


@dataclass(frozen=True)
class Simulation:
    estimate: Estimate
    bytes: int
    """Of the model and its binary."""


def simulate(context: Context, unit: CompileUnit, stage: Stage = "verify") -> Simulation:
    """Raises WorkbenchError, with the reason, if there is no figure."""
    choice, options = unit.choice, unit.options
    simulator = choice.backend.simulator
    if not simulator:
        raise WorkbenchError(f"This machine has no {choice.target.label}, and its compiler gives no estimate.")
    if reason := simulator.why_not_here():
        raise WorkbenchError(reason)
    folder = context.new_folder()
    alone = replace(
        unit,
        choice=replace(choice, simulated=True),
        options=CompilerOptions(fit=options.fit, optimize=options.optimize, session_options=options.session_options),
        label=", ".join(filter(None, ["estimating the latency", unit.label])),
        group=replace(unit.group, shares_weights=False) if unit.group else None,
        place=None,
    )
    artifact = compile_unit(context, alone, folder, stage)
    placement, profile = artifact.placement, folder / PROFILE
    partitions = context.compute(lambda: simulator.read(profile)) if profile.exists() else []
    size = sum(file.stat().st_size for file in folder.iterdir() if not file.name.startswith(profile.stem))
    shutil.rmtree(folder, ignore_errors=True)
    if not partitions:
        raise WorkbenchError("The compiler simulated nothing." if placement.partitions else "Nothing runs on the NPU.")
    chip = "" if simulator.stand_in else artifact.chip or choice.target.label
    cpu_nodes = sum(each.kept_for != "lookup" for each in placement.fallbacks)
    left_out = Estimate(0, 0, 0, memory_bytes=0, spill_bytes=0, cpu_nodes=cpu_nodes, chip=chip)
    lookups = [_charged(node, ms) for node, ms in context.compute(lambda: lookup_costs(unit.model)).items()]
    names = context.compute(lambda: UserNames(artifact))
    return Simulation(in_sequence([left_out, *lookups, *(_estimate(each, names) for each in partitions)]), size)


def _charged(node: ir.Node, ms: float) -> Estimate:
    return Estimate(ms, ms, ms, memory_bytes=0, spill_bytes=0, layers=(Layer(origin_of(node), node.op_type, 1),))


def _estimate(part: SimulatedPartition, names: UserNames) -> Estimate:
    times = part.microseconds / 1000, part.low / 1000, part.high / 1000
    traffic, layers = (part.memory_bytes, part.spill_bytes), names.layers(part.shares)
    return Estimate(*times, not part.is_complete, "simulated", *traffic, part.uncosted, layers=layers)

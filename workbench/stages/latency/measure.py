"""Time a compiled model on the device, and the graph that it was made from on the CPU."""

import contextlib
from pathlib import Path

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.base.events import Stage
from workbench.records.report.latency import Estimate, Measured
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.compile.unit import Artifact
from workbench.stages.context import Context
from workbench.stages.session import REFERENCE, Arrays, Runner, open_session
from workbench.stages.verify.inputs import make_inputs
from workbench.worker.process import TaskFailed, WorkerDied


def measure(context: Context, artifact: Artifact, stage: Stage = "verify", *, beside_cpu: bool = True) -> Estimate:
    """Raises WorkbenchError if the result does not run."""
    unit = artifact.unit
    context.progress(stage, ", ".join(filter(None, ["measuring the latency", unit.label])))
    feeds = context.compute(lambda: make_inputs(unit.model, None)[0])
    assert artifact.runner
    try:
        device = time_model(context, artifact.runner, artifact.path, feeds)
    except (TaskFailed, WorkerDied) as error:
        raise WorkbenchError(f"The result does not run on generated inputs: {runtime_words(error.message)}") from error
    cpu = None
    if beside_cpu:
        with contextlib.suppress(TaskFailed, WorkerDied):  # the CPU lacks some operators in half precision
            cpu = time_model(context, REFERENCE, unit.model, feeds)
    return as_estimate(device, cpu)


def time_model(context: Context, runner: Runner, model: Path | ir.Model, feeds: Arrays) -> Measured:
    with open_session(context, runner, model, timed=True) as session:
        return session.time(feeds)


def as_estimate(device: Measured, cpu: Measured | None) -> Estimate:
    return Estimate(device.median_ms, device.fastest_ms, device.p95_ms, method="measured", device=device, cpu=cpu)

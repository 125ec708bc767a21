"""Time a compiled model on the device, and the graph that it was made from on the CPU."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from workbench.compiler.handover import hand_over
from workbench.compiler.refusals import runtime_words
from workbench.compiler.runner import REFERENCE, loading_options, save_arrays
from workbench.compiler.unit import Artifact
from workbench.context import Context
from workbench.errors import WorkbenchError
from workbench.events import Stage
from workbench.report.latency import Estimate, Measured
from workbench.targets.choice import TargetChoice
from workbench.verify.inputs import make_inputs
from workbench.worker.messages.sessions import ModelFile
from workbench.worker.messages.timing import TimeModel
from workbench.worker.process import TaskFailed, WorkerDied


def measure(context: Context, artifact: Artifact, stage: Stage = "verify", *, beside_cpu: bool = True) -> Estimate:
    """Raises WorkbenchError if the result does not run."""
    unit = artifact.unit
    context.progress(stage, ", ".join(filter(None, ["measuring the latency", unit.label])))
    inputs = save_arrays(context, context.compute(lambda: make_inputs(unit.model, None)[0]))
    try:
        device = time_model(context, unit.choice, unit.options.session_options, ModelFile(artifact.path), inputs)
    except (TaskFailed, WorkerDied) as error:
        raise WorkbenchError(f"The result does not run on generated inputs: {runtime_words(error.message)}") from error
    cpu = None
    if beside_cpu:
        with contextlib.suppress(TaskFailed, WorkerDied):  # the CPU lacks some operators in half precision
            cpu = time_model(context, REFERENCE.choice, {}, hand_over(context, unit.model), inputs)
    return as_estimate(device, cpu)


def time_model(
    context: Context,
    choice: TargetChoice,
    session_options: Mapping[str, str],
    model: ModelFile,
    inputs: dict[str, Path],
) -> Measured:
    """Raises TaskFailed or WorkerDied."""
    with context.worker(choice.setup.python, fresh=True) as worker:
        timings = worker.call(
            TimeModel(model, inputs, choice.provider(context.scratch), loading_options(session_options))
        )
    median, p95 = (round(each, 6) for each in np.percentile(timings.run_ms, [50, 95]).tolist())
    return Measured(timings.load_ms, median, p95, len(timings.run_ms), min(timings.run_ms))


def as_estimate(device: Measured, cpu: Measured | None) -> Estimate:
    return Estimate(device.median_ms, device.fastest_ms, device.p95_ms, method="measured", device=device, cpu=cpu)

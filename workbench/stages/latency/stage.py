"""The stage behind --estimate."""

import contextlib
import dataclasses
import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from msgspec.structs import replace

from workbench.base.errors import Cancelled, WorkbenchError
from workbench.base.events import Stage
from workbench.graph.model.summary import weight_bytes
from workbench.records.report.latency import Estimate, in_sequence
from workbench.stages.compile.compiling import compile_unit
from workbench.stages.compile.repairs import with_repairs
from workbench.stages.compile.unit import Artifact, CompileUnit
from workbench.stages.context import Context
from workbench.stages.latency.cures import cures_for
from workbench.stages.latency.measure import measure
from workbench.stages.latency.simulate import simulate
from workbench.stages.verify.memory import memory_free

_COMPILE_FACTOR = 16
"""Two compiles and a check take about this many times the weights' size."""


def find_latency(context: Context, runs: Mapping[str, Sequence[Artifact]]) -> Estimate | None:
    """`runs` holds the artifacts that each kind of run passes through, and the first kind leads.

    A missing figure gives a note, and does not fail the job.
    """
    found, total, numbers = [], sum(map(len, runs.values())), itertools.count()

    def counted(artifact: Artifact) -> Estimate:
        if total == 1:
            return _latency(context, artifact)
        done = next(numbers)
        with context.counting("verify", f"graph {done + 1} of {total}", (done, total)):
            return _latency(context, artifact)

    for label, artifacts in runs.items():
        try:
            found.append(replace(in_sequence(list(map(counted, artifacts))), label=label))
        except WorkbenchError as error:
            subject = f"latency for {label}" if label else "latency"
            context.note(f"There is no {subject}. {error.message}")
    return replace(found[0], others=tuple(found[1:])) if found else None


def time_unit(context: Context, unit: CompileUnit, stage: Stage) -> tuple[Estimate, int] | None:
    """The latency and size that a unit would have once compiled; None if neither a device nor a simulator is here."""
    choice = unit.choice
    try:
        pinned = with_repairs(unit.model, unit.options.pinned_repairs, choice.backend.repairs())
        unit = dataclasses.replace(unit, model=pinned)
        if context.survey(choice).runs_on not in ("device", "cpu"):
            found = simulate(context, unit, stage)
            return found.estimate, found.bytes
        folder = context.new_folder()
        artifact = compile_unit(context, unit, folder, stage)
        estimate = measure(context, artifact, stage, beside_cpu=False)
        return estimate, sum(each.stat().st_size for each in folder.iterdir())
    except WorkbenchError:
        return None


def _latency(context: Context, artifact: Artifact) -> Estimate:
    if artifact.runner and artifact.runner.kind != "emulator":
        return measure(context, artifact)
    return artifact.estimate or _simulated(context, artifact.unit)


def _simulated(context: Context, unit: CompileUnit) -> Estimate:
    found = simulate(context, unit).estimate
    if unit.group:  # a chunk of a chat package, which is not tuned
        return found
    return replace(found, cures=context.compute(lambda: cures_for(unit.model, found)))


@contextlib.contextmanager
def simulating_beside(context: Context, unit: CompileUnit) -> Iterator[Callable[[], Estimate | None]]:
    """Simulate the unit while the block compiles and checks it. Gives a function that waits for the figure.

    A device is timed alone, and so is a model too large for two compiles at once.
    """
    has_room = _COMPILE_FACTOR * weight_bytes(unit.model) < memory_free()
    if not (unit.choice.backend.simulator and has_room) or context.survey(unit.choice).runs_on in ("device", "cpu"):
        yield lambda: None
        return
    stop, copy = threading.Event(), dataclasses.replace(unit, model=context.compute(unit.model.clone))

    def attempt() -> Estimate | None:
        with contextlib.suppress(WorkbenchError, Cancelled):  # the later attempt gives the reason
            return _simulated(context.branch(stop), copy)
        return None

    def wait_for(future: Future[Estimate | None]) -> Estimate | None:
        context.step("Latency", "verify", only_if_next=True)
        context.progress("verify", ", ".join(filter(None, ["estimating the latency", unit.label])))
        return context.compute(future.result)

    with ThreadPoolExecutor(1, "estimate") as threads:
        try:
            yield partial(wait_for, threads.submit(attempt))
        finally:
            stop.set()

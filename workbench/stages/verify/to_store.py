"""Choose the samples that an output stores for `workbench check`."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from workbench.base.errors import Cancelled, FileError, WorkbenchError
from workbench.records.report.report import Verification
from workbench.records.request.request import Request
from workbench.records.request.verification import VerifyOptions
from workbench.samples.sample import Feeds, Sample
from workbench.stages.compile.unit import Artifact
from workbench.stages.context import Context
from workbench.stages.session import REFERENCE, open_session, taken_by
from workbench.stages.verify import durations
from workbench.stages.verify.detections import shows_object
from workbench.stages.verify.like_real import inputs_like
from workbench.stages.verify.memory import memory_free, memory_needed
from workbench.stages.verify.original import open_original
from workbench.stages.verify.reference import Input, Reference
from workbench.stages.verify.stored_samples import Stored
from workbench.stages.verify.subject import Subject

LimitsFor = Callable[[Reference], VerifyOptions]

_MOST_CASES = 4
_MOST_MEASURED = 64
_WORTH_A_WORKER_SECONDS = 1.0


def to_store(
    context: Context, artifact: Artifact, reference: Reference, limits_for: LimitsFor, request: Request
) -> list[Stored]:
    """The user's own data leaves this machine only if they say so."""
    if reference.random_node:
        return []
    # An output that differed here, and left the result partial, would fail every later check.
    differing = {each.name for each in (artifact.verification or Verification()).outputs if each.problem}
    meanings = {name: each for name, each in reference.meanings.items() if name not in differing}
    if not meanings:
        return []
    reference = replace(reference, meanings=meanings)
    if request.shipping.store_samples or not reference.is_given:
        count = _MOST_CASES if reference.is_given else 1
        chosen = replace(reference, inputs=_telling_first(reference)[:count])
        limits = limits_for(chosen)
        return [Stored(artifact.path.name, chosen.cases, meanings, limits, reference.is_given, reference.layout)]
    for is_smooth in (False, True):
        try:
            generated = _generated(context, reference, is_smooth)
            stored = Stored(
                artifact.path.name, generated.cases, meanings, limits_for(generated), False, reference.layout
            )
            if _holds(context, artifact, stored):
                return [stored]
        except FileError:
            raise
        except WorkbenchError:  # the model does not run on them, or gives NaN
            continue
    context.note(
        "No samples are stored for `workbench check`: on generated inputs the result is too far from the original, "
        "or the model does not run. Add --store-samples to store four of your own."
    )
    return []


@contextlib.contextmanager
def running_ahead(subject: Subject, artifact: Artifact, request: Request) -> Iterator[None]:
    """While the block checks the artifact, a second emulator runs the input that `to_store` will ask the cache for."""
    context, reference, runner, model = subject.context, subject.reference, artifact.runner, artifact.unit.model
    will_generate = reference.is_given and request.shipping.handoff and not request.shipping.store_samples
    is_slow = _WORTH_A_WORKER_SECONDS < subject.seconds(subject.npu_nodes) <= durations.MOST_SECONDS
    if not (will_generate and is_slow and runner and context.reuse.is_on) or 4 * memory_needed(model) > memory_free():
        yield
        return
    feeds = taken_by(model, context.compute(lambda: _generated_feeds(reference, 0, False)))
    stop = threading.Event()

    def run() -> None:
        # `to_store` meets any error again, and reports it.
        with (
            contextlib.suppress(WorkbenchError, Cancelled),
            open_session(context.branch(stop), runner, artifact.path, brief=True) as session,
        ):
            session.run(feeds, reference.meanings)

    with ThreadPoolExecutor(1, "ahead") as threads:
        running = threads.submit(run)
        try:
            yield
            context.compute(running.result)
        finally:
            stop.set()


def _generated_feeds(reference: Reference, seed: int, is_smooth: bool) -> Feeds:
    """From the outliers too: a step can change which those are, and the cache would then lack the answers."""
    real = [each.case.feeds for each in (reference.with_outliers or reference.inputs)[:_MOST_MEASURED]]
    return inputs_like(reference.original.edited, real, seed, is_smooth=is_smooth)


def _telling_first(reference: Reference) -> Sequence[Input]:
    """For a detector, the user's samples in which it finds something."""
    detector = reference.detector
    if not (detector and detector.has_evidence):
        return reference.inputs
    return sorted(reference.inputs, key=lambda each: not shows_object(detector.layout, each.case))


def _generated(context: Context, reference: Reference, is_smooth: bool) -> Reference:
    """Where the answer is only a label, a wrong model would often match one case."""
    first, inputs = reference.cases[0], []
    has_floats = any(first.expected[name].dtype.kind == "f" for name in reference.meanings)
    with open_original(context, reference.original, brief=True) as answers:
        for seed in range(1 if has_floats else _MOST_CASES):
            feeds = context.compute(partial(_generated_feeds, reference, seed, is_smooth))
            sample = Sample("generated", feeds)
            inputs.append(Input(answers.case(sample), sample, "likely"))
    generated = replace(reference, inputs=inputs, is_given=False)
    for case in generated.cases:
        if not all(np.isfinite(each).any() for each in case.expected.values() if each.dtype.kind == "f" and each.size):
            raise WorkbenchError("The original gives only NaN or infinity on generated inputs.")
    return generated


def _holds(context: Context, artifact: Artifact, stored: Stored) -> bool:
    """Whether the result passes. The CPU runs its graph in its place where verification could not run it whole."""
    runner, model, limits = artifact.runner, artifact.unit.model, stored.limits
    if runner and artifact.verification and artifact.verification.method == "outputs":
        opened = open_session(context, runner, artifact.path, brief=True)
    else:
        opened = open_session(context, REFERENCE, model, brief=True, optimise=False)
        # The NPU adds rounding of its own, which needs the other half.
        limits = msgspec.structs.replace(limits, min_cosine=(1 + limits.min_cosine) / 2, max_error=limits.max_error / 2)
    context.progress("verify", "running the samples to store")
    stored = replace(stored, limits=limits)
    with opened as session:
        for done, case in enumerate(stored.cases):
            context.progress("verify", "running the samples to store", count=(done, len(stored.cases)))
            actual = session.run(taken_by(model, case.feeds), stored.meanings)
            if any(check.problem for check in stored.judge(case, actual)):
                return False
    return True

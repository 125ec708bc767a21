"""An original and its result, both loaded, and fed alike."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.model.loading import load_model
from workbench.graph.model.signature import input_infos
from workbench.jobs.evaluation.runnable import Runnable
from workbench.plans.sources import source_of
from workbench.records.request.request import Request
from workbench.samples.sample import Feeds
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.context import Context
from workbench.stages.prepare import prepare
from workbench.stages.session import REFERENCE, Session, open_session
from workbench.stages.verify.inputs import numpy_type
from workbench.stages.verify.original import Original, original_of
from workbench.worker.process import TaskFailed, WorkerDied


@dataclass(frozen=True)
class Baseline:
    original: Original
    folder: Path | None

    @property
    def outputs(self) -> list[str]:
        return tensor_outputs(self.original.edited)


def tensor_outputs(model: ir.Model) -> list[str]:
    return [value.name or "" for value in model.graph.outputs if value.type is None or numpy_type(value) is not None]


def baseline_of(context: Context, request: Request) -> Baseline:
    def make() -> Baseline:
        source = source_of(request.source)
        return Baseline(original_of(prepare(source, request.edits, (), fixed_shapes=False)), source.folder)

    return context.compute(make)


class Pair:
    def __init__(self, baseline: Baseline, original: Session, result: Session | None, names: dict[str, str]) -> None:
        self._baseline, self._original, self._result, self._names = baseline, original, result, names

    def expected(self, feeds: Feeds) -> Feeds:
        with _explained("The original does not run on the samples"):
            return self._original.run({**feeds, **self._baseline.original.past}, self._baseline.outputs)

    def actual(self, feeds: Feeds) -> Feeds:
        """Under the original's names."""
        assert self._result
        with _explained("The result does not run on the samples"):
            found = self._result.run(feeds, self._names)
        return {self._names[name]: array for name, array in found.items()}


@contextlib.contextmanager
def open_pair(context: Context, baseline: Baseline, result: Runnable | None) -> Iterator[Pair]:
    names = matching_outputs(baseline, load_model(result.model)) if result else {}
    with contextlib.ExitStack() as stack:
        with _explained("The original does not load"):
            original = stack.enter_context(open_session(context, REFERENCE, baseline.original.model))
        with _explained("The result does not load"):
            session = stack.enter_context(open_session(context, result.runner, result.model)) if result else None
        yield Pair(baseline, original, session, names)


def run_alone(context: Context, result: Runnable, feeds: Feeds, outputs: Collection[str]) -> Feeds:
    with (
        _explained("The result does not run"),
        open_session(context, result.runner, result.model) as session,
    ):
        return session.run(feeds, outputs)


def matching_outputs(baseline: Baseline, compiled: ir.Model) -> dict[str, str]:
    """The original's name for each of the result's outputs. A reference from elsewhere may name them otherwise."""
    ours, theirs = ({info.name: info for info in input_infos(model)} for model in (compiled, baseline.original.edited))
    names = [value.name or "" for value in compiled.graph.outputs]
    if not ours.keys() <= theirs.keys() or (
        not set(baseline.outputs) <= set(names) and len(names) != len(baseline.outputs)
    ):
        raise WorkbenchError(
            f"The original takes {', '.join(theirs)} and gives {', '.join(baseline.outputs)}, "
            f"but the result takes {', '.join(ours)} and gives {', '.join(names)}.",
            "Name another form of the same model with --reference.",
        )
    if set(baseline.outputs) <= set(names):
        return {name: name for name in baseline.outputs}
    return dict(zip(names, baseline.outputs, strict=True))


@contextlib.contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except (TaskFailed, WorkerDied) as error:
        raise WorkbenchError(f"{what}: {runtime_words(error.message)}", "Check that they belong together.") from error

"""The original that an output is compared with, and the output under the original's names."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.model.loading import load_model
from workbench.graph.model.signature import input_infos
from workbench.jobs.evaluation.runnable import Runnable
from workbench.jobs.outputs import Output
from workbench.plans.sources import source_of
from workbench.records.request.request import Request
from workbench.samples.images import takes_images
from workbench.samples.interface import ModelInterface
from workbench.samples.labels import Labels
from workbench.samples.sample import Feeds
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.context import Context
from workbench.stages.prepare import prepare
from workbench.stages.session import open_session
from workbench.stages.verify.original import Original, original_of
from workbench.worker.process import TaskFailed, WorkerDied


@dataclass(frozen=True)
class Baseline:
    original: Original
    folder: Path | None

    @property
    def outputs(self) -> list[str]:
        return list(self.original.meanings)


def baseline_of(context: Context, request: Request, *, is_alone: bool = False) -> Baseline:
    """A picture model that `is_alone` takes no proposed sizes, so each photo gets the size that its processor gives."""

    def make() -> Baseline:
        source = source_of(request.source)
        keeps_open = is_alone and takes_images(ModelInterface(input_infos(source.open()), (), None))
        prepared = prepare(source, request.edits, (), fixed_shapes=False, propose=not keeps_open)
        return Baseline(original_of(prepared), source.folder)

    return context.compute(make)


@contextlib.contextmanager
def open_result(context: Context, baseline: Baseline, result: Runnable) -> Iterator[Callable[[Feeds], Feeds]]:
    """A function that runs the result, and gives its outputs under the original's names."""
    names = matching_outputs(baseline, load_model(result.model))

    def run(feeds: Feeds) -> Feeds:
        with explained("The result does not run on the samples"):
            found = session.run(feeds, names)
        return {names[name]: array for name, array in found.items()}

    with contextlib.ExitStack() as stack:
        with explained("The result does not load"):
            session = stack.enter_context(open_session(context, result.runner, result.model))
        yield run


def result_labels(context: Context, output: Output, interface: ModelInterface) -> Labels:
    """The output's own, which its programs read. With --no-handoff it has none, and takes the source's."""
    labels = Labels.of_output(output.folder) or interface.labels
    if labels.in_order() != interface.labels.in_order():
        context.note("The result is named by its own labels, which differ from the source's.")
    return labels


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
def explained(what: str) -> Iterator[None]:
    try:
        yield
    except (TaskFailed, WorkerDied) as error:
        raise WorkbenchError(f"{what}: {runtime_words(error.message)}", "Check that they belong together.") from error

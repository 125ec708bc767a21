"""The simulation of an existing output, for the samples that the emulator has no time for."""

import contextlib
import functools
from collections.abc import Callable, Iterator

from workbench.jobs.evaluation.pair import Baseline, explained, matching_outputs
from workbench.jobs.evaluation.runnable import source_request
from workbench.jobs.outputs import Output
from workbench.plans.model.one_shape import prepare_for
from workbench.plans.sources import source_of
from workbench.samples.sample import Feeds
from workbench.stages.compile.repairs import with_repairs
from workbench.stages.context import Context
from workbench.stages.verify.simulation import open_simulation, placed_on_cpu
from workbench.targets.choice import TargetChoice


def why_not_simulated(output: Output) -> str:
    """Empty if its graph can be made again from the source."""
    report = output.report
    if report.quantization and report.quantization.scheme != "float":
        return "an output does not keep its quantized graph"
    return "the source has changed or is gone" if report.changed_sources else ""


@contextlib.contextmanager
def open_simulated(
    context: Context, baseline: Baseline, output: Output, choice: TargetChoice
) -> Iterator[Callable[[Feeds], Feeds]]:
    """Like `open_result`. The graph is fitted and repaired as the job did it."""
    request, report = source_request(output, None), output.report
    fitted = prepare_for(context.branch(context.cancel), request, source_of(request.source), choice).model
    pins = request.compiler.pinned_repairs | {node: pin for each in report.repairs for node, pin in each.pins.items()}
    model = context.compute(functools.partial(with_repairs, fitted, pins, choice.backend.repairs()))
    names = matching_outputs(baseline, model)

    def run(feeds: Feeds) -> Feeds:
        with explained("The simulation does not run on the samples"):
            return {names[name]: array for name, array in simulation.run(feeds, names).items()}

    with contextlib.ExitStack() as stack:
        with explained("The simulation does not load"):
            is_on_cpu = placed_on_cpu(report.placement)
            simulation = stack.enter_context(open_simulation(context, model, choice.number_format, is_on_cpu))
        yield run

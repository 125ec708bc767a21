"""Choose the plan for a request, and put what it builds into a report."""

from collections.abc import Mapping

from msgspec.structs import replace

from workbench.base.errors import UsageError
from workbench.base.files import absolute
from workbench.genai.config.sections import DECODER
from workbench.graph.model.source import Source
from workbench.graph.transforms.origins import origin_of
from workbench.jobs.availability import WHOLE_MODEL, with_remembered
from workbench.plans.built import Built, Plan
from workbench.plans.chat.overview import overview
from workbench.plans.chips import ChipsPlan
from workbench.plans.model.plan import plan_model
from workbench.plans.package import plan_package
from workbench.plans.sources import source_of
from workbench.records.report.report import Report
from workbench.records.request.command import command_line
from workbench.records.request.obstacle import refuse
from workbench.records.request.request import OPTIONS, Request
from workbench.stages.compile.unit import graph_name
from workbench.stages.compile.weights import PlaceInitializer
from workbench.stages.context import Context
from workbench.targets.choice import TargetChoice
from workbench.targets.versions import highest


def make_plan(
    context: Context,
    request: Request,
    choices: Mapping[str, TargetChoice],
    source: Source | None = None,
    place: PlaceInitializer | None = None,
) -> Plan:
    """`source` and `place` are a Python caller's, which a request cannot hold."""
    if WHOLE_MODEL in choices and choices[WHOLE_MODEL].target.others:

        def plan_member(own: Request, choice: TargetChoice) -> Plan:
            return make_plan(context, own, {WHOLE_MODEL: choice}, source, place)

        return plan_package(request, choices[WHOLE_MODEL], plan_member)
    if WHOLE_MODEL in choices and not request.package.pipeline:
        return plan_model(context, request, source or source_of(request.source), choices[WHOLE_MODEL], place)
    if source:
        raise UsageError("A pipeline is made from an export's files, not from a model in memory.", "Give its path.")
    if DECODER in choices and choices[DECODER].target.others:
        from workbench.plans.chat.any_pc import plan_any_pc

        def plan_folder(own: Request, choice: TargetChoice) -> Plan:
            return _plan_generator(context, own, {DECODER: choice}, place)

        return plan_any_pc(request, choices[DECODER], plan_folder)
    chips = next((each.target.members for each in choices.values() if each.target.members), ())
    if not chips:
        return _plan_generator(context, request, choices, place)
    plans = {}
    for index, chip in enumerate(chips):
        own = {part: each.for_chips()[index] if each.target.members else each for part, each in choices.items()}
        plans[chip.id] = _plan_generator(context, request, own, place)
        request = request.replace(estimate=False)  # the first chip's stands for all
    return ChipsPlan(plans)


def require_folder(context: Context, request: Request) -> None:
    """Refuse a GenAI folder whose job cannot work."""
    from workbench.genai.config.checks.run import check_with
    from workbench.plans.chat.obstacles import checks_config, config_obstacles, folder_obstacles

    folder = context.compute(lambda: overview(absolute(request.source)))
    refuse(folder_obstacles(request, folder))
    if checks_config(request):
        config = folder.config.readable()
        with context.worker() as worker:
            findings = check_with(worker, config, folder.path)
        refuse(config_obstacles(request, folder.path, config, findings))


def with_plan(report: Report, plan: Plan, request: Request) -> Report:
    return _settled(replace(report, dims=plan.dims, edits=list(plan.changes)), request, plan.settled)


def _settled(report: Report, request: Request, options: Mapping[str, object]) -> Report:
    """With the options that a repeat of the job must be given."""
    if not (options and report.request):
        return report
    repeat = request.replace(overwrite=False, force=False, **options)
    return replace(report, command=command_line(with_remembered(repeat)), request=repeat.flat())


def with_built(report: Report, built: Built, request: Request) -> Report:
    if built.tuning:
        report = _settled(report, request, {"pinned_forms": request.tuning.pinned_forms | built.tuning.pins})
    artifacts = built.artifacts
    return replace(
        report,
        entry=built.entry,
        versions=report.versions | {name: version for each in artifacts for name, version in each.versions.items()},
        requires=highest(each.requires for each in artifacts),
        variants=list(built.variants),
        edits=list(built.changes),
        placement=built.placed.placement,
        parts=built.placed.parts,
        members=list(built.members),
        verification=built.verification or report.verification,
        repairs=built.repairs,
        quantization=built.quantization,
        tuning=built.tuning,
        estimate=built.estimate,
        usage_template=built.usage_template,
    )


def unknown_node_notes(request: Request, built: Built) -> list[str]:
    nodes = (node for each in built.artifacts for node in each.unit.model.graph.all_nodes())
    known = {name for node in nodes for name in (node.name, origin_of(node))}
    graphs = list(dict.fromkeys(graph_name(each.unit) for each in built.artifacts))
    used = {*graphs, *(built.tuning.pins if built.tuning else ())}
    return [
        f"--pin-forms {name} had no effect, since the graphs here are {', '.join(graphs)}."
        for name in request.tuning.pinned_forms
        if name not in used
    ] + [
        f"{OPTIONS[option].flag} {name} had no effect, since the graph that is compiled has no such node."
        for option in ("keep_on_cpu", "pinned_repairs")
        for name in request.get(option)
        if name not in known
    ]


def _plan_generator(
    context: Context, request: Request, choices: Mapping[str, TargetChoice], place: PlaceInitializer | None
) -> Plan:
    """The imports are local because they are slow, and most jobs do not need them."""
    if request.package.pipeline:
        from workbench.plans.seq2seq.plan import plan_pipeline

        return plan_pipeline(context, request, choices[WHOLE_MODEL], place)
    from workbench.plans.chat.plan import plan_folder
    from workbench.plans.chat.stateful.plan import plan_stateful

    if place:
        context.note("place_initializer had no effect, since the output is a GenAI package.")
    if DECODER in choices and choices[DECODER].backend.stateful_layout:
        return plan_stateful(context, request, choices)
    return plan_folder(context, request, choices)

"""One model package for any PC: builds made ahead, and a portable model for each vendor to compile itself.

Each member is fitted, quantized and checked by the plan for its own target. Only the first and the
CPU's can fail the job.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from msgspec import structs

from workbench.base.errors import FileError, WorkbenchError
from workbench.base.events import JobStep
from workbench.base.files import move
from workbench.graph.model.weight_store import WeightStore
from workbench.plans.built import Built, Plan
from workbench.plans.seq2seq.manifest import MANIFEST as PIPELINE_MANIFEST
from workbench.records.report.quantization import GuardMissed
from workbench.records.report.report import Compiled, Member, Verification
from workbench.records.request.request import Request
from workbench.stages.compile.compiling import compile_units
from workbench.stages.compile.fitted import save_fitted
from workbench.stages.compile.unit import Artifact
from workbench.stages.context import Context
from workbench.stages.handoff.manifest import PORTABLE_FOLDER
from workbench.stages.handoff.opening import loading_of
from workbench.stages.handoff.programs import package_usage
from workbench.stages.handoff.sidecars import SIDECARS
from workbench.stages.handoff.variants import Variants
from workbench.stages.quantize.stage import SchemeRefused
from workbench.targets.backend import Build, Target
from workbench.targets.choice import TargetChoice, options_for, remembered
from workbench.targets.registry import TARGETS
from workbench.targets.status import own_chip, read_status

PlanMember = Callable[[Request, TargetChoice], Plan]

_WEIGHTS = "weights.data"
_NEVER_THE_CPU = "session.disable_cpu_ep_fallback"


@dataclass(frozen=True)
class MembersPlan:
    """What a package for any PC has, whether of models or of GenAI folders. The first member stands for all."""

    request: Request
    target: Target
    chips: Sequence[TargetChoice]
    """Those that this machine can build for, oldest first."""
    first: Plan
    plan_member: PlanMember

    @property
    def dims(self) -> dict[str, int]:
        return self.first.dims

    @property
    def changes(self) -> Sequence[str]:
        return self.first.changes

    @property
    def settled(self) -> Mapping[str, object]:
        return self.first.settled


class PackagePlan(MembersPlan):
    @property
    def steps(self) -> list[JobStep]:
        return [*self.first.steps, *member_steps([*(each.target for each in self.chips[1:]), *self.target.others])]

    def build(self, context: Context, folder: Path) -> Built:
        first = self.first.build(context, folder)
        if not first.is_sound:
            return first
        variants = Variants(folder)
        members = self._build_ahead(context, first, variants)
        (folder / PORTABLE_FOLDER).mkdir()
        store = WeightStore(folder / PORTABLE_FOLDER / _WEIGHTS, context.check_cancelled)

        def add_portable(name: str, artifacts: Sequence[Artifact]) -> None:
            for unit in (each.unit for each in artifacts):
                file = f"{unit.component}.{name}.onnx"
                variants.add_fitted(
                    name, unit, folder / PORTABLE_FOLDER / file, save_fitted(context, store, unit, file)
                )

        add_portable(self.target.backend.genai_name or "", first.artifacts)
        pins = dict(first.tuning.pins) if first.tuning else {}
        for target in self.target.others:
            with member_step(context, target):
                member, built = self._try_member(context, target, first)
            require_cpu(member)
            members.append(member)
            if built:
                pins |= built.tuning.pins if built.tuning else {}
                if first.tuning and target.is_npu and not built.tuning:
                    context.note(f"The variant for the {target.label} is not tuned, since nothing here can time it.")
                add_portable(target.id, built.artifacts)
        variants.write()

        own_folder = self.chips[0].target.id
        if self.request.shipping.handoff and first.hand_off:
            loading = loading_of(first.artifacts, _build_of(first))
            first.hand_off(context, folder, structs.replace(loading, members=tuple(members)))
        return replace(
            first,
            variants=[
                structs.replace(each, entry=str(PurePosixPath(own_folder, each.entry))) if each.entry else each
                for each in first.variants
            ],
            entry="",
            usage_template=package_usage(list(variants.components)) if self.request.shipping.handoff else "",
            members=members,
            tuning=first.tuning and structs.replace(first.tuning, pins=pins),
        )

    def _build_ahead(self, context: Context, first: Built, variants: Variants) -> list[Member]:
        """The first chip's build moves into its folder. The others are compiled from its repaired graphs."""
        folder, (own, *others) = variants.folder, self.chips
        files = [path for path in folder.iterdir() if path.name not in (*SIDECARS, PIPELINE_MANIFEST)]
        (folder / own.target.id).mkdir()
        for path in files:
            move(path, folder / own.target.id / path.name)
        for artifact in first.artifacts:
            variants.add_build(artifact, folder / own.target.id / artifact.path.name, _build_of(first))
        members = [member_of(own, first, "ahead")]
        for chip in others:
            (folder / chip.target.id).mkdir()
            units = [replace(each.unit, choice=chip, label=chip.target.label) for each in first.artifacts]
            with member_step(context, chip.target):
                made = list(compile_units(context, units, folder / chip.target.id))
            for artifact in made:
                variants.add_build(artifact, artifact.path, _build_of(first))
            worst = max((each.placement for each in made), key=lambda each: (each.cpu_nodes, each.partitions))
            check = Verification(reason=f"The same graph was checked for the {own.target.label}.", one_chip=True)
            members.append(structs.replace(members[0], target=chip.target.id, placement=worst, verification=check))
        # The runtime's own API takes the builds above only on an NPU.
        if own.backend.emulator and not own.backend.emulator.refusal(_build_of(first)):
            for artifact in first.artifacts:
                variants.add_build(artifact, folder / own.target.id / artifact.path.name, for_emulator=True)
        return members

    def _try_member(self, context: Context, target: Target, first: Built) -> tuple[Member, Built | None]:
        choice = member_choice(context, self.request, self.target, target)
        return try_member(choice, "on_device", lambda: self._build_member(context, choice, first))

    def _build_member(self, context: Context, choice: TargetChoice, first: Built) -> Built:
        """In the first member's precision, where the vendor takes that and it passes the guard."""
        request = member_request(self.request, choice)
        if first.quantization and first.quantization.scheme != "float":
            quantized = request.replace(quantize=first.quantization.scheme)
            try:
                return self.plan_member(quantized, choice).build(context, context.new_folder())
            except (GuardMissed, SchemeRefused) as error:
                context.note(f"The {choice.target.label} gets the float model. {error.message}")
        return self.plan_member(request.replace(quantize=None), choice).build(context, context.new_folder())


def plan_package(request: Request, choice: TargetChoice, plan_member: PlanMember) -> PackagePlan:
    """On one of the chips, the compiler builds for that chip alone. The others then compile on the device."""
    own = own_chip(choice.backend)
    chips = [each for each in choice.for_chips() if own in (None, each.target)]
    return PackagePlan(request, choice.target, chips, plan_member(_of_member(request, chips[0]), chips[0]), plan_member)


def member_steps(targets: Iterable[Target]) -> list[JobStep]:
    """One for each member after the first, since its plan is made only when its turn comes."""
    return [JobStep("Build", each.label) for each in targets]


@contextlib.contextmanager
def member_step(context: Context, target: Target) -> Iterator[None]:
    with context.part(target.label):
        context.step("Build", "fit")
        yield


def member_choice(context: Context, request: Request, package: Target, target: Target) -> TargetChoice:
    """For one of the package's `others`. Its compile is deferred if this machine lacks the compiler."""
    context.progress("fit", target.label)
    options = options_for(target, [package, *package.others], request.compiler.options)
    choice = TargetChoice(target, options, remembered(target.id), in_package=True)
    return replace(choice, deferred=not read_status(choice, context.survey).ready)


def member_request(request: Request, choice: TargetChoice) -> Request:
    """For one of the package's `others`."""
    estimates = request.estimate and choice.places_nodes
    request = _of_member(request, choice).replace(estimate=estimates, require_full_npu=False)
    if choice.target.is_npu:
        return request
    options = {key: value for key, value in request.compiler.session_options.items() if key != _NEVER_THE_CPU}
    return request.replace(session_options=options)


def try_member(choice: TargetChoice, compiled: Compiled, build: Callable[[], Built]) -> tuple[Member, Built | None]:
    """With what it built, unless it is left out."""
    target = choice.target
    try:
        built = build()
    except FileError:
        raise
    except WorkbenchError as error:
        return left_out(target, error.message), None
    if built.objection:
        return left_out(target, f"{built.objection.message} {built.objection.advice}"), None
    if built.verification and built.verification.status == "failed":
        return left_out(target, f"Its numbers would be wrong. {built.verification.reason}"), None
    return member_of(choice, built, compiled), built


def require_cpu(member: Member) -> None:
    if member.left_out and not TARGETS[member.target].is_npu:
        raise WorkbenchError(f"The model does not run on the CPU, which every package needs. {member.left_out}")


def _of_member(request: Request, choice: TargetChoice) -> Request:
    return request.replace(target=choice.target.id, handoff=False)


def _build_of(built: Built) -> Build:
    return Build(shared_binary=any(each.unit.group for each in built.artifacts))


def member_of(choice: TargetChoice, built: Built, compiled: Compiled) -> Member:
    return Member(
        target=choice.target.id,
        compiled=compiled,
        placement=None if choice.deferred else built.placed.placement,
        verification=built.verification or Verification(),
        estimate=built.estimate,
        precision=built.quantization.scheme if built.quantization else "float",
        repairs=built.repairs,
    )


def left_out(target: Target, reason: str) -> Member:
    return Member(target=target.id, compiled="on_device", left_out=reason)

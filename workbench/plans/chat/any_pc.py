"""A chat package for any PC: a whole GenAI folder for each chip that can be served, and one for the CPU.

Only the first and the CPU's can fail the job.
"""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import structs

from workbench.base.events import JobStep, in_part
from workbench.base.files import absolute
from workbench.genai.config.storage import config_file, read_config
from workbench.plans.built import Built, Plan
from workbench.plans.chat.folder_index import Listed, write_index
from workbench.plans.chat.overview import packages_decoder
from workbench.plans.chat.stored_trials import store_trials
from workbench.plans.chat.usage import PackagedFolder, any_pc_texts, any_pc_usage, chat_facts
from workbench.plans.chips import within
from workbench.plans.package import (
    MembersPlan,
    PlanMember,
    left_out,
    member_choice,
    member_of,
    member_request,
    member_step,
    member_steps,
    require_cpu,
    try_member,
)
from workbench.records.report.report import Member, Verification
from workbench.records.request.request import Request
from workbench.stages.context import Context
from workbench.stages.handoff.folder import CHECK_PROMPTS, write_texts
from workbench.stages.handoff.opening import loading_of
from workbench.targets.backend import Build, Target
from workbench.targets.choice import TargetChoice
from workbench.targets.status import own_chip

_Outcome = tuple[Member, Built | None]


class AnyPcPlan(MembersPlan):
    @property
    def steps(self) -> list[JobStep]:
        own, *newer = (each.target for each in self.chips)
        return [*in_part(own.label, self.first.steps), *member_steps([*newer, *filter(_is_served, self.target.others)])]

    def build(self, context: Context, folder: Path) -> Built:
        own, *newer = self.chips
        with context.part(own.target.label):
            first = _build_in(context, self.first, folder / own.target.id)
        if not first.is_sound:
            return first
        ahead = [(member_of(own, first, "ahead"), first), *(self._chip(context, each, first, folder) for each in newer)]
        absent = [each for each in self.target.chips if each not in (choice.target for choice in self.chips)]
        unbuilt = [
            left_out(each, f"On a {own.target.label}, the compiler builds for no other chip.") for each in absent
        ]
        others = [self._other(context, each, folder) for each in self.target.others]
        members = [*(member for member, _ in ahead), *unbuilt, *(member for member, _ in others)]
        best_first = {member.target: built for member, built in (*ahead[::-1], *others) if built}
        for name in self._names() - best_first.keys():
            shutil.rmtree(folder / name, ignore_errors=True)
        packaged = [_packaged(folder / name, built, own.target) for name, built in best_first.items()]
        context.step("Publish", "publish")
        write_index(folder, [each.listed for each in packaged])
        if self.request.shipping.handoff:
            _share_trials(
                context,
                self.request,
                folder / own.target.id,
                {folder / name: built for name, built in best_first.items()},
            )
            write_texts(folder, any_pc_texts(self.request.name or "model", packaged, members))
        return replace(
            first,
            entry="",
            usage_template=any_pc_usage(packaged[0].chat) if self.request.shipping.handoff else first.usage_template,
            members=members,
        )

    def _names(self) -> set[str]:
        return {each.id for each in (*self.target.chips, *self.target.others)}

    def _chip(self, context: Context, choice: TargetChoice, first: Built, folder: Path) -> _Outcome:
        """The first chip's graphs again, with its repairs."""
        request, options = self.request, self.request.verification
        pins = {node: action for repair in first.repairs for node, action in repair.pins.items()}
        request = request.replace(
            target=choice.target.id,
            estimate=False,
            verify="none" if options.verify == "none" else "load",
            pinned_repairs=request.compiler.pinned_repairs | pins,
            **self.settled,
        )
        with member_step(context, choice.target):
            member, built = try_member(choice, "ahead", partial(self._build, context, request, choice, folder))
        if not built:
            return member, None
        check = Verification(
            reason=f"The same graphs were checked for the {self.chips[0].target.label}.", one_chip=True
        )
        return structs.replace(member, verification=check, repairs=first.repairs), built

    def _other(self, context: Context, target: Target, folder: Path) -> _Outcome:
        """It keeps the source's weights. The nodes that the user names are those of the first chip's graphs."""
        if not _is_served(target):
            return left_out(target, "The app cannot package a decoder for its provider."), None
        with member_step(context, target):
            choice = member_choice(context, self.request, self.target, target)
            request = member_request(self.request, choice).replace(
                handoff=self.request.shipping.handoff, quantize=None, keep_on_cpu=(), pinned_repairs={}
            )
            member, built = try_member(choice, "on_device", partial(self._build, context, request, choice, folder))
        require_cpu(member)
        if built and self.request.quantization.quantize:
            context.note(f"The folder for the {target.label} keeps the source's weights.")
        return member, built

    def _build(self, context: Context, request: Request, choice: TargetChoice, folder: Path) -> Built:
        return _build_in(context, self.plan_member(request, choice), folder / choice.target.id)


def plan_any_pc(request: Request, choice: TargetChoice, plan_member: PlanMember) -> AnyPcPlan:
    own, request = own_chip(choice.backend), request.replace(parts={})
    chips = [each for each in choice.for_chips() if own in (None, each.target)]
    first = plan_member(request.replace(target=chips[0].target.id), chips[0])
    return AnyPcPlan(request, choice.target, chips, first, plan_member)


def _is_served(target: Target) -> bool:
    return not target.is_npu or packages_decoder(target.id)


def _build_in(context: Context, plan: Plan, folder: Path) -> Built:
    folder.mkdir()
    return within(folder.name, plan.build(context, folder))


def _packaged(folder: Path, built: Built, emulated: Target) -> PackagedFolder:
    units = [each.unit for each in built.artifacts]
    choice = units[0].choice
    backend = choice.backend
    loading = loading_of(built.artifacts, Build(any(each.group and each.group.shares_weights for each in units)))
    refusal = loading.emulator_refusal
    if backend.emulator and choice.target != emulated:
        refusal = f"The emulator stands in for the {emulated.label}."
    listed = Listed(
        folder=folder.name,
        provider=backend.provider,
        device=loading.device_type,
        module=backend.module or "",
        library=backend.library,
        has_emulator=backend.emulator is not None,
        emulator_refusal=refusal,
    )
    return PackagedFolder(listed, loading, chat_facts(folder, read_config(config_file(folder))))


def _share_trials(context: Context, request: Request, first: Path, folders: Mapping[Path, Built]) -> None:
    """For `workbench check` in each folder that stored none. A quantized folder's answers suit only its like."""
    name = Path(CHECK_PROMPTS).parent
    for folder, built in folders.items():
        if not (first / CHECK_PROMPTS).is_file() or (folder / name).exists():
            continue
        if folders[first].quantization and not built.quantization:
            store_trials(context, absolute(request.source), read_config(config_file(first)), folder)
        else:
            shutil.copytree(first / name, folder / name)

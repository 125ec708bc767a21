"""Give a job its providers, or end it before the model is opened."""

import importlib.util
from dataclasses import replace

from workbench.base.errors import WorkbenchError
from workbench.records.request.request import Request
from workbench.records.request.unused import makes_package, older_sdk, part_targets
from workbench.stages.context import Context
from workbench.targets.backend import Target
from workbench.targets.choice import Setup, TargetChoice, check_options, options_for, remembered
from workbench.targets.environments import find_environment, sdk_environment
from workbench.targets.registry import TARGETS, find_target
from workbench.targets.status import TargetStatus, read_status

WHOLE_MODEL = ""


def target_choices(request: Request) -> dict[str, TargetChoice]:
    """By part of a GenAI folder, or one for `WHOLE_MODEL`. A setup that is named wins over a remembered one."""
    targets = part_targets(request) if makes_package(request) else {WHOLE_MODEL: find_target(request.target)}
    options = request.compiler
    named = Setup(options.python, options.provider_library)
    return {
        part: TargetChoice(
            target,
            options_for(target, [*targets.values(), *target.others], options.options),
            _default_setup(request, target) if named == Setup() else named,
        )
        for part, target in targets.items()
    }


def _default_setup(request: Request, target: Target) -> Setup:
    sdk = target.backend.sdk
    version = older_sdk(request, target)
    if not (sdk and version):
        return remembered(target.id)
    if python := find_environment(*sdk_environment(target, version)):
        return Setup(python)
    raise WorkbenchError(
        f"{sdk.title} {version} has not been downloaded.",
        f"Get it with: workbench targets download {target.id} --{sdk.name} {version}",
    )


def with_remembered(request: Request) -> Request:
    """The request with its setup spelt out, if all its parts have the same."""
    if any(older_sdk(request, target) for target in TARGETS.values()):  # it names the same compiler on any machine
        return request
    setup, *others = {choice.setup for choice in target_choices(request).values()}
    return request if others else request.replace(python=setup.python, provider_library=setup.library)


def survey_choices(context: Context, request: Request) -> tuple[dict[str, TargetChoice], list[TargetStatus]]:
    """The choices, with where each provider was found; and the status of each provider that had to be asked."""
    choices = target_choices(request)
    for choice in choices.values():
        context.note(*check_options(choice, request.compiler.session_options))
    statuses = []
    for part, choice in choices.items():
        if not is_bundled(choice):  # asking would hold up the opening of the model until the worker has started
            statuses.append(read_status(choice, context.survey))
            choices[part] = replace(choice, origin=statuses[-1].origin)
            if statuses[-1].ready and choice.device_kind != choice.backend.kind:
                kind = choice.device_kind
                context.note(f"With device_type={kind}, this result is for that device and says nothing about the NPU.")
    return choices, statuses


def is_bundled(choice: TargetChoice) -> bool:
    module = choice.backend.module
    if choice.setup != Setup() or not choice.backend.bundled:
        return False
    return not module or importlib.util.find_spec(module) is not None

"""Choose the GenAI folder of a package for any PC that this machine runs."""

import msgspec

from workbench.base.errors import WorkbenchError
from workbench.base.files import shown
from workbench.jobs.evaluation.runnable import find_runner
from workbench.jobs.outputs import Output
from workbench.plans.chat.folder_index import folders_to_try
from workbench.plans.chat.runnable import require_emulable
from workbench.records.report.stored_request import request_of
from workbench.stages.context import Context
from workbench.stages.package_variant import ChosenVariant
from workbench.targets.choice import options_for
from workbench.targets.registry import TARGETS, find_target


def chat_member(context: Context, output: Output) -> ChosenVariant:
    """Its name is its folder's. No model is loaded."""
    report, request = output.report, request_of(output.report)
    package = find_target(request.target)
    for folder in folders_to_try(output.folder):
        target = TARGETS[folder.name]
        options = options_for(target, [package.chips[0], *package.others, target], request.compiler.options)
        requires = report.requires if target.backend is package.backend else {}
        own = request.replace(target=target.id, options=options).flat()
        member = msgspec.structs.replace(report, target=target.id, request=own, requires=requires, versions={})
        try:
            runner, versions = find_runner(context, Output(folder, member))
            if runner.kind == "emulator":
                require_emulable(target.backend, folder)
        except WorkbenchError as error:
            context.note(f"The folder {folder.name} was passed over. {error.message}")
        else:
            return ChosenVariant(folder.name, runner, versions, {})
    raise WorkbenchError(f"No folder of {shown(output.folder)} runs on this machine.", "Copy the whole package again.")

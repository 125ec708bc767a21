"""Run an output's stored samples on this machine. It needs neither the source nor the network."""

import datetime
from functools import partial
from pathlib import Path

import msgspec

from workbench.base.errors import WorkbenchError
from workbench.base.files import shown
from workbench.base.shell import quote
from workbench.graph.model.finding import GENAI_CONFIG
from workbench.jobs.evaluation.chat_member import chat_member
from workbench.jobs.evaluation.runnable import chosen_model, find_runner, model_to_load, package_variant
from workbench.jobs.outputs import Output, add_to_report
from workbench.plans.chat.conversation import Conversation
from workbench.plans.chat.folder_index import holds_folders
from workbench.plans.chat.runnable import require_emulable
from workbench.plans.chat.stored_trials import replay_trials
from workbench.records.report.report import DeviceCheck, ModelCheck, OutputCheck
from workbench.records.report.stored_request import request_of
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.context import Context
from workbench.stages.handoff.folder import CHECK_INDEX, CHECK_PROMPTS
from workbench.stages.handoff.loading import EMULATOR_FOLDER
from workbench.stages.latency.measure import as_estimate, time_model
from workbench.stages.session import Runner, open_session
from workbench.stages.verify.compare import sort_key
from workbench.stages.verify.stored_samples import Stored, read_samples
from workbench.worker.process import TaskFailed, WorkerDied

_TIMED_PROMPT, _TIMED_TOKENS = "Describe a walk by the sea.", 32


def run_check(context: Context, output: Output) -> DeviceCheck:
    """The result also goes into the output's report. Raises WorkbenchError if this machine cannot try."""
    context.progress("open")
    choose = chat_member if holds_folders(output.folder) else package_variant
    chosen = choose(context, output) if output.report.members else None
    runner, versions = (chosen.runner, chosen.versions) if chosen else find_runner(context, output)
    chips = output.folder / runner.choice.target.id
    folder = chips if (chips / CHECK_INDEX).parent.is_dir() else output.folder
    models, reasons, notes, findings = [], [], list[str](), {}
    stored = [] if (folder / CHECK_PROMPTS).is_file() else read_samples(folder)
    checks = {}
    for each in stored:
        path = chosen_model(output, chosen, each.file) if chosen else _loadable(context, output, runner, each, notes)
        checks[each.file] = partial(_check, context, runner, path, each)
    if not checks:
        checks = {GENAI_CONFIG: partial(_check_package, context, runner, output, folder, notes)}
    for file, run in checks.items():
        try:
            checked = run()
        except (TaskFailed, WorkerDied) as error:
            reasons.append(f"{file} does not load and run: {runtime_words(error.message)}")
            continue
        models.append(checked)
        reasons += [f"In {file}, the output {each.name} {each.problem}." for each in checked.outputs if each.problem]
    if runner.kind == "emulator":
        notes.append("Nothing was timed: the emulator's speed says nothing of a device's.")
    found = DeviceCheck(
        datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        "failed" if reasons else "passed",
        runner.kind,
        "given" if any(each.is_given for each in stored) else "generated",
        versions,
        models,
        next(iter(reasons), None),
        list(dict.fromkeys([*context.notes, *notes])),
        chosen.name if chosen else "",
    )
    is_described = not chosen or chosen.name == output.report.members[0].target
    if models and models[0].timing and is_described and not output.report.generates_text:
        findings["estimate"] = as_estimate(models[0].timing, None)
    not_stored = []
    try:
        add_to_report(output, device_check=found, **findings)
    except WorkbenchError as error:
        not_stored.append(f"The result was not stored. {error.message}")
    if output.report.changed_sources:
        not_stored.append("The source has changed since it was compiled. This check is against the earlier one.")
    return msgspec.structs.replace(found, notes=[*found.notes, *not_stored])


def _loadable(context: Context, output: Output, runner: Runner, stored: Stored, notes: list[str]) -> Path:
    path = model_to_load(context, output, runner, stored.file)
    if path is None:
        raise WorkbenchError(
            "This machine has only the emulator, which loads neither shared weights nor a file for two chips.",
            f"Run this on the device, or use: workbench evaluate {quote(shown(output.folder))} --samples PATH",
        )
    if path.parent.name == EMULATOR_FOLDER:
        notes.append("A build for one chip ran in the model's place.")
    return path


def _check_package(context: Context, runner: Runner, output: Output, folder: Path, notes: list[str]) -> ModelCheck:
    if runner.kind == "emulator":
        require_emulable(runner.choice.backend, folder)
    count, outputs = replay_trials(context, folder, request_of(output.report).verification)
    if runner.kind != "emulator":
        with Conversation(folder) as conversation:
            reply = conversation.ask(_TIMED_PROMPT, max_tokens=_TIMED_TOKENS, cancel=context.cancel)
        notes.append(f"A reply: {reply.summary}.")
    return ModelCheck(GENAI_CONFIG, count, outputs)


def _check(context: Context, runner: Runner, path: Path, stored: Stored) -> ModelCheck:
    context.progress("verify", f"loading {stored.file}")
    judged, total = list[list[OutputCheck]](), len(stored.cases)
    with open_session(context, runner, path) as session:
        for done, case in enumerate(stored.cases):
            context.progress("verify", f"running {stored.file}, sample {done + 1} of {total}", count=(done, total))
            judged.append(stored.judge(case, session.run(case.feeds, stored.meanings)))
    timing = None
    if runner.kind != "emulator":
        context.progress("verify", f"timing {stored.file}")
        timing = time_model(context, runner, path, stored.cases[0].feeds)
    return ModelCheck(stored.file, len(judged), min(judged, key=lambda checks: min(map(sort_key, checks))), timing)

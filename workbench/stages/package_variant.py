"""Choose the variant of a package for any PC that this machine runs, as the package's loaders do."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.base.files import shown
from workbench.records.request.compiler import CompilerOptions
from workbench.stages.context import Context
from workbench.stages.handoff.manifest import ForLoader, Manifest, checksum, read_manifest
from workbench.stages.session import Runner, open_session, runner_for
from workbench.targets.choice import TargetChoice, options_for, remembered
from workbench.targets.registry import TARGETS
from workbench.targets.status import own_chip
from workbench.worker.messages.providers import Survey
from workbench.worker.process import TaskFailed, WorkerDied

_PREFERENCE = ("device", "emulator", "cpu")


@dataclass(frozen=True)
class ChosenVariant:
    name: str
    runner: Runner
    versions: dict[str, str]
    models: Mapping[str, Path]
    """By the file name of the component's first build, as reports and stored samples name it."""


def choose_variant(context: Context, folder: Path, options: CompilerOptions) -> ChosenVariant:
    """The manifest only names files here. The providers and their options are the app's own."""
    manifest = read_manifest(folder)
    damaged = context.compute(lambda: _damaged(folder, manifest))
    context.note(
        *(f"{file} is missing or damaged, so no PC takes the variant {name}." for name, file in damaged.items())
    )
    candidates = [
        each for each in _candidates(context, manifest, options) if each[2].runs_on and each[0] not in damaged
    ]
    for name, choice, found in sorted(candidates, key=lambda each: _PREFERENCE.index(str(each[2].runs_on))):
        assert found.runs_on
        runner = runner_for(found.runs_on, choice, options.session_options)
        chosen = ChosenVariant(name, runner, found.versions, _models(folder, manifest, name))
        if _loads(context, chosen, is_ahead=_variants(manifest)[name].compiled == "ahead"):
            return chosen
        context.note(f"The variant {name} does not load here, so it was passed over.")
    raise WorkbenchError(f"No variant of {shown(folder)} loads on this machine.", "Copy the whole package again.")


def _damaged(folder: Path, manifest: Manifest) -> dict[str, str]:
    """One such file for each variant that has any."""
    checksum_of = functools.cache(lambda file: checksum(folder / file) if (folder / file).is_file() else "")
    return {
        name: file
        for name, variant in manifest.all_variants()
        for file, expected in variant.checksums(name).items()
        if checksum_of(file) != expected and variant.additional_metadata.emulator != "only"
    }


def _variants(manifest: Manifest) -> dict[str, ForLoader]:
    """Those that every component has."""
    first, *others = (each.variants for each in manifest.components.values())
    return {name: each.additional_metadata for name, each in first.items() if all(name in other for other in others)}


def _candidates(
    context: Context, manifest: Manifest, options: CompilerOptions
) -> Iterator[tuple[str, TargetChoice, Survey]]:
    variants = {
        name: each for name, each in _variants(manifest).items() if each.target in TARGETS and each.emulator != "only"
    }
    targets = [TARGETS[each.target] for each in variants.values()]
    for (name, variant), target in zip(variants.items(), targets, strict=True):
        own = own_chip(target.backend)
        if own and own != target and variant.compiled == "ahead":
            continue
        target = own or target
        choice = TargetChoice(target, options_for(target, [target, *targets], options.options), remembered(target.id))
        found = context.survey(choice)
        if found.runs_on != "emulator" or variant.emulator != "never":
            yield name, choice, found


def _models(folder: Path, manifest: Manifest, name: str) -> dict[str, Path]:
    return {
        next(iter(each.variants.values())).executor_info.ort.model_file: folder / each.variants[name].path(name)
        for each in manifest.components.values()
    }


def _loads(context: Context, chosen: ChosenVariant, *, is_ahead: bool) -> bool:
    """A portable model is not tried, since that would compile it twice."""
    try:
        for path in chosen.models.values() if is_ahead else ():
            with open_session(context, chosen.runner, path, brief=True):
                pass
    except (TaskFailed, WorkerDied):
        return False
    return True

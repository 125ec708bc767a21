"""Put the fitted model beside its build, for a device to compile where the build does not load."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from workbench.graph.model.weight_store import WeightStore
from workbench.stages.compile.compiling import with_constants_sunk, with_hidden_nodes
from workbench.stages.compile.unit import Artifact, CompileUnit
from workbench.stages.context import Context
from workbench.stages.handoff.loading import FITTED_WEIGHTS, fitted_name
from workbench.stages.session import Runner, open_session
from workbench.targets.choice import TargetChoice
from workbench.targets.registry import TARGETS
from workbench.worker.messages.providers import Survey
from workbench.worker.process import TaskFailed, WorkerDied


def write_fitted(context: Context, artifacts: Sequence[Artifact], folder: Path) -> dict[str, str]:
    """For the back ends that ship it. Returns each one's digest, by the name of its build."""
    store = WeightStore(folder / FITTED_WEIGHTS, context.check_cancelled)
    units = (each.unit for each in artifacts if each.unit.choice.backend.ships_fitted)
    return {unit.filename: save_fitted(context, store, unit, fitted_name(unit.filename)) for unit in units}


def save_fitted(context: Context, store: WeightStore, unit: CompileUnit, name: str) -> str:
    """With its rewrites and repairs, and with its nodes for the CPU hidden from the provider. Returns its digest."""
    return store.save(context.compute(lambda: with_constants_sunk(with_hidden_nodes(unit) or unit.model)), name)


def survey_to_run(context: Context, choice: TargetChoice) -> tuple[TargetChoice, Survey]:
    """An NPU of another generation will do, since it can compile the fitted model."""
    found = context.survey(choice)
    if found.runs_on or not (choice.target.generation_of and choice.backend.ships_fitted):
        return choice, found
    choice = replace(choice, target=TARGETS[choice.target.generation_of])
    return choice, context.survey(choice)


def build_or_fitted(context: Context, runner: Runner, build: Path) -> Path:
    """The file that the sample programs would open on this machine."""
    fitted = build.with_name(fitted_name(build.name))
    if not fitted.is_file():
        return build
    try:
        with open_session(context, runner, build, brief=True):
            return build
    except (TaskFailed, WorkerDied):
        context.note(
            "The build that was made ahead does not load here, so the fitted model is compiled on this device."
        )
        return fitted

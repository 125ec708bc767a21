"""Load, run and time a model: on the device, in the emulator or on the CPU."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.context import Context
from workbench.targets.choice import TargetChoice
from workbench.targets.registry import TARGETS
from workbench.worker.messages.providers import RunsOn
from workbench.worker.messages.sessions import EXACT, LoadModel, ModelFile, RunModel, Times

Array = NDArray[Any]

_COMPILING = ("ep.context_", "ep.share_ep_contexts", "ep.stop_share_ep_contexts")


@dataclass(frozen=True)
class Runner:
    """Each use is a new process, which has never seen the model's source. They raise TaskFailed or WorkerDied."""

    kind: RunsOn
    choice: TargetChoice
    entries: Mapping[str, str] = field(default_factory=dict)
    """Session options."""

    def load(self, context: Context, model: ModelFile) -> None:
        with context.worker(self.choice.setup.python, fresh=True) as worker:
            worker.call(LoadModel(model, self.choice.provider(context.scratch), dict(self.entries)))

    def run(
        self, context: Context, model: ModelFile, inputs: dict[str, Path], outputs: Collection[str], *, timed: bool
    ) -> tuple[dict[str, Path], Times]:
        """Tensors come and go as .npy files."""
        files, provider = array_files(context, outputs), self.choice.provider(context.scratch)
        with context.worker(self.choice.setup.python, fresh=True) as worker:
            return files, worker.call(RunModel(model, inputs, files, provider, timed, dict(self.entries)))


def runner_for(kind: RunsOn, choice: TargetChoice, session_options: Mapping[str, str]) -> Runner:
    return Runner(kind, choice, loading_options(session_options) | ({} if choice.target.is_npu else EXACT))


def loading_options(session_options: Mapping[str, str]) -> dict[str, str]:
    """Those of a job's session options that a session of its output takes too."""
    return {key: value for key, value in session_options.items() if not key.startswith(_COMPILING)}


REFERENCE = Runner("cpu", TargetChoice(TARGETS["cpu"]), EXACT)


def array_files(context: Context, names: Collection[str]) -> dict[str, Path]:
    folder = context.new_folder()
    return {name: folder / f"{index}.npy" for index, name in enumerate(names)}


def save_arrays(context: Context, arrays: Mapping[str, Array]) -> dict[str, Path]:
    paths = array_files(context, arrays)
    for name, path in paths.items():
        np.save(path, arrays[name])
    return paths

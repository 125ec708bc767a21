"""Load a model once in a child process, and run or time it: on the device, in the emulator or on the CPU.

Everything here raises TaskFailed or WorkerDied if the model does not load or run.
"""

import contextlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx_ir as ir

from workbench.graph.transforms.values import Array
from workbench.records.report.latency import Measured
from workbench.stages.context import Context
from workbench.stages.handover import hand_over
from workbench.targets.choice import TargetChoice
from workbench.targets.registry import TARGETS
from workbench.worker.messages.providers import RunsOn
from workbench.worker.messages.sessions import (
    EXACT,
    LEAN,
    CloseSession,
    ModelFile,
    OpenSession,
    RunSession,
    ScanSession,
    TimeSession,
)
from workbench.worker.process import Worker

Arrays = Mapping[str, Array]

_COMPILING = ("ep.context_", "ep.share_ep_contexts", "ep.stop_share_ep_contexts")
_NO_SPINNING = {"session.intra_op.allow_spinning": "0"}
"""Between runs, spinning threads would take the cores from the model that this one is compared with."""


@dataclass(frozen=True)
class Runner:
    """What runs a model on this machine."""

    kind: RunsOn
    choice: TargetChoice
    entries: Mapping[str, str] = field(default_factory=dict)
    """Session options."""

    @property
    def exact_entries(self) -> dict[str, str]:
        """For a run whose numbers are compared."""
        return dict(self.entries) | ({} if self.choice.target.is_npu else EXACT)


REFERENCE = Runner("cpu", TargetChoice(TARGETS["cpu"]))


def runner_for(kind: RunsOn, choice: TargetChoice, session_options: Mapping[str, str]) -> Runner:
    return Runner(kind, choice, loading_options(session_options))


def loading_options(session_options: Mapping[str, str]) -> dict[str, str]:
    """Those of a job's session options that a session of its output takes too."""
    return {key: value for key, value in session_options.items() if not key.startswith(_COMPILING)}


class Session:
    def __init__(self, worker: Worker, folder: Path, load_ms: float) -> None:
        self._worker, self._folder, self._load_ms = worker, folder, load_ms

    def run(self, feeds: Arrays, outputs: Collection[str]) -> dict[str, Array]:
        files = _files(self._folder, "out", outputs)
        self._worker.call(RunSession(save_arrays(self._folder, feeds), files))
        return {name: np.load(path) for name, path in files.items()}

    def peaks(self, feeds: Arrays) -> dict[str, float]:
        """The largest finite magnitude of every float input and output."""
        return self._worker.call(ScanSession(save_arrays(self._folder, feeds)))

    def time(self, feeds: Arrays) -> Measured:
        run_ms = self._worker.call(TimeSession(save_arrays(self._folder, feeds)))
        median, p95 = (round(each, 6) for each in np.percentile(run_ms, [50, 95]).tolist())
        return Measured(self._load_ms, median, p95, len(run_ms), min(run_ms))


@contextlib.contextmanager
def open_session(
    context: Context,
    runner: Runner,
    model: Path | ir.Model,
    *,
    timed: bool = False,
    brief: bool = False,
    optimise: bool = True,
) -> Iterator[Session]:
    """A compiled model is given by its path, and gets a process that has never seen its source.

    A `timed` session has the settings of a user's program. A `brief` one runs a few times at most.
    """
    entries = dict(runner.entries) if timed else _NO_SPINNING | runner.exact_entries
    if brief:
        entries = LEAN | entries
    file = ModelFile(model) if isinstance(model, Path) else hand_over(context, model)
    is_fresh = isinstance(model, Path) or not brief
    with context.worker(runner.choice.setup.python, fresh=is_fresh) as worker:
        load_ms = worker.call(OpenSession(file, runner.choice.provider(context.scratch), entries, optimise))
        yield Session(worker, context.new_folder(), load_ms)
        if not is_fresh:
            worker.call(CloseSession())


def run_on_cpu(
    context: Context, model: ir.Model, feeds: Arrays, outputs: Collection[str], *, optimise: bool = False
) -> dict[str, Array]:
    """One run. Feeds that the model does not take are left out."""
    with open_session(context, REFERENCE, model, brief=True, optimise=optimise) as session:
        return session.run(taken_by(model, feeds), outputs)


def taken_by(model: ir.Model, feeds: Arrays) -> dict[str, Array]:
    names = {value.name for value in model.graph.inputs}
    return {name: array for name, array in feeds.items() if name in names}


def save_arrays(folder: Path, arrays: Arrays) -> dict[str, Path]:
    files = _files(folder, "in", arrays)
    for name, path in files.items():
        np.save(path, arrays[name])
    return files


def _files(folder: Path, prefix: str, names: Collection[str]) -> dict[str, Path]:
    return {name: folder / f"{prefix}{index}.npy" for index, name in enumerate(names)}

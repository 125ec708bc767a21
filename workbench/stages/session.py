"""Load a model once in a child process, and run or time it: on the device, in the emulator or on the CPU.

Everything here raises TaskFailed or WorkerDied if the model does not load or run.
"""

import contextlib
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import NoneType

import numpy as np
import onnx_ir as ir

from workbench.base.keys import Key, key_of
from workbench.graph.transforms.values import Array
from workbench.records.report.latency import Measured
from workbench.stages.context import Context
from workbench.stages.handover import hand_over
from workbench.stages.model_keys import arrays_key, file_run_key, run_key
from workbench.targets.choice import Setup, TargetChoice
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
from workbench.worker.messages.task import R, Task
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

    def identity(self, entries: Mapping[str, str]) -> object:
        """For the cache. None for a device or a vendor's own runtime, which can change without our knowing."""
        is_ours = self.kind != "device" and self.choice.backend.bundled and self.choice.setup == Setup()
        return self.choice.identity(entries) if is_ours else None


REFERENCE = Runner("cpu", TargetChoice(TARGETS["cpu"]))


def runner_for(kind: RunsOn, choice: TargetChoice, session_options: Mapping[str, str]) -> Runner:
    return Runner(kind, choice, loading_options(session_options))


def loading_options(session_options: Mapping[str, str]) -> dict[str, str]:
    """Those of a job's session options that a session of its output takes too."""
    return {key: value for key, value in session_options.items() if not key.startswith(_COMPILING)}


class _Loaded:
    """A model in a worker. It is loaded when something first has to run, which the cache may spare it."""

    def __init__(self, load: Callable[[], tuple[Worker, float]]) -> None:
        self._load = load
        self.worker: Worker | None = None
        self.load_ms = 0.0

    def open(self) -> Worker:
        if self.worker is None:
            self.worker, self.load_ms = self._load()
        return self.worker


class Session:
    def __init__(self, context: Context, loaded: _Loaded, key: Key | None, outputs: Sequence[str | None]) -> None:
        """`key` knows the outputs that are listed by their place, and others by their name."""
        self._reuse, self._loaded, self._key = context.reuse, loaded, key
        self._places = {name: index for index, name in enumerate(outputs)}
        self._inputs, self._outputs = context.new_folder(), context.new_folder()

    def run(self, feeds: Arrays, outputs: Collection[str]) -> dict[str, Array]:
        files = _files(self._outputs, "out", outputs)
        key = self._key_of([self._places.get(name, name) for name in files], feeds)
        try:
            self._reuse.once(key, NoneType, lambda: self._call(RunSession(self._saved(feeds), files)), self._outputs)
            return {name: np.load(path) for name, path in files.items()}
        finally:
            for path in files.values():
                with contextlib.suppress(OSError):
                    path.unlink()

    def peaks(self, feeds: Arrays) -> dict[str, float]:
        """The largest finite magnitude of every float input and output."""
        key = self._key_of({"peaks": list(self._places)}, feeds)
        return self._reuse.once(key, dict[str, float], lambda: self._call(ScanSession(self._saved(feeds))))

    def time(self, feeds: Arrays) -> Measured:
        run_ms = self._reuse.once(None, list[float], lambda: self._call(TimeSession(self._saved(feeds))))
        median, p95 = (round(each, 6) for each in np.percentile(run_ms, [50, 95]).tolist())
        return Measured(self._loaded.load_ms, median, p95, len(run_ms), min(run_ms))

    def _key_of(self, asked: object, feeds: Arrays) -> Key | None:
        return self._key and key_of(self._key, asked, arrays_key(feeds))

    def _saved(self, feeds: Arrays) -> dict[str, Path]:
        return save_arrays(self._inputs, feeds)

    def _call(self, task: Task[R]) -> R:
        started = time.monotonic()
        worker = self._loaded.open()
        self._reuse.discount(time.monotonic() - started)
        return worker.call(task)


@contextlib.contextmanager
def open_session(
    context: Context,
    runner: Runner,
    model: Path | ir.Model,
    *,
    timed: bool = False,
    brief: bool = False,
    optimise: bool = True,
    cached: bool = True,
) -> Iterator[Session]:
    """A compiled model is given by its path, and gets a process that has never seen its source.

    A `timed` session has the settings of a user's program. A `brief` one runs a few times at most.
    """
    entries = dict(runner.entries) if timed else _NO_SPINNING | runner.exact_entries
    if brief:
        entries = LEAN | entries
    is_fresh = isinstance(model, Path) or not brief
    key = _session_key(context, runner, model, entries, optimise) if cached and not timed else None
    # The caller may change its graph while the session is open.
    file = ModelFile(model) if isinstance(model, Path) else hand_over(context, model)
    with contextlib.ExitStack() as stack:

        def load() -> tuple[Worker, float]:
            worker = stack.enter_context(context.worker(runner.choice.setup.python, fresh=is_fresh))
            return worker, worker.call(OpenSession(file, runner.choice.provider(context.scratch), entries, optimise))

        loaded = _Loaded(load)
        context.reuse.once(key, bool, lambda: bool(loaded.open()))
        yield Session(context, loaded, key, [] if isinstance(model, Path) else [v.name for v in model.graph.outputs])
        if loaded.worker and not is_fresh:
            loaded.worker.call(CloseSession())


def _session_key(
    context: Context, runner: Runner, model: Path | ir.Model, entries: Mapping[str, str], optimise: bool
) -> Key | None:
    identity = runner.identity(entries) if context.reuse.is_on else None
    if identity is None:
        return None
    graph = file_run_key(context, ModelFile(model)) if isinstance(model, Path) else run_key(context, model)
    return graph and key_of("session", graph, identity, optimise)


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

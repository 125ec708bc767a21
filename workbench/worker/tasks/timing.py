"""Time a model's loading, and many runs after a warm-up."""

import time
from collections.abc import Callable

import numpy as np

from workbench.worker.channel import Channel
from workbench.worker.messages.timing import TimeModel, Timings
from workbench.worker.tasks.providers import session_options
from workbench.worker.tasks.sessions import open_session

_WARM_UP_RUNS = 3
_LEAST_RUNS, _MOST_RUNS = 20, 200
_ENOUGH_MS = 2000


def time_model(channel: Channel, task: TimeModel) -> Timings:
    session_options(task.provider, {})  # loading the provider's library is not the model's doing
    started = time.perf_counter()
    session = open_session(task.model, task.provider, task.entries)
    load_ms = (time.perf_counter() - started) * 1000
    feeds = {name: np.load(path) for name, path in task.inputs.items()}
    for _ in range(_WARM_UP_RUNS):
        session.run(None, feeds)
    run_ms: list[float] = []
    while len(run_ms) < _LEAST_RUNS or (len(run_ms) < _MOST_RUNS and sum(run_ms) < _ENOUGH_MS):
        run_ms.append(_milliseconds(lambda: session.run(None, feeds)))
    return Timings(load_ms, run_ms)


def _milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000

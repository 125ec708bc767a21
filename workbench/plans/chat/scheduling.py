"""Compile a package's chunks, side by side where there is room, and say how long the rest will take."""

import contextvars
import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

from workbench.base.events import Stage
from workbench.stages.context import Context

T = TypeVar("T")

_POLL_SECONDS = 0.1


def side_by_side(
    context: Context, stage: Stage, chunks: Sequence[tuple[str, float, Callable[[Context], T]]], lanes: int
) -> list[T]:
    """Each chunk is its label, its share of the work, and what compiles it. The first error stops the others."""
    stop, started, last_end = threading.Event(), time.monotonic(), 0.0
    branches = [context.branch(stop) for _ in chunks]
    with ThreadPoolExecutor(lanes) as threads:
        futures = [
            threads.submit(contextvars.copy_context().run, work, branch)
            for (_, _, work), branch in zip(chunks, branches, strict=True)
        ]
        try:
            waiting, last_line = set(futures), ""
            while waiting:
                rest = [chunk for chunk, future in zip(chunks, futures, strict=True) if future in waiting]
                left, total = (sum(share for _, share, _ in each) for each in (rest, chunks))
                seconds = last_end * total / (total - left) - (time.monotonic() - started) if left < total else None
                line = rest[0][0] if seconds is None else f"{rest[0][0]}, {_time_left(seconds)}"
                if line != last_line:
                    context.progress(stage, line)
                    last_line = line
                context.check_cancelled()
                done, waiting = wait(waiting, _POLL_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                    last_end = time.monotonic() - started
        finally:
            stop.set()
            threads.shutdown(cancel_futures=True)
            for branch in branches:
                context.log += branch.log
                context.note(*branch.notes)
    return [future.result() for future in futures]


def _time_left(seconds: float) -> str:
    if seconds > 90:
        return f"about {round(seconds / 60)} min left"
    return f"about {10 * max(math.ceil(seconds / 10), 1)} s left"

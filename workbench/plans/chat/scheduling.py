"""Compile a package's chunks, side by side where there is room."""

import contextvars
import threading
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
    stop = threading.Event()
    branches = [context.branch(stop) for _ in chunks]

    def tell(waiting: Sequence[int]) -> None:
        fresh = {at: share for at, (_, share, _) in enumerate(chunks) if not branches[at].reuse.restored}
        weights = sum(share for at, share in fresh.items() if at not in waiting), sum(fresh.values())
        context.progress(stage, chunks[waiting[0]][0], count=(len(chunks) - len(waiting), len(chunks)), weights=weights)

    with ThreadPoolExecutor(lanes) as threads:
        futures = [
            threads.submit(contextvars.copy_context().run, work, branch)
            for (_, _, work), branch in zip(chunks, branches, strict=True)
        ]
        try:
            waiting, told = set(futures), 0
            while waiting:
                if len(waiting) != told:
                    tell([at for at, future in enumerate(futures) if future in waiting])
                    told = len(waiting)
                context.check_cancelled()
                done, waiting = wait(waiting, _POLL_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
        finally:
            stop.set()
            threads.shutdown(cancel_futures=True)
            for branch in branches:
                context.log += branch.log
                context.note(*branch.notes)
    return [future.result() for future in futures]

"""Where a piece of work is: its steps, its count and the time left. Times are seconds since it began."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workbench.base.events import Count, JobStep, Progress, Stage, StepState, part_name
from workbench.stages.pace import Pace
from workbench.stages.reuse import Savings

_OVERRUN = 1.25
_SLACK_SECONDS = 2.0


@dataclass
class StepTime:
    spent: float = 0.0
    saved: float = 0.0
    """What the work that it took from the cache once took."""


class Tracker:
    """One thread moves it on, and any may describe it."""

    def __init__(self, savings: Savings) -> None:
        self.stage: Stage = "open"
        self._savings = savings
        self._lock = threading.Lock()
        self._detail = ""
        self._count: tuple[int, int] | None = None
        self._held: tuple[str, tuple[int, int], float | None] | None = None
        self._pace, self._restored = Pace(), 0
        self._steps: Sequence[JobStep] = ()
        self._earlier: Sequence[float] = ()
        self._parts: list[str] = []
        self._ended: list[StepTime] = []
        self._step_began = StepTime()

    def expect(self, steps: Sequence[JobStep], earlier: Sequence[float] = ()) -> None:
        """Those that have begun must stay. `earlier` is what each took before, without the cache."""
        with self._lock:
            self._steps, self._earlier = steps, earlier

    @contextlib.contextmanager
    def part(self, name: str) -> Iterator[None]:
        self._parts.append(name)
        try:
            yield
        finally:
            self._parts.pop()

    @contextlib.contextmanager
    def holding(self, detail: str, count: tuple[int, int], deadline: float | None) -> Iterator[None]:
        outer, self._held = self._held, (detail, count, deadline)
        try:
            yield
        finally:
            self._held = outer

    def begin(self, name: str, now: float, stage: Stage, *, only_if_next: bool = False) -> None:
        """Nothing happens unless such a step is ahead, in this part."""
        step = JobStep(name, part_name(*self._parts))
        with self._lock:
            running = len(self._ended)
            if step not in self._steps[running + 1 :]:
                return
            skipped = self._steps.index(step, running + 1) - running - 1
            if skipped and only_if_next:
                return
            self._ended += [self._running_time(now), *(StepTime() for _ in range(skipped))]
            self._step_began = StepTime(now, self._savings.seconds)
            self.stage, self._detail, self._count, self._pace = stage, "", None, Pace()

    def report(
        self,
        now: float,
        stage: Stage,
        detail: str,
        count: tuple[int, int] | None = None,
        weights: tuple[float, float] | None = None,
        within: float | None = None,
    ) -> None:
        deadline = None if within is None else now + within
        if self._held:
            outer, count, deadline = self._held
            detail, weights = ", ".join(filter(None, [outer, detail])), None
        with self._lock:
            last = self._count
            goes_on = count and last and stage == self.stage and count[1] == last[1] and count[0] >= last[0]
            # Items from the cache say nothing of the rate. Weights leave them out already.
            if not goes_on or (self._savings.pieces != self._restored and not weights):
                self._pace = Pace(is_weighted=bool(weights))
            self.stage, self._detail, self._count, self._restored = stage, detail, count, self._savings.pieces
            if count:
                done, total = weights or count
                self._pace.mark(now, done, total, deadline)

    def describe(self, now: float, bytes_written: int, memory: int) -> Progress:
        with self._lock:
            steps = tuple(JobStep(each.name, each.part, self._state(at)) for at, each in enumerate(self._steps))
            of_count = self._pace.seconds_left(now)
            count = Count(*self._count, of_count) if self._count else None
            left = self._seconds_left(now, of_count)
            return Progress(self.stage, self._detail, bytes_written, now, memory, steps, count, left)

    def times(self, now: float) -> list[StepTime]:
        """Of the steps that have begun."""
        with self._lock:
            return [*self._ended, self._running_time(now)]

    def _state(self, index: int) -> StepState:
        if index == len(self._ended):
            return "running"
        return "done" if index < len(self._ended) else "waiting"

    def _running_time(self, now: float) -> StepTime:
        return StepTime(now - self._step_began.spent, self._savings.seconds - self._step_began.saved)

    def _seconds_left(self, now: float, of_count: float | None) -> float | None:
        """Earlier times are those of fresh work, so they are no guide while the cache does the work."""
        if not (self._earlier and self._savings.is_working) or self._savings.seconds > now:
            return None
        usual, *later = self._earlier[len(self._ended) :]
        so_far = self._running_time(now)
        if so_far.spent > usual * _OVERRUN + _SLACK_SECONDS:
            return None
        return max(usual - so_far.spent - so_far.saved, of_count or 0.0) + sum(later)

"""Run a subject's inputs in the simulation, and then the worst of them in the compiled model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.records.report.report import OutputCheck
from workbench.stages.session import Arrays, Runner, open_session
from workbench.stages.verify import durations
from workbench.stages.verify.branches import Branch, branches_taken
from workbench.stages.verify.compare import sort_key
from workbench.stages.verify.reference import Input
from workbench.stages.verify.subject import Subject, first_wrong
from workbench.worker.process import TaskFailed

_MARGIN = 0.5
"""Other inputs give larger errors, so one past this share of the limits is worth a cheap repair."""
_MOST_NEAR_MISSES = 3
_MOST_IN_AN_EMULATOR = 24


@dataclass(frozen=True)
class Run:
    checks: list[OutputCheck]
    is_doubtful: bool
    """Wrong, or close to it."""

    @property
    def wrong(self) -> OutputCheck | None:
        return first_wrong(self.checks)

    @property
    def closeness(self) -> tuple[bool, float, float]:
        """For sorting, the worst first."""
        return min(map(sort_key, self.checks), default=(True, 1.0, 0.0))


@dataclass(frozen=True)
class Outcome:
    input: Input
    simulated: Run | None = None
    compiled: Run | None = None
    branches: frozenset[Branch] = frozenset()
    """Those on the NPU that it takes."""

    @property
    def run(self) -> Run:
        """A fused operator keeps more precision than its parts, so the compiled model has the last word."""
        return self.compiled or self.simulated or Run([], False)


def simulate(subject: Subject) -> list[Outcome]:
    """Raises TaskFailed or WorkerDied if the CPU cannot load the graph."""
    inputs, outcomes = subject.reference.inputs, list[Outcome]()
    taken = branches_taken(subject)
    with subject.simulation() as simulation:
        for given in inputs:
            subject.context.progress(
                "verify",
                f"simulating, input {len(outcomes) + 1:,} of {len(inputs):,}",
                count=(len(outcomes), len(inputs)),
            )
            try:
                run = _judged(subject, given, simulation.run(given.case.feeds, subject.reference.meanings))
            except TaskFailed as error:  # such as an index that wrapped
                run = _stopped(subject, error)
            outcomes.append(Outcome(given, run, branches=taken.get(given, frozenset())))
    return outcomes


def run_compiled(subject: Subject, outcomes: Sequence[Outcome], runner: Runner, path: Path) -> list[Outcome]:
    """Raises TaskFailed or WorkerDied if the model does not load and run."""
    seconds, runs = subject.seconds(subject.npu_nodes), dict[Input, Run]()
    covered: set[Branch] = set()
    subject.context.progress("verify", "running the compiled model")
    with open_session(subject.context, runner, path) as session:
        for outcome in _worst_first(subject, outcomes):
            if runs and outcome.branches <= covered and not _has_time(subject, outcome, len(runs) + 1, seconds):
                continue
            covered |= outcome.branches
            # An emulator runs as many as its time allows.
            count = len(runs), 0 if subject.runs_on == "emulator" else len(outcomes)
            subject.context.progress("verify", f"running the compiled model, input {len(runs) + 1:,}", count=count)
            given, taken = outcome.input, subject.context.reuse.stopwatch()
            try:
                run = _judged(subject, given, session.run(given.case.feeds, subject.reference.meanings))
            except TaskFailed as error:
                if not runs:
                    raise
                run = _stopped(subject, error)
            runs[given] = run
            seconds = max(seconds, taken())
            if run.wrong and outcome.run.wrong and given.trust == "real" and subject.runs_on == "emulator":
                break  # the simulation is confirmed
    return [replace(each, compiled=runs.get(each.input)) for each in outcomes]


def _worst_first(subject: Subject, outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Of generated inputs, the most usual one leads all the same."""
    leading = 0 if subject.reference.is_given else 1
    rest = sorted(
        outcomes[leading:], key=lambda each: (not each.run.wrong, not each.run.is_doubtful, each.run.closeness)
    )
    # Each range gets its turn before a second draw of any.
    seen, turns = Counter(each.input.name for each in outcomes[:leading]), {}
    for each in rest:
        turns[each.input] = seen[each.input.name]
        seen[each.input.name] += 1
    rest.sort(key=lambda each: (not each.run.is_doubtful, turns[each.input]))
    return [*outcomes[:leading], *rest]


def _has_time(subject: Subject, outcome: Outcome, count: int, seconds: float) -> bool:
    if subject.runs_on != "emulator":
        return True
    if outcome.run.wrong or (outcome.run.is_doubtful and count <= _MOST_NEAR_MISSES):
        return subject.limits.verify == "full" or count * seconds <= durations.MOST_SECONDS
    return count <= _MOST_IN_AN_EMULATOR and count * seconds <= durations.SPARE_SECONDS


def _judged(subject: Subject, given: Input, actual: Arrays) -> Run:
    return Run(subject.judge(given, actual), bool(first_wrong(subject.judge(given, actual, _MARGIN))))


def _stopped(subject: Subject, error: TaskFailed) -> Run:
    name = next(iter(subject.reference.meanings))
    problem = f"cannot be computed ({subject.words(error.message).rstrip('. ')})"
    return Run([OutputCheck(name, None, None, problem=problem)], True)

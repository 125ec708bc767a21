"""Verify one model: simulate it, run what was compiled, and give the verdict."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from workbench.graph.transforms.origins import origin_of
from workbench.records.report.report import Verification
from workbench.records.report.wording import first_names
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.compile.unit import Artifact, CompileUnit
from workbench.stages.context import Context
from workbench.stages.session import Runner, open_session
from workbench.stages.verify import durations, wording
from workbench.stages.verify.blocks import check_blocks
from workbench.stages.verify.branches import branches_on_npu
from workbench.stages.verify.compare import sort_key
from workbench.stages.verify.detections import lists_nothing
from workbench.stages.verify.fault import Fault
from workbench.stages.verify.findings import Finding, find_causes
from workbench.stages.verify.locating import Locator
from workbench.stages.verify.running import Outcome, run_compiled, simulate
from workbench.stages.verify.subject import Subject
from workbench.worker.process import TaskFailed, WorkerDied

_STATUSES = ("failed", "not_run", "partial", "passed")
_METHODS = (None, "load", "simulated", "nodes", "blocks", "outputs")
_MOST_NAMED = 3


@dataclass(frozen=True)
class Checked:
    verification: Verification
    faults: Sequence[Fault] = ()
    """What a repair would have to cure, the first in the graph first."""
    findings: Sequence[Finding] = ()
    outcomes: Sequence[Outcome] = ()
    is_settled: bool = False
    """Whether the check after this one is to look for no more faults."""
    is_broken: bool = False
    """Whether it does not compile, load or run."""

    def is_worse_than(self, earlier: "Checked") -> bool:
        """Whether the compiled model is wrong on an input on which it was right."""
        right = {each.input for each in earlier.outcomes if each.compiled and not each.compiled.wrong}
        return any(each.input in right and each.compiled and each.compiled.wrong for each in self.outcomes)


def check(subject: Subject, artifact: Artifact | None, earlier: Checked | None = None) -> Checked:
    """Without an artifact, the graph is checked ahead of its compile. Only its blocks run, and the caller says so.

    `earlier` is the check from before the last repair.
    """
    return _Verifier(subject, artifact).verify(earlier or Checked(Verification()))


def check_load(context: Context, artifact: Artifact) -> Verification:
    """Only that it loads, in a process that has never seen its source."""
    result = _begin(artifact.unit, artifact.runner is not None)
    if artifact.runner:
        result.ran_on, result.method = artifact.runner.kind, "load"
        require_load(context, artifact, result)
    return result


def require_load(context: Context, artifact: Artifact, result: Verification) -> None:
    if artifact.runner:
        context.progress("verify", "loading")
        try:
            with open_session(context, artifact.runner, artifact.path, brief=True):
                pass
        except (TaskFailed, WorkerDied) as error:
            result.status, result.reason = "failed", f"The compiled model does not load: {runtime_words(error.message)}"


def weakest(checks: Sequence[Verification]) -> Verification:
    """The one that stands for several models: a failure, else the least thorough, else the least close."""
    found = min(
        checks,
        key=lambda each: (
            _STATUSES.index(each.status),
            _METHODS.index(each.method),
            min(map(sort_key, each.outputs), default=()),
        ),
    )
    return replace(
        found,
        warnings=list(dict.fromkeys(text for each in checks for text in each.warnings)),
        unchecked=list(dict.fromkeys(text for each in checks for text in each.unchecked)),
        needs=list(dict.fromkeys(need for each in checks for need in each.needs)),
    )


def _begin(unit: CompileUnit, can_run: bool) -> Verification:
    number_format = unit.choice.number_format
    result = Verification("load", "passed", number_format=number_format.name if number_format else "float32")
    if not can_run:
        result.status = "not_run"
        result.reason = f"This machine has no {unit.choice.target.label} and no emulator, so it cannot load the result."
    return result


class _Verifier:
    def __init__(self, subject: Subject, artifact: Artifact | None) -> None:
        self._subject, self._artifact, self._reference = subject, artifact, subject.reference
        self._result = _begin(subject.unit, subject.runs_on is not None)
        self._faults: Sequence[Fault] = ()

    def verify(self, earlier: Checked) -> Checked:
        subject, result, artifact = self._subject, self._result, self._artifact
        result.ran_on, result.inputs = subject.runs_on, "given" if self._reference.is_given else "generated"
        result.available = self._reference.available if self._reference.is_given else 0
        outcomes = self._simulate()
        seconds = subject.seconds(subject.npu_nodes)
        is_whole = subject.limits.verify == "full" or seconds <= durations.MOST_SECONDS
        if artifact and artifact.runner and is_whole:
            outcomes = self._run_whole(outcomes, artifact.runner, artifact.path)
        elif artifact:
            require_load(subject.context, artifact, result)
        if self._has_failed():
            self._find_crash()
            return Checked(result, self._faults, is_broken=True)

        findings = find_causes(subject, self._confirmed(outcomes), earlier.findings, is_settled=earlier.is_settled)
        self._conclude(findings)
        if subject.runs_on and result.method != "outputs" and not self._has_failed():
            self._run_blocks(outcomes)
        if self._reference.noisy and not self._has_failed():
            self._leave_noise()
        if not self._has_failed():
            self._leave_unseen(outcomes)
        result.warnings += wording.flattened_parts(self._reference)
        return Checked(result, self._faults, findings, outcomes)

    def _has_failed(self) -> bool:
        return self._result.status == "failed"

    def _simulate(self) -> list[Outcome]:
        subject, result = self._subject, self._result
        if subject.unit.choice.target.is_npu:
            try:
                outcomes = simulate(subject)
            except (TaskFailed, WorkerDied) as error:
                result.leave(f"Nothing was simulated: the CPU does not run the graph ({subject.words(error.message)}).")
            else:
                result.method, result.simulated = "simulated", len(outcomes)
                return outcomes
        return [Outcome(each) for each in self._reference.inputs]

    def _run_whole(self, outcomes: list[Outcome], runner: Runner, path: Path) -> list[Outcome]:
        result = self._result
        result.level, result.method = "full", "outputs"
        try:
            outcomes = run_compiled(self._subject, outcomes, runner, path)
        except (TaskFailed, WorkerDied) as error:
            result.status = "failed"
            result.reason = f"The compiled model does not load and run: {self._subject.words(error.message)}"
            return outcomes
        runs = [(each.input.trust == "guess", each.compiled) for each in outcomes if each.compiled]
        # A miss in a range that the model may never get is named in `unchecked`. It is not the model's figure.
        shown = [run for is_guess, run in runs if not (is_guess and run.wrong)] or [runs[0][1]]
        result.samples, result.outputs = len(runs), min(shown, key=lambda run: run.closeness).checks
        return outcomes

    def _confirmed(self, outcomes: Sequence[Outcome]) -> Sequence[Outcome]:
        """Without the simulation's further doubts, if the compiled model was right wherever it had some."""
        tried = [each.compiled for each in outcomes if each.compiled and each.simulated and each.simulated.wrong]
        untried = [each for each in outcomes if not each.compiled and each.run.wrong]
        if not (tried and untried) or any(run.wrong for run in tried):
            return outcomes
        self._result.leave(
            f"The simulation differs on {len(tried) + len(untried):,} inputs. The compiled model is right on the "
            f"{len(tried):,} worst, and had no time for the rest.",
            "full",
        )
        return [each for each in outcomes if each.compiled or not each.run.wrong]

    def _conclude(self, findings: Sequence[Finding]) -> None:
        result, user_ops = self._result, self._subject.unit.fitting.user_ops
        self._faults = [fault for finding in findings for fault in finding.faults]
        if failing := next((each for each in findings if each.fails), None):
            result.status, result.reason = "failed", self._said(failing)
            result.outputs = failing.outcome.run.checks
            if failing.faults:
                wording.blame(result, failing.faults[0], user_ops)
            return
        wrong = [each for each in findings if each.outcome.run.wrong]
        if wrong and (self._reference.is_given or wrong[0].cause):  # one stands for all
            wrong = wrong[:1]
        for finding in wrong[:_MOST_NAMED]:
            said = self._said(finding)
            if finding.faults:
                said += f" {wording.costly_cure(finding.faults[0], user_ops)}"
                if finding.faults[0].kind == "overflow":
                    result.overflow_node = result.overflow_node or finding.faults[0].user_name
            result.leave(said, None if finding.cause else "samples")
        if len(wrong) > _MOST_NAMED:
            others = "; ".join(each.outcome.input.name for each in wrong[_MOST_NAMED:])
            result.leave(f"The outputs also differ on: {others}.", "samples")
        if findings and not (wrong or self._reference.is_given):
            result.leave(f"On {findings[0].outcome.input.name}, the error takes over half of the limits.", "samples")

    def _said(self, finding: Finding) -> str:
        outcome = finding.outcome
        assert outcome.run.wrong
        said = wording.differs(self._reference, outcome.input, outcome.run.wrong, is_simulated=not outcome.compiled)
        cause = finding.cause or (wording.NO_NODE if finding.fails and not finding.faults else "")
        return f"{said} {cause}".strip()

    def _run_blocks(self, outcomes: Sequence[Outcome]) -> None:
        subject, result = self._subject, self._result
        worst = min(outcomes, key=lambda each: each.run.closeness) if self._reference.is_given else outcomes[0]
        try:
            found = check_blocks(subject, Locator(subject, worst.input))
        except (TaskFailed, WorkerDied) as error:
            result.leave(f"No block was run: the CPU does not run the graph ({subject.words(error.message)}).", "full")
            return
        result.method, result.forms, result.samples = "blocks", found.counts, 1
        if self._artifact:
            result.leave(wording.too_slow(found.counts), "full")
        for block, miss in found.differing:
            result.leave(
                f"The block that starts at {origin_of(block.subject)} {miss.problem}. {wording.NO_NODE}", "full"
            )
        if found.faults:
            self._faults = [*found.faults, *self._faults]
            wording.blame(result, found.faults[0], subject.unit.fitting.user_ops)

    def _leave_unseen(self, outcomes: Sequence[Outcome]) -> None:
        """What no input brought out was not checked. The user's samples say which branches matter."""
        reference, result = self._reference, self._result
        empty = [name for name in reference.meanings if not any(case.expected[name].size for case in reference.cases)]
        for name in empty:
            result.leave(f"The output {name} was empty on every input.", "samples")
        if reference.layout and not empty and lists_nothing(reference.layout, reference.cases):
            result.leave("The model detected nothing on any input.", "samples")
        if result.simulated and not reference.is_given:
            taken = {branch for each in outcomes for branch in each.branches}
            untaken = (node for node, body in branches_on_npu(self._subject) if (node, body) not in taken)
            if names := list(dict.fromkeys(map(origin_of, untaken))):
                result.leave(f"No generated input takes a branch of {first_names(names, _MOST_NAMED)}.", "samples")

    def _leave_noise(self) -> None:
        result = self._result
        if self._subject.limits.verify == "full":
            result.status, result.reason = "failed", wording.noise(self._reference)
        else:
            result.leave(wording.noise(self._reference), "samples")

    def _find_crash(self) -> None:
        subject = self._subject
        if subject.unit.choice.target.is_npu:
            with contextlib.suppress(TaskFailed, WorkerDied):
                self._faults = Locator(subject, self._reference.inputs[0]).crashing()
        if self._faults:
            wording.blame(self._result, self._faults[0], subject.unit.fitting.user_ops)

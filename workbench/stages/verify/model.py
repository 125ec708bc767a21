"""Verify one compiled model, in a process that has never seen its source."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from workbench.graph.number_formats import HALF
from workbench.graph.transforms.shapes import infer_shapes
from workbench.records.report.report import OutputCheck, Verification
from workbench.records.request.verification import VerifyOptions
from workbench.samples.case import Case
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.compile.unit import Artifact
from workbench.stages.context import Context
from workbench.stages.session import Runner, open_session
from workbench.stages.verify import budget, wording
from workbench.stages.verify.compare import sort_key
from workbench.stages.verify.fault import Fault
from workbench.stages.verify.locating import Locator
from workbench.stages.verify.original import padding_cause
from workbench.stages.verify.passed_forms import PassedForms
from workbench.stages.verify.reference import Reference
from workbench.worker.process import TaskFailed, WorkerDied

_GARBAGE = 0.8


@dataclass
class Checked:
    verification: Verification
    faults: Sequence[Fault] = field(default_factory=list)
    """What a repair would have to cure, the first in the graph first."""


def check(context: Context, artifact: Artifact, reference: Reference | None, options: VerifyOptions) -> Checked:
    """The strongest check that the options ask for and the time allows. Without a reference it only loads."""
    result, runner = Verification("full" if options.verify == "full" else "load"), artifact.runner
    number_format = artifact.unit.choice.number_format
    result.number_format = number_format.name if number_format else "float32"
    if runner is None:
        label = artifact.unit.choice.target.label
        result.reason = f"This machine has no {label} and no emulator, so it cannot load the result."
    else:
        result.ran_on, result.status, result.method = runner.kind, "passed", "load"
    if reference is None:
        load_only(context, artifact, result)
        return Checked(result)
    context.compute(lambda: infer_shapes(artifact.unit.model))
    result.inputs = "given" if reference.is_given else "generated"
    verifier = _Verifier(context, artifact, reference, options, result)
    if runner and (count := _cases_in_time(artifact, reference, options)):
        verifier.outputs(runner, reference.cases[:count])
    else:
        verifier.nodes(runner)
    if verifier.faults:
        wording.blame(result, verifier.faults[0], artifact.unit.fitting.user_ops)
    result.warnings += wording.flattened_parts(reference)
    return Checked(result, verifier.faults)


def weakest(checks: Sequence[Verification]) -> Verification:
    """The one that stands for several models: a failure, else the least thorough, else the least close."""
    found = min(
        checks,
        key=lambda each: (
            each.status != "failed",
            (None, "load", "simulated", "nodes", "outputs").index(each.method),
            min(map(sort_key, each.outputs), default=()),
        ),
    )
    return replace(found, warnings=list(dict.fromkeys(warning for each in checks for warning in each.warnings)))


def _cases_in_time(artifact: Artifact, reference: Reference, options: VerifyOptions) -> int:
    if artifact.runner and artifact.runner.kind != "emulator":
        return len(reference.cases)
    fitting = int(budget.OUTPUTS_SECONDS / max(budget.whole_run_seconds(artifact.unit.model), 1e-3))
    return max(fitting, options.verify == "full")


def load_only(context: Context, artifact: Artifact, result: Verification) -> None:
    if artifact.runner:
        context.progress("verify", "loading")
        try:
            with open_session(context, artifact.runner, artifact.path, brief=True):
                pass
        except (TaskFailed, WorkerDied) as error:
            result.status, result.reason = "failed", f"The compiled model does not load: {runtime_words(error.message)}"


class _Verifier:
    def __init__(
        self, context: Context, artifact: Artifact, reference: Reference, options: VerifyOptions, result: Verification
    ) -> None:
        self._context, self._artifact, self._reference = context, artifact, reference
        self._options, self._result = options, result
        self._has_npu = artifact.unit.choice.target.is_npu
        self._is_half = artifact.unit.choice.number_format is HALF
        self.faults: list[Fault] = []

    def outputs(self, runner: Runner, cases: Sequence[Case]) -> None:
        result = self._result
        result.level, result.method, result.samples = "full", "outputs", len(cases)
        try:
            judged = self._run(runner, cases)
        except (TaskFailed, WorkerDied) as error:
            result.status = "failed"
            result.reason = f"The compiled model does not load and run: {self._words(error.message)}"
            self._find_crash()
            return
        case, result.outputs = min(judged, key=lambda pair: min(map(sort_key, pair[1])))
        wrong = next((each for each in result.outputs if each.problem), None)
        cause = padding_cause(self._context, self._reference.original, case) if wrong else ""
        if wrong and cause:
            result.status, result.reason = "failed", f"The output {wrong.name} {wrong.problem}. {cause}"
            return
        if self._has_npu:
            with contextlib.suppress(TaskFailed, WorkerDied):  # then the verdict stands without a cause
                self._explain(self._locator(case), runner) if wrong else self._look_closer(self._locator(case), runner)
        if wrong:
            self._conclude(wrong)

    def nodes(self, runner: Runner | None) -> None:
        """With no runner, only the range is scanned."""
        result, cases = self._result, self._reference.cases
        load_only(self._context, self._artifact, result)
        if result.status == "failed":
            self._find_crash()
            return
        try:
            for case in cases if self._is_half else ():
                self.faults = self.faults or self._range_faults(self._locator(case))
            locator = self._locator(cases[0])
            if runner and not self.faults:
                self.faults, result.forms = locator.wrong_forms(self._passed(runner))
            self._check_rewrites(locator, cases[0])
        except (TaskFailed, WorkerDied) as error:
            result.inputs = None
            self._context.note(
                f"No numbers were checked: the CPU does not run the graph ({self._words(error.message)})."
            )
            return
        result.method, result.samples = "nodes" if runner else "simulated", len(cases)

    def _run(self, runner: Runner, cases: Sequence[Case]) -> list[tuple[Case, list[OutputCheck]]]:
        judged = []
        self._context.progress("verify", "running the compiled model")
        with open_session(self._context, runner, self._artifact.path) as session:
            for case in cases:
                actual = session.run(case.feeds, self._reference.meanings)
                judged.append((case, self._reference.judge(case, actual, self._options)))
        return judged

    def _explain(self, locator: Locator, runner: Runner) -> None:
        ranges, matter = locator.out_of_range(self._reference, self._options) if self._is_half else ([], False)
        self.faults = ranges if matter else locator.wrong_forms()[0] or ranges
        if not (self.faults or self._reference.random_node):
            self.faults = locator.wrong_region()

    def _look_closer(self, locator: Locator, runner: Runner) -> None:
        """The outputs are right. Where they are a few numbers or faint ones, that says little of the nodes."""
        ranges = locator.out_of_range(self._reference, self._options)[0] if self._is_half else []
        self._warn_of(ranges)
        if all(each.cosine is None for each in self._result.outputs) and len(self._artifact.unit.model.graph) > 2:
            self.faults, self._result.forms = locator.wrong_forms(self._passed(runner))

    def _range_faults(self, locator: Locator) -> list[Fault]:
        ranges, matter = locator.out_of_range(self._reference, self._options)
        self._warn_of([] if matter else ranges)
        return ranges if matter else []

    def _warn_of(self, harmless: Sequence[Fault]) -> None:
        if overflow := next((fault for fault in harmless if fault.kind == "overflow"), None):
            self._result.overflow_node = overflow.user_name
            self._result.warnings = [wording.harmless_overflow(overflow, self._reference)]

    def _conclude(self, wrong: OutputCheck) -> None:
        result, reference = self._result, self._reference
        said = f"The output {wrong.name} {wrong.problem}."
        is_broken = wrong.max_abs_diff is None and wrong.top1_agreement is None
        if self.faults or is_broken or self._options.verify == "full":
            result.status, result.reason = (
                "failed",
                " ".join(filter(None, [said, "" if self.faults else wording.known_cause(reference)])),
            )
        else:
            result.warnings.append(f"{said} {wording.known_cause(reference) or wording.drift(reference)}")

    def _check_rewrites(self, locator: Locator, case: Case) -> None:
        """Single nodes say nothing of whether the fitted graph still is the original."""
        checks = self._reference.judge(case, locator.cpu_outputs(self._reference), self._options)
        if (wrong := next((each for each in checks if each.problem), None)) and not self._reference.random_node:
            said = f"On the CPU, the rewritten model's output {wrong.name} {wrong.problem}."
            excuse = wording.known_cause(self._reference)
            if not excuse and (wrong.cosine or 0) < _GARBAGE and wrong.top1_agreement is None:
                self._result.status, self._result.reason = "failed", f"{said} Compile with --no-fit, and report it."
            else:
                self._result.warnings.append(f"{said} {excuse}".strip())

    def _find_crash(self) -> None:
        if self._has_npu:
            with contextlib.suppress(TaskFailed, WorkerDied):
                self.faults = self._locator(self._reference.cases[0]).crashing()

    def _words(self, message: str) -> str:
        """The runtime's error, which may quote a value that it was fed."""
        words = runtime_words(message)
        if self._reference.is_given:
            self._context.private.append(words)
        return words

    def _locator(self, case: Case) -> Locator:
        return Locator(self._context, self._artifact.unit, self._artifact.placement, case)

    def _passed(self, runner: Runner) -> PassedForms:
        return PassedForms(self._artifact.unit, self._artifact.versions, runner.kind)

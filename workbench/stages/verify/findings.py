"""For an input on which the outputs differ: find the cause, and weigh its cure against the evidence."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import onnx_ir as ir

from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.rounding import TABLE_ERROR
from workbench.graph.transforms.values import dtype_of, reach
from workbench.graph.transforms.work import is_heavy, work_of
from workbench.records.report.report import OutputCheck
from workbench.stages.verify import wording
from workbench.stages.verify.fault import Fault
from workbench.stages.verify.locating import Locator
from workbench.stages.verify.original import padding_cause
from workbench.stages.verify.precision import is_quantizing_error, precision_fault
from workbench.stages.verify.running import Outcome
from workbench.stages.verify.subject import Subject
from workbench.worker.process import TaskFailed, WorkerDied

_MOST_LOOKED_INTO = 3
_FEW_NODES = 24
"""A fault that takes more of the user's nodes is rounding that builds up."""
_FEWEST_RANGES = 3
_GARBAGE = 0.8
_CHEAP_ELEMENTS, _CHEAP_SHARE = 2**20, 0.001
_SAME_ERROR = 0.01
_RARE = 0.1
_CHOOSING = ("ArgMax", "ArgMin", "NonMaxSuppression", "TopK", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
_PASS_SCORES_ON = ("Flatten", "ReduceMax", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")
_RANKING = ("NonMaxSuppression", "TopK")
_CONVERTING = ("Cast", "Transpose")
_TRUST = ("real", "likely", "guess")


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    faults: Sequence[Fault] = ()
    fails: bool = False
    """Whether the job fails if no repair cures it. If not, the result is partial."""
    cause: str = ""
    """One that lies in the model itself."""


def find_causes(
    subject: Subject, outcomes: Sequence[Outcome], earlier: Sequence[Finding], *, is_settled: bool
) -> list[Finding]:
    """One for each doubtful sample or range, the best known input first. The search stops once it can act.

    `earlier` are those from before the last repair.
    """
    doubtful = [each for each in outcomes if each.run.is_doubtful]
    doubtful.sort(key=lambda each: (not each.run.wrong, _TRUST.index(each.input.trust), not each.compiled))
    wrong = [each for each in doubtful if each.run.wrong]
    most_padded = max(wrong, key=lambda each: each.input.case.padding, default=None)
    cause = padding_cause(subject.context, subject.reference.original, most_padded.input.case if most_padded else None)
    if most_padded and cause:
        return [Finding(most_padded, fails=True, cause=cause)]

    weigher, findings = _Weigher(subject, outcomes), list[Finding]()
    for outcome in _one_of_each_range(doubtful):
        faults = _uncured(subject, outcome, earlier)
        is_due = not (faults or is_settled) and len(findings) < (_MOST_LOOKED_INTO if outcome.run.wrong else 1)
        if is_due and subject.unit.choice.target.is_npu:
            with contextlib.suppress(TaskFailed, WorkerDied):  # then the verdict stands without a cause
                faults = weigher.locate(outcome)
        finding = weigher.weigh(outcome, faults)
        findings.append(finding)
        is_settled = is_settled or finding.fails or any(fault.may_leave_npu for fault in finding.faults)
    return findings


def _one_of_each_range(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The first of each name. Each of the user's samples has its own."""
    first: dict[str, Outcome] = {}
    for each in outcomes:
        first.setdefault(each.input.name, each)
    return list(first.values())


def _uncured(subject: Subject, outcome: Outcome, earlier: Sequence[Finding]) -> Sequence[Fault]:
    """The compiler's faults stand while their repairs leave the error as it was, so that the next repair is tried."""
    before = next((each for each in earlier if each.outcome.input is outcome.input), None)
    now, then = outcome.run.wrong, before.outcome.run.wrong if before else None
    if not (before and now and then and now.name == then.name):
        return ()
    if not math.isclose(now.max_abs_diff or 0, then.max_abs_diff or 0, rel_tol=_SAME_ERROR):
        return ()
    on_npu = set(map(origin_of, subject.npu_nodes))
    return [each for each in before.faults if each.is_compilers and not on_npu.isdisjoint(map(origin_of, each.region))]


class _Weigher:
    def __init__(self, subject: Subject, outcomes: Sequence[Outcome]) -> None:
        self._subject, self._outcomes = subject, outcomes
        self._wrong = [each for each in outcomes if each.run.wrong]
        self._is_everywhere = len(self._wrong) == len(outcomes) >= _FEWEST_RANGES

    def locate(self, outcome: Outcome) -> list[Fault]:
        if not outcome.run.wrong and is_quantizing_error(self._subject, outcome.input):
            return []
        subject, locator = self._subject, Locator(self._subject, outcome.input)
        right = [each.input for each in self._outcomes if each.simulated and not each.simulated.wrong]
        is_seen = bool(outcome.compiled and outcome.compiled.wrong)
        most_nodes = math.inf if outcome.run.wrong and outcome.input.trust == "real" else _FEW_NODES

        def of_precision(bias: float = 0) -> list[Fault]:
            fault = precision_fault(subject, outcome.input, locator.activations, right, most_nodes, bias)
            return [fault] if fault else []

        if outcome.simulated and outcome.simulated.is_doubtful:
            faults = of_precision()
            if faults or not (is_seen and self._matters(outcome)):
                return faults
            if outcome.simulated.wrong:
                return locator.wrong_nodes()
        # The compiled model is worse than the simulation. If no node is wrong, the graph magnifies slight errors.
        faults = (locator.wrong_nodes() or locator.wrong_region()) if is_seen else []
        if not self._is_everywhere:  # ties alone can reorder a ranking
            faults = [each for each in faults if not any(node.op_type in _RANKING for node in each.region)]
        faults = faults or of_precision(TABLE_ERROR / 4) or of_precision(TABLE_ERROR)
        return locator.wrong_bodies() if is_seen and not faults else faults

    def weigh(self, outcome: Outcome, faults: Sequence[Fault]) -> Finding:
        wrong, subject = outcome.run.wrong, self._subject
        faults = [replace(fault, may_leave_npu=self._may_leave_npu(outcome, fault)) for fault in faults]
        if wrong is None:
            return Finding(outcome, faults)
        is_usual = outcome is self._outcomes[0]
        cause = "" if faults else self._known_cause(outcome, wrong)
        if subject.limits.verify == "full" and (is_usual or outcome.input.trust == "real"):
            fails = True
        elif cause:
            fails = False
        elif outcome.input.trust == "real" or (self._is_everywhere and is_gross(wrong)):
            fails = True
        else:
            fails = self._matters(outcome) and any(fault.may_leave_npu for fault in faults)
        return Finding(outcome, faults, fails, cause)

    def _matters(self, outcome: Outcome) -> bool:
        """Whether the model is likely to be wrong on real inputs too."""
        return outcome.input.trust != "guess" or outcome is self._outcomes[0] or self._is_everywhere

    def _may_leave_npu(self, outcome: Outcome, fault: Fault) -> bool:
        is_wrong, moved = bool(outcome.run.wrong), set(map(origin_of, fault.region))
        if fault.is_compilers and self._matters(outcome):
            return True
        on_npu = self._subject.npu_nodes
        leaving = [node for node in on_npu if origin_of(node) in moved]
        if not any(origin_of(node) not in moved and _computes(node) for node in on_npu):
            return False
        if is_wrong and outcome.input.trust == "real":
            return True
        if any(map(_ranks, fault.region)):  # made-up inputs give many near ties, which no repair ends
            return False
        repaired = {origin_of(node) for node in self._subject.unit.model.graph.all_nodes() if _is_repaired(node)}
        if len(moved | repaired) > _FEW_NODES:
            return False
        if is_wrong and (outcome.input.trust == "likely" or self._is_everywhere):
            return True
        affordable = max(_CHEAP_ELEMENTS, _CHEAP_SHARE * _work(on_npu))
        return not any(map(is_heavy, leaving)) and _work(leaving) <= affordable

    def _known_cause(self, outcome: Outcome, wrong: OutputCheck) -> str:
        nodes = list(self._subject.reference.original.edited.graph)
        if any(node.op_type.startswith("DynamicQuantize") for node in nodes) and not is_gross(wrong):
            return wording.DYNAMIC_ROUNDING
        # Of an error that the simulation does not show, only the compiled model's runs tell how often it comes.
        is_simulated = bool(outcome.simulated and outcome.simulated.wrong)
        is_rare = len(self._wrong) <= _RARE * sum(is_simulated or bool(each.compiled) for each in self._outcomes)
        chooser = next(filter(_chooses, nodes), None)
        return wording.near_ties(chooser) if chooser and is_rare and outcome.input.trust == "real" else ""


def is_gross(check: OutputCheck) -> bool:
    if check.cosine is not None:
        return check.cosine < _GARBAGE
    return check.max_abs_diff is None and check.top1_agreement is None  # NaN, or another shape


def _chooses(node: ir.Node) -> bool:
    """Whether the least rounding can change its result altogether."""
    dtype = dtype_of(node.inputs[0]) if node.op_type in _CHOOSING and node.inputs[0] else None
    return bool(dtype and dtype.is_floating_point())


def _ranks(node: ir.Node) -> bool:
    """Whether it, or what it is moved to, sorts by score."""

    def moved(value: ir.Value) -> list[ir.Value]:
        return [reader.outputs[0] for reader in value.consumers() if reader.op_type in _PASS_SCORES_ON]

    readers = (reader for value in reach(node.outputs, moved) for reader in value.consumers())
    return any(each.op_type in _RANKING for each in (node, *readers))


def _is_repaired(node: ir.Node) -> bool:
    why = kept(node)
    return why is not None and why.cause == "repair"


def _computes(node: ir.Node) -> bool:
    return work_of(node) != 0 and node.op_type not in _CONVERTING


def _work(nodes: Sequence[ir.Node]) -> int:
    return sum(work_of(node) or 0 for node in nodes)

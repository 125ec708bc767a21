"""Compile, check, repair, and check again."""

import functools
import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from workbench.base.errors import WorkbenchError
from workbench.base.shell import quote
from workbench.base.wording import counted
from workbench.graph.transforms.shapes import infer_shapes
from workbench.records.report.report import Placement, Verification
from workbench.records.request.verification import VerifyOptions
from workbench.stages.compile.compiling import compile_unit
from workbench.stages.compile.refusals import CompilerFailed
from workbench.stages.compile.tiny_partitions import without_tiny_partitions
from workbench.stages.compile.unit import Artifact, CompileUnit
from workbench.stages.context import Context
from workbench.stages.verify.fault import Fault
from workbench.stages.verify.findings import Finding, is_gross
from workbench.stages.verify.model import Checked, check, check_load
from workbench.stages.verify.reference import NoReference, Reference
from workbench.stages.verify.refused_nodes import refused_nodes
from workbench.stages.verify.repairer import Repairer
from workbench.stages.verify.simulation import placed_on_cpu
from workbench.stages.verify.subject import Subject
from workbench.worker.messages.providers import RunsOn

T = TypeVar("T")
Attempt = Callable[[CompileUnit, Checked | None], tuple[T, Checked]]
"""It also gets the check from before the last repair."""
FindReference = Callable[[], Reference | NoReference]
Beside = Callable[[Subject, Artifact], AbstractContextManager[None]]

MOST_ROUNDS = 8


def repair_until_right(context: Context, unit: CompileUnit, attempt: Attempt[T]) -> tuple[T, Checked, Repairer]:
    """Attempt the unit, repair what that finds, and attempt again. Returns the last attempt, and the repairs in it."""
    may_repair = unit.options.repair and unit.options.fit and unit.choice.target.is_npu
    repairer, rounds = Repairer(unit), MOST_ROUNDS if may_repair else 0
    earlier: Checked | None = None
    history: list[Finding] = []
    for number in range(rounds + 1):
        repaired = context.compute(repairer.unit)
        if number:
            label = f"repair {number} of at most {rounds}, {counted(len(repairer.repairs), 'node')}"
            repaired = replace(repaired, label=", ".join(filter(None, [unit.label, label])))
        outcome, checked = attempt(repaired, earlier)
        if number == rounds:
            break
        if checked.is_broken and not checked.faults and earlier and earlier.is_broken:
            checked = replace(checked, faults=earlier.faults)  # the last repair hides the fault, and did not cure it
        if earlier and checked.is_worse_than(earlier) and repairer.undo():
            repairer.repair(earlier.faults)
        elif repairer.repair(checked.faults):
            earlier = checked
            history += checked.findings
        elif repairer.drop(_futile(history, checked)):
            earlier = replace(checked, is_settled=True)
        else:
            break
    return outcome, checked, repairer


def _futile(history: Sequence[Finding], last: Checked) -> set[str]:
    """The nodes that were moved for a slight error on an input that still differs. Rounding builds up there."""
    if last.verification.status == "failed":
        return set()
    still_wrong = {each.input for each in last.outcomes if each.run.wrong}
    names: set[str] = set()
    for finding in history:
        wrong = finding.outcome.run.wrong
        if finding.outcome.input in still_wrong and not (wrong and is_gross(wrong)):
            names.update(fault.user_name for fault in finding.faults if fault.kind == "precision")
    return names


def compile_checked(
    context: Context, unit: CompileUnit, folder: Path, options: VerifyOptions, reference: FindReference, beside: Beside
) -> Artifact:
    """`reference` is asked for once, and only if it is needed. `beside` is entered around each check."""
    reference, others = functools.cache(reference), set(folder.iterdir())
    refused: list[Fault] = []

    def compile_anew(repaired: CompileUnit) -> Artifact:
        clear_folder(folder, others)
        return compile_unit(context, repaired, folder)

    def subject(repaired: CompileUnit, placement: Placement, runs_on: RunsOn | None) -> Subject | None:
        found = reference() if options.verify in ("auto", "full") else None
        if not isinstance(found, Reference):
            return None
        context.compute(lambda: infer_shapes(repaired.model))
        return Subject(context, repaired, placed_on_cpu(placement), runs_on, found, options)

    def attempt(repaired: CompileUnit, earlier: Checked | None) -> tuple[Artifact | WorkbenchError, Checked]:
        try:
            artifact = without_tiny_partitions(compile_anew(repaired), compile_anew)
        except CompilerFailed as error:
            faults = refused_nodes(context, repaired, error) if unit.choice.target.is_npu else []
            refused.extend(faults[:1])
            return _naming(error, refused, unit), Checked(Verification(), faults, is_broken=True)
        if options.verify == "none" or (unit.choice.places_nodes and not artifact.placement.partitions):
            return artifact, Checked(Verification())
        context.step("Verify", "verify")
        known = subject(artifact.unit, artifact.placement, artifact.runner.kind if artifact.runner else None)
        if known:
            with beside(known, artifact):
                checked = check(known, artifact, earlier)
        else:
            checked = Checked(_loaded(context, artifact, options, reference))
        return replace(artifact, verification=checked.verification), checked

    context.step("Compile", "compile")
    outcome, checked, repairer = repair_until_right(context, unit, attempt)
    if isinstance(outcome, WorkbenchError):
        raise outcome
    if checked.verification.status != "failed":
        return replace(outcome, repairs=repairer.repairs)
    failing = next((each.outcome.input.name for each in checked.findings if each.fails), None)
    if failing and checked.verification.inputs == "given":
        with context.privately():
            context.note(f"The sample that differs is {failing}.")
    return outcome  # its repairs do not count, since the outputs do not match


def _loaded(context: Context, artifact: Artifact, options: VerifyOptions, reference: FindReference) -> Verification:
    result = check_load(context, artifact)
    why = reference() if options.verify != "load" else None
    if isinstance(why, NoReference):
        result.leave(f"No numbers were checked. {why.reason}", "samples" if why.needs_samples else None)
    return result


def clear_folder(folder: Path, keep: set[Path]) -> None:
    for path in set(folder.iterdir()) - keep:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def _naming(error: WorkbenchError, faults: Sequence[Fault], unit: CompileUnit) -> WorkbenchError:
    if not faults:
        return error
    name = faults[-1].user_name
    op = unit.fitting.user_ops.get(name, faults[-1].node.op_type)
    advice = error.advice if name in unit.options.keep_on_cpu else f"Try: --keep-on-cpu {quote(name)}"
    return WorkbenchError(f"{error.message.rstrip('. ')}. The node {name} ({op}) causes it.", advice, see_log=True)

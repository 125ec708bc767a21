"""Compile, check, repair, and check again."""

import contextlib
import functools
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from workbench.compiler.compiling import compile_unit
from workbench.compiler.crumbs import without_crumbs
from workbench.compiler.refusals import CompilerFailed
from workbench.compiler.unit import Artifact, CompileUnit
from workbench.context import Context
from workbench.errors import WorkbenchError
from workbench.report.wording import counted
from workbench.request.verification import VerifyOptions
from workbench.shell import quote
from workbench.transforms.shapes import infer_shapes
from workbench.verify.curing import Curer
from workbench.verify.fault import Fault
from workbench.verify.locating import Locator
from workbench.verify.model import check
from workbench.verify.reference import Reference
from workbench.worker.process import TaskFailed, WorkerDied

MOST_ROUNDS = 8


def may_repair(unit: CompileUnit, options: VerifyOptions) -> bool:
    return unit.options.repair and unit.options.fit and unit.choice.target.is_npu and options.verify in ("auto", "full")


def compile_checked(
    context: Context, unit: CompileUnit, folder: Path, options: VerifyOptions, reference: Callable[[], Reference | None]
) -> Artifact:
    """`reference` is asked for once, and only if it is needed. It gives None where the result can only be loaded."""
    curer, reference, others = Curer(unit), functools.cache(reference), set(folder.iterdir())

    def attempt(trial: CompileUnit) -> Artifact:
        clear_folder(folder, others)
        return compile_unit(context, trial, folder)

    for number in range(MOST_ROUNDS + 1):
        trial, is_last = context.compute(curer.unit), number == MOST_ROUNDS or not may_repair(unit, options)
        if number:
            label = f"repair {number} of at most {MOST_ROUNDS}, {counted(len(curer.repairs), 'node')}"
            trial = replace(trial, label=", ".join(filter(None, [unit.label, label])))
        try:
            artifact = without_crumbs(attempt(trial), attempt)
        except CompilerFailed as error:
            faults = _crashing(context, trial, reference()) if options.verify in ("auto", "full") else []
            if faults and not is_last and curer.cure(faults):
                continue
            raise _naming(error, faults, unit) from error.__cause__
        artifact = replace(artifact, repairs=curer.repairs)
        if options.verify == "none" or (unit.choice.target.is_npu and not artifact.placement.partitions):
            break
        checked = check(context, artifact, reference(), options)
        artifact = replace(artifact, verification=checked.verification)
        if is_last or not context.compute(functools.partial(curer.cure, checked.faults)):
            break
    return artifact


def clear_folder(folder: Path, keep: set[Path]) -> None:
    for path in set(folder.iterdir()) - keep:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _crashing(context: Context, unit: CompileUnit, reference: Reference | None) -> Sequence[Fault]:
    if reference and unit.choice.target.is_npu:
        context.compute(lambda: infer_shapes(unit.model))
        with contextlib.suppress(TaskFailed, WorkerDied):
            return Locator(context, unit, None, reference.cases[0]).crashing()
    return []


def _naming(error: WorkbenchError, faults: Sequence[Fault], unit: CompileUnit) -> WorkbenchError:
    if not faults:
        return error
    name = faults[0].user_name
    op = unit.fitting.user_ops.get(name, faults[0].node.op_type)
    return WorkbenchError(
        f"{error.message} The node {name} ({op}) causes it.", f"Try: --keep-on-cpu {quote(name)}", see_log=True
    )

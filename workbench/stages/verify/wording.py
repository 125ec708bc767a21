"""What a verification says of its findings."""

from collections.abc import Mapping

import numpy as np
import onnx_ir as ir

from workbench.base.wording import counted
from workbench.records.report.report import FormCounts, OutputCheck, Verification
from workbench.samples.meaning import parts_of
from workbench.stages.verify.fault import Fault
from workbench.stages.verify.reference import Input, Reference

DYNAMIC_ROUNDING = (
    "The model rounds its activations to 8 bits as it runs, and the NPU does not, so a cosine near 0.98 is to be "
    "expected. Compare it with the float model, or lower --min-cosine."
)
NO_NODE = "No few nodes cause it, so rounding probably builds up over many."
_FEWEST_ALIKE = 4


def blame(result: Verification, fault: Fault, user_ops: Mapping[str, str]) -> None:
    name = result.first_wrong_node = fault.user_name
    said = _guilt(fault, user_ops)
    result.reason = f"{result.reason} {said}" if result.status == "failed" else said
    result.status = "failed"
    result.overflow_node = name if fault.kind == "overflow" else None


def differs(reference: Reference, given: Input, wrong: OutputCheck, *, is_simulated: bool) -> str:
    where = "one of your samples" if reference.is_given else given.name
    how = " in the simulation" if is_simulated else ""
    return f"On {where}, the output {wrong.name} {wrong.problem}{how}."


def costly_cure(fault: Fault, user_ops: Mapping[str, str]) -> str:
    return f"{_guilt(fault, user_ops)} The model may never get such inputs, and no cheap repair cures it."


def near_ties(node: ir.Node) -> str:
    return f"Few samples differ, and {node.name} ({node.op_type}) turns the least rounding into another choice."


def noise(reference: Reference) -> str:
    node = reference.random_node
    assert node
    return (
        f"The model draws random numbers in {node.name} ({node.op_type}), so no two runs agree on "
        f"{', '.join(reference.noisy)}. To compare them, give inputs that turn the noise off."
    )


def too_slow(counts: FormCounts | None) -> str:
    said = "The whole output was not run, since the emulator would take minutes."
    if counts and counts.skipped:
        return (
            f"{said} Of its {counted(counts.run + counts.skipped, 'distinct block')}, {counts.skipped:,} did not run."
        )
    return said


def _guilt(fault: Fault, user_ops: Mapping[str, str]) -> str:
    return f"The node {fault.user_name} ({user_ops.get(fault.user_name, fault.node.op_type)}) {fault.problem}."


def flattened_parts(reference: Reference) -> list[str]:
    """One range for a joined output leaves no steps for its small part, as for scores beside boxes."""
    warnings = []
    for name, meaning in reference.meanings.items():
        outputs = [case.expected[name] for case in reference.cases]
        for part in parts_of(outputs[0], meaning) if meaning.is_quantized else ():
            values = np.concatenate(
                [each.ravel() if part.where is None else each.ravel()[part.where] for each in outputs]
            )
            if values.size >= _FEWEST_ALIKE and (values == values[0]).all():
                what = f"The part {part.name} of the output {name}" if part.name else f"The output {name}"
                warnings.append(
                    f"{what} is {values[0]:g} throughout, in the original too: quantization has flattened it. "
                    "Quantize the float model again, with a range for each part."
                )
    return warnings

"""What a verification says of its findings."""

from collections.abc import Mapping

import numpy as np

from workbench.records.report.report import Verification
from workbench.samples.meaning import parts_of
from workbench.stages.verify.fault import Fault
from workbench.stages.verify.reference import Reference

_DYNAMIC_ROUNDING = (
    "The model rounds its activations to 8 bits as it runs, and the NPU does not, so a cosine near 0.98 is to be "
    "expected. Compare it with the float model, or lower --min-cosine."
)
_ASK_FOR_SAMPLES = "Give real inputs with --samples to see whether it matters."
_FEWEST_ALIKE = 4


def blame(result: Verification, fault: Fault, user_ops: Mapping[str, str]) -> None:
    name = result.first_wrong_node = fault.user_name
    said = f"The node {name} ({user_ops.get(name, fault.node.op_type)}) {fault.problem}."
    result.reason = f"{result.reason} {said}" if result.status == "failed" else said
    result.status = "failed"
    result.overflow_node = name if fault.kind == "overflow" else None


def known_cause(reference: Reference) -> str:
    """A reason for other numbers that lies in the model itself; empty if there is none."""
    if node := reference.random_node:
        return (
            f"The model draws random numbers in {node.name} ({node.op_type}), so no two runs agree. "
            "To compare them, give inputs that turn the noise off."
        )
    is_dynamic = any(node.op_type.startswith("DynamicQuantize") for node in reference.original.edited.graph)
    return _DYNAMIC_ROUNDING if is_dynamic else ""


def drift(reference: Reference) -> str:
    said = "No node is at fault: rounding builds up in this model"
    if reference.is_given:
        return f"{said}, on your own inputs too. Evaluate it on more samples before you ship it."
    return f"{said}, at least on generated inputs. {_ASK_FOR_SAMPLES}"


def harmless_overflow(fault: Fault, reference: Reference) -> str:
    advice = "Other inputs may not be so lucky." if reference.is_given else _ASK_FOR_SAMPLES
    return f"The node {fault.user_name} {fault.problem}. The outputs stay right on these inputs. {advice}"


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

"""The memory that a check needs."""

import onnx_ir as ir
import psutil

from workbench.base.errors import WorkbenchError
from workbench.base.files import format_bytes
from workbench.graph.model.signature import fed_inputs
from workbench.graph.model.summary import weight_bytes
from workbench.graph.transforms.work import elements_of

_BYTES_PER_ELEMENT = 4


def memory_needed(model: ir.Model) -> int:
    """To run it on the CPU and keep every tensor."""
    values = (*model.graph.inputs, *(value for node in model.graph for value in node.outputs))
    return 2 * weight_bytes(model) + _BYTES_PER_ELEMENT * sum(elements_of(value) or 0 for value in values)


def memory_free() -> int:
    return int(psutil.virtual_memory().available * 0.8)


def require_memory(model: ir.Model) -> None:
    # They are drawn, kept and compared in double precision.
    needed, free = 3 * 8 * sum(elements_of(value) or 0 for value in fed_inputs(model.graph)), memory_free()
    if needed > free:
        raise WorkbenchError(
            f"Verifying inputs of this size needs {format_bytes(needed)} of memory, and {format_bytes(free)} is free.",
            "Use smaller dimensions, or --verify load.",
        )

"""What Intel's provider takes, although it should not.

It goes by the operator's name alone. One node that its compiler then refuses fails the whole model, and one that its
importer misreads gives wrong numbers in silence. So these nodes are hidden from it.
"""

import onnx_ir as ir

from workbench.graph.transforms.open_nodes import SELECTING, open_nodes
from workbench.graph.transforms.shapes import content_of
from workbench.graph.transforms.surgery import bodies_of
from workbench.graph.transforms.values import dtype_of, operand
from workbench.targets.backend import Explanation

_SIGNED = (ir.DataType.INT8, ir.DataType.INT16, ir.DataType.INT32, ir.DataType.INT64)
_DEFAULT_SETTINGS: dict[str, dict[str, object]] = {
    "Resize": {"antialias": 0, "exclude_outside": 0, "keep_aspect_ratio_policy": "stretch"},
    "SpaceToDepth": {"mode": "DCR"},
}
"""The importer does not read these attributes."""
_WRONG_IN_SOME_FORMS = ("DFT", "Attention", "MultiHeadAttention")


def imported_wrongly(node: ir.Node) -> str:
    """Why OpenVINO would compute something else for the node, on any device. Empty if no fault is known."""
    for name, default in _DEFAULT_SETTINGS.get(node.op_type, {}).items():
        if name in node.attributes and node.attributes[name].value != default:
            return f"OpenVINO ignores the attribute {name} of {node.op_type}."
    first = operand(node, 0)
    if node.op_type == "BitShift" and first is not None and dtype_of(first) in _SIGNED:
        return "OpenVINO shifts signed integers wrongly."
    if node.op_type in _WRONG_IN_SOME_FORMS:
        return f"OpenVINO computes some forms of {node.op_type} wrongly."
    return ""


def unfit_nodes(model: ir.Model, *, for_npu: bool) -> set[ir.Node]:
    """Those of the main graph. Its shapes must be inferred."""
    found = {node for node in model.graph if any(map(imported_wrongly, with_inner_nodes(node)))}
    if not for_npu:  # the provider in onnxruntime-openvino would take the nodes inside, and then fail to load them
        found |= {node for node in model.graph if bodies_of(node)}
    else:
        found |= open_nodes(model)
        found |= {node for node in model.graph if any(map(_decides_at_run_time, with_inner_nodes(node)))}
    return found


def with_inner_nodes(node: ir.Node) -> list[ir.Node]:
    return [node, *(inner for body in bodies_of(node) for inner in body.all_nodes())]


def _decides_at_run_time(node: ir.Node) -> bool:
    if node.op_type == "Loop":
        return content_of(operand(node, 0)) is None
    return node.op_type in ("If", *SELECTING)


def explain_refusal(node: ir.Node) -> Explanation:
    if fault := imported_wrongly(node):
        return Explanation(fault)
    if node.op_type in SELECTING:
        return Explanation(f"The size of what {node.op_type} gives depends on the data. The NPU needs fixed shapes.")
    return Explanation(f"Intel's provider does not take {node.op_type}.")

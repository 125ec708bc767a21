"""Why Qualcomm's compiler refuses a node or crashes. It rarely says more than "Failed to add node"."""

import onnx_ir as ir

from workbench.graph.model.signature import dtype_name, fed_inputs
from workbench.targets.backend import Explanation

_LOOK_UPS = ("Gather", "GatherBlockQuantized")
_MISSING_TYPES = (ir.DataType.DOUBLE, ir.DataType.STRING, ir.DataType.BFLOAT16, ir.DataType.COMPLEX64)
_MAX_RANK = 5


def explain_refusal(node: ir.Node, words: str) -> Explanation | None:
    return _by_tensors(node) or _by_words(node, words)


def explain_crash(model: ir.Model) -> str:
    """The compiler divides by the size of an empty tensor."""
    for value in fed_inputs(model.graph):
        if 0 in (value.shape or ()):
            return f"The input {value.name} is empty, which NPUs refuse. Use no dimension of 0."
    return ""


def _by_tensors(node: ir.Node) -> Explanation | None:
    values = [value for value in (*node.inputs, *node.outputs) if value is not None]
    for value in values:
        if value.dtype in _MISSING_TYPES:
            return Explanation(
                f"The NPU has no {dtype_name(value.dtype)} tensors.", "Export this part in float32 or float16."
            )
    if any(value.type is not None and not isinstance(value.type, ir.TensorType) for value in values):
        return Explanation("The NPU takes tensors only, not sequences of them.", "Export it with Split and Concat.")
    shapes = [value.shape for value in values if value.shape is not None]
    if any(0 in shape for shape in shapes):
        return Explanation("One of its tensors is empty, which the NPU does not allow.", "Use no dimension of size 0.")
    rank = max(map(len, shapes), default=0)
    if rank > _MAX_RANK:
        return Explanation(
            f"It has a tensor of {rank} dimensions; the NPU takes at most {_MAX_RANK}.",
            "Merge neighbouring dimensions in the source model.",
        )
    look_ups = node.predecessors() if node.op_type == "DequantizeLinear" else [node]
    if any(map(_is_quantized_look_up, look_ups)):
        return Explanation(
            "The NPU does not look up rows in a table that is quantized this way.",
            "Usually harmless: it is cheap and runs before the NPU's part. To move it, leave Gather unquantized.",
        )
    return None


def _is_quantized_look_up(node: ir.Node) -> bool:
    table = node.inputs[0] if node.op_type in _LOOK_UPS else None
    return table is not None and table.is_initializer() and table.dtype is not None and table.dtype.bitwidth <= 8


def _by_words(node: ir.Node, words: str) -> Explanation | None:
    if not words:
        return None
    detail = "" if words.startswith("Failed to add node") else words
    if "no op builder" in detail.lower() or "not supported" in detail.lower():
        return Explanation(f"The NPU's compiler has no {node.op_type} operator.")
    types = ", ".join(dict.fromkeys(dtype_name(value.dtype) for value in node.inputs if value is not None))
    return Explanation(f"The compiler refused {node.op_type} with these attributes on {types}. {detail}".strip())

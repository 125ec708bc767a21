"""What the steps that reduce a sequence of tokens to one vector share."""

from typing import TYPE_CHECKING

from workbench.base.errors import WorkbenchError

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.steps.editor import Editor


def token_vectors(graph: "Editor", name: str | None) -> "ir.Value":
    tokens = graph.floats(name)
    if tokens.shape is None or len(tokens.shape) != 3:
        raise graph.mismatch(tokens, "a tensor of batch × tokens × features")
    return tokens


def find_mask(graph: "Editor", name: str | None) -> "ir.Value | None":
    if name is not None:
        return None if name.lower() == "none" else graph.find(name, graph.inputs, "input")
    # A decoder's encoder_attention_mask is about other tokens than its own.
    inputs = {str(value.name).lower(): value for value in graph.inputs}
    masks = {key: value for key, value in inputs.items() if "mask" in key and "encoder" not in key}
    if len(masks) > 1:
        if usual := masks.get("decoder_attention_mask") or masks.get("attention_mask"):
            return usual
        raise WorkbenchError(
            f"{graph.label} cannot tell which of {', '.join(masks)} is the mask.", "Name it with mask=NAME."
        )
    return next(iter(masks.values()), None)


def real_tokens(graph: "Editor", mask: "ir.Value", tokens: "ir.Value") -> "ir.Value":
    """The mask as float32, batch × tokens. With a KV cache it also covers the past, which is cut off."""
    mask_shape, shape = graph.shape(mask), graph.shape(tokens)
    assert shape is not None
    length = shape[1]
    if mask_shape is None or len(mask_shape) != 2 or _is_shorter(mask_shape[1], length):
        raise graph.mismatch(
            mask, f"a mask of batch × tokens for {graph.describe(tokens)}", "Choose another, or none, with mask=NAME."
        )
    real = graph.cast(mask, "float32")
    if length is not None and length == mask_shape[1]:
        return real
    count = graph.size_from_inputs(length) or graph.size_of(tokens, 1)
    start, end = graph.op("Neg", count), graph.size_of(mask, 1)
    return graph.op("Slice", real, start, end, graph.constant([1]))


def every_token(graph: "Editor", tokens: "ir.Value") -> "ir.Value":
    """As `real_tokens`, where there is no mask."""
    ones = graph.op("Expand", graph.constant(1, "float32"), graph.slice(graph.op("Shape", tokens), 0, 0, 2))
    graph.declare(ones, "float32", (graph.shape(tokens) or [])[:2])
    return ones


def weighted_sum(graph: "Editor", weights: "ir.Value", tokens: "ir.Value") -> "ir.Value":
    """Batch × features. A MatMul, which every NPU takes, where indexing by computed positions may split the model."""
    row = graph.along("Unsqueeze", graph.cast(weights, graph.dtype(tokens)), 1)
    return graph.along("Squeeze", graph.op("MatMul", row, tokens), 1)


def replace_by_rows(
    graph: "Editor", tokens: "ir.Value", rows: "ir.Value", mask: "ir.Value | None", parts: int = 1
) -> str:
    """Each row joins `parts` vectors."""
    shape = graph.shape(tokens)
    assert shape is not None
    width = shape[2]
    if parts > 1:
        width = parts * width if isinstance(width, int) else None
    graph.declare(rows, graph.dtype(tokens), [shape[0], width])
    done = graph.replace_output(tokens, rows)
    return f"{done}, going by {mask.name}" if mask else f"{done}, with no mask"


def _is_shorter(length: object, other: object) -> bool:
    return isinstance(length, int) and isinstance(other, int) and length < other

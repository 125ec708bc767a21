"""The end of a model that treats every token alike, and so can run on one token instead of all."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.steps.editor import Editor


_ELEMENTWISE = ("Cast", "Identity", "Tanh", "Sigmoid", "Relu", "Gelu")
_ARITHMETIC = ("Add", "Sub", "Mul", "Div")
_QUANTIZERS = ("QuantizeLinear", "DequantizeLinear")
_WEIGHT_PREPARATION = ("Constant", "Transpose", "Cast", "Identity", "Reshape", *_QUANTIZERS)
_PROJECTIONS = ("MatMul", "MatMulNBits", "Gemm")


@dataclass(frozen=True)
class Projection:
    source: "ir.Value"
    """Batch × tokens × features."""
    links: "list[tuple[ir.Node, int]]"
    """Each node from the source on, with the input by which the tokens reach it."""

    @property
    def name(self) -> str:
        return next(str(node.name) for node, _ in self.links if node.op_type in _PROJECTIONS)

    @staticmethod
    def ending_at(graph: "Editor", output: "ir.Value") -> "Projection | None":
        declared = graph.shape(output)
        assert declared is not None
        graph.infer_shapes()
        graph.declare(output, graph.dtype(output), declared)
        links: list[tuple[ir.Node, int]] = []
        value = output
        while step := _step_back(value):
            readers = len(value.uses()) + int(value.is_graph_output())
            if readers != 1:
                break
            node, place, value = step
            links.insert(0, (node, place))
            if node.op_type in _PROJECTIONS:
                return Projection._from(graph, value, links, declared) if value.type else None
        return None

    @staticmethod
    def _from(
        graph: "Editor", source: "ir.Value", links: "list[tuple[ir.Node, int]]", shape: "list[int | str | None]"
    ) -> "Projection":
        # A quantised projection stays between its own quantisers, where providers look for it.
        while step := _step_back(source):
            node, place, previous = step
            is_shared = len(source.uses()) != 1 or source.is_graph_output()
            if node.op_type not in _QUANTIZERS or is_shared or previous.type is None:
                break
            links.insert(0, (node, place))
            source = previous
        features = (graph.shape(source) or [None])[-1]
        graph.declare(source, graph.dtype(source), [*shape[:2], features])
        return Projection(source, links)

    def run_on(self, graph: "Editor", rows: "ir.Value") -> "ir.Value":
        """Feed the nodes batch × features, and return their result."""
        for node, place in self.links:
            node.replace_input_with(place, rows)
            rows = node.outputs[0]
            if not rows.is_graph_output():  # the caller declares the output from its old shape
                rows.shape = None
        return rows


def _step_back(value: "ir.Value") -> "tuple[ir.Node, int, ir.Value] | None":
    """The node that computes each token of `value` from that token alone, which input holds them, and their source."""
    node = value.producer()
    if node is None:
        return None
    if node.op_type == "Reshape":
        return _flattened_gemm(node)
    varying = [(place, each) for place, each in enumerate(node.inputs) if each and not _is_constant(each)]
    if len(varying) != 1:
        return None
    place, source = varying[0]
    ranks = [None if each.shape is None else len(each.shape) for each in node.inputs if each and each is not source]
    fits = (
        node.op_type in _ELEMENTWISE
        or (node.op_type in _ARITHMETIC and ranks in ([0], [1]))
        or (node.op_type in _QUANTIZERS and place == 0 and set(ranks) == {0})
        or (node.op_type in ("Softmax", "LogSoftmax") and node.attributes.get_int("axis") == -1)
        or (node.op_type == "MatMul" and place == 0 and ranks == [2])
        or (node.op_type == "MatMulNBits" and place == 0)
    )
    return (node, place, source) if fits else None


def _flattened_gemm(reshape: "ir.Node") -> "tuple[ir.Node, int, ir.Value] | None":
    """Gemm takes only matrices, so exporters merge batch and tokens before it and split them afterwards."""
    product = reshape.inputs[0]
    gemm = product.producer() if product else None
    if not (product and gemm and gemm.op_type == "Gemm" and len(product.uses()) == 1 and not product.is_graph_output()):
        return None
    matrix, weight, bias = (*gemm.inputs, None)[:3]
    merge = matrix.producer() if matrix else None
    source = merge.inputs[0] if merge and merge.op_type in ("Reshape", "Flatten") else None
    result = reshape.outputs[0]
    if not (source and source.shape and len(source.shape) == 3 and weight and weight.shape and result.shape):
        return None
    sizes = list(weight.shape)
    if gemm.attributes.get_int("transB"):
        sizes.reverse()
    fits = (
        [source.shape[-1], result.shape[-1]] == sizes
        and not gemm.attributes.get_int("transA")
        and _is_constant(weight)
        and (bias is None or (_is_constant(bias) and bias.shape is not None and len(bias.shape) <= 1))
    )
    return (gemm, 0, source) if fits else None


def _is_constant(value: "ir.Value", depth: int = 4) -> bool:
    if (node := value.producer()) is None:
        return value.is_initializer()
    is_preparation = depth > 0 and node.op_type in _WEIGHT_PREPARATION
    return is_preparation and all(_is_constant(each, depth - 1) for each in node.inputs if each)

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from workbench.graph.steps.kind import On, StepKind

if TYPE_CHECKING:
    from workbench.graph.steps.editor import Editor

_WEIGHT, _BIAS = "norm.weight", "norm.bias"
_EPSILON = 1e-5


class LayerNorm(StepKind, frozen=True):
    """Give each vector a mean of 0 and a variance of 1, then apply any scale and bias."""

    name = "layer-norm"
    oldest_opset = 11

    weights: Annotated[
        str | None,
        Meta(
            title="Weights file",
            extra={"unset": "None"},
            description="A .safetensors file in the model's folder, with norm.weight and norm.bias",
        ),
    ] = None
    on: On = None

    def apply(self, graph: "Editor") -> str:
        from workbench.graph.steps.layer_weights import LayerWeights  # the kinds of step load without ONNX

        vectors = graph.floats(self.on)
        width = graph.size(vectors, graph.axis(vectors, -1))
        # As PyTorch exports it, which runtimes fuse.
        centred = graph.op("Sub", vectors, graph.along("ReduceMean", vectors, -1))
        variance = graph.along("ReduceMean", graph.apply("Pow", centred, 2), -1)
        result = graph.op("Div", centred, graph.op("Sqrt", graph.apply("Add", variance, _EPSILON)))
        if self.weights:
            layer = LayerWeights(graph, self.weights, _WEIGHT, _BIAS)
            for op_type, key in (("Mul", _WEIGHT), ("Add", _BIAS)):
                result = graph.op(op_type, result, layer.initializer(key, layer.array(key, width), vectors))
        result.shape = vectors.shape
        return graph.replace_output(vectors, result)

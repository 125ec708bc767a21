from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from workbench.graph.steps.kind import On, StepKind

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.steps.editor import Editor

Activation = Literal["none", "tanh", "relu", "gelu", "sigmoid", "silu"]

_WEIGHT, _BIAS, _RESIDUAL = "linear.weight", "linear.bias", "residual.weight"
_OPERATORS = {"tanh": "Tanh", "relu": "Relu", "sigmoid": "Sigmoid"}


class Dense(StepKind, frozen=True):
    """Project each vector with a linear layer, as sentence-transformers' Dense module saves it."""

    name = "dense"
    oldest_opset = 9

    weights: Annotated[
        str,
        Meta(
            title="Weights file",
            description="A .safetensors file in the model's folder, with linear.weight and any linear.bias",
        ),
    ]
    activation: Annotated[Activation, Meta(title="Activation", description="The function after the layer")] = "none"
    residual: Annotated[
        Literal["no", "yes"],
        Meta(title="Residual", description="Add the input to the result, through residual.weight if sizes differ"),
    ] = "no"
    on: On = None

    def apply(self, graph: "Editor") -> str:
        from workbench.graph.steps.layer_weights import LayerWeights  # the kinds of step load without ONNX

        vectors = graph.floats(self.on)
        width = graph.size(vectors, graph.axis(vectors, -1))
        layer = LayerWeights(graph, self.weights, _WEIGHT, _BIAS, _RESIDUAL)
        matrix = layer.array(_WEIGHT, None, width)
        rows, columns = matrix.shape
        result = graph.op("MatMul", vectors, layer.initializer(_WEIGHT, matrix.T, vectors))
        if layer.has(_BIAS):
            result = graph.op("Add", result, layer.initializer(_BIAS, layer.array(_BIAS, rows), vectors))
        result = _activated(graph, result, self.activation)
        if self.residual == "yes":
            shortcut = vectors
            if rows != columns:
                projection = layer.initializer(_RESIDUAL, layer.array(_RESIDUAL, rows, columns).T, vectors)
                shortcut = graph.op("MatMul", vectors, projection)
            result = graph.op("Add", result, shortcut)
        return graph.replace_output(vectors, result)


def _activated(graph: "Editor", x: "ir.Value", activation: Activation) -> "ir.Value":
    if activation == "none":
        return x
    if activation == "silu":
        return graph.op("Mul", x, graph.op("Sigmoid", x))
    if activation == "gelu":  # as PyTorch exports it, which runtimes fuse
        share = graph.apply("Add", graph.op("Erf", graph.apply("Div", x, 2**0.5)), 1)
        return graph.apply("Mul", graph.op("Mul", x, share), 0.5)
    return graph.op(_OPERATORS[activation], x)

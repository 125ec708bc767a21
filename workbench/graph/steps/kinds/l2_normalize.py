from typing import TYPE_CHECKING

from workbench.graph.steps.kind import Axis, On, StepKind

if TYPE_CHECKING:
    from workbench.graph.steps.editor import Editor


_FLOOR = 1e-4  # keeps a vector of zeros at zero, and is a normal number in half precision


class L2Normalize(StepKind, frozen=True):
    """Scale each vector to length 1, so that a dot product is a cosine."""

    name = "l2-normalize"
    oldest_opset = 9

    axis: Axis = -1
    on: On = None

    def apply(self, graph: "Editor") -> str:
        vectors = graph.floats(self.on)
        axis = graph.axis(vectors, self.axis)
        # Squares of numbers above 255 overflow half precision, so the largest is brought to 1 first.
        largest = graph.along("ReduceMax", graph.op("Abs", vectors), axis)
        scaled = graph.op("Div", vectors, graph.apply("Max", largest, _FLOOR))
        length = graph.op("Sqrt", graph.along("ReduceSum", graph.op("Mul", scaled, scaled), axis))
        result = graph.op("Div", scaled, graph.apply("Max", length, _FLOOR))
        result.shape = vectors.shape
        return graph.replace_output(vectors, result)

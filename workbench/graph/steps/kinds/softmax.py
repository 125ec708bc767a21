from typing import TYPE_CHECKING

from workbench.graph.steps.kind import Axis, On, StepKind

if TYPE_CHECKING:
    from workbench.graph.steps.editor import Editor


class Softmax(StepKind, frozen=True):
    """Turn scores into probabilities that sum to 1."""

    name = "softmax"

    axis: Axis = -1
    on: On = None

    def apply(self, graph: "Editor") -> str:
        scores = graph.floats(self.on)
        axis, last = graph.axis(scores, self.axis), graph.axis(scores, -1)
        if graph.opset >= 13 or axis == last:
            return graph.replace_output(scores, graph.op("Softmax", scores, axis=axis))
        # Before opset 13, Softmax also takes in every axis after the one it is given.
        swap = [{axis: last, last: axis}.get(each, each) for each in range(last + 1)]
        swapped = graph.op("Softmax", graph.op("Transpose", scores, perm=swap), axis=last)
        return graph.replace_output(scores, graph.op("Transpose", swapped, perm=swap))

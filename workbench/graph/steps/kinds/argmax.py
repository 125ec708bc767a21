from typing import TYPE_CHECKING

from workbench.graph.steps.kind import Axis, On, StepKind

if TYPE_CHECKING:
    from workbench.graph.steps.editor import Editor


class ArgMax(StepKind, frozen=True):
    """Give the index of the largest score."""

    name = "argmax"

    axis: Axis = -1
    on: On = None

    def apply(self, graph: "Editor") -> str:
        scores = graph.floats(self.on)
        return graph.replace_output(scores, graph.op("ArgMax", scores, axis=graph.axis(scores, self.axis), keepdims=0))

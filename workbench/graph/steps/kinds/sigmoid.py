from typing import TYPE_CHECKING

from workbench.graph.steps.kind import On, StepKind

if TYPE_CHECKING:
    from workbench.graph.steps.editor import Editor


class Sigmoid(StepKind, frozen=True):
    """Turn each score into a probability of its own."""

    name = "sigmoid"

    on: On = None

    def apply(self, graph: "Editor") -> str:
        scores = graph.floats(self.on)
        return graph.replace_output(scores, graph.op("Sigmoid", scores))

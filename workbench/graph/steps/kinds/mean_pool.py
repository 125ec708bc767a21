from typing import TYPE_CHECKING

from workbench.graph.steps.kind import Mask, On, StepKind
from workbench.graph.steps.tokens import find_mask, real_tokens, replace_by_rows, token_vectors, weighted_sum

if TYPE_CHECKING:
    from workbench.graph.steps.editor import Editor


class MeanPool(StepKind, frozen=True):
    """Average the vectors of the real tokens into one, leaving out padding."""

    name = "mean-pool"
    oldest_opset = 10

    mask: Mask = None
    on: On = None

    def apply(self, graph: "Editor") -> str:
        tokens = token_vectors(graph, self.on)
        if (mask := find_mask(graph, self.mask)) is None:
            mean = graph.along("ReduceMean", tokens, 1, keepdims=0)
        else:
            real = real_tokens(graph, mask, tokens)
            # Dividing first keeps the sum within half precision.
            shares = graph.op("Div", real, graph.apply("Max", graph.along("ReduceSum", real, 1), 1))
            mean = weighted_sum(graph, shares, tokens)
        return replace_by_rows(graph, tokens, mean, mask)

from typing import TYPE_CHECKING

from workbench.graph.steps.kind import Mask, On
from workbench.graph.steps.kinds.pool import PoolingStep
from workbench.graph.steps.pooling import Mode, pooled
from workbench.graph.steps.tokens import find_mask, real_tokens, replace_by_rows, token_vectors

if TYPE_CHECKING:
    from workbench.graph.steps.editor import Editor


class MeanPool(PoolingStep, frozen=True):
    """Average the vectors of the real tokens into one, leaving out padding."""

    name = "mean-pool"
    oldest_opset = 10

    mask: Mask = None
    on: On = None

    def pooling_modes(self) -> tuple[Mode, ...]:
        return ("mean",)

    def apply(self, graph: "Editor") -> str:
        tokens = token_vectors(graph, self.on)
        if (mask := find_mask(graph, self.mask)) is None:
            mean = graph.along("ReduceMean", tokens, 1, keepdims=0)
        else:
            mean = pooled(graph, "mean", tokens, real_tokens(graph, mask, tokens))
        return replace_by_rows(graph, tokens, mean, mask)

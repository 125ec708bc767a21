from typing import TYPE_CHECKING

from workbench.graph.steps.kind import Mask, On
from workbench.graph.steps.kinds.pool import PoolingStep
from workbench.graph.steps.pooling import Mode, pooled
from workbench.graph.steps.tokens import find_mask, real_tokens, replace_by_rows, token_vectors

if TYPE_CHECKING:
    from workbench.graph.steps.editor import Editor


class FirstToken(PoolingStep, frozen=True):
    """Keep the first real token's vector, such as that of [CLS], whichever side the padding is on."""

    name = "first-token"
    oldest_opset = 11

    mask: Mask = None
    on: On = None

    def pooling_modes(self) -> tuple[Mode, ...]:
        return ("first",)

    def apply(self, graph: "Editor") -> str:
        tokens = token_vectors(graph, self.on)
        mask = find_mask(graph, self.mask)
        if mask is None:
            first = graph.along("Squeeze", graph.slice(tokens, 1, 0, 1), 1)
        else:
            first = pooled(graph, "first", tokens, real_tokens(graph, mask, tokens))
        return replace_by_rows(graph, tokens, first, mask)

from typing import TYPE_CHECKING

from workbench.graph.steps.kind import Mask, On
from workbench.graph.steps.kinds.pool import PoolingStep
from workbench.graph.steps.pooling import Mode, pooled
from workbench.graph.steps.projection import Projection
from workbench.graph.steps.tokens import find_mask, real_tokens, replace_by_rows, token_vectors

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.steps.editor import Editor


class LastToken(PoolingStep, frozen=True):
    """Keep the last real token's vector, whichever side the padding is on."""

    name = "last-token"
    oldest_opset = 11

    mask: Mask = None
    on: On = None

    def pooling_modes(self) -> tuple[Mode, ...]:
        return ("last",)

    def apply(self, graph: "Editor") -> str:
        tokens = token_vectors(graph, self.on)
        mask = find_mask(graph, self.mask)
        projection = Projection.ending_at(graph, tokens)
        if projection is None:
            return replace_by_rows(graph, tokens, _last(graph, tokens, mask), mask)
        rows = projection.run_on(graph, _last(graph, projection.source, mask))
        done = replace_by_rows(graph, tokens, rows, mask)
        graph.prune()
        return f"{done}; picked ahead of {projection.name}"


def _last(graph: "Editor", tokens: "ir.Value", mask: "ir.Value | None") -> "ir.Value":
    if mask is None:
        last, end, axis = (graph.constant([number]) for number in (-1, 2**31 - 1, 1))
        return graph.along("Squeeze", graph.op("Slice", tokens, last, end, axis), 1)
    return pooled(graph, "last", tokens, real_tokens(graph, mask, tokens))

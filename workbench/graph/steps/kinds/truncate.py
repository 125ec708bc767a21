from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from workbench.graph.steps.kind import On, StepKind

if TYPE_CHECKING:
    from workbench.graph.steps.editor import Editor


class Truncate(StepKind, frozen=True):
    """Keep the first features of each vector, as Matryoshka embeddings allow."""

    name = "truncate"
    oldest_opset = 10

    size: Annotated[int, Meta(title="Features", description="How many to keep, at most", ge=1, le=2**31 - 1)]
    on: On = None

    def apply(self, graph: "Editor") -> str:
        vectors = graph.floats(self.on)
        return graph.replace_output(vectors, graph.slice(vectors, graph.axis(vectors, -1), 0, self.size))

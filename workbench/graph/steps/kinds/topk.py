from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from workbench.graph.steps.kind import Axis, On, StepKind

if TYPE_CHECKING:
    from workbench.graph.steps.editor import Editor


class TopK(StepKind, frozen=True):
    """Give the k largest scores and their places, as the outputs values and indices."""

    name = "topk"
    oldest_opset = 10

    k: Annotated[int, Meta(ge=1, title="Count (k)", description="How many to keep")] = 5
    axis: Axis = -1
    on: On = None

    def apply(self, graph: "Editor") -> str:
        scores = graph.floats(self.on)
        axis = graph.axis(scores, self.axis)
        size = graph.size(scores, axis)
        if size is not None and size < self.k:
            raise graph.mismatch(scores, f"at least {self.k} scores along axis {axis}", f"Use a k up to {size}.")
        results = graph.op_with_outputs(2, "TopK", scores, graph.constant([self.k]), axis=axis)
        graph.put_outputs(scores, results)
        taken = {end.name for end in (*graph.inputs, *graph.ends)}
        for result, name in zip(results, ("values", "indices"), strict=True):
            graph.rename(result, graph.names.fresh(f"{scores.name}_{name}") if name in taken else name)
        return f"{scores.name} became " + " and ".join(f"{each.name}, {graph.describe(each)}" for each in results)

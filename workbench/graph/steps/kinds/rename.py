from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from workbench.graph.steps.kind import On, StepKind

if TYPE_CHECKING:
    from workbench.graph.steps.editor import Editor


class Rename(StepKind, frozen=True):
    """Give an input or output another name."""

    name = "rename"
    sides = ("pre", "post")

    to: Annotated[str, Meta(title="New name", description="The new name")]
    on: On = None

    def apply(self, graph: "Editor") -> str:
        value = graph.end(self.on)
        old_name = value.name
        if graph.side == "post" and value.is_graph_input():
            copy = graph.op("Identity", value)
            graph.put_outputs(value, [copy])
            value = copy
        graph.rename(value, self.to)
        return f"{old_name} is now called {self.to}"

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from workbench.graph.steps.kind import ElementType, On, StepKind

if TYPE_CHECKING:
    from workbench.graph.steps.editor import Editor


class Cast(StepKind, frozen=True):
    """Change the type that an input takes or an output gives."""

    name = "cast"
    sides = ("pre", "post")
    oldest_opset = 6

    to: Annotated[ElementType, Meta(title="Type", description="The type that the app sees")]
    on: On = None

    def apply(self, graph: "Editor") -> str:
        value = graph.tensor(self.on)
        if graph.dtype(value) == self.to:
            return f"{value.name} is {self.to} already"
        if graph.side == "post":
            return graph.replace_output(value, graph.cast(value, self.to))
        given = graph.new_input(self.to, graph.shape(value))
        return graph.replace_input(value, given, graph.cast(given, graph.dtype(value)))

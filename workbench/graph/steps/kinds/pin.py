"""A size that the model computes from its data, made constant."""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from workbench.base.wording import counted
from workbench.graph.steps.kind import StepKind

if TYPE_CHECKING:
    from workbench.graph.steps.editor import Editor


class Pin(StepKind, frozen=True):
    """Replace a size that the model computes from its data by a constant, so that the shapes after it are fixed."""

    name = "pin"

    on: Annotated[
        str, Meta(title="Tensor", description="The size, by its tensor's name in the graph", extra={"names": "inner"})
    ]
    value: Annotated[
        tuple[Annotated[int, Meta(ge=-1, lt=2**31)], ...],
        Meta(title="Size", description="The size, or one for each axis of a shape"),
    ]
    length: Annotated[
        str | None,
        Meta(
            title="Length output",
            extra={"unset": "None"},
            description="The name of a further output, which gives the true size",
        ),
    ] = None

    def apply(self, graph: "Editor") -> str:
        computed = (value for node in graph.model.graph for value in node.outputs if value.name)
        size = graph.find(self.on, computed, "computed tensor")
        graph.infer_shapes()
        shape = graph.shape(size)
        is_scalar = shape == [] and len(self.value) == 1
        if (
            size.type is None
            or not (is_scalar or graph.shapes_agree([len(self.value)], shape))
            or size.is_graph_output()
        ):
            expected = f"an inner tensor of {counted(len(self.value), 'number')}"
            raise graph.mismatch(size, expected, "Name the tensor that a fallback's advice gives.")
        size.replace_all_uses_with(graph.constant(self.value[0] if is_scalar else list(self.value), graph.dtype(size)))
        done = f"{self.on} is now {'/'.join(map(str, self.value))}"
        if self.length:
            true_size = graph.op("Reshape", size, graph.constant([len(self.value)]))
            graph.declare(true_size, graph.dtype(size), [len(self.value)])
            graph.rename(true_size, self.length)
            graph.model.graph.outputs.append(true_size)
            done += f", and the output {self.length} gives its true value"
        return done + graph.prune()

"""Steps that move an end of the model to a tensor inside it."""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from workbench.base.errors import WorkbenchError
from workbench.graph.steps.kind import ElementType, StepKind

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.steps.editor import Editor


class _AtInnerTensor(StepKind, frozen=True):
    on: Annotated[
        str, Meta(title="Tensor", description="The tensor, by its name in the graph", extra={"names": "inner"})
    ]
    to: Annotated[str | None, Meta(title="New name", extra={"unset": "Its own"}, description="A new name for it")] = (
        None
    )
    type: Annotated[ElementType | None, Meta(title="Type", description="Its type, where that cannot be inferred")] = (
        None
    )
    shape: Annotated[
        tuple[int | str, ...] | None,
        Meta(title="Shape", description="Its sizes or their names, where they cannot be inferred"),
    ] = None

    def _tensor(self, graph: "Editor") -> "ir.Value":
        computed = (value for node in graph.model.graph for value in node.outputs if value.name)
        value = graph.find(self.on, computed, "computed tensor")
        graph.infer_shapes()
        if self.type and value.type and self.type != graph.dtype(value):
            raise graph.mismatch(value, self.type, "Leave type out.")
        if self.shape and not graph.shapes_agree(self.shape, graph.shape(value)):
            raise graph.mismatch(
                value, f"the shape {'/'.join(map(str, self.shape))}", "Correct shape, or leave it out."
            )
        if not (value.type or self.type) or (value.shape is None and not self.shape):
            raise WorkbenchError(
                f"The model does not record the {'shape' if value.type else 'type'} of {self.on}, "
                "and it cannot be inferred.",
                "State it, as in type=float32,shape=batch_size/sequence_length/384.",
            )
        if self.type or self.shape:
            graph.declare(value, self.type or graph.dtype(value), self.shape or graph.shape(value))
        return value

    def _named(self, graph: "Editor", value: "ir.Value") -> str:
        graph.rename(value, self.to or self.on)
        return f"{value.name}, {graph.describe(value)}"


class Expose(_AtInnerTensor, frozen=True):
    """Add an inner tensor to the outputs."""

    name = "expose"

    def apply(self, graph: "Editor") -> str:
        value = self._tensor(graph)
        if value.is_graph_output():
            raise WorkbenchError(f"{self.on} is an output already.", "Remove the step, or use rename.")
        graph.model.graph.outputs.append(value)
        return f"added the output {self._named(graph, value)}"


class Cut(_AtInnerTensor, frozen=True):
    """Start or end the model at an inner tensor, and remove what is no longer needed."""

    name = "cut"
    sides = ("pre", "post")

    def apply(self, graph: "Editor") -> str:
        value = self._tensor(graph)
        if graph.side == "post":
            graph.model.graph.outputs[:] = [value]
            remark = graph.prune()
            return f"the model ends at {self._named(graph, value)}{remark}"
        start = graph.new_input(graph.dtype(value), graph.shape(value))
        graph.model.graph.inputs.insert(0, start)
        value.replace_all_uses_with(start, replace_graph_outputs=True)
        remark = graph.prune()
        return f"the model starts at {self._named(graph, start)}{remark}"

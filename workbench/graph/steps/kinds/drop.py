import fnmatch
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from workbench.base.errors import UsageError, WorkbenchError
from workbench.graph.steps.kind import StepKind
from workbench.graph.steps.spec import Side

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.steps.editor import Editor


class Drop(StepKind, frozen=True):
    """Remove an output with all that only it needs, or fix an input at a constant value."""

    name = "drop"
    sides = ("pre", "post")

    on: Annotated[
        str | None,
        Meta(
            title="Tensor",
            description="The input or output; the first if not given. * stands for any text",
            extra={"names": "ends"},
        ),
    ] = None
    value: Annotated[
        tuple[float, ...] | None,
        Meta(
            title="Constant",
            extra={"unset": "None"},
            description="What the model reads in place of an input: one number, or one for each of its last axis",
        ),
    ] = None

    def check(self, side: Side) -> None:
        if side == "post" and self.value is not None:
            raise UsageError("Only an input can be filled with a value.", "Leave value out, or use --pre.")

    def apply(self, graph: "Editor") -> str:
        pattern = (self.on or "").replace("[", "[[]")
        matches = [end for end in graph.ends if "*" in pattern and fnmatch.fnmatchcase(str(end.name), pattern)]
        dropped = matches or [graph.end(self.on)]
        what = f"{len(dropped)} tensors named {self.on}" if len(dropped) > 1 else dropped[0].name
        if graph.side == "pre":
            for value in dropped:
                graph.model.graph.inputs.remove(value)
            for value in dropped:
                self._fill(graph, value)
            if self.value is None:
                return f"removed {what}"
            return f"removed {what}; the model reads {_text(self.value)} instead"
        if len(dropped) == len(graph.ends):
            raise WorkbenchError(f"Dropping {what} would leave the model with no output.", "Expose another first.")
        for value in dropped:
            graph.put_outputs(value, [])
        return f"removed {what}{graph.prune()}"

    def _fill(self, graph: "Editor", value: "ir.Value") -> None:
        if not (value.uses() or value.is_graph_output()):
            return
        if self.value is None:
            raise WorkbenchError(f"The model reads {value.name}.", "Say what it should read instead, as in value=0.")
        graph.require_opset(9)
        if not all(graph.can_hold(value, number) for number in self.value):
            raise graph.mismatch(value, f"a type that can hold {_text(self.value)}", "Give another value.")
        count = len(self.value)
        if count > 1 and (graph.shape(value) or [])[-1:] != [count]:
            raise graph.mismatch(value, f"a last axis of {count}", "Give one number, or as many as that axis has.")
        filled = graph.constant(list(self.value) if count > 1 else self.value[0], graph.dtype(value))
        if value.shape is None or len(value.shape):
            filled = graph.op("Expand", filled, graph.op("Concat", *self._sizes(graph, value), axis=0))
        filled.name, filled.shape = value.name, value.shape
        value.replace_all_uses_with(filled, replace_graph_outputs=True)

    def _sizes(self, graph: "Editor", value: "ir.Value") -> "list[ir.Value]":
        sizes = [graph.size_from_inputs(dim) for dim in graph.shape(value) or [None]]
        if None in sizes:
            raise graph.mismatch(
                value, "sizes that are fixed or that another input shares", "Keep the input, or fix its sizes first."
            )
        return list(filter(None, sizes))


def _text(numbers: tuple[float, ...]) -> str:
    return "/".join(f"{number:g}" for number in numbers)

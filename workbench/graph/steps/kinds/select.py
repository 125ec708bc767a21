from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from workbench.graph.steps.kind import Axis, On, StepKind

if TYPE_CHECKING:
    from workbench.graph.steps.editor import Editor


class Select(StepKind, frozen=True):
    """Keep chosen columns, such as the scores of a few tokens."""

    name = "select"
    oldest_opset = 11

    columns: Annotated[
        tuple[int, ...], Meta(title="Columns", description="Their indices, in the order wanted; -1 is the last")
    ]
    axis: Axis = -1
    on: On = None

    def apply(self, graph: "Editor") -> str:
        table = graph.tensor(self.on)
        axis = graph.axis(table, self.axis)
        columns = self.columns
        if (size := graph.size(table, axis)) is not None:
            if outside := [column for column in columns if not -size <= column < size]:
                raise graph.mismatch(table, f"a column {outside[0]} along axis {axis}", f"Count from 0 to {size - 1}.")
            columns = tuple(column % size for column in columns)
        return graph.replace_output(table, graph.op("Gather", table, graph.constant(columns), axis=axis))

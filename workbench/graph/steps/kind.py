"""What every kind of step has in common."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from workbench.graph.steps.spec import Side

if TYPE_CHECKING:
    from workbench.graph.steps.editor import Editor

ElementType = Literal[
    "float32", "float16", "float64", "int64", "int32", "int16", "int8", "uint64", "uint32", "uint16", "uint8", "bool"
]

On = Annotated[
    str | None,
    Meta(title="Apply to", description="The input or output; the first if not given", extra={"names": "ends"}),
]
Axis = Annotated[int, Meta(title="Axis", description="The axis to work along; -1 is the last")]
Mask = Annotated[
    str | None,
    Meta(
        title="Mask",
        description="The input that marks real tokens, or none; found by name if not given",
        extra={"names": "inputs"},
    ),
]


class StepKind(Struct, frozen=True, kw_only=True, rename="kebab"):
    """A subclass's fields are the step's parameters, and its docstring is the step's help.

    A field's `Meta` gives its label as `title`. In `extra`, `words` name its choices, and `unset` a blank value.
    """

    name: ClassVar[str]
    sides: ClassVar[tuple[Side, ...]] = ("post",)
    oldest_opset: ClassVar[int] = 1

    @classmethod
    def help(cls) -> str:
        return " ".join((cls.__doc__ or "").split())

    def check(self, side: Side) -> None:
        """Raise UsageError for values that contradict each other, whatever the model."""

    def apply(self, graph: "Editor") -> str:
        """Change the model, and say what was done."""
        raise NotImplementedError

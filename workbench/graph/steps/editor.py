"""What a step works with: find a tensor, check that it fits, and put a result in its place."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.model.signature import data_type, dim_name, dtype_name, fed_inputs, tensor_info
from workbench.graph.steps.builder import StepBuilder
from workbench.graph.steps.opsets import raise_opset
from workbench.graph.steps.spec import Side
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.surgery import Names, all_values, remove_dead
from workbench.graph.transforms.values import is_used, plain_dims

Dim = int | str | None
_FLOATS = ("float32", "float16", "bfloat16", "float64")
_NAMES_SHOWN = 8


class Editor(StepBuilder):
    def __init__(self, model: ir.Model, side: Side, label: str, folder: Path | None, dims: Mapping[str, int]) -> None:
        super().__init__(model, label)
        self.side = side
        self.folder = folder
        self.given_dims = dims
        self.in_effect: dict[str, str] = {}
        """The values that the step took for its parameters, given or not, as a user would type them."""

    @property
    def inputs(self) -> list[ir.Value]:
        return fed_inputs(self.model.graph)

    @property
    def ends(self) -> list[ir.Value]:
        """The inputs for a step before the model, the outputs for one after it."""
        return self.inputs if self.side == "pre" else list(self.model.graph.outputs)

    def end(self, name: str | None) -> ir.Value:
        value = self.find(name, self.ends, "input" if self.side == "pre" else "output")
        if value.type is None or value.shape is None:
            self.infer_shapes()
        return value

    def tensor(self, name: str | None) -> ir.Value:
        value = self.end(name)
        if not isinstance(value.type, ir.TensorType) or value.type.dtype.name.startswith(("STRING", "COMPLEX")):
            raise self.mismatch(value, "a tensor of numbers")
        return value

    def floats(self, name: str | None) -> ir.Value:
        value = self.tensor(name)
        if self.dtype(value) not in _FLOATS:
            raise self.mismatch(
                value, "floating-point numbers", "Choose another with on=NAME, or add a cast step first."
            )
        return value

    def find(self, name: str | None, values: Iterable[ir.Value], noun: str) -> ir.Value:
        """The value of that name, or else the first."""
        named = {str(value.name): value for value in values}
        if not named:
            raise WorkbenchError(f"{self.label} needs an {noun}, and the model has none.", "Remove the step.")
        if name is None or name in named:
            return named[name] if name else next(iter(named.values()))
        if len(named) <= _NAMES_SHOWN:
            advice = f"It has {', '.join(named)}."
        else:
            advice = f"The nearest names are {', '.join(difflib.get_close_matches(name, list(named)[:5000], 3, 0))}."
        raise WorkbenchError(f"{self.label} needs the {noun} {name}, which the model does not have.", advice)

    def axis(self, value: ir.Value, axis: int) -> int:
        """The axis counted from the front."""
        if value.shape is None or not -len(value.shape) <= axis < len(value.shape):
            raise self.mismatch(value, f"a tensor with an axis {axis}", "Choose another with axis=N or on=NAME.")
        return axis % len(value.shape)

    def size(self, value: ir.Value, axis: int) -> int | None:
        """An axis's size, if the model or the user has fixed it."""
        dim = dim_name(value, axis)
        return dim if isinstance(dim, int) else self.given_dims.get(dim)

    def size_from_inputs(self, dim: Dim) -> ir.Value | None:
        """A dimension's size as a vector of one number, if it is fixed or an input has it."""
        if not isinstance(dim, str):
            return None if dim is None else self.constant([dim])
        for value in self.inputs:
            shape = self.shape(value) or []
            if dim in shape:
                return self.size_of(value, shape.index(dim))
        return self.constant([self.given_dims[dim]]) if dim in self.given_dims else None

    def require_opset(self, version: int) -> None:
        if self.opset < version:
            raise_opset(self.model, version)
            self.names = Names(self.model.graph)

    def mismatch(self, value: ir.Value, expected: str, advice: str = "Choose another with on=NAME.") -> WorkbenchError:
        return WorkbenchError(f"{self.label} expects {expected}, but {value.name} is {self.describe(value)}.", advice)

    def infer_shapes(self) -> None:
        self.model.graph.sort()
        infer_shapes(self.model)

    def substitute_dimensions(self, model: ir.Model, sizes: Mapping[str, Dim]) -> None:
        """Write sizes or other names for these dimensions. Arithmetic that holds one is left for inference to redo."""

        def substituted(dim: Dim, is_input: bool) -> Dim:
            if not isinstance(dim, str):
                return dim
            if dim in sizes:
                return dim if is_input and sizes[dim] is None else sizes[dim]
            return dim if is_input or sizes.keys().isdisjoint(re.findall(r"\w+", dim)) else None

        if not sizes:
            return
        for value in all_values(model.graph):
            if (shape := self.shape(value)) is not None:
                value.shape = ir.Shape([substituted(dim, value.is_graph_input()) for dim in shape])

    def release_dimensions(self, fixed: Mapping[str, int], reused: Iterable[str]) -> None:
        """Fix some dimensions of the inputs, and forget recorded shapes in them or in names that get a new meaning."""
        in_use = {dim for value in self.inputs for dim in self.shape(value) or ()} - fixed.keys()
        self.substitute_dimensions(self.model, {name: None for name in (*fixed, *reused) if name not in in_use})
        for value in self.inputs:
            if shape := self.shape(value):
                value.shape = ir.Shape([fixed.get(str(dim), dim) for dim in shape])

    def prune(self) -> str:
        """Remove what no output needs. Returns a remark on the inputs that went too."""
        read_before = list(filter(is_used, self.inputs))
        remove_dead(self.model.graph)
        gone = [str(value.name) for value in read_before if not is_used(value)]
        self.model.graph.inputs[:] = [value for value in self.model.graph.inputs if value.name not in gone]
        more = f" and {len(gone) - _NAMES_SHOWN} more" if len(gone) > _NAMES_SHOWN else ""
        return f"; no longer reads {', '.join(gone[:_NAMES_SHOWN])}{more}" if gone else ""

    def replace_output(self, old: ir.Value, new: ir.Value) -> str:
        """Give `new` the output's name and place. Returns what the output is now."""
        if old.is_graph_input():  # passed straight through, so the name has to stay with the input
            self.rename(new, self.names.fresh(f"{old.name}_{self.label}"))
        else:
            self._hand_over_name(old, new, "before")
        self.put_outputs(old, [new])
        return f"{new.name} is now {self.describe(new)}"

    def put_outputs(self, old: ir.Value, new: Sequence[ir.Value]) -> None:
        place = self.model.graph.outputs.index(old)
        self.model.graph.outputs[place : place + 1] = new

    def new_input(self, dtype: str, shape: Sequence[Dim] | None) -> ir.Value:
        value = ir.Value(name=self.names.fresh(f"{self.label}/input"))
        self.declare(value, dtype, shape)
        return value

    def replace_input(self, old: ir.Value, new: ir.Value, prepared: ir.Value) -> str:
        """Give `new` the input's name and place, and feed the model `prepared`. Returns what the input is now."""
        inputs = self.model.graph.inputs
        inputs[inputs.index(old)] = new
        self._hand_over_name(old, new, "after")
        prepared.name = old.name
        old.replace_all_uses_with(prepared, replace_graph_outputs=True)
        return f"{new.name} is now {self.describe(new)}"

    def rename(self, value: ir.Value, name: str) -> None:
        """An inner tensor that has the name is renamed. An input or output that has it is an error."""
        if name == value.name:
            return
        if any(name == end.name for end in (*self.inputs, *self.model.graph.outputs)):
            raise WorkbenchError(f"{self.label} cannot use the name {name}: it is taken.", "Choose another name.")
        for other in list(all_values(self.model.graph)):
            if other.name == name:
                ir.convenience.rename_values(other, self.names.fresh(name))
        self.names.fresh(name)  # reserves it
        ir.convenience.rename_values(value, name)

    def _hand_over_name(self, old: ir.Value, new: ir.Value, when: str) -> None:
        name = old.name
        ir.convenience.rename_values(old, self.names.fresh(f"{name}_{when}_{self.label}"))
        new.name = name

    @staticmethod
    def declare(value: ir.Value, dtype: str, shape: Sequence[Dim] | None) -> None:
        value.type = ir.TensorType(data_type(dtype))
        value.shape = None if shape is None else ir.Shape(shape)

    @staticmethod
    def dtype(value: ir.Value) -> str:
        return dtype_name(value.dtype)

    @staticmethod
    def shape(value: ir.Value) -> list[Dim] | None:
        return plain_dims(value.shape)

    @staticmethod
    def shapes_agree(one: Sequence[Dim] | None, other: Sequence[Dim] | None) -> bool:
        if one is None or other is None:
            return True
        fixed = [(a, b) for a, b in zip(one, other, strict=False) if isinstance(a, int) and isinstance(b, int)]
        return len(one) == len(other) and all(a == b for a, b in fixed)

    @staticmethod
    def can_hold(value: ir.Value, number: float) -> bool:
        if not isinstance(value.type, ir.TensorType) or value.dtype is None:
            return False
        if value.dtype.is_floating_point() or value.dtype.is_integer():
            in_range = float(value.dtype.min) <= number <= float(value.dtype.max)
            return in_range and (number % 1 == 0 or not value.dtype.is_integer())
        return value.dtype == ir.DataType.BOOL and number in (0, 1)

    @staticmethod
    def describe(value: ir.Value) -> str:
        if value.type is not None and not isinstance(value.type, ir.TensorType):
            return f"a {value.type}"
        info = tensor_info(value)
        return f"{info.dtype} [{info.shape_text}]"

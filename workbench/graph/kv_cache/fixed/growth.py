"""How each tensor's shape depends on the length of the past."""

from collections.abc import Mapping
from dataclasses import dataclass

import onnx_ir as ir

from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.values import shape_of

Sizes = tuple[int, ...]


@dataclass(frozen=True)
class Growth:
    """A shape of `base + position * rate`, where the position is the number of tokens in the past."""

    base: Sizes
    rate: Sizes

    @classmethod
    def along(cls, sizes: Sizes, axis: int | None = None) -> "Growth":
        """A shape that gains one entry a token along `axis`, or a constant one."""
        return cls(sizes, tuple(int(index == axis) for index in range(len(sizes))))

    @property
    def axes(self) -> list[int]:
        return [axis for axis, rate in enumerate(self.rate) if rate]

    def at(self, position: int) -> Sizes:
        return tuple(base + position * rate for base, rate in zip(self.base, self.rate, strict=True))


def measure_growth(model: ir.Model, inputs: Mapping[ir.Value, Growth]) -> dict[ir.Value, Growth]:
    """Infer the shapes at two positions, and extrapolate linearly. Values of unknown shape are left out."""
    first, second = (
        infer_sizes(model, {v: growth.at(position) for v, growth in inputs.items()}) for position in (1, 2)
    )
    found = {}
    for value, sizes in first.items():
        if value in second and len(second[value]) == len(sizes):
            rate = tuple(later - size for size, later in zip(sizes, second[value], strict=True))
            found[value] = Growth(tuple(size - step for size, step in zip(sizes, rate, strict=True)), rate)
    return found


def infer_sizes(model: ir.Model, inputs: Mapping[ir.Value, Sizes]) -> dict[ir.Value, Sizes]:
    """Record the shapes that follow from these inputs alone, and return those that are wholly known."""
    graph = model.graph
    computed = [value for node in graph for value in node.outputs]
    for value in computed:
        value.shape = None
    for value, sizes in inputs.items():
        value.shape = ir.Shape(sizes)
    infer_shapes(model)
    shapes = {value: shape_of(value) for value in (*graph.inputs, *graph.initializers.values(), *computed)}
    return {value: shape.numpy() for value, shape in shapes.items() if shape is not None and shape.is_static()}

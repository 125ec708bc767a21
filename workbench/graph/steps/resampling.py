"""Resize and crop pictures as two matrix products.

Resize smooths a shrinking picture only from opset 18 on, and no NPU is known to take that form. Matrices give what
Pillow gives, which is what models were trained on. The graph computes them from the picture's shape, so they suit any
size, and become constants once the size is fixed.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from workbench.graph.steps.preprocessor import Filter

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.steps.editor import Editor


@dataclass(frozen=True)
class Resampling:
    size: tuple[int, int]
    resize: tuple[int, ...]
    """Height and width, or the shorter side, before the centre is cropped to `size`."""
    filter: Filter
    keeps_ready_pictures: bool
    """Whether a picture that already has `size` passes untouched."""

    def __str__(self) -> str:
        size = " × ".join(map(str, self.size))
        if self.resize == self.size:
            return f"{self.filter} resize to {size}"
        resize = f"a shorter side of {self.resize[0]}" if len(self.resize) == 1 else " × ".join(map(str, self.resize))
        unless = " (unless it has that size already)" if self.keeps_ready_pictures else ""
        return f"{self.filter} resize to {resize}, centre crop to {size}{unless}"

    def apply(self, graph: "Editor", pixels: "ir.Value", planes: "ir.Value") -> "ir.Value":
        """`pixels` is the graph's input, which tells the size; `planes` is its content as float32 NCHW."""
        given = graph.cast(graph.apply("Gather", graph.op("Shape", pixels), [1, 2]), "float32")
        resized = self._resized(graph, given)
        margin = graph.op("Floor", graph.apply("Div", graph.apply("Sub", resized, self.size), 2))
        stride = graph.op("Div", given, resized)
        rows, columns = (
            self._matrix(graph, self.size[axis], *(_item(graph, pair, axis) for pair in (given, margin, stride)))
            for axis in (0, 1)
        )
        narrowed = self._in_range(graph, graph.op("MatMul", planes, columns))
        return self._in_range(graph, graph.op("MatMul", graph.op("Transpose", rows), narrowed))

    def _resized(self, graph: "Editor", given: "ir.Value") -> "ir.Value":
        resized = graph.constant(self.resize, "float32")
        if len(self.resize) == 1:
            shorter = graph.along("ReduceMin", given, 0)
            resized = graph.op("Floor", graph.op("Div", graph.op("Mul", given, resized), shorter))
        if not self.keeps_ready_pictures or self.resize == self.size:
            return resized
        difference = graph.along("ReduceSum", graph.op("Abs", graph.apply("Sub", given, self.size)), 0)
        return graph.op("Where", graph.apply("Less", difference, 0.5), given, resized)

    def _matrix(
        self, graph: "Editor", count: int, length: "ir.Value", margin: "ir.Value", stride: "ir.Value"
    ) -> "ir.Value":
        """How much each of `length` given pixels adds to each of `count` new ones."""
        half = graph.constant(0.5, "float32")
        centres = graph.op("Mul", graph.op("Add", graph.apply("Range", half, count, 1), margin), stride)
        places = graph.along("Unsqueeze", graph.apply("Range", half, length, 1), 1)
        if self.filter == "nearest":
            centres = graph.op("Add", graph.op("Floor", centres), half)
        distance = graph.op("Abs", graph.op("Sub", places, centres))
        if self.filter != "nearest":
            distance = graph.op("Div", distance, graph.apply("Max", stride, 1))
        weights = _cubic(graph, distance) if self.filter == "cubic" else _ramp(graph, 1, distance)
        return graph.op("Div", weights, graph.along("ReduceSum", weights, 0))

    def _in_range(self, graph: "Editor", planes: "ir.Value") -> "ir.Value":
        return graph.apply("Clip", planes, 0, 255) if self.filter == "cubic" else planes


def _item(graph: "Editor", pair: "ir.Value", index: int) -> "ir.Value":
    return graph.op("Gather", pair, graph.constant(index))


def _ramp(graph: "Editor", reach: float, distance: "ir.Value") -> "ir.Value":
    return graph.op("Relu", graph.apply("Sub", reach, distance))


def _cubic(graph: "Editor", distance: "ir.Value") -> "ir.Value":
    """Twice the Catmull-Rom kernel: with f = max(2 - d, 0) and n = max(1 - d, 0), f²(f - 1) - n²(4n - 2)."""
    far, near = _ramp(graph, 2, distance), _ramp(graph, 1, distance)
    outer = graph.op("Mul", graph.op("Mul", far, far), graph.apply("Sub", far, 1))
    inner = graph.op("Mul", graph.op("Mul", near, near), graph.apply("Add", graph.apply("Mul", near, 4), -2))
    return graph.op("Sub", outer, inner)

"""Resize, crop and pad pictures as two matrix products.

Resize smooths a shrinking picture only from opset 18 on, and no NPU is known to take that form. Matrices give what
Pillow gives, which is what models were trained on. The graph computes them from the picture's shape, so they suit any
size, and become constants once the size is fixed.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from workbench.graph.model.pictures.framing import FITTING_RULES, Framing
from workbench.graph.steps.framed import Framed

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.steps.editor import Editor

StepFilter = Literal["linear", "cubic", "nearest", "lanczos", "opencv"]
Fit = Literal["stretch", "crop", "letterbox", "pad"]

_TINY = 1e-6


def fit_of(framing: Framing) -> Fit:
    if framing.anchor == "letterbox":
        return "letterbox"
    if framing.anchor in ("corner", "mirror"):
        return "pad"
    return "stretch" if (framing.rule, framing.resize) == ("stretch", (framing.height, framing.width)) else "crop"


@dataclass(frozen=True)
class Resampling:
    framing: Framing
    """With a height and a width."""
    filter: StepFilter
    fill: tuple[float, ...]
    """The padding's pixel."""

    @property
    def size(self) -> tuple[int, int]:
        return self.framing.height, self.framing.width

    @property
    def fit(self) -> Fit:
        return fit_of(self.framing)

    @property
    def pads(self) -> bool:
        """With `fill`. A crop does where it is larger than the resized picture."""
        framing = self.framing
        if framing.anchor == "mirror" or framing.rule == "cover":
            return False
        if framing.rule not in ("stretch", "shorter"):
            return True
        is_smaller = framing.resize[0] < framing.height or framing.resize[-1] < framing.width
        return is_smaller or framing.anchor == "corner"

    def __str__(self) -> str:
        framing, size = self.framing, " × ".join(map(str, self.size))
        if self.fit == "stretch":
            return f"{self.filter} resize to {size}"
        if self.fit == "letterbox":
            return f"{self.filter} letterbox to {size}"
        if self.fit == "pad":
            return f"{self.filter} resize to fit {size}, padded at the bottom and right"
        if framing.rule == "cover":
            return f"{self.filter} resize to cover {size}, centre crop"
        resize = " × ".join(map(str, framing.resize)) or "the picture's own size"
        if framing.rule in ("shorter", "bounded"):
            resize = f"a shorter side of {framing.resize[0]}"
        elif framing.rule in FITTING_RULES:
            resize = f"fit {resize}"
        unless = " (unless it has that size already)" if framing.keeps_ready else ""
        return f"{self.filter} resize to {resize}, centre crop to {size}{unless}"

    def apply(self, graph: "Editor", planes: "ir.Value") -> "ir.Value":
        """`planes` is float32 NCHW."""
        framed = Framed(graph, self.framing, planes)
        rows, columns = (self._matrix(graph, framed, axis) for axis in (0, 1))
        narrowed = self._in_range(graph, graph.op("MatMul", planes, columns))
        planes = self._in_range(graph, graph.op("MatMul", graph.op("Transpose", rows), narrowed))
        if not (self.pads and any(self.fill)):
            return planes
        colour = self.fill if len(set(self.fill)) > 1 else self.fill[:1]
        outside = graph.apply("Sub", 1, framed.mask(*self.size))
        padding = graph.op("Mul", outside, graph.constant([[[each]] for each in colour], "float32"))
        return graph.op("Add", planes, padding)

    def _matrix(self, graph: "Editor", framed: Framed, axis: int) -> "ir.Value":
        """How much each given pixel adds to each new one. Nothing adds to the padding."""
        half = graph.constant(0.5, "float32")
        length, resized = framed.item(framed.given, axis), framed.item(framed.resized, axis)
        stride = graph.op("Div", length, resized)
        centres = framed.places(axis, self.size[axis])
        if self.framing.anchor == "mirror":
            centres = _mirrored(graph, centres, resized)
        centres = graph.op("Mul", centres, stride)
        if self.filter == "nearest":
            centres = graph.op("Add", graph.op("Floor", centres), half)
        places = graph.along("Unsqueeze", graph.apply("Range", half, length, 1), 1)
        distance = graph.op("Abs", graph.op("Sub", places, centres))
        if self.filter not in ("nearest", "opencv"):
            distance = graph.op("Div", distance, graph.apply("Max", stride, 1))
        weights = self._weights(graph, distance)
        if self.pads:
            weights = graph.op("Mul", weights, framed.inside(axis, self.size[axis]))
        return graph.op("Div", weights, graph.apply("Max", graph.along("ReduceSum", weights, 0), _TINY))

    def _weights(self, graph: "Editor", distance: "ir.Value") -> "ir.Value":
        if self.filter == "cubic":
            return _cubic(graph, distance)
        return _lanczos(graph, distance) if self.filter == "lanczos" else _ramp(graph, 1, distance)

    def _in_range(self, graph: "Editor", planes: "ir.Value") -> "ir.Value":
        return graph.apply("Clip", planes, 0, 255) if self.filter in ("cubic", "lanczos") else planes


def _mirrored(graph: "Editor", places: "ir.Value", length: "ir.Value") -> "ir.Value":
    period = graph.apply("Mul", length, 2)
    periods = graph.op("Round", graph.op("Div", places, period))
    return graph.op("Abs", graph.op("Sub", places, graph.op("Mul", periods, period)))


def _lanczos(graph: "Editor", distance: "ir.Value") -> "ir.Value":
    """A third of sinc(d) sinc(d / 3), which ends at 3."""
    angle = graph.apply("Mul", graph.apply("Clip", distance, _TINY, 3), math.pi)
    waves = graph.op("Mul", graph.op("Sin", angle), graph.op("Sin", graph.apply("Div", angle, 3)))
    return graph.op("Div", waves, graph.op("Mul", angle, angle))


def _ramp(graph: "Editor", reach: float, distance: "ir.Value") -> "ir.Value":
    return graph.op("Relu", graph.apply("Sub", reach, distance))


def _cubic(graph: "Editor", distance: "ir.Value") -> "ir.Value":
    """Twice the Catmull-Rom kernel: with f = max(2 - d, 0) and n = max(1 - d, 0), f²(f - 1) - n²(4n - 2)."""
    far, near = _ramp(graph, 2, distance), _ramp(graph, 1, distance)
    outer = graph.op("Mul", graph.op("Mul", far, far), graph.apply("Sub", far, 1))
    inner = graph.op("Mul", graph.op("Mul", near, near), graph.apply("Add", graph.apply("Mul", near, 4), -2))
    return graph.op("Sub", outer, inner)

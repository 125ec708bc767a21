"""Where a pool's windows lie, as ONNX Runtime places them."""

from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Needless, required, sizes
from workbench.graph.transforms.values import Array


class Windows(NamedTuple):
    """The windows along one axis of the length `size`."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    outputs: int

    @property
    def places(self) -> Array:
        """Taps × outputs. Those in the padding lie outside 0 to `size`."""
        return np.add.outer(np.arange(self.kernel) * self.dilation, np.arange(self.outputs) * self.stride) - self.before

    @property
    def inside(self) -> Array:
        return (self.places >= 0) & (self.places < self.size)

    @property
    def nearest_inside(self) -> Array:
        """The places, with each tap in the padding moved to the nearest one of its window that is not."""
        places, inside = self.places, self.inside
        if not inside.any(axis=0).all():
            raise Needless
        return np.clip(places, np.where(inside, places, self.size).min(axis=0), np.where(inside, places, 0).max(axis=0))

    @property
    def drops_a_window(self) -> bool:
        """For `ceil_mode`: whether rounding up would give one more, which starts in the padding."""
        room = self.size + self.before + self.after - self.kernel
        return self.outputs != -(-room // self.stride) + 1

    @property
    def overhang(self) -> int:
        """How far the last window reaches beyond the input."""
        return max(
            (self.outputs - 1) * self.stride + (self.kernel - 1) * self.dilation + 1 - self.before - self.size, 0
        )


def windows_of(node: ir.Node) -> list[Windows]:
    setting, lengths = node.attributes, sizes(required(node, 0))[2:]
    count, auto_pad = len(lengths), setting.get_string("auto_pad", "NOTSET")
    kernels, pads = setting.get_ints("kernel_shape", ()), setting.get_ints("pads", [0] * 2 * count)
    strides, dilations = (setting.get_ints(name, [1] * count) for name in ("strides", "dilations"))
    if not 0 < count == len(kernels) == len(strides) == len(dilations) == len(pads) / 2:
        raise Needless
    if min(*kernels, *strides, *dilations) < 1:
        raise Needless
    found = []
    for axis, (size, kernel, stride, dilation) in enumerate(zip(lengths, kernels, strides, dilations, strict=True)):
        span = (kernel - 1) * dilation + 1
        before, after = (pads[axis], pads[count + axis]) if auto_pad == "NOTSET" else (0, 0)
        if auto_pad.startswith("SAME"):
            total = max((size - 1) // stride * stride + span - size, 0)
            before = total - total // 2 if auto_pad == "SAME_LOWER" else total // 2
            after = total - before
        room = size + before + after - span
        outputs = room // stride + 1
        if setting.get_int("ceil_mode"):
            if room % stride:
                outputs += 1
            if (outputs - 1) * stride >= size + before:  # No window may start in the padding.
                outputs -= 1
        if outputs < 1:
            raise Needless
        found.append(Windows(size, kernel, stride, dilation, before, after, outputs))
    return found


def is_plain(node: ir.Node) -> bool:
    """Whether the attributes alone show that the pool has neither padding nor dilation."""
    setting = node.attributes
    is_padded = any(setting.get_ints("pads", ())) or setting.get_string("auto_pad", "").startswith("SAME")
    return not (is_padded or setting.get_int("ceil_mode") or max(setting.get_ints("dilations", [1])) > 1)

"""The limits and the speed of Qualcomm's emulator."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from workbench.targets.backend import Build, Emulator

if TYPE_CHECKING:
    import onnx_ir as ir

# Seconds, fitted on one x86 core.
_PER_MULTIPLY_ADD = 5e-10
_PER_WEIGHT = 1e-8
_PER_ELEMENT = 2e-7
_PER_ELEMENT_OF = {"Gelu": 3e-6, "Erf": 3e-6, "Transpose": 8e-8, "Add": 8e-8, "Mul": 8e-8, "Sub": 8e-8}
_PER_NODE = 3e-4


class QnnEmulator(Emulator):
    label = "Qualcomm's emulator"
    runs_where = "an Intel or AMD PC"
    chips = "a Snapdragon"

    def refusal(self, build: Build) -> str:
        if build.shared_binary:
            return "The emulator cannot load models that share a binary."
        if build.several_chips:
            return "The emulator cannot load one file for several chips."
        return ""

    def seconds(self, nodes: Iterable["ir.Node"]) -> float:
        from workbench.graph.transforms.work import is_heavy, weights_read, work_of

        total = 0.0
        for node in nodes:
            rate = _PER_MULTIPLY_ADD if is_heavy(node) else _PER_ELEMENT_OF.get(node.op_type, _PER_ELEMENT)
            total += _PER_NODE + _PER_WEIGHT * weights_read(node) + rate * (work_of(node) or 0)
        return total

"""A place in a graph that is to blame for wrong numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import onnx_ir as ir

from workbench.graph.transforms.origins import origin_of

_MOST_CHARACTERS = 200


@dataclass(frozen=True)
class Fault:
    kind: Literal["wrong", "crash", "refused", "overflow", "precision"]
    node: ir.Node
    region: Sequence[ir.Node]
    """The nodes that are wrong together."""
    problem: str
    """Completes "It ..."."""
    peaks: Mapping[str, float] = field(default_factory=dict)
    """For an overflow, by the name of each node whose result is out of range."""
    is_cured_by: Callable[[ir.Model], bool] | None = None
    """For a fault that the simulation shows, which can then try a repair without a compile."""
    may_leave_npu: bool = True
    """False if keeping the region on the CPU costs more than the evidence warrants."""

    @property
    def user_name(self) -> str:
        return origin_of(self.node)

    @property
    def is_compilers(self) -> bool:
        return self.kind in ("wrong", "crash", "refused")


def cited(message: str) -> str:
    """The start of a compiler's message, to stand in a fault's problem."""
    return message.partition("\n")[0][:_MOST_CHARACTERS].rstrip(". ")

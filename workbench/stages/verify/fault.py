"""A place in a graph that is to blame for wrong numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import onnx_ir as ir

from workbench.graph.transforms.origins import origin_of


@dataclass(frozen=True)
class Fault:
    kind: Literal["wrong", "crash", "overflow", "underflow", "precision"]
    node: ir.Node
    region: Sequence[ir.Node]
    """The nodes that are wrong together."""
    problem: str
    """Completes "It ..."."""
    peaks: Mapping[str, float] = field(default_factory=dict)
    """For an overflow, by the name of each node whose result is out of range."""

    @property
    def user_name(self) -> str:
        return origin_of(self.node)

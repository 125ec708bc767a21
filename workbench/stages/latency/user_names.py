"""Put a compiler's profile in terms of the user's own nodes."""

import re
from collections import defaultdict
from collections.abc import Mapping

import onnx_ir as ir

from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.work import is_heavy
from workbench.records.report.latency import Layer
from workbench.stages.compile.placement import named_after
from workbench.stages.compile.unit import Artifact

_NUMBERED = re.compile(r"_token_\d+$")
"""The runtime's suffix for a node that it has made anew."""
_ACTIVATIONS = ("Relu", "Clip")
_FOLDED = ("QuantizeLinear", "DequantizeLinear", "BatchNormalization")
_SCAFFOLDING = ("QuantizeLinear", "DequantizeLinear", "Reshape", "Transpose", "Cast")


class UserNames:
    def __init__(self, artifact: Artifact) -> None:
        self._members, self._user_ops = artifact.members, artifact.unit.fitting.user_ops
        self._by_name = {node.name or "": node for node in artifact.unit.model.graph.all_nodes()}

    def layers(self, shares: Mapping[str, float]) -> tuple[Layer, ...]:
        """What has none of the user's names is left out."""
        found: defaultdict[tuple[str, str], float] = defaultdict(float)
        for name, share in shares.items():
            if node := self._owner(name):
                user_name = origin_of(node)
                found[user_name, self._user_ops.get(user_name, node.op_type)] += share
        return tuple(Layer(node, op, share) for (node, op), share in found.items())

    def _owner(self, name: str) -> ir.Node | None:
        """A fused group's time stands under its product or convolution, if it has one."""
        names = (_NUMBERED.sub("", each) for each in self._members.get(name, [name]))
        node = min(filter(None, (named_after(each, self._by_name) for each in names)), key=_rank, default=None)
        return node and (_fused_into(node) or node)


def _fused_into(node: ir.Node) -> ir.Node | None:
    """A compiler runs a product with its activation, and may name the pair after either."""
    before = node.predecessors()[0] if node.op_type in _ACTIVATIONS and node.predecessors() else None
    while before and before.op_type in _FOLDED and before.predecessors():
        before = before.predecessors()[0]
    return before if before and is_heavy(before) else None


def _rank(node: ir.Node) -> tuple[bool, bool, bool]:
    return not is_heavy(node), node.op_type in _SCAFFOLDING, node.op_type != "Erf"  # Erf tells a Gelu best

"""Of nodes that fail only together, those to repair first. The others are often there just to make a partition."""

import re
from collections.abc import Sequence
from typing import Literal

import onnx_ir as ir

from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.values import dtype_of, is_used
from workbench.graph.transforms.work import is_heavy
from workbench.stages.verify.fault import Fault

_USUAL_TYPES = {ir.DataType[name] for name in ("FLOAT", "FLOAT16", "INT32", "INT64", "INT8", "UINT8", "BOOL")}
_NAMED = re.compile(r"'([^']+?)(?:_token_\d+)?'")
"""The runtime adds a token to the name of a node that it has copied."""


def faults_among(
    kind: Literal["crash", "refused"], run: Sequence[ir.Node], words: str, problem: str, graph: Sequence[ir.Node]
) -> list[Fault]:
    """`run` is the least that fails with these `words`, and `graph` has every node that the NPU is offered."""
    if rare := {dtype for node in run for dtype in _rare_types(node)}:
        culprits = [node for node in graph if not kept(node) and not rare.isdisjoint(_rare_types(node))]
    else:
        names = set(_NAMED.findall(words))
        culprits = [node for node in run if node.name in names][:1]
    if culprits:
        return [Fault(kind, node, [node], problem) for node in culprits]
    # Both ends are needed for the failure, and a light node costs least on the CPU.
    region = list(dict.fromkeys([*sorted([run[0], run[-1]], key=is_heavy), *run]))
    if others := len(set(map(origin_of, run))) - 1:
        problem += f" together with {others:,} more"
    return [Fault(kind, region[0], region, problem)]


def _rare_types(node: ir.Node) -> set[ir.DataType]:
    if node.op_type.endswith("izeLinear"):
        return set()
    values = [*filter(None, node.inputs), *filter(is_used, node.outputs)]
    return {dtype for value in values if (dtype := dtype_of(value))} - _USUAL_TYPES

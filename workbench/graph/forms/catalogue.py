"""The forms that tuning tries, by the names that recipes store."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import onnx_ir as ir

from workbench.graph.forms import convolutions, heads, lookups, scales
from workbench.graph.rewrites.rewrite import Needless, Outputs, Rewrite, standard_rewrite
from workbench.graph.rewrites.run import rewrite_nodes
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.shapes import content_of, infer_shapes

CPU_LOOKUP = "cpu-lookup"
FORMS: Mapping[str, Sequence[Rewrite]] = {
    CPU_LOOKUP: [lookups.ON_CPU],
    "folded-scales": [scales.FOLD],
    "split-heads": [scales.FOLD, heads.SPLIT],
    "keys-first": [scales.FOLD, heads.KEYS_FIRST],
    "conv-rows": [convolutions.IN_ROWS],
    "folded-pixels": [convolutions.SPACE_TO_DEPTH],
}
"""Each one's own rewrite comes last, after those that clear its way."""


def _as_constant(build: NodeBuilder, node: ir.Node) -> Outputs:
    content = content_of(node.outputs[0])
    if content is None:
        raise Needless
    return [build.constant(content)]


_KNOWN_SHAPES = standard_rewrite("", {"Shape", "Size"}, _as_constant)._replace(skips_constants=False)
"""They would count as readers of a tensor, and keep alive what a form replaces."""


class Formed(NamedTuple):
    model: ir.Model
    changes: tuple[str, ...]
    touched: frozenset[str]
    """The user's nodes that it changes, and their neighbours, with which a compiler may fuse them."""


def ready_for_forms(model: ir.Model) -> ir.Model:
    """A copy whose shapes are inferred."""
    copy = model.clone()
    infer_shapes(copy)
    _apply(copy, _KNOWN_SHAPES)
    return copy


def in_form(ready: ir.Model, name: str) -> Formed | None:
    """A copy that computes the same function, and is ready for the next form. None if this one has no place."""
    copy = ready.clone()
    neighbours = {node: [*node.predecessors(), *node.successors()] for node in copy.graph}
    changes = [_apply(copy, rewrite) for rewrite in FORMS[name]]
    if not changes[-1]:
        return None
    changed = (each for node, near in neighbours.items() if node.graph is None for each in (node, *near))
    return Formed(copy, tuple(line for lines in changes for line in lines), frozenset(map(origin_of, changed)))


def _apply(model: ir.Model, rewrite: Rewrite) -> tuple[str, ...]:
    applied = rewrite_nodes(model, [rewrite], {node.name or "" for node in model.graph}, is_inferred=True).applied
    if applied:
        infer_shapes(model)
    return applied

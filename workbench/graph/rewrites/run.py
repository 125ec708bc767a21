"""Apply every rewrite that a model needs."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import onnx_ir as ir

from workbench.base.wording import counted
from workbench.graph.number_formats import NumberFormat
from workbench.graph.rewrites import group_query_attention, rotary_angles
from workbench.graph.rewrites.rewrite import Declined, Needless, Rewrite
from workbench.graph.transforms.bfloat16 import WIDENED, widen_bfloat16
from workbench.graph.transforms.builder import NodeBuilder, RewriteContext
from workbench.graph.transforms.exact.keeping import keep_exact
from workbench.graph.transforms.float64 import narrow_float64
from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.surgery import remove_dead, replace_value
from workbench.graph.transforms.values import Operator, is_used, operator

_Work = list[tuple[Rewrite, ir.Node]]


@dataclass(frozen=True)
class FitResult:
    applied: tuple[str, ...] = ()
    """A line for each kind of rewrite, with its count."""
    declined: dict[str, str] = field(default_factory=dict)
    """Why each node that needs a rewrite was left alone, by its name."""


def fit(
    model: ir.Model,
    rewrites: Sequence[Rewrite],
    *,
    number_format: NumberFormat | None = None,
    keep_attention: bool = False,
) -> FitResult:
    """Rewrite the model in place, and mark for the CPU what a target with that `number_format` cannot compute exactly.

    With `keep_attention`, GroupQueryAttention stays as it is.
    """
    counts: Counter[str] = Counter()
    declined: dict[str, str] = {}
    counts[WIDENED] = widen_bfloat16(model)
    declined |= _exhaust(model, [r for r in rewrites if r.comes_first], counts)
    declined |= _exhaust(model, [r for r in rewrites if r is rotary_angles.REWRITE], counts)  # tables before the CPU
    if number_format:
        counts["float64 converted to float32"] = narrow_float64(model, number_format)
        keep_exact(model, number_format)
    rewrites = [r for r in rewrites if not (keep_attention and r is group_query_attention.REWRITE)]
    declined |= _exhaust(model, rewrites, counts)
    return _result(counts, declined)


def rewrite_nodes(
    model: ir.Model, rewrites: Sequence[Rewrite], names: Collection[str], *, is_inferred: bool = False
) -> FitResult:
    """Rewrite only the nodes with these names, as a repair does."""
    counts: Counter[str] = Counter()
    if not is_inferred:
        infer_shapes(model)
    work = [(rewrite, node) for rewrite, node in _find_work(model, rewrites) if node.name in names]
    return _result(counts, _apply_all(model, work, counts))


def _result(counts: Counter[str], declined: dict[str, str]) -> FitResult:
    lines = (f"{summary} ({counted(count, 'node')})" for summary, count in counts.items() if count)
    return FitResult(tuple(lines), declined)


def _exhaust(model: ir.Model, rewrites: Sequence[Rewrite], counts: Counter[str]) -> dict[str, str]:
    """Rewrite until nothing changes, since what one rewrite makes may need another. Returns what was declined."""
    while work := _find_work(model, rewrites):
        if any(rewrite.needs_shapes for rewrite, _ in work):
            infer_shapes(model)
            work = _find_work(model, rewrites)
        done = counts.total()
        declined = _apply_all(model, work, counts)
        if counts.total() == done:
            return declined
    return {}


def _find_work(model: ir.Model, rewrites: Sequence[Rewrite]) -> _Work:
    nodes: defaultdict[Operator, list[tuple[int, ir.Node]]] = defaultdict(list)
    for place, node in enumerate(model.graph.all_nodes()):
        if not kept(node):
            nodes[operator(node)].append((place, node))
    return [
        (rewrite, node)
        for rewrite in rewrites
        for _, node in sorted(pair for kind in rewrite.operators for pair in nodes[kind])
        if rewrite.applies(node)
    ]


def _apply_all(model: ir.Model, work: _Work, counts: Counter[str]) -> dict[str, str]:
    if not work:
        return {}
    context, declined = RewriteContext(model), {}
    for rewrite, node in work:
        try:
            _apply(rewrite, node, context)
        except Needless:
            pass
        except Declined as reason:
            declined[node.name or ""] = str(reason)
        else:
            counts[rewrite.summary.format(op=node.op_type)] += 1
    remove_dead(model.graph)
    return declined


def _apply(rewrite: Rewrite, node: ir.Node, context: RewriteContext) -> None:
    if node.graph is None or (rewrite.skips_constants and node.outputs[0] in context.foldable):
        raise Needless  # A node without a graph has just been replaced by another rewrite.
    build = NodeBuilder(context, node)
    if build.opset < rewrite.oldest_opset:
        raise Declined(f"The rewrite needs opset {rewrite.oldest_opset} or later, and the model has {build.opset}.")
    outputs = rewrite.build(build, node)
    if outputs is None or node.graph is None:
        return
    results = dict(enumerate(outputs))
    replacements = {old: results.get(index) for index, old in enumerate(node.outputs) if is_used(old)}
    for old, new in replacements.items():
        if new is None:
            raise Declined(f"The rewrite does not reproduce its output {old.index()} ({old.name}).")
    for old, new in replacements.items():
        assert new is not None
        replace_value(old, new, context.names)
    node.graph.remove(node, safe=True)

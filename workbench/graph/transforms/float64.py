"""float64, which no NPU has. It becomes float32 where that is safe, and otherwise stays on the CPU."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import onnx_ir as ir

from workbench.graph.number_formats import NumberFormat
from workbench.graph.transforms.exact.operators import CASTS, COMPARISONS, PERIODIC, ROUNDINGS
from workbench.graph.transforms.on_cpu import Kept, keep_on_cpu, kept
from workbench.graph.transforms.retyping import mentions, to_float32, touches
from workbench.graph.transforms.shapes import content_of, infer_shapes
from workbench.graph.transforms.sink_constants import foldable_values
from workbench.graph.transforms.surgery import bodies_of
from workbench.graph.transforms.values import dtype_of
from workbench.graph.transforms.work import is_heavy

_DOUBLE = ir.DataType.DOUBLE
_NEED_THE_DIGITS = (*COMPARISONS, *PERIODIC, *ROUNDINGS, "CumSum", "Mod", "Range", "BitCast", "Det")
_MEASURES = ("Shape", "Size")
_SMALLEST_FLOAT32 = float(np.finfo(np.float32).tiny)
_IN_FLOAT64 = Kept("exact", "It computes in float64, which the NPU lacks.")


def narrow_float64(model: ir.Model, number_format: NumberFormat) -> int:
    """Returns how many nodes were converted. The rest are marked, since a compiler may take them and then fail."""
    if not mentions(model, _DOUBLE):
        return 0
    infer_shapes(model)
    nodes = _computed(model)
    doubles = [node for node in nodes if touches(node, _DOUBLE)]
    staying = _at_the_ends(nodes, doubles)
    for group in _connected(node for node in doubles if node not in staying and not is_heavy(node)):
        if any(_must_stay(model, node, number_format) for node in group):
            staying |= group
    converted = [node for node in doubles if node not in staying and not _must_stay(model, node, number_format)]
    if converted:
        # A Cast back for a Shape alone would stay on the CPU, where it keeps the runtime from folding that Shape.
        measuring = [reader for node in converted for reader in node.successors() if reader.op_type in _MEASURES]
        to_float32(model, _DOUBLE, [*converted, *measuring])
    keep_on_cpu((node for node in _computed(model) if touches(node, _DOUBLE) and not bodies_of(node)), _IN_FLOAT64)
    return len(converted)


def _computed(model: ir.Model) -> list[ir.Node]:
    constants = foldable_values(model)
    return [node for node in model.graph.all_nodes() if node.outputs[0] not in constants]


def _at_the_ends(nodes: Sequence[ir.Node], doubles: Sequence[ir.Node]) -> set[ir.Node]:
    """The light nodes at a float64 input or output. The CPU has to cast there anyway, so they split nothing."""
    if len(doubles) == len(nodes) and not any(map(is_heavy, nodes)):
        return set()  # the NPU would be left without work
    early, late = _reached(reversed(nodes), ir.Node.successors), _reached(nodes, ir.Node.predecessors)
    groups = _connected(node for node in doubles if node not in early or node not in late)
    return {node for group in groups if any(map(_meets_the_signature, group)) for node in group}


def _reached(nodes: Iterable[ir.Node], neighbours: Callable[[ir.Node], Sequence[ir.Node]]) -> set[ir.Node]:
    """The heavy nodes, and those from which repeated steps lead to one."""
    found: set[ir.Node] = set()
    for node in nodes:
        if is_heavy(node) or not found.isdisjoint(neighbours(node)):
            found.add(node)
    return found


def _meets_the_signature(node: ir.Node) -> bool:
    fed = [value for value in node.inputs if value and value.is_graph_input() and not value.is_initializer()]
    given = [value for value in node.outputs if value.is_graph_output()]
    return any(value.dtype == _DOUBLE for value in (*fed, *given))


def _connected(nodes: Iterable[ir.Node]) -> Iterator[set[ir.Node]]:
    """The groups among these nodes that hand float64 tensors to each other."""
    left = set(nodes)
    while left:
        group = [left.pop()]
        for node in group:
            before = [value.producer() for value in node.inputs if value and value.dtype == _DOUBLE]
            after = [reader for value in node.outputs if value.dtype == _DOUBLE for reader in value.consumers()]
            linked = left.intersection([*before, *after])
            left -= linked
            group += linked
        yield set(group)


def _must_stay(model: ir.Model, node: ir.Node, number_format: NumberFormat) -> bool:
    """Its last digits or its range may be why the author chose float64, or no Cast can surround it."""
    if kept(node) or bodies_of(node) or node.graph is not model.graph or node.op_type in _NEED_THE_DIGITS:
        return True
    values = [value for value in (*node.inputs, *node.outputs) if value is not None]
    if node.domain or any(not isinstance(value.type, ir.TensorType | None) for value in values):
        return True
    if node.op_type in CASTS:
        return any((dtype_of(value) or _DOUBLE).is_integer() for value in values)
    contents = (content_of(value) for value in values if dtype_of(value) == _DOUBLE)
    peaks = (np.abs(each[~np.isnan(each)]).max(initial=0) for each in contents if each is not None)
    return any(peak > number_format.largest or 0 < peak < _SMALLEST_FLOAT32 for peak in peaks)

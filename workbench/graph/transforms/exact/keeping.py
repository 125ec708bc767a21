"""Keep on the CPU the light nodes whose numbers the NPU cannot hold."""

from collections.abc import Iterator

import onnx_ir as ir

from workbench.graph.number_formats import NumberFormat
from workbench.graph.transforms.exact.hazards import Hazards
from workbench.graph.transforms.exact.intervals import LARGE_TENSOR, sources_of
from workbench.graph.transforms.exact.lineage import Lineage
from workbench.graph.transforms.exact.operators import CASTS, GATHERS, MOVES, PERIODIC, is_followed, numbers_of
from workbench.graph.transforms.on_cpu import Kept, keep_on_cpu, kept
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.values import reach
from workbench.graph.transforms.work import elements_of, work_of


def keep_exact(model: ir.Model, number_format: NumberFormat) -> None:
    """Marks nothing if that would leave the NPU without work. Verification then judges the model."""
    if not _may_have_hazards(model):
        return
    infer_shapes(model)
    hazards = Hazards(model, number_format)
    nodes = [node for node in model.graph.all_nodes() if node.outputs[0] not in hazards.lineage.constants]
    found: dict[ir.Node, str] = {}
    for chain, reason in _chains(hazards, nodes, number_format):
        for node in _with_upstream(hazards, chain):
            found.setdefault(node, reason)
    if any(node not in found and not kept(node) and _is_work(node) for node in nodes):
        for node, reason in found.items():
            keep_on_cpu([node], Kept("exact", reason))


def _may_have_hazards(model: ir.Model) -> bool:
    """Most models only look ids up and scale a mask, and need no shapes to tell."""
    lineage = Lineage(model)
    for node in model.graph.all_nodes():
        if node.outputs[0] in lineage.constants:
            continue
        if node.op_type in PERIODIC or any(
            value.is_graph_output() for value in node.outputs if value in lineage.counts
        ):
            return True
        computes = node.op_type not in MOVES or node.attributes.get_int("to") in (ir.DataType.INT32, ir.DataType.INT64)
        if computes and not node.domain and not lineage.counts.isdisjoint(numbers_of(node)):
            return True
    return False


def _chains(hazards: Hazards, nodes: list[ir.Node], number_format: NumberFormat) -> Iterator[tuple[list[ir.Node], str]]:
    name, exact = number_format.name, 2**number_format.digits
    for node in filter(_is_movable, nodes):
        if chain := hazards.large_angle(node):
            yield chain, f"It computes an angle that may grow large, and in {name} a large angle loses its fraction."
        elif hazards.passes_32_bits(node):
            yield [node], "It computes on integers that may not fit the NPU's 32 bits."
        elif hazards.rounds_a_count(node):
            yield (
                [node],
                (
                    f"It computes on ids, lengths or positions as floats, and {name} rounds fractions, "
                    f"and whole numbers above {exact:,}."
                ),
            )


def _with_upstream(hazards: Hazards, chain: list[ir.Node]) -> list[ir.Node]:
    """The numbers must arrive intact, and a few light nodes in front would be a partition of their own."""
    lineage = hazards.lineage

    def belongs(value: ir.Value) -> bool:
        node = value.producer()
        if node is None or value in lineage.constants or not (_is_movable(node) or node.op_type == "If"):
            return False
        return hazards.is_at_the_front(node) or (value in lineage.counts and lineage.has_no_data(sources_of(value)))

    def back(value: ir.Value) -> list[ir.Value]:
        node = value.producer()
        operands = [*node.inputs, *sources_of(value)] if node else []
        return [each for each in operands if each is not None and belongs(each)]

    values = reach((node.outputs[0] for node in chain if _is_movable(node)), back)
    return [node for node in map(ir.Value.producer, values) if node and node.op_type != "If"]


def _is_movable(node: ir.Node) -> bool:
    """A node with an open shape is on the CPU already, for a reason that has a remedy."""
    if not is_followed(node) or any(value.shape is not None and not value.shape.is_static() for value in node.outputs):
        return False
    tensors = node.outputs if node.op_type in GATHERS else (*node.inputs, *node.outputs)
    return all((elements_of(value) or 0) <= LARGE_TENSOR for value in tensors)


def _is_work(node: ir.Node) -> bool:
    """Not what the runtime may remove, nor control flow."""
    return node.op_type not in (*CASTS, "Dropout", "If", "Loop", "Scan") and work_of(node) != 0

"""Find where a graph's values leave the range of half precision, and whether anything is lost there."""

from collections.abc import Callable

import onnx_ir as ir

from workbench.graph.number_formats import HALF
from workbench.graph.transforms.values import reach
from workbench.stages.verify.activations import Activations
from workbench.stages.verify.fault import Fault
from workbench.stages.verify.probes import Probe, can_probe
from workbench.stages.verify.probing import Prober

_MAGNIFY_TINY_VALUES = ("Log", "Div", "Reciprocal", "Sqrt", "Pow", "LpNormalization")
_NOTABLE_SHARE = 0.01


def out_of_range(activations: Activations, is_on_cpu: Callable[[ir.Node], bool]) -> set[ir.Value]:
    """The tensors that the NPU holds and that are too large, or too small for what reads them."""
    graph, found = activations.model.graph, set[ir.Value]()
    for value in reversed([*graph.inputs, *(value for node in graph for value in node.outputs)]):
        span, readers = activations.ranges.get(value.name or ""), value.consumers()
        if span is None or not span.is_single or _is_integer_sum(value):
            continue
        is_magnified = any(r.op_type in _MAGNIFY_TINY_VALUES or not found.isdisjoint(r.outputs) for r in readers)
        is_tiny = 0 < span.peak < HALF.smallest_normal or (span.tiny_share > _NOTABLE_SHARE and is_magnified)
        if (span.peak > HALF.largest or is_tiny) and not all(map(is_on_cpu, _touching(value))):
            found.add(value)
    return found


def range_faults(prober: Prober, activations: Activations, tensors: set[ir.Value]) -> list[Fault]:
    """One for each connected region of these tensors whose results suffer."""
    order, probes, seen = {node: index for index, node in enumerate(activations.model.graph)}, [], set[ir.Value]()

    def neighbours(value: ir.Value) -> list[ir.Value | None]:
        return [each for node in _touching(value) for each in (*node.inputs, *node.outputs) if each in tensors]

    for start in sorted(tensors, key=lambda value: (order.get(value.producer(), -1), value.name)):  # type: ignore[arg-type]
        if start not in seen:
            seen.update(connected := reach([start], neighbours))
            nodes = sorted(
                {n for value in connected for n in _touching(value) if n in order and can_probe(n)},
                key=order.__getitem__,
            )
            probes += [Probe(nodes[0], nodes)] if nodes else []
    return [_fault(probe, activations, tensors) for probe in prober.lost_to_rounding(probes, tensors)]


def _fault(probe: Probe, activations: Activations, tensors: set[ir.Value]) -> Fault:
    held = [value for node in probe.nodes for value in (*node.inputs, *node.outputs) if value and value in tensors]
    large = [value for value in held if activations.peak(value) > HALF.largest]
    first = (large or held)[0]
    maker = first.producer()
    node, whose = (
        (maker, "its result") if maker in probe.nodes and maker else (probe.subject, f"its input {first.name}")
    )
    if not large:
        return Fault("underflow", node, probe.nodes, f"underflows: {whose} is too small for half precision")
    problem = (
        f"overflows: {whose} reaches {activations.peak(first):.3g}, and half precision ends at {HALF.largest:,.0f}"
    )
    peaks = {each.name or "": activations.peak(value) for value in large if (each := value.producer())}
    return Fault("overflow", node, probe.nodes, problem, peaks if all(value.producer() for value in large) else {})


def _touching(value: ir.Value) -> list[ir.Node]:
    readers = [reader for reader in value.consumers() if reader.op_type not in ("Shape", "Size")]
    return [*filter(None, [value.producer()]), *readers]


def _is_integer_sum(value: ir.Value) -> bool:
    """A compiler fuses the unscaled result of an integer product with its scaling, and keeps quantized ones whole."""
    node = value.producer()
    sources = node.predecessors() if node and node.op_type == "Cast" else ()
    is_quantized = (node and node.op_type == "DequantizeLinear") or any(
        r.op_type == "QuantizeLinear" for r in value.consumers()
    )
    return bool(is_quantized) or any(source.op_type in ("MatMulInteger", "ConvInteger") for source in sources)

"""Rank the layers by the harm of quantizing each alone.

One graph serves for all: every rounding in it has a switch, and an input says which are on.
"""

import itertools

import numpy as np
import onnx_ir as ir

from workbench.graph.model.weights import in_memory
from workbench.graph.transforms.builder import NodeBuilder, RewriteContext
from workbench.graph.transforms.values import operand, reach
from workbench.samples.case import Case
from workbench.samples.judging import defined, judge_output
from workbench.samples.meaning import Meaning
from workbench.samples.output_graph import meaning_of
from workbench.samples.sample import Array
from workbench.stages.context import Context
from workbench.stages.quantize.bias_correction import mean_error
from workbench.stages.quantize.guard import Guard
from workbench.stages.quantize.layers import PRODUCTS, Layer, weight_axis
from workbench.stages.quantize.quantizer import Quantizer
from workbench.stages.session import REFERENCE, open_session

_SWITCHES = "workbench.switches"
_MOST_SAMPLES = 8
_FEWEST_GROUPS = 32


def rank_layers(context: Context, quantizer: Quantizer, guard: Guard, bits: int, seconds: float) -> dict[Layer, float]:
    """The most harmful first. At 8 bits only activations count, since 16 bits would not help the weights."""
    layers, taken_so_far = quantizer.layers.all, context.reuse.stopwatch()
    model, outputs = context.compute(lambda: _with_switches(quantizer, guard.outputs, bits))
    taken, harm, done = {value.name for value in model.graph.inputs}, np.zeros(len(layers)), 0
    groups: list[Array] = []
    with open_session(context, REFERENCE, model) as session:
        for sample, _ in itertools.islice(guard.cases(), _MOST_SAMPLES):
            feeds = {name: array for name, array in sample.feeds.items() if name in taken}
            began = taken_so_far()
            exact = Case(sample.feeds, session.run(feeds | {_SWITCHES: np.zeros(len(layers), bool)}, outputs))
            groups = groups or _groups(len(layers), seconds / max(taken_so_far() - began, 1e-6))
            for group in groups:
                context.progress(
                    "quantize",
                    f"ranking layers, sample {done + 1}, layer {group[0] + 1:,} of {len(layers):,}",
                    count=(int(group[0]), len(layers)),
                )
                found = session.run(feeds | {_SWITCHES: np.isin(np.arange(len(layers)), group)}, outputs)
                errors = (_error(exact, name, meaning, found[name]) for name, meaning in outputs.items())
                harm[group] += max(errors) / len(group)
            done += 1
            if taken_so_far() * (done + 1) / done > seconds:
                break
    return {layers[index]: float(harm[index] / done) for index in np.argsort(-harm, kind="stable")}


def _groups(layers: int, runs: float) -> list[Array]:
    """Where the time has not one run for each layer, neighbours are rounded together and share their harm."""
    return np.array_split(np.arange(layers), min(layers, max(int(runs), _FEWEST_GROUPS))) if layers else []


def _error(exact: Case, name: str, meaning: Meaning, found: Array) -> float:
    """Of the output's weakest part."""
    pair = defined(exact.pair(name, meaning, found))
    if pair.expected.shape != pair.actual.shape:
        return 1.0
    return min(max(each.error for each in judge_output(pair)), 1.0)


def _with_switches(quantizer: Quantizer, outputs: list[str], bits: int) -> tuple[ir.Model, dict[str, Meaning]]:
    """Also returns the tensors to judge by: the float outputs, or what the others are picked from."""
    model, layers = quantizer.layers.model.clone(), quantizer.layers.all
    graph, context = model.graph, RewriteContext(model)
    nodes = {node.name: node for node in graph}
    values = {value.name: value for value in (*graph.inputs, *(each for node in graph for each in node.outputs))}
    judged = list(dict.fromkeys(_nearest_float(value) for value in graph.outputs if value.name in outputs))
    meanings = list(map(meaning_of, judged))
    switches = ir.val(_SWITCHES, ir.DataType.BOOL, [len(layers)])
    graph.inputs.append(switches)
    for index, layer in enumerate(layers):
        node = nodes[layer.node.name]
        build = NodeBuilder(context, node)
        switch = build.op("Gather", switches, build.constant(index))
        own = [values[each.name] for each in layer.values if each.producer() is layer.node or each in layer.node.inputs]
        for value in own:
            readers = [use for use in value.uses() if value.producer() is node or use.node is node]
            if value.producer() is node and all(use.node.op_type in ("Relu", "Clip") for use in readers):
                continue  # it takes the range of what follows
            rounded = build.op("Where", switch, _rounded(build, value, quantizer, bits), value)
            for reader, place in readers:
                reader.replace_input_with(place, rounded)
            judged = [rounded if each is value else each for each in judged]
        if bits > 8 and (node.op_type in PRODUCTS or not layer.values):
            _switch_weights(build, node, switch, quantizer)
    graph.outputs[:] = judged
    graph.sort()
    return model, {value.name or "": meaning for value, meaning in zip(judged, meanings, strict=True)}


def _switch_weights(build: NodeBuilder, node: ir.Node, switch: ir.Value, quantizer: Quantizer) -> None:
    """Of a product or a table."""
    place = 1 if node.op_type in PRODUCTS else 0
    weight = node.inputs[place]
    if weight is None or weight.const_value is None:
        return
    exact = in_memory(weight.const_value).numpy()
    coarse = _rounded_weight(exact, weight_axis(node) if quantizer.form.per_channel else None)
    means, bias = quantizer.means.get(node.name or ""), operand(node, 2)
    if means is not None and bias:
        error = build.constant(mean_error(node, coarse - exact, means), ir.DataType.FLOAT)
        node.replace_input_with(2, build.op("Where", switch, build.op("Sub", bias, error), bias))
    node.replace_input_with(place, build.op("Where", switch, build.constant(coarse, ir.DataType.FLOAT), weight))


def _nearest_float(output: ir.Value) -> ir.Value:
    sources = reach([output], lambda value: getattr(value.producer(), "inputs", ()))
    return next((each for each in sources if each.dtype == ir.DataType.FLOAT and not each.is_initializer()), output)


def _rounded(build: NodeBuilder, value: ir.Value, quantizer: Quantizer, bits: int) -> ir.Value:
    low, high = quantizer.ranges[value.name or ""]
    low, high = (-max(-low, high), max(-low, high)) if quantizer.form.signed else (min(low, 0), max(high, 0))
    step = max(high - low, 1e-4) / (2**bits - 1)
    scale = build.constant(step, ir.DataType.FLOAT)
    zero = build.constant(round(-low / step), ir.DataType.UINT8 if bits == 8 else ir.DataType.UINT16)
    return build.op("DequantizeLinear", build.op("QuantizeLinear", value, scale, zero), scale, zero)


def _rounded_weight(weight: Array, axis: int | None) -> Array:
    others = tuple(each for each in range(weight.ndim) if each != axis)
    step = np.maximum(np.abs(weight).max(others, keepdims=True), 1e-12) / 127
    rounded: Array = np.round(weight / step) * step
    return rounded

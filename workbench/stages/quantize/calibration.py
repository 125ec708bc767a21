"""Find the range of each tensor over the samples, and the means that the products see. No tensor leaves the worker."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from workbench.graph.transforms.builder import NodeBuilder, RewriteContext
from workbench.graph.transforms.extract import extract
from workbench.graph.transforms.values import rank_of
from workbench.samples.sample import Array, Sample
from workbench.stages.context import Context
from workbench.stages.quantize.bias_correction import Means, input_channels, is_correctable
from workbench.stages.quantize.layers import Layers, activations
from workbench.stages.session import REFERENCE, open_session, taken_by
from workbench.stages.skipping import BadSample, Skipping

Ranges = dict[str, tuple[float, float]]

_SOFTMAX_REACH = 14.0
"""A score this far below the best of its row gets less than a millionth of the weight, so it may saturate."""
_EXTREMES, _MEANS = "workbench.extremes", "workbench.means"


@dataclass(frozen=True)
class Calibration:
    ranges: Ranges
    means: Means
    digests: set[bytes]
    """Of the distinct samples."""


def calibrate(context: Context, layers: Layers, samples: Iterable[Sample], count: int) -> Calibration:
    """Samples on which the model does not run, or gives NaN, are skipped. Raises WorkbenchError."""
    nodes = (*layers.body, *layers.tables)
    names = list(dict.fromkeys(v.name or "" for node in nodes for v in activations((*node.inputs, *node.outputs))))
    channels = {node.name or "": input_channels(node) for node in layers.body if is_correctable(node)}
    model = context.compute(lambda: _alone(_giving_means(_giving_extremes(layers, names), list(channels))))
    outputs, sums = [value.name or "" for value in model.graph.outputs], np.zeros(sum(channels.values()))
    low, high, digests = np.full(len(names), np.inf), np.full(len(names), -np.inf), set[bytes]()

    def distinct() -> Iterator[Sample]:
        for number, sample in enumerate(samples, 1):
            context.progress("quantize", f"calibrating, sample {number:,} of {count:,}", count=(number - 1, count))
            if sample.digest() not in digests:
                yield sample

    def run(sample: Sample) -> dict[str, Array]:
        results = session.run(taken_by(model, sample.feeds), outputs)
        unusable = np.flatnonzero(~np.isfinite(results[_EXTREMES]))
        if unusable.size:
            raise BadSample(f"the float model's tensor {names[unusable[0] // 2]} holds NaN or infinity")
        return results

    with Skipping(context) as skipping, open_session(context, REFERENCE, model) as session:
        for sample, results in skipping.answered(distinct(), run):
            digests.add(sample.digest())
            found = results[_EXTREMES]
            low, high = np.minimum(low, found[0::2]), np.maximum(high, found[1::2])
            sums += results.get(_MEANS, 0)
    ranges = dict(zip(names, zip(low.tolist(), high.tolist(), strict=True), strict=True))
    means = np.split(sums / max(len(digests), 1), np.cumsum(list(channels.values()), dtype=int))
    return Calibration(ranges, dict(zip(channels, means[:-1], strict=True)), digests)


def _alone(model: ir.Model) -> ir.Model:
    """Without what follows the last layer, so that a step after the outputs finds these runs in the cache."""
    return extract(model, list(model.graph.outputs), lambda _: False)


def _giving_means(model: ir.Model, products: list[str]) -> ir.Model:
    """One more output holds them all, in that order."""
    context, nodes, means = RewriteContext(model), {node.name: node for node in model.graph}, []
    for node in map(nodes.__getitem__, products):
        build, (source, weight, _) = NodeBuilder(context, node), node.inputs
        assert source and weight
        axes = [axis for axis in range(rank_of(weight) or 0) if axis != 1]
        means.append(build.reshape(build.reduce("ReduceMean", source, axes), -1))
    if means:
        joined = ir.val(_MEANS, ir.DataType.FLOAT)
        model.graph.append(ir.node("Concat", means, {"axis": 0}, outputs=[joined], name=_MEANS))
        model.graph.outputs.append(joined)
    return model


def _giving_extremes(layers: Layers, names: list[str]) -> ir.Model:
    model, softmaxes = layers.model.clone(), {node.name for node in layers.body if node.op_type == "Softmax"}
    graph, context = model.graph, RewriteContext(model)
    values = {value.name: value for value in (*graph.inputs, *(each for node in graph for each in node.outputs))}
    end = ir.node("Concat", [], {"axis": 0}, name=_EXTREMES)
    graph.append(end)
    build, extremes = NodeBuilder(context, end), []
    for value in map(values.__getitem__, names):
        least = build.op("ReduceMin", value, keepdims=0)
        readers = [each for each in value.consumers() if not (each.name or "").startswith(_EXTREMES)]
        if len(readers) == 1 and readers[0].name in softmaxes and not value.is_graph_output():
            best = build.reduce("ReduceMax", value, [readers[0].attributes.get_int("axis", -1)])
            lowest_best = build.op("ReduceMin", best, keepdims=0)
            floor = build.op("Sub", lowest_best, build.constant(_SOFTMAX_REACH, ir.DataType.FLOAT))
            least = build.op("Max", least, floor)
        extremes += [build.reshape(each, 1) for each in (least, build.op("ReduceMax", value, keepdims=0))]
    end.resize_inputs(len(extremes))
    for index, each in enumerate(extremes):
        end.replace_input_with(index, each)
    graph.outputs[:] = end.outputs
    end.outputs[0].name, end.outputs[0].dtype = _EXTREMES, ir.DataType.FLOAT
    return model

"""Hide the cache's unused slots from attention, and refuse a graph in which anything else would see them."""

from collections.abc import Mapping

import numpy as np
import onnx_ir as ir

from workbench.graph.kv_cache.fixed.growth import Growth
from workbench.graph.kv_cache.fixed.positional import Positional
from workbench.graph.kv_cache.flow import CARRIERS
from workbench.graph.kv_cache.refusals import cannot_fix
from workbench.graph.rewrites.attention import nan_guards, penalty
from workbench.graph.transforms.builder import NodeBuilder, RewriteContext
from workbench.graph.transforms.values import operand

# These treat each slot by itself. A scale that is found from the whole cache would count the unused slots too.
_SLOT_BY_SLOT = (CARRIERS - {"DynamicQuantizeLinear"}) | {
    *("Add", "Clip", "Div", "Dropout", "IsNaN", "Max", "Min", "Mul", "Neg", "Sub", "Tanh", "Where"),
}
_PRODUCTS = ("Einsum", "MatMul")
_SOFTMAX_ALONG_ONE_AXIS = 13


def find_softmaxes(positional: Positional, growth: Mapping[ir.Value, Growth]) -> list[ir.Node]:
    """The Softmax nodes that weigh the cache's slots. The slots may be summed only with those weights."""
    softmaxes, weights = [], set[ir.Value | None]()
    for node in positional.model.graph:
        if positional.computes(node):
            continue
        if unknown := [value for value in node.outputs if value.uses() and value not in growth]:
            raise cannot_fix(node, f"gives {unknown[0].name} a shape that cannot be worked out")
        growing = [value for value in node.inputs if value and value in growth and growth[value].axes]
        result = growth.get(node.outputs[0], Growth((), ()))
        if not growing and not result.axes:
            continue
        if node.op_type in _PRODUCTS and not result.axes and operand(node, 0) in weights:
            continue
        if len(result.axes) != 1:
            raise cannot_fix(node, "combines the cache's slots in a way that cannot be masked")
        if node.op_type == "Softmax" and _is_over_the_slots(node, result, positional.model):
            softmaxes.append(node)
            weights.update(node.outputs)
        elif node.op_type in _SLOT_BY_SLOT and _keeps_the_slots(node, growth):
            if _keeps_zeros(node, weights):
                weights.update(node.outputs)
        elif node.op_type not in _PRODUCTS and not (node.op_type == "Concat" and _joins_in_order(node, growth)):
            raise cannot_fix(node, "uses the cache in a way that cannot be masked")
    return softmaxes


def _is_over_the_slots(softmax: ir.Node, scores: Growth, model: ir.Model) -> bool:
    last = len(scores.base) - 1
    axis = softmax.attributes.get_int("axis", -1 if model.opset_imports[""] >= _SOFTMAX_ALONG_ONE_AXIS else 1)
    return axis in (-1, last) and scores.axes == [last] and scores.base[last] == scores.rate[last] == 1


def _keeps_the_slots(node: ir.Node, growth: Mapping[ir.Value, Growth]) -> bool:
    data = operand(node, 0)
    if node.op_type not in ("Gather", "Slice", "Split") or data is None:
        return True
    before, after = growth[data], growth[node.outputs[0]]
    if not before.axes:  # a table, read at an index for each slot
        return node.op_type == "Gather"
    is_reordered = node.op_type == "Gather" and node.attributes.get_int("axis", 0) % len(before.base) in before.axes
    return not is_reordered and before.base[before.axes[0]] == after.base[after.axes[0]]


def _keeps_zeros(node: ir.Node, weights: set[ir.Value | None]) -> bool:
    if node.op_type == "Where":
        return operand(node, 2) in weights
    return operand(node, 0) in weights and node.op_type in (*CARRIERS, "Div", "Dropout", "Mul")


def _joins_in_order(concat: ir.Node, growth: Mapping[ir.Value, Growth]) -> bool:
    """Along the slots, only the new token may be joined, and only after the past."""
    result = growth[concat.outputs[0]]
    axis = concat.attributes.get_int("axis", 0) % len(result.base)
    parts = [(growth[value].base[axis], growth[value].rate[axis]) for value in concat.inputs if value]
    return axis not in result.axes or parts == [(0, 1), (1, 0)]


def mask_unused_slots(softmaxes: list[ir.Node], position: ir.Value, length: int, context: RewriteContext) -> None:
    """The newest token is in the last slot, so a slot is in use if its age is no more than the position."""
    for softmax in softmaxes:
        build, scores = NodeBuilder(context, softmax), softmax.inputs[0]
        assert scores is not None and scores.shape is not None
        ages = np.arange(length)[::-1].reshape([1] * (len(scores.shape) - 1) + [length])
        in_use = build.op("Less", build.constant(ages - 1, ir.DataType.INT32), position)
        softmax.replace_input_with(0, build.add(scores, penalty(build, in_use, scores.dtype or ir.DataType.FLOAT)))
        for guard in nan_guards(softmax.outputs[0]):  # A token always sees itself, so no weight is NaN.
            guard.outputs[0].replace_all_uses_with(softmax.outputs[0])

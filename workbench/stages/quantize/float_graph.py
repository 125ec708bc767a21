"""Prepare a graph for the quantizer, and keep track of the user's nodes through the runtime's own passes."""

from collections.abc import Mapping

import numpy as np
import onnx_ir as ir

from workbench.graph.model.naming import name_nodes
from workbench.graph.model.signature import freeze_initializers
from workbench.graph.model.weights import in_memory, on_disk
from workbench.graph.rewrites.mask_constants import READERS, softmaxes_after
from workbench.graph.steps.opsets import raise_opset
from workbench.graph.transforms.on_cpu import keep_on_cpu, kept
from workbench.graph.transforms.origins import mark_origin, origin_of
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.surgery import Names, all_values
from workbench.records.request.compiler import CompilerOptions
from workbench.stages.compile.control_flow import optimise_ahead
from workbench.stages.compile.placement import named_after
from workbench.stages.compile.refusals import refusal, runtime_words
from workbench.stages.context import Context
from workbench.worker.process import TaskFailed

OPSET = 21
"""The first with 16-bit QuantizeLinear. With it, the runtime's basic level also fuses norms and Gelu."""

_MASKED = -100.0
"""Low enough to leave no weight after a Softmax, and high enough to leave the scores their steps."""
_LARGEST_MASK = 2**22


def float_graph(context: Context, fitted: ir.Model) -> ir.Model:
    """A copy with constants folded and layers fused. Raises WorkbenchError."""

    def raised() -> ir.Model:
        model = fitted.clone()
        freeze_initializers(model)
        raise_opset(model, OPSET)
        return model

    def finish() -> None:
        name_nodes(folded)
        inherit(folded, model)
        _rename_new(folded, model)
        _unshare_constants(folded)
        _raise_masks(folded)
        infer_shapes(folded)

    model = context.compute(raised)
    try:
        with context.worker() as worker:
            folded = optimise_ahead(context, worker, model, CompilerOptions())
    except TaskFailed as error:
        raise refusal(runtime_words(error.message), model) from error
    context.compute(finish)
    return folded


def inherit(model: ir.Model, earlier: ir.Model) -> None:
    """Give each node the origin of the one that it came from: by its name, its result's, or else its neighbour's."""
    by_name = {node.name or "": node for node in earlier.graph.all_nodes()}
    by_result = {value.name: node for node in by_name.values() for value in node.outputs}
    orphans, known = [], set()
    for node in model.graph.all_nodes():
        source = named_after(node.name or "", by_name) or by_result.get(node.outputs[0].name)
        if source is None or node.op_type in ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"):
            orphans.append(node)
            continue
        mark_origin([node], source)
        if why := kept(source):
            keep_on_cpu([node], why)
        known.add(node)
    for nodes, neighbours in ((orphans, ir.Node.predecessors), (orphans[::-1], ir.Node.successors)):
        for node in nodes:
            near = next((each for each in neighbours(node) if each in known), None)
            if near and node not in known:
                mark_origin([node], near)
                known.add(node)


def fusion_targets(model: ir.Model, earlier: ir.Model) -> Mapping[str, str]:
    """For each of the user's nodes that was fused into another, that other."""
    surviving = {origin_of(node) for node in model.graph.all_nodes()}
    varying = set(earlier.graph.inputs) - set(earlier.graph.initializers.values())
    for node in earlier.graph:
        if node.op_type not in ("Shape", "Size") and not varying.isdisjoint(node.inputs):
            varying.update(node.outputs)
    found = {name: name for name in surviving}
    for node in reversed(earlier.graph):
        if node.outputs[0] in varying and origin_of(node) not in found:
            near = (found.get(origin_of(each)) for each in (*node.successors(), *node.predecessors()))
            if target := next(filter(None, near), None):
                found[origin_of(node)] = target
    return {name: target for name, target in found.items() if name != target}


def _rename_new(model: ir.Model, earlier: ir.Model) -> None:
    """The optimiser counts its names from the start each time, and would clash with those of its last pass."""
    names, known = Names(model.graph), {value.name for value in all_values(earlier.graph)}
    for value in list(all_values(model.graph)):
        if value.name and value.name not in known:
            value.name = names.fresh(f"folded/{value.name}")


def _unshare_constants(model: ir.Model) -> None:
    """Each reader may want its constant in another type."""
    names = Names(model.graph)
    for value in list(model.graph.initializers.values()):
        tensor = value.const_value
        if tensor is not None and tensor.dtype == ir.DataType.FLOAT:
            for node, index in [use for use in value.uses() if use.node.graph is model.graph][1:]:
                twin: ir.TensorProtocol
                if isinstance(tensor, ir.ExternalTensor):
                    twin = on_disk(tensor, tensor.path, tensor.offset or 0)
                else:
                    twin = ir.tensor(tensor.numpy())
                copy = ir.val(names.fresh(value.name or ""), tensor.dtype, tensor.shape.numpy(), const_value=twin)
                model.graph.register_initializer(copy)
                node.replace_input_with(index, copy)


def _raise_masks(model: ir.Model) -> None:
    for node in model.graph:
        if node.op_type not in READERS:
            continue
        for value in node.inputs:
            tensor = value.const_value if value else None
            if value and tensor is not None and tensor.dtype == ir.DataType.FLOAT and tensor.size <= _LARGEST_MASK:
                content = in_memory(tensor).numpy()
                if (content < _MASKED).any() and softmaxes_after(node):
                    value.const_value = ir.tensor(np.maximum(content, np.float32(_MASKED)), name=value.name)

"""Have the encoder compute the decoder's cross-attention keys and values, once for all steps."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.kv_cache.fixed.growth import Sizes, infer_sizes
from workbench.graph.model.signature import fed_inputs
from workbench.graph.transforms.builder import NodeBuilder, RewriteContext
from workbench.graph.transforms.surgery import Names, remove_dead, replace_value
from workbench.graph.transforms.values import rank_of, reach

_SAME_EXPORT = "Use an encoder and decoders that were exported together."


def states_input(first_pass: ir.Graph) -> ir.Value:
    """The input of a first-pass decoder that takes the encoder's output."""
    for value in fed_inputs(first_pass):
        if rank_of(value) == 3 and value.dtype is not None and value.dtype.is_floating_point():
            return value
    raise WorkbenchError("The decoder takes no output of an encoder.", _SAME_EXPORT)


def cross_outputs(first_pass: ir.Graph, cross_inputs: Sequence[str]) -> dict[str, ir.Value]:
    """For each of a later pass's cross-attention inputs, the first pass's output that feeds it."""
    states = states_input(first_pass)
    others = [value for value in fed_inputs(first_pass) if value is not states]
    mixed = set(_computed_from(others))
    outputs = [value for value in _computed_from([states]) if value.is_graph_output() and value not in mixed]
    outputs.sort(key=list(first_pass.outputs).index)
    if len(outputs) != len(cross_inputs):
        raise WorkbenchError(
            f"The decoder with a past takes {len(cross_inputs)} cross-attention keys and values, "
            f"and the first-pass decoder gives {len(outputs)}.",
            _SAME_EXPORT,
        )
    # Names differ in their first word, as in past_key_values.0.encoder.key and present.0.encoder.key.
    by_ending = {(value.name or "").partition(".")[2]: value for value in outputs}
    endings = [name.partition(".")[2] for name in cross_inputs]
    ordered = [by_ending[ending] for ending in endings] if sorted(by_ending) == sorted(endings) else outputs
    return dict(zip(cross_inputs, ordered, strict=True))


def _computed_from(starts: list[ir.Value]) -> list[ir.Value]:
    return reach(starts, lambda v: [out for n in v.consumers() if n.op_type != "Shape" for out in n.outputs])


def move_cross_attention(
    encoder: ir.Model, first_pass: ir.Model, cross_inputs: Sequence[str], states_shape: Sizes
) -> None:
    """Add the keys and values to the encoder's outputs, named as the decoder's inputs. This uses up `first_pass`."""
    if encoder.opset_imports.get("") != first_pass.opset_imports.get(""):
        raise WorkbenchError("The encoder and the decoder have different opsets.", _SAME_EXPORT)
    source, target = first_pass.graph, encoder.graph
    states, outputs = states_input(source), cross_outputs(source, cross_inputs)
    width = (states.shape or [None])[-1]
    if isinstance(width, int) and width != states_shape[-1]:
        raise WorkbenchError(
            f"The encoder gives {states_shape[-1]} values a position, and the decoder takes {width}.", _SAME_EXPORT
        )
    source.outputs[:] = list(outputs.values())
    remove_dead(source)
    _fold_shapes(first_pass, states, states_shape)

    nodes, weights, names = list(source), list(source.initializers.values()), Names(target)
    source.outputs.clear()
    source.inputs.clear()
    source.initializers.clear()
    source.remove(nodes)
    output_names = {value: name for name, value in outputs.items()}
    for value in (*weights, *(output for node in nodes for output in node.outputs)):
        value.name = names.fresh(output_names.get(value) or value.name or "value")
    for node in nodes:
        node.name = names.fresh(node.name or node.op_type)
    for weight in weights:
        target.register_initializer(weight)
    target.extend(nodes)
    states.replace_all_uses_with(target.outputs[0])
    target.outputs.extend(outputs.values())
    for domain, version in first_pass.opset_imports.items():
        encoder.opset_imports.setdefault(domain, version)


def _fold_shapes(first_pass: ir.Model, states: ir.Value, states_shape: Sizes) -> None:
    """The projections take the batch size from the tokens, which the encoder does not have."""
    graph = first_pass.graph
    inputs = {value: (1,) * (rank_of(value) or 0) for value in fed_inputs(graph)} | {states: states_shape}
    sizes, context = infer_sizes(first_pass, inputs), RewriteContext(first_pass)
    for node in list(graph):
        measured = node.inputs[0] if node.op_type == "Shape" else None
        if measured is not None and measured in sizes:
            part = slice(node.attributes.get_int("start"), node.attributes.get_int("end"))
            constant = NodeBuilder(context, node).constant(np.array(sizes[measured][part]))
            replace_value(node.outputs[0], constant, context.names)
    remove_dead(graph)
    if needed := [value.name for value in fed_inputs(graph) if value is not states and value.uses()]:
        raise WorkbenchError(f"The decoder's cross-attention keys and values depend on {needed[0]}.", _SAME_EXPORT)

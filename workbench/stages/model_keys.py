"""The keys of graphs, model files and arrays, for the cache. They follow the content, wherever it lies."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.base.input_log import logging_inputs
from workbench.base.keys import Key, bytes_key, key_of
from workbench.graph.model.loading import load_model
from workbench.graph.model.weights import graphs_in, in_memory, is_large, on_disk, tensors_replaced
from workbench.graph.transforms.values import Array, small_constant
from workbench.stages.context import Context
from workbench.targets.compiled import context_binaries
from workbench.worker.messages.sessions import ModelFile

_RANDOM = ("Random", "Bernoulli", "Multinomial")


def is_random(node: ir.Node) -> bool:
    if node.op_type == "Dropout" and len(node.inputs) > 2 and node.inputs[2]:
        is_training = small_constant(node.inputs[2])
        return is_training is None or bool(is_training.any())
    return node.op_type.startswith(_RANDOM)


def model_key(context: Context, model: ir.Model, *, by_names: bool = True) -> Key:
    """Without `by_names`, it is the key of what the graph computes from its inputs, with its outputs in order."""
    weights: list[Key] = []

    def by_content(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
        context.check_cancelled()
        if not is_large(tensor):
            return in_memory(tensor)
        if isinstance(tensor, ir.ExternalTensor):
            weights.append(context.reuse.file_key(Path(tensor.path), tensor.offset or 0, tensor.nbytes))
        else:
            weights.append(bytes_key(tensor.tobytes()))
        return on_disk(tensor, weights[-1].digest, 0)

    with tensors_replaced(model, by_content):
        proto = ir.to_proto(model)
    if not by_names:
        proto = onnx.ModelProto(
            ir_version=proto.ir_version,
            opset_import=sorted(proto.opset_import, key=lambda each: each.domain),
            functions=proto.functions,
            graph=proto.graph,
        )
        _number_values(proto.graph)
    files = {path: then for each in weights for path, then in each.files.items()}
    return Key(bytes_key(proto.SerializeToString(deterministic=True)).digest, files)


def run_key(context: Context, model: ir.Model) -> Key | None:
    """None for a model whose answers differ from run to run."""
    bodies = model.graph, *(function.graph for function in model.functions.values())
    nodes = (node for body in bodies for node in body.all_nodes())
    return None if any(map(is_random, nodes)) else model_key(context, model, by_names=False)


def file_run_key(context: Context, file: ModelFile) -> Key | None:
    """Of a model with its weights and its binaries. None if one is missing too: the runtime then says what is wrong."""
    with contextlib.suppress(WorkbenchError, OSError), logging_inputs():
        if file.data_folder:
            model = load_model(file.path.read_bytes(), data_folder=file.data_folder)
        else:
            model = load_model(file.path)
        if graph := run_key(context, model):
            binaries = [context.reuse.file_key(file.path.parent / name) for name in context_binaries(model)]
            return key_of(graph, [value.name for value in model.graph.outputs], binaries)
    return None


def arrays_key(arrays: Mapping[str, Array]) -> Key:
    def of_array(array: Array) -> object:
        content = array.tolist() if array.dtype == object else bytes_key(array.tobytes())
        return array.dtype.name, array.dtype.str, array.shape, content

    return key_of({name: of_array(np.asarray(array)) for name, array in arrays.items()})


def _number_values(graph: onnx.GraphProto) -> None:
    """Name each value by its first use, and drop what only describes the graph. Inputs are fed by their names."""
    graph.input.sort(key=lambda each: each.name)
    numbers = {"": "", **{each.name: f"input {each.name}" for each in graph.input}}

    def number(name: str) -> str:
        return numbers.setdefault(name, str(len(numbers)))

    graphs = list(graphs_in(graph))
    for each in graphs:
        for node in each.node:
            node.input[:], node.output[:] = map(number, list(node.input)), map(number, list(node.output))
            _undescribe(node)
            for attribute in node.attribute:
                if attribute.HasField("t"):
                    attribute.t.ClearField("name")
        for info in (*each.input, *each.output):
            name = number(info.name)
            _undescribe(info)
            info.name = name
    for each in graphs:
        _undescribe(each)
        for listed in (each.initializer, each.value_info):
            for item in listed:
                name = numbers.get(item.name, "")
                _undescribe(item)
                item.name = name
            listed.sort(key=lambda item: item.name)
            del listed[: sum(not item.name for item in listed)]  # nothing reads these


def _undescribe(proto: onnx.NodeProto | onnx.GraphProto | onnx.ValueInfoProto | onnx.TensorProto) -> None:
    for field in ("name", "doc_string", "metadata_props"):
        proto.ClearField(field)

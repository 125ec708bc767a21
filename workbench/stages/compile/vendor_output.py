"""Finish a model that the runtime wrote: place its weights and strings, and check the way to its binaries."""

import itertools
import mmap
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import onnx
import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.model.weights import append_tensor, graphs_in
from workbench.graph.transforms.shapes import infer_shapes
from workbench.targets.compiled import CONTEXT_OP
from workbench.worker.messages.compiling import STRINGS, DataFile, WhereTo

_CHUNK_BYTES = 4 * 2**20
_FUSED_SHAPE = re.compile(r"gemm_(in|out)put_shape(_token_\d+)?")

Answer = Callable[[WhereTo], DataFile | None]


def finish_context(output: Path, weights: Path, answer: Answer, sent: ir.Model) -> None:
    """The session put every initializer in `weights`. `answer` says where each belongs, as it does for the worker."""
    model = onnx.load(output, format="protobuf", load_external_data=False)
    _declare_results(model.graph, sent)
    for graph in graphs_in(model.graph):
        for node in graph.node:
            if node.op_type == CONTEXT_OP:
                _anchor_binary(node, output.parent)
        for tensor in graph.initializer:
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                _place(tensor, weights, answer)
    output.write_bytes(model.SerializeToString())
    weights.unlink(missing_ok=True)


def embed_strings(output: Path, strings: Sequence[Sequence[str]]) -> None:
    """`strings` are a `Trace`'s."""
    if not strings:
        return
    model = onnx.load(output, format="protobuf", load_external_data=False)
    for graph in graphs_in(model.graph):
        for tensor in graph.initializer:
            entries = {entry.key: entry.value for entry in tensor.external_data}
            if entries.get("location") == STRINGS:
                tensor.ClearField("external_data")
                tensor.ClearField("data_location")
                tensor.string_data[:] = [text.encode() for text in strings[int(entries.get("offset", 0))]]
    output.write_bytes(model.SerializeToString())


def drop_doubled_constants(output: Path) -> None:
    """WORKAROUND for ONNX Runtime 1.24 to 1.32: it writes a branch's Constant twice, as a node or an initializer."""
    model = onnx.load(output, format="protobuf", load_external_data=False)
    for graph in graphs_in(model.graph):
        stored = {tensor.name: index for index, tensor in enumerate(graph.initializer)}
        for index in reversed(range(len(graph.initializer))):
            if stored[graph.initializer[index].name] != index:
                del graph.initializer[index]
        for index in reversed(range(len(graph.node))):
            if graph.node[index].op_type == "Constant" and graph.node[index].output[0] in stored:
                del graph.node[index]
    output.write_bytes(model.SerializeToString())


def rename_fused_shapes(output: Path) -> None:
    """WORKAROUND for ONNX Runtime 1.32: MatMulAddFusion names its shapes without a look at the initializers.

    A higher level of optimisation fuses more when the model is loaded, and fails on the names that are taken.
    """
    with output.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data.find(b"gemm_") < 0:  # most models need not be parsed
            return
    model = onnx.load(output, format="protobuf", load_external_data=False)
    graphs = list(graphs_in(model.graph))
    taken = {tensor.name for graph in graphs for tensor in graph.initializer}
    unused = (name for name in map("fused_shape_{}".format, itertools.count()) if name not in taken)
    names = {name: next(unused) for name in sorted(taken) if _FUSED_SHAPE.fullmatch(name)}
    for graph in graphs:
        for tensor in graph.initializer:
            tensor.name = names.get(tensor.name, tensor.name)
        for info in (*graph.input, *graph.value_info):
            info.name = names.get(info.name, info.name)
        for node in graph.node:
            node.input[:] = [names.get(name, name) for name in node.input]
    output.write_bytes(model.SerializeToString())


def _declare_results(graph: onnx.GraphProto, sent: ir.Model) -> None:
    """WORKAROUND for ONNX Runtime 1.32: it omits the type of a partition's result that only a branch reads."""
    declared = {info.name for info in (*graph.value_info, *graph.output)}
    missing = {name for node in graph.node if node.op_type == CONTEXT_OP for name in node.output} - declared
    if missing:
        infer_shapes(sent)
        values = (value for node in sent.graph for value in node.outputs if value.name in missing)
        graph.value_info.extend(map(ir.serde.serialize_value, values))


def _anchor_binary(node: onnx.NodeProto, folder: Path) -> None:
    """The output will be moved, so the binary must lie in it and be named relative to it."""
    attributes = {attribute.name: attribute for attribute in node.attribute}
    reference = attributes.get("ep_cache_context")
    if "embed_mode" not in attributes or attributes["embed_mode"].i or reference is None or not reference.s:
        return
    name = reference.s.decode(errors="replace")
    binary, root = (folder / name).resolve(), folder.resolve()
    if not (binary.is_file() and binary.is_relative_to(root)):
        raise WorkbenchError(
            f"The compiled model refers to {name}, which the provider did not write into the output folder.",
            "Add --embed to keep the binary inside the model.",
        )
    reference.s = binary.relative_to(root).as_posix().encode()


def _place(tensor: onnx.TensorProto, weights: Path, answer: Answer) -> None:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    size = int(entries["length"])
    choice = answer(WhereTo(tensor.name, tensor.data_type, tuple(tensor.dims), size)) if size else None
    del tensor.external_data[:]
    with weights.open("rb") as source:
        source.seek(int(entries.get("offset", 0)))
        if choice is None:
            tensor.data_location, tensor.raw_data = onnx.TensorProto.DEFAULT, source.read(size)
            return
        path = weights.parent / choice.name
        path.parent.mkdir(parents=True, exist_ok=True)
        chunks = (source.read(min(_CHUNK_BYTES, size - start)) for start in range(0, size, _CHUNK_BYTES))
        with path.open("ab") as file:
            offset = append_tensor(file, chunks)
    for key, value in (("location", choice.name), ("offset", offset), ("length", size)):
        tensor.external_data.add(key=key, value=str(value))

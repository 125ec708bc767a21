"""Save several models beside one data file, in which equal weights are stored once."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import onnx_ir as ir

from workbench.graph.model.weights import append_tensor, chunks_of, in_memory, is_large, on_disk, tensors_replaced


class WeightStore:
    def __init__(self, data_file: Path, between_tensors: Callable[[], object] = lambda: None) -> None:
        self._data_file, self._between_tensors = data_file, between_tensors
        self._offsets: dict[bytes, int] = {}
        self._digest = hashlib.sha256()

    def save(self, model: ir.Model, name: str) -> str:
        """Returns a digest of the model with its weights."""
        self._digest = hashlib.sha256()
        with tensors_replaced(model, self._stored):
            graph = ir.to_proto(model).SerializeToString()
        self._data_file.with_name(name).write_bytes(graph)
        self._digest.update(graph)
        return self._digest.hexdigest()

    def _stored(self, tensor: ir.TensorProtocol) -> ir.TensorProtocol:
        self._between_tensors()
        if not is_large(tensor):
            return in_memory(tensor)
        digest = hashlib.sha256()
        for chunk in chunks_of(tensor):
            digest.update(chunk)
        self._digest.update(digest.digest())
        if digest.digest() not in self._offsets:
            with self._data_file.open("ab") as file:
                self._offsets[digest.digest()] = append_tensor(file, chunks_of(tensor))
        return on_disk(tensor, self._data_file.name, self._offsets[digest.digest()])

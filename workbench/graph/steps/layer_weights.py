"""The weights of a layer that a step adds, from a file in the model's folder."""

from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from workbench.base.errors import WorkbenchError
from workbench.graph.model.safetensors import read_tensors
from workbench.graph.model.sidecar_configs import config_folders
from workbench.graph.steps.opsets import raise_ir_version

if TYPE_CHECKING:
    from workbench.graph.steps.editor import Editor


class LayerWeights:
    def __init__(self, graph: "Editor", name: str, *keys: str) -> None:
        self._graph, self._name = graph, name
        written = PureWindowsPath(name)  # reads both kinds of slash
        is_inside = not written.anchor and ".." not in written.parts
        paths = [folder.joinpath(*written.parts) for folder in config_folders(graph.folder) if is_inside]
        path = next((path for path in paths if path.is_file()), None)
        if path is None:
            raise WorkbenchError(
                f"{graph.label} needs {name}, which is not in the model's folder.",
                "Put the .safetensors file there, and give its path from that folder.",
            )
        self._arrays = read_tensors(path, keys)

    def has(self, key: str) -> bool:
        return key in self._arrays

    def array(self, key: str, *shape: int | None) -> NDArray[np.float32]:
        """None stands for any size."""
        if key not in self._arrays:
            raise WorkbenchError(f"{self._name} has no tensor {key}.", "Give the file of another module.")
        array = self._arrays[key]
        if not self._graph.shapes_agree(array.shape, shape):
            expected = " × ".join("any" if size is None else str(size) for size in shape)
            raise WorkbenchError(
                f"{self._graph.label} expects {key} to be {expected}, "
                f"but in {self._name} it is {' × '.join(map(str, array.shape))}.",
                "Check the steps before it, and their order.",
            )
        return array

    def initializer(self, key: str, array: NDArray[np.float32], like: ir.Value) -> ir.Value:
        """An initializer and no constant, so that it is quantized and stored as the model's own weights are."""
        graph = self._graph
        name = graph.names.fresh(f"{graph.label}/{key}")
        tensor = ir.Tensor(np.ascontiguousarray(array, graph.dtype(like)), name=name)
        value = ir.Value(name=name, const_value=tensor)
        graph.declare(value, graph.dtype(like), array.shape)
        raise_ir_version(graph.model, 4)
        graph.model.graph.register_initializer(value)
        return value

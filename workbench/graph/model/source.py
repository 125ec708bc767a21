"""A model to start from: a file, or the caller's memory."""

from dataclasses import dataclass
from pathlib import Path

import onnx_ir as ir

from workbench.base.files import absolute, portable_name
from workbench.base.input_log import log_input
from workbench.graph.model.loading import DATA_FILES, load_model
from workbench.graph.model.naming import name_nodes
from workbench.graph.model.weights import tensors


@dataclass(frozen=True)
class Source:
    content: Path | bytes | ir.Model
    folder: Path | None = None
    """Holds the external data and the config files."""
    from_genai_folder: bool = False

    @property
    def stem(self) -> str:
        return portable_name(self.content.stem) if isinstance(self.content, Path) else "model"

    def open(self) -> ir.Model:
        """A graph of its own, free to edit."""
        if not isinstance(self.content, ir.Model):
            return load_model(self.content, data_folder=self.folder)
        model = self.content.clone()
        model.meta[DATA_FILES] = self.content.meta.get(DATA_FILES, {})
        name_nodes(model)
        for path in {tensor.path for tensor in tensors(model) if isinstance(tensor, ir.ExternalTensor)}:
            log_input(absolute(path))
        return model

"""Where a job's model comes from: a file, a GenAI folder's decoder, or the caller's memory."""

import onnx
import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.base.files import StrPath, absolute
from workbench.genai.config.parts import list_parts
from workbench.graph.model.finding import find_sources
from workbench.graph.model.source import Source

ModelSource = StrPath | bytes | ir.Model | onnx.ModelProto

GENAI_NOTE = "The result is a plain ONNX model for ONNX Runtime. GenAI needs the KV cache and cannot use it."
GENAI_FILE_NOTE = "The result is the decoder alone, as a plain ONNX model, not a GenAI folder."


def source_notes(source: Source, *, cache_excluded: bool) -> list[str]:
    if not source.from_genai_folder:
        return []
    return [GENAI_NOTE if cache_excluded else GENAI_FILE_NOTE]


def source_of(given: ModelSource, data_folder: StrPath | None = None) -> Source:
    """One model. A GenAI folder stands for its decoder."""
    if isinstance(given, onnx.ModelProto):
        given = given.SerializeToString()
    if isinstance(given, bytes | ir.Model):
        return Source(given, None if data_folder is None else absolute(data_folder))
    path, *others = find_sources(given)
    if others:
        names = ", ".join(each.name for each in [path, *others][:8])
        raise WorkbenchError(f"That folder holds several models: {names}.", "Name one of them.")
    if not path.is_dir():
        return Source(path, path.parent)
    parts = list_parts(path)
    if decoder := next((part for part in parts if part.section == "decoder"), None):
        return Source(absolute(decoder.path), path, from_genai_folder=True)
    names = ", ".join(part.filename for part in parts) or "none"
    raise WorkbenchError(f"{path.name} has no decoder in one file.", f"Name one of its model files: {names}.")

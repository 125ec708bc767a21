"""Say why a file is not a usable ONNX model: it has another format, or it is damaged."""

import onnx_ir as ir

from workbench.base.errors import WorkbenchError

_EXPORT = "Export it to ONNX first, with Optimum or the ONNX Runtime GenAI model builder."
_DOWNLOAD = "Download or copy it again."
_SIGNATURES = (
    (0, b"version https://git-lfs", "a Git LFS pointer, not the file itself", "Run `git lfs pull` in its repository."),
    (0, b"GGUF", "a GGUF file, not an ONNX model", _EXPORT),
    (8, b'{"', "a safetensors file: weights without a graph", _EXPORT),
    (0, b"PK\x03\x04", "a zip archive or a PyTorch checkpoint, not an ONNX model", f"Unpack an archive. {_EXPORT}"),
    (4, b"ORTM", "an ORT-format model, which cannot be compiled", "Open the .onnx file that it was made from."),
    (4, b"TFL3", "a TensorFlow Lite model, not an ONNX model", "Convert it with tf2onnx."),
    (0, b"<!DOCTYPE", "a web page, not an ONNX model", "Download the file itself, not the page that shows it."),
)


def refuse_foreign(head: bytes, name: str) -> None:
    """Raise if a file's first bytes show that it is empty or of another format."""
    if not head:
        raise WorkbenchError(f"{name} is empty.", _DOWNLOAD)
    for offset, signature, what, advice in _SIGNATURES:
        if head.removeprefix(b"\xef\xbb\xbf").upper().startswith(signature.upper(), offset):
            raise WorkbenchError(f"{name} is {what}.", advice)


def unreadable(head: bytes, name: str) -> WorkbenchError:
    """The error for bytes that do not parse as a model."""
    starts_with_ir_version = len(head) > 1 and head[0] == 0x08 and head[1] < 0x20
    if starts_with_ir_version:
        return WorkbenchError(f"{name} starts like an ONNX model, but is truncated or damaged.", _DOWNLOAD)
    return WorkbenchError(f"{name} is not an ONNX model.", "Open an .onnx file or an ONNX Runtime GenAI folder.")


def find_damage(model: ir.Model) -> str | None:
    """Damage that still parses. ONNX's checker is not used: it refuses many models that runtimes accept."""
    texts: list[object] = [*model.opset_imports, model.producer_name, model.producer_version]
    for graph in model.graphs():
        values = [*graph.inputs, *graph.initializers.values()]
        for node in graph:
            texts += (node.name, node.op_type, node.domain, *node.attributes)
            values += node.outputs
            if undefined := next((value for value in node.inputs if value is not None and _is_undefined(value)), None):
                return f"a {node.op_type} node reads {undefined.name}, which nothing produces"
        if undefined := next(filter(_is_undefined, graph.outputs), None):
            return f"nothing produces the output {undefined.name}"
        texts += [value.name for value in values]
        texts += [dim.value for value in values for dim in value.shape or () if isinstance(dim, ir.SymbolicDim)]
    # Protobuf hands over text that is not UTF-8 as bytes.
    return "a name in it is not UTF-8 text" if bytes in set(map(type, texts)) else None


def root_cause(error: BaseException) -> BaseException:
    return root_cause(error.__cause__) if error.__cause__ else error


def _is_undefined(value: ir.Value) -> bool:
    return value.producer() is None and not value.is_graph_input() and not value.is_initializer()

"""Say what a file is when it is not an ONNX model."""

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

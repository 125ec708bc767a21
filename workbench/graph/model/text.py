"""Models written in ONNX's text syntax."""

import itertools
import re
from pathlib import Path

import onnx
import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.base.files import format_bytes, read_small
from workbench.base.limits import MAX_SUBGRAPH_DEPTH, MAX_TEXT_BYTES
from workbench.graph.model.checking import InvalidModel, check_model
from workbench.graph.model.diagnosis import root_cause
from workbench.graph.model.naming import name_nodes
from workbench.graph.model.weights import tensors

DEFAULT_OPSET = 21
_HEADER = f'<ir_version: 10, opset_import: ["": {DEFAULT_OPSET}]> '
_COMMENT_OR_STRING = re.compile(r'#[^\n]*|"(?:[^"\\]|\\.)*"')
_MAX_BRACKET_DEPTH = 4 * MAX_SUBGRAPH_DEPTH


class TextError(WorkbenchError):
    """A mistake in a model's text. `line` counts from 1."""

    line = 1


def read_text_model(path: Path) -> ir.Model:
    try:
        return parse_model(read_small(path).decode("utf-8"))
    except UnicodeDecodeError as error:
        raise WorkbenchError(f"{path.name} is not UTF-8 text.", "Save it with the encoding UTF-8.") from error
    except TextError as error:
        named = TextError(f"{path.name}: {error.message}", error.advice)
        named.line = error.line
        raise named from error


def parse_model(text: str) -> ir.Model:
    """Read and check a model in ONNX's text syntax. Without a `<...>` header it gets opset 21."""
    if len(text) > MAX_TEXT_BYTES:
        raise _at(1, f"The text is longer than the limit of {format_bytes(MAX_TEXT_BYTES)}.", "Keep weights in files.")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    code = _COMMENT_OR_STRING.sub(lambda found: found[0] if found[0][0] == '"' else "", text)
    _refuse_unparsable(code)
    try:
        model = ir.from_proto(onnx.parser.parse_model(text if code.lstrip().startswith("<") else _HEADER + text))
    except onnx.parser.ParseError as error:
        raise _syntax_error(error, text) from error
    except (ir.serde.SerdeError, ValueError, IndexError, RuntimeError) as error:
        cause = str(root_cause(error)).partition(". ")[0][:300].rstrip(".")
        quoted = re.search(r"'(.+?)'", cause)
        raise _at(_line_of(quoted[1] if quoted else None, code), f"{cause}.") from error
    if not model.graph.outputs:
        raise _at(1, "The model has no output.", "List one after =>.")
    for tensor in tensors(model):
        _check_numbers(tensor, code)
    name_nodes(model)
    try:
        check_model(model)
    except InvalidModel as error:
        raise _at(_line_of(error.tensor, code), error.message, error.advice) from error
    return model


def _check_numbers(tensor: ir.TensorProtocol, code: str) -> None:
    if isinstance(tensor, ir.ExternalTensor):
        message, advice = "A model in text cannot keep weights in other files.", "Create it in Python instead."
        raise _at(_line_of(tensor.name, code), message, advice)
    try:
        tensor.numpy()
    except (ValueError, TypeError) as error:
        message = f"The values of {tensor.name or 'a constant'} do not match its shape."
        raise _at(_line_of(tensor.name, code), message, f"List {tensor.size:,}.") from error


def _refuse_unparsable(code: str) -> None:
    """The parser is native code, which deep nesting would crash."""
    brackets = re.findall(r"[(){}]", _COMMENT_OR_STRING.sub("", code))
    if max(itertools.accumulate(1 if each in "({" else -1 for each in brackets), default=0) > _MAX_BRACKET_DEPTH:
        raise _at(1, f"Brackets nest deeper than the limit of {_MAX_BRACKET_DEPTH}.", "Use less control flow.")


def _syntax_error(error: Exception, text: str) -> TextError:
    message = error.args[0].decode("utf-8", "replace") if isinstance(error.args[0], bytes) else str(error)
    place = re.search(r"line: (\d+)", message)
    last_line = text.rstrip().count("\n") + 1
    return _at(min(int(place[1]), last_line) if place else 1, f"{message.strip().splitlines()[-1][:300].rstrip('.')}.")


def _line_of(tensor: str | None, code: str) -> int:
    """Where a node computes the tensor, or else where it is first named."""
    name = rf"(?<![\w.]){re.escape(tensor or '')}(?!\w)"
    definitions = list(re.finditer(rf'{name}[\w", \t]{{0,200}}=\s*[A-Za-z_][\w.]*\s*[<(]', code))
    found = definitions[-1] if definitions else re.search(name, code)
    return code.count("\n", 0, found.start()) + 1 if tensor and found else 1


def _at(line: int, message: str, advice: str = "") -> TextError:
    error = TextError(f"Line {line}: {message}", advice)
    error.line = line
    return error

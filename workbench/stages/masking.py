"""Mask the padding of a text model whose length was fixed, as its tokenizer will pad it."""

from pathlib import Path

import onnx_ir as ir

from workbench.base.errors import FileError, WorkbenchError
from workbench.base.wording import counted
from workbench.graph.model.sentence_text import NO_PROMPT
from workbench.graph.model.sidecar_configs import find_config
from workbench.graph.model.signature import input_infos
from workbench.graph.transforms.apply import Applied
from workbench.graph.transforms.padding import Padding, TextInputs, mask_padding, unmasked_nodes
from workbench.graph.transforms.values import size_of
from workbench.records.report.wording import first_names


def mask_padded_text(model: ir.Model, applied: Applied, folder: Path | None) -> list[str]:
    """In place. Returns a line for the report, if anything was masked."""
    text = _text_inputs(model, applied)
    nodes = unmasked_nodes(model, text) if text else []
    if not (text and nodes):
        return []
    padding = _padding(model, text, folder)
    masked = mask_padding(model, text, padding, nodes) if padding else []
    if not (padding and masked):
        return []
    sign = text.mask.name if text.mask else f"the pad id {padding.token}"
    names = first_names([node.name or "" for node in masked])
    return [f"Masked the padding in {counted(len(masked), 'node')}, going by {sign}: {names}"]


def _text_inputs(model: ir.Model, applied: Applied) -> TextInputs | None:
    """None unless the model takes text, of a length that was open and is fixed now."""
    if not any(info.dtype in ("int32", "int64") for info in applied.open_inputs):
        return None
    from workbench.samples.text import text_roles  # most models need no tokenizer, which is slow to import

    values = {value.name: value for value in model.graph.inputs}
    by_role = {role: values[name] for name, role in reversed(text_roles(applied.open_inputs).items())}
    ids, mask = by_role.get("ids"), by_role.get("mask")
    length = size_of(ids, -1)
    if ids is None or length is None or (mask is not None and size_of(mask, -1) != length):
        return None
    shape = next(info.shape for info in applied.open_inputs if info.name == ids.name)
    return TextInputs(ids, mask, length) if shape and isinstance(shape[-1], str) and length > 1 else None


def _padding(model: ir.Model, text: TextInputs, folder: Path | None) -> Padding | None:
    from workbench.graph.model.tokenizer import TOKENIZER
    from workbench.samples.interface import ModelInterface
    from workbench.samples.text import TextEncoder

    if find_config(folder, TOKENIZER) is None:
        return None
    try:
        encoder = TextEncoder(ModelInterface(input_infos(model), (), folder, prompt_name=NO_PROMPT))
        empty = encoder.encode("", ("",))
    except FileError:
        raise
    except WorkbenchError:  # reading samples says what is wrong with the tokenizer
        return None
    if empty.real_tokens is None:
        return None
    is_left, token = encoder.padding.direction == "left", encoder.padding.pad_id
    special = empty.feeds[text.ids.name or ""].reshape(-1, text.length)[0][empty.real_tokens]
    beside_padding = special[:1] if is_left else special[-1:]
    return Padding(token, is_left, token in beside_padding)

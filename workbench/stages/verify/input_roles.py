"""What an input holds, as far as its name, its type and its readers tell."""

import enum
import math
import re
from collections.abc import Iterator

import numpy as np
import onnx_ir as ir

from workbench.graph.model.weights import rows_in_chunks
from workbench.graph.transforms.exact.bounds import words_of
from workbench.graph.transforms.surgery import bodies_of
from workbench.graph.transforms.values import rank_of, reach, size_of, stored_tensor
from workbench.graph.transforms.work import elements_of

_PASSES_INDICES_ON = ("Reshape", "Cast", "Unsqueeze", "Squeeze", "Flatten", "Identity", "Slice", "Transpose")
_SETTING = re.compile("scale|speed|rate|temperature")
_MASK = re.compile(r"masks?\b")
_TOKEN_TYPE = re.compile(r"\b(token types?|(type|segment) ids)\b")
_LENGTH = re.compile(r"len(gth)?s?\b")
_PICTURE = re.compile(r"(pixels?|images?|img|photo|picture)$")
_SIZES_FROM = {
    **dict.fromkeys(("ConstantOfShape", "Loop", "Range", "BlackmanWindow", "HammingWindow", "HannWindow"), 0),
    **dict.fromkeys(("AffineGrid", "Col2Im", "DFT", "Expand", "OneHot", "Pad", "Resize", "Tile", "Upsample"), 1),
}
"""The first input of each operator that decides how much it makes."""
_SOUND = re.compile("wav|audio|speech|pcm|signal")
_MOST_SETTINGS = 4
_SHORTEST_NAMED_SOUND, _SHORTEST_SOUND = 256, 4000
_SMALLEST_PICTURE = 4
_LARGEST_ROWS = 3
_ROWS_AT_ONCE = 4096


class Role(enum.Enum):
    MASK = enum.auto()
    FLAG = enum.auto()
    SETTING = enum.auto()
    FLOAT = enum.auto()
    POSITION = enum.auto()
    TYPE = enum.auto()
    INDEX = enum.auto()
    LENGTH = enum.auto()
    BYTE = enum.auto()
    INTEGER = enum.auto()


def role_of(value: ir.Value) -> Role:
    words, dtype = words_of(value), value.dtype
    assert dtype
    if _MASK.search(words):
        return Role.MASK
    if dtype == ir.DataType.BOOL:
        return Role.FLAG
    if _SETTING.search(words) and (elements_of(value) or 1) <= _MOST_SETTINGS:
        return Role.SETTING
    if dtype.is_floating_point():
        return Role.FLOAT
    if "position" in words and rank_of(value):
        return Role.POSITION
    if table_rows(value):
        return Role.INDEX
    if _TOKEN_TYPE.search(words):
        return Role.TYPE
    if _LENGTH.search(words):
        return Role.LENGTH
    return Role.BYTE if dtype.itemsize == 1 else Role.INTEGER


def may_mark_padding(mask: ir.Value) -> bool:
    """PyTorch's masks are true where an attention mask is 0."""
    return "pad" in words_of(mask)


def is_like_a_picture(value: ir.Value) -> bool:
    rank = rank_of(value)
    if _PICTURE.search(words_of(value)):
        return True
    if rank not in (3, 4, 5):
        return False
    sizes = [size_of(value, axis) or 0 for axis in (-3, -2, -1)]
    channels = (3,) if rank == 3 else (1, 3)
    is_planar = sizes[0] in channels and min(sizes[1:]) >= _SMALLEST_PICTURE
    return is_planar or (sizes[2] in channels and min(sizes[:2]) >= _SMALLEST_PICTURE)


def may_set_a_size(value: ir.Value) -> bool:
    """If so, a large value could take all the memory or time there is."""
    nodes = value.graph.all_nodes() if value.graph is not None else ()
    owners = {result: node for node in nodes for body in bodies_of(node) for result in body.outputs}

    def onward(each: ir.Value) -> list[ir.Value]:
        readers = [reader for reader in each.consumers() if reader.op_type not in ("Shape", "Size")]
        if each in owners:
            readers.append(owners[each])
        return [result for reader in readers for result in reader.outputs]

    uses = (use for each in reach([value], onward) for use in each.uses())
    return any(index >= _SIZES_FROM.get(node.op_type, math.inf) for node, index in uses)


def is_named_as_sound(value: ir.Value) -> bool:
    return bool(_SOUND.search((value.name or "").lower())) and (size_of(value, -1) or 0) >= _SHORTEST_NAMED_SOUND


def is_like_sound(value: ir.Value) -> bool:
    is_few_channels = rank_of(value) in (1, 2) or (rank_of(value) == 3 and size_of(value, 1) in (1, 2))
    return is_few_channels and (is_named_as_sound(value) or (size_of(value, -1) or 0) >= _SHORTEST_SOUND)


def table_rows(value: ir.Value) -> int | None:
    """The size of the smallest table that the value indexes: the vocabulary, for token ids."""
    return min(filter(None, (size_of(table, axis) for table, axis in _tables(value))), default=None)


def extreme_rows(value: ir.Value) -> list[int]:
    """Of the float tables that the value indexes, the rows with the largest values, and the faintest row."""
    found, count = [], table_rows(value) or 0
    for table, axis in _tables(value):
        tensor = stored_tensor(table)
        if tensor is None or axis or not tensor.size or tensor.dtype not in (ir.DataType.FLOAT, ir.DataType.FLOAT16):
            continue
        peaks = np.concatenate([np.abs(rows).max(axis=1) for rows in rows_in_chunks(tensor, _ROWS_AT_ONCE)])
        order = np.argsort(peaks[:count], kind="stable")
        found += [*order[::-1][:_LARGEST_ROWS].tolist(), int(order[0])]
    return found


def _tables(value: ir.Value) -> Iterator[tuple[ir.Value, int]]:
    """Each with the axis that is indexed."""
    for node, index in value.uses():
        if node.op_type in ("Gather", "GatherBlockQuantized") and index == 1 and node.inputs[0]:
            yield node.inputs[0], node.attributes.get_int("axis", 0)
        elif node.op_type == "EmbedLayerNormalization" and index == 0 and node.inputs[2]:
            yield node.inputs[2], 0
        elif node.op_type in _PASSES_INDICES_ON and index == 0:
            yield from _tables(node.outputs[0])

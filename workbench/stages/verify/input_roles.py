"""What an input holds, as far as its name, its type and its readers tell."""

import enum
import re
from collections.abc import Iterator

import numpy as np
import onnx_ir as ir

from workbench.graph.model.weights import rows_in_chunks
from workbench.graph.transforms.values import rank_of, size_of, stored_tensor
from workbench.graph.transforms.work import elements_of

_PASSES_INDICES_ON = ("Reshape", "Cast", "Unsqueeze", "Squeeze", "Flatten", "Identity", "Slice", "Transpose")
_SETTING = re.compile("scale|speed|rate|temperature")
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
    name, dtype = (value.name or "").lower(), value.dtype
    assert dtype
    if "mask" in name:
        return Role.MASK
    if dtype == ir.DataType.BOOL:
        return Role.FLAG
    if _SETTING.search(name) and (elements_of(value) or 1) <= _MOST_SETTINGS:
        return Role.SETTING
    if dtype.is_floating_point():
        return Role.FLOAT
    if "position" in name and rank_of(value):
        return Role.POSITION
    if "type" in name or "segment" in name:
        return Role.TYPE
    if table_rows(value):
        return Role.INDEX
    if "len" in name:
        return Role.LENGTH
    return Role.BYTE if dtype.itemsize == 1 else Role.INTEGER


def is_like_a_picture(value: ir.Value) -> bool:
    rank = rank_of(value)
    if rank not in (3, 4, 5):
        return False
    sizes = [size_of(value, axis) or 0 for axis in (-3, -2, -1)]
    channels = (3,) if rank == 3 else (1, 3)
    is_planar = sizes[0] in channels and min(sizes[1:]) >= _SMALLEST_PICTURE
    return is_planar or (sizes[2] in channels and min(sizes[:2]) >= _SMALLEST_PICTURE)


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

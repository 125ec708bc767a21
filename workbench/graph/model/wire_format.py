"""Read a single-file model without reading its weights.

Protobuf parsers copy every byte. This walks the wire format instead, and replaces each large initializer's bytes by an
external-data reference to where they already lie in the file.
"""

import mmap
from collections.abc import Iterator

import onnx

INLINE_BYTES = 1024
"""Tensors up to this size stay inside a graph, because shape inference reads them."""

SAME_FILE = "\0"
"""The location given to tensors that stay in the model's own file; no real file can have this name."""

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
_RAW_DATA = onnx.TensorProto.RAW_DATA_FIELD_NUMBER
_WAYS_TO_TENSORS: dict[type, dict[int, type]] = {
    onnx.ModelProto: {onnx.ModelProto.GRAPH_FIELD_NUMBER: onnx.GraphProto},
    onnx.GraphProto: {
        onnx.GraphProto.NODE_FIELD_NUMBER: onnx.NodeProto,
        onnx.GraphProto.INITIALIZER_FIELD_NUMBER: onnx.TensorProto,
    },
    onnx.NodeProto: {onnx.NodeProto.ATTRIBUTE_FIELD_NUMBER: onnx.AttributeProto},
    onnx.AttributeProto: {onnx.AttributeProto.G_FIELD_NUMBER: onnx.GraphProto},
    onnx.TensorProto: {},
}


def strip_weights(data: mmap.mmap) -> bytes:
    """The serialised model, less its weights. Raises IndexError or ValueError for an incomplete message."""
    return _strip_message(data, 0, len(data), onnx.ModelProto)


def _strip_message(data: mmap.mmap, start: int, end: int, kind: type) -> bytes:
    parts, reference = [], b""
    for number, field_start, body, field_end in _fields(data, start, end):
        large = field_end - body > INLINE_BYTES
        if large and kind is onnx.TensorProto and number == _RAW_DATA:
            reference = _reference(body, field_end - body)
        elif large and number in _WAYS_TO_TENSORS[kind]:
            inner = _strip_message(data, body, field_end, _WAYS_TO_TENSORS[kind][number])
            parts += [_encode_varint(number << 3 | _BYTES), _encode_varint(len(inner)), inner]
        else:
            parts.append(data[field_start:field_end])
    return b"".join(parts) + reference  # last, so that it overrides a data_location that the file spells out


def _fields(data: mmap.mmap, position: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    while position < end:
        start = position
        tag, body = _decode_varint(data, position)
        wire_type = tag & 7
        if wire_type == _BYTES:
            length, body = _decode_varint(data, body)
            position = body + length
        elif wire_type == _VARINT:
            position = _decode_varint(data, body)[1]
        elif wire_type in (_FIXED32, _FIXED64):
            position = body + (4 if wire_type == _FIXED32 else 8)
        else:
            raise ValueError("not a protobuf field")
        if tag < 8:
            raise ValueError("field number 0")
        if position > end:
            raise IndexError("a field runs past the end")
        yield tag >> 3, start, body, position


def _reference(offset: int, length: int) -> bytes:
    tensor = onnx.TensorProto(data_location=onnx.TensorProto.EXTERNAL)
    for key, value in (("location", SAME_FILE), ("offset", offset), ("length", length)):
        tensor.external_data.add(key=key, value=str(value))
    return tensor.SerializeToString()


def _decode_varint(data: mmap.mmap, position: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
    raise ValueError("a number of more than 64 bits")


def _encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])

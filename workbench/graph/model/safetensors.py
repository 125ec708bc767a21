"""Read the float tensors of a small .safetensors file: a length, a header in JSON, and plain numbers."""

import math
from pathlib import Path
from typing import Annotated, BinaryIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from workbench.base.errors import WorkbenchError, file_error
from workbench.base.files import shown
from workbench.base.input_log import log_input
from workbench.base.limits import MAX_TEXT_BYTES

_LENGTH_BYTES = 8
_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_Count = Annotated[int, msgspec.Meta(ge=0)]


class _Entry(msgspec.Struct):
    dtype: str
    shape: tuple[_Count, ...]
    data_offsets: tuple[_Count, _Count]


def read_tensors(path: Path, names: tuple[str, ...]) -> dict[str, NDArray[np.float32]]:
    """Those of the names that the file has."""
    log_input(path)
    try:
        with path.open("rb") as file:
            length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
            if length > MAX_TEXT_BYTES:
                raise ValueError("it does not start with the length of a header")
            header = msgspec.json.decode(file.read(length), type=dict[str, msgspec.Raw])
            entries = {name: msgspec.json.decode(header[name], type=_Entry) for name in names if name in header}
            start, size = _LENGTH_BYTES + length, path.stat().st_size
            return {name: _read(file, entry, start, size) for name, entry in entries.items()}
    except OSError as error:
        raise file_error(error, f"read {shown(path)}") from error
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise WorkbenchError(
            f"{shown(path)} cannot be read as safetensors: {error}.", "Download or save it again."
        ) from error


def _read(file: BinaryIO, entry: _Entry, start: int, size: int) -> NDArray[np.float32]:
    if entry.dtype not in _TYPES:
        raise ValueError(f"it holds {entry.dtype[:20]}, where floats are needed")
    dtype = np.dtype(_TYPES[entry.dtype])
    begin, end = entry.data_offsets
    if end - begin != math.prod(entry.shape) * dtype.itemsize or start + end > size:
        raise ValueError("a tensor's bytes do not match its shape")
    file.seek(start + begin)
    numbers = np.frombuffer(file.read(end - begin), dtype).reshape(entry.shape)
    if entry.dtype == "BF16":  # the upper half of a float32
        return (numbers.astype(np.uint32) << 16).view(np.float32)
    return numbers.astype(np.float32)

"""The inputs that verification feeds: the user's own, or seeded and plausible ones."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from workbench.base.errors import WorkbenchError, file_error
from workbench.base.files import format_bytes, shown
from workbench.base.input_log import log_input
from workbench.graph.model.signature import fed_inputs, tensor_info
from workbench.graph.transforms.work import elements_of
from workbench.samples.arrays import conform
from workbench.stages.verify.budget import memory_free

Array = NDArray[Any]

_PASSES_INDICES_ON = ("Reshape", "Cast", "Unsqueeze", "Squeeze", "Flatten", "Identity", "Slice", "Transpose")


def make_inputs(model: ir.Model, file: Path | None, *, positive: bool = False) -> tuple[dict[str, Array], list[str]]:
    """Arrays for every input, and notes on how they were come by. `positive` suits roots, logarithms and divisors."""
    require_memory(model)
    inputs = {value.name or "": value for value in fed_inputs(model.graph)}
    given = _read(file) if file else {}
    if file and not given.keys() & inputs.keys():
        raise WorkbenchError(
            f"{file.name} has none of the model's inputs; it holds {', '.join(given) or 'nothing'}.",
            f"Save it with numpy.savez and these names: {', '.join(inputs)}.",
        )
    notes = []
    if file and (missing := [name for name in inputs if name not in given]):
        notes.append(f"{file.name} lacks {', '.join(missing[:6])}, so generated values stand in.")
    if file and (unused := [name for name in given if name not in inputs]):
        notes.append(f"{file.name} also holds {', '.join(unused[:6])}, which the model does not take.")
    random = np.random.default_rng(0)
    feeds = {
        name: _conform(given[name], value) if name in given else _generate(value, model, random, positive)
        for name, value in inputs.items()
    }
    return feeds, notes


def require_memory(model: ir.Model) -> None:
    # They are drawn, kept and compared in double precision.
    needed = 3 * 8 * sum(elements_of(value) or 0 for value in fed_inputs(model.graph))
    if needed > (free := memory_free()):
        raise WorkbenchError(
            f"Verifying inputs of this size needs {format_bytes(needed)} of memory, and {format_bytes(free)} is free.",
            "Use smaller dimensions, or --verify load.",
        )


def _read(file: Path) -> dict[str, Array]:
    log_input(file)
    try:
        with file.open("rb") as stream:
            members = dict(np.lib.npyio.NpzFile(stream))
        return {name: member for name, member in members.items() if isinstance(member, np.ndarray)}
    except OSError as error:
        raise file_error(error, f"read {shown(file)}") from error
    except (ValueError, EOFError, RuntimeError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise WorkbenchError(
            f"{file.name} is not an .npz file of plain arrays.", "Save it with numpy.savez(path, input_name=array)."
        ) from error


def _conform(array: Array, value: ir.Value) -> Array:
    _feed_type(value)  # refuses a type that numpy lacks
    return conform(array, tensor_info(value))


def numpy_type(value: ir.Value) -> np.dtype[Any] | None:
    """None for sequences and for types that numpy lacks, such as bfloat16."""
    dtype = value.dtype if isinstance(value.type, ir.TensorType) else None
    if dtype == ir.DataType.STRING:
        return np.dtype(str)
    return dtype.numpy() if dtype and dtype.numpy().isbuiltin == 1 else None


def _feed_type(value: ir.Value) -> np.dtype[Any]:
    if (dtype := numpy_type(value)) is None:
        raise WorkbenchError(f"The input {value.name} has a type that numpy cannot feed.", "Use --verify load.")
    return dtype


def _generate(value: ir.Value, model: ir.Model, random: np.random.Generator, positive: bool) -> Array:
    name, dtype = (value.name or "").lower(), _feed_type(value)
    if value.shape is None or dtype.kind == "U":
        raise WorkbenchError(f"No plausible values can be made for {value.name}.", "Give them with --inputs FILE.npz.")
    shape = tuple(dim if isinstance(dim, int) and dim >= 0 else 1 for dim in value.shape)
    is_setting = int(np.prod(shape)) <= 4 and any(word in name for word in ("scale", "speed", "rate", "temperature"))
    array: Any
    if "mask" in name or dtype.kind == "b" or is_setting:
        array = np.ones(shape)
    elif dtype.kind == "f":
        # Half precision holds these exactly, so that no step such as Floor differs by rounding alone.
        array = np.asarray(random.uniform(0.1, 1, shape) if positive else random.standard_normal(shape), np.float16)
    elif "position" in name and shape:
        array = np.broadcast_to(np.arange(shape[-1]), shape)
    elif "type" in name or "segment" in name:
        array = np.zeros(shape)
    elif rows := _table_rows(value):
        array = random.integers(0, min(rows, np.iinfo(dtype).max), shape)
    elif "len" in name:
        array = np.full(shape, _sequence_length(model))
    elif dtype.itemsize == 1:
        array = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, endpoint=True)
    else:
        array = random.integers(0, 2, shape) + positive
    return np.asarray(array).astype(dtype)


def _table_rows(value: ir.Value) -> int | None:
    """The size of the smallest table that the value indexes: the vocabulary, for token ids."""
    sizes = []
    for node, index in value.uses():
        table = None
        if node.op_type in ("Gather", "GatherBlockQuantized") and index == 1:
            table, axis = node.inputs[0], node.attributes.get_int("axis", 0)
        elif node.op_type == "EmbedLayerNormalization" and index == 0:
            table, axis = node.inputs[2], 0
        elif node.op_type in _PASSES_INDICES_ON and index == 0:
            sizes.append(_table_rows(node.outputs[0]))
        if table is not None and table.shape is not None and isinstance(rows := table.shape[axis], int):
            sizes.append(rows)
    return min(filter(None, sizes), default=None)


def _sequence_length(model: ir.Model) -> int:
    shapes = [value.shape for value in fed_inputs(model.graph) if value.shape is not None and len(value.shape) > 1]
    return next((shape[1] for shape in shapes if isinstance(shape[1], int)), 1)

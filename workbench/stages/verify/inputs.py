"""One set of inputs for a model: from the user's file, or seeded and plausible."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from workbench.base.errors import WorkbenchError, file_error
from workbench.base.files import shown
from workbench.base.input_log import log_input
from workbench.graph.model.signature import fed_inputs, tensor_info
from workbench.samples.arrays import conform
from workbench.stages.verify.input_roles import Role, role_of, table_rows
from workbench.stages.verify.memory import require_memory

Array = NDArray[Any]


def make_inputs(model: ir.Model, file: Path | None) -> tuple[dict[str, Array], list[str]]:
    """Arrays for every input, and notes on how they were come by."""
    require_memory(model)
    inputs = {value.name or "": value for value in fed_inputs(model.graph)}
    given = _read(file) if file else {}
    if file and not given.keys() & inputs.keys():
        raise WorkbenchError(
            f"{file.name} has none of the model's inputs; it holds {', '.join(given) or 'nothing'}.",
            f"Save it with numpy.savez and these names: {', '.join(inputs)}.",
        )
    notes = []
    missing, unused = [name for name in inputs if name not in given], [name for name in given if name not in inputs]
    if file and missing:
        notes.append(f"{file.name} lacks {', '.join(missing[:6])}, so generated values stand in.")
    if file and unused:
        notes.append(f"{file.name} also holds {', '.join(unused[:6])}, which the model does not take.")
    random = np.random.default_rng(0)
    feeds = {
        name: _conform(given[name], value) if name in given else plausible(value, model, random)
        for name, value in inputs.items()
    }
    return feeds, notes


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
    """None for sequences and for types that numpy lacks, such as float8. A session takes bfloat16 as float32."""
    dtype = value.dtype if isinstance(value.type, ir.TensorType) else None
    if dtype == ir.DataType.STRING:
        return np.dtype(str)
    if dtype == ir.DataType.BFLOAT16:
        return np.dtype(np.float32)
    return dtype.numpy() if dtype and dtype.numpy().isbuiltin == 1 else None


def _feed_type(value: ir.Value) -> np.dtype[Any]:
    if (dtype := numpy_type(value)) is None:
        raise WorkbenchError(f"The input {value.name} has a type that numpy cannot feed.", "Use --verify load.")
    return dtype


def plausible(value: ir.Value, model: ir.Model, random: np.random.Generator) -> Array:
    dtype = _feed_type(value)
    if value.shape is None or dtype.kind == "U":
        raise WorkbenchError(f"No plausible values can be made for {value.name}.", "Give them with --inputs FILE.npz.")
    shape = tuple(dim if isinstance(dim, int) and dim >= 0 else 1 for dim in value.shape)
    array: Any
    match role_of(value):
        case Role.MASK | Role.FLAG | Role.SETTING:
            array = np.ones(shape)
        case Role.FLOAT:
            # Half precision holds these exactly, so that no step such as Floor differs by rounding alone.
            array = np.asarray(random.standard_normal(shape), np.float16)
        case Role.POSITION:
            array = np.broadcast_to(np.arange(shape[-1]), shape)
        case Role.TYPE:
            array = np.zeros(shape)
        case Role.INDEX:
            array = random.integers(0, min(table_rows(value) or 1, np.iinfo(dtype).max), shape)
        case Role.LENGTH:
            array = np.full(shape, _sequence_length(model))
        case Role.BYTE:
            array = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, endpoint=True)
        case Role.INTEGER:
            array = random.integers(0, 2, shape)
    return np.asarray(array).astype(dtype)


def _sequence_length(model: ir.Model) -> int:
    shapes = [value.shape for value in fed_inputs(model.graph) if value.shape is not None and len(value.shape) > 1]
    return next((shape[1] for shape in shapes if isinstance(shape[1], int)), 1)

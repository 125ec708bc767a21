"""Carry out a policy for weights, and refuse the choices that would give a broken output."""

from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

import onnx_ir as ir

from workbench.base.errors import UsageError, WorkbenchError
from workbench.base.files import format_bytes
from workbench.graph.model.finding import LOG, PAGE, REPORT
from workbench.graph.model.signature import dtype_name
from workbench.stages.compile.weights import Initializer, Location, PlaceInitializer, checked_data_file
from workbench.worker.messages.compiling import DataFile, WhereTo

_PROTOBUF_LIMIT = 2**31 - 2**24


class Placer:
    """Answers the worker's question about each initializer."""

    def __init__(self, place: PlaceInitializer, data_files: Mapping[Path, str], model_name: str) -> None:
        self._place = place
        self._data_files = {real: PureWindowsPath(name).as_posix() for real, name in data_files.items()}
        self._uses = {model_name.lower(): "the model", REPORT: "the report", PAGE: "the report", LOG: "the log"}
        self._spellings: dict[str, str] = {}
        self._embedded = 0
        self.kept: dict[Path, str] = {}

    def answer(self, tensor: WhereTo) -> DataFile | None:
        real = tensor.path or Path()
        location = Location(self._data_files[real], tensor.offset) if real in self._data_files else None
        dtype = dtype_name(ir.DataType(tensor.dtype))
        choice = self._place(Initializer(tensor.name, dtype, tensor.shape, tensor.bytes, location))
        if choice is None:
            self._count_embedded(tensor.bytes)
            return None
        if location and choice == location:
            self.kept[real] = self._claim(location.file, "the source's data file")
            return DataFile(location.file, keep=True)
        return DataFile(self._claim(checked_data_file(choice), "a new data file"))

    def _claim(self, name: str, use: str) -> str:
        earlier = self._uses.setdefault(name.lower(), use)
        if earlier != use:
            raise UsageError(f"{name} would be both {earlier} and {use}.", "Choose another name for the data file.")
        return self._spellings.setdefault(name.lower(), name)  # on Windows, both spellings are one file

    def _count_embedded(self, size: int) -> None:
        self._embedded += size
        if self._embedded > _PROTOBUF_LIMIT:
            raise WorkbenchError(
                f"The weights to embed pass {format_bytes(2**31)}, the most that one ONNX file can hold.",
                "Use --weights auto or external; from Python, name a folder for the weights.",
            )

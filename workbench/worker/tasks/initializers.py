"""Put each initializer of the compiled model where the parent says."""

import contextlib
import ctypes
import os
from pathlib import Path
from typing import Any, BinaryIO

import onnxruntime as ort

from workbench.worker.channel import Channel
from workbench.worker.messages.compiling import STRINGS, DataFile, WhereTo

_ALIGNMENT = 64
_CHUNK_BYTES = 4 * 2**20
_STRING = 8


class InitializerWriter(contextlib.ExitStack):
    def __init__(self, channel: Channel, data_folder: str, output_folder: str) -> None:
        super().__init__()
        self._channel = channel
        self._data_folder = data_folder
        self._output_folder = output_folder
        self._files: dict[str, BinaryIO] = {}
        self.strings: list[list[str]] = []

    def place(self, name: str, value: Any, source: Any) -> Any:
        if value.element_type() == _STRING:
            # WORKAROUND for ONNX Runtime 1.32, which would embed the strings' C++ objects as raw data.
            self.strings.append(value.numpy().ravel().tolist())
            return ort.OrtExternalInitializerInfo(STRINGS, len(self.strings) - 1, 1)
        size = value.tensor_size_in_bytes()
        if not size:
            return None
        path = os.path.normpath(os.path.join(self._data_folder, source.filepath)) if source else None
        offset = source.file_offset if source else 0
        answer: DataFile | None = self._channel.ask(
            WhereTo(name, value.element_type(), tuple(value.shape()), size, Path(path) if path else None, offset)
        )
        if answer is None:
            return None
        if not answer.keep:
            file = self._open(answer.name)
            file.write(bytes(-file.tell() % _ALIGNMENT))
            source_offset, offset = offset, file.tell()
            if path:
                _copy(path, source_offset, size, file)  # reading the runtime's mapping would make it all resident
            else:
                file.write((ctypes.c_char * size).from_address(value.data_ptr()))
        return ort.OrtExternalInitializerInfo(answer.name, offset, size)

    def _open(self, name: str) -> BinaryIO:
        if name not in self._files:
            path = os.path.normpath(os.path.join(self._output_folder, name))
            os.makedirs(os.path.dirname(path), exist_ok=True)
            self._files[name] = self.enter_context(open(path, "ab"))  # noqa: SIM115
        return self._files[name]


def _copy(path: str, offset: int, size: int, destination: BinaryIO) -> None:
    with open(path, "rb") as source:
        source.seek(offset)
        for start in range(0, size, _CHUNK_BYTES):
            destination.write(source.read(min(_CHUNK_BYTES, size - start)))

"""Samples from .npz files, which hold one sample or many along the first axis."""

import bisect
import contextlib
import itertools
import math
import zipfile
import zlib
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from workbench.base.errors import WorkbenchError
from workbench.base.input_log import log_input
from workbench.base.limits import MAX_SAMPLES
from workbench.graph.model.description import TensorInfo
from workbench.samples.folders import name_in
from workbench.samples.interface import ModelInterface
from workbench.samples.sample import Array, Sample, SampleKind, Unreadable, as_batch, fixed_size
from workbench.samples.tally import some_of

_DAMAGE = (OSError, ValueError, EOFError, RuntimeError, MemoryError, zipfile.BadZipFile, zlib.error)
_NOT_NPZ = "it is not an .npz file of plain arrays"
_LABELS = ("label", "labels")


def conform(array: Array, info: TensorInfo) -> Array:
    """The array in the input's type, or an error if its shape or values do not fit."""
    _require_shape(array.shape, array.shape, info)
    dtype = np.dtype(info.array_type)
    with np.errstate(invalid="ignore", over="ignore"):
        if array.dtype.kind in "iubf" and dtype.kind in "iubf":
            converted = array.astype(dtype)
            # Whole numbers may come in any type, as the float64 of numpy.ones; only floats may be rounded.
            if dtype.kind == "f" or (converted == array).all():
                return converted
        elif array.dtype.kind == dtype.kind:
            return array.astype(dtype)
    raise WorkbenchError(
        f"The given {info.name} is {array.dtype}, with values that {info.dtype} cannot hold.", "Save it in that type."
    )


def _require_shape(shape: tuple[int, ...], given: tuple[int, ...], info: TensorInfo) -> None:
    wanted = shape if info.shape is None else info.shape
    if len(wanted) != len(shape) or any(isinstance(w, int) and w != n for w, n in zip(wanted, shape, strict=True)):
        raise WorkbenchError(
            f"The given {info.name} has the shape {' × '.join(map(str, given))}, not {info.shape_text}.",
            "Set the dimensions to match with --dim, or pad the array.",
        )


class _Member:
    """One array of an archive, read a sample at a time. numpy.load would read all of it."""

    def __init__(self, stream: IO[bytes], info: TensorInfo) -> None:
        self._stream, self._info = stream, info
        formats = np.lib.format
        version, _ = formats.read_magic(stream)
        read_header = formats.read_array_header_1_0 if version == 1 else formats.read_array_header_2_0
        shape, self._is_fortran, self._dtype = read_header(stream)
        if self._dtype.hasobject:
            raise ValueError(_NOT_NPZ)
        self._start, self._whole = stream.tell(), shape
        rank = len(shape) if info.shape is None else len(info.shape)
        batch = (fixed_size(info, 0) or 1) if rank else 1
        self._lacks_batch = len(shape) == rank - 1
        if len(shape) == rank + 1:
            self.count, self._shape = shape[0], shape[1:]
        elif len(shape) == rank and info.shape and (rank > 1 or fixed_size(info, 0) == 1):
            self.count, self._shape = math.ceil(shape[0] / batch), (batch, *shape[1:])
        else:
            self.count, self._shape = 1, shape
        _require_shape((batch, *shape) if self._lacks_batch else self._shape, shape, info)

    def read(self, index: int) -> Array:
        """An array that holds one sample serves them all, as a sampling rate or a starting state does."""
        size = math.prod(self._shape)
        first = size * index if self.count > 1 else 0
        if self._is_fortran:  # no sample is contiguous
            self._stream.seek(self._start)
            whole = np.frombuffer(self._stream.read(), self._dtype).reshape(self._whole, order="F")
            values = whole.ravel()[first : first + size]
        else:
            wanted = min(size, math.prod(self._whole) - first) * self._dtype.itemsize
            self._stream.seek(self._start + first * self._dtype.itemsize)
            data = self._stream.read(wanted)
            if len(data) < wanted:
                raise EOFError
            values = np.frombuffer(data, self._dtype)
        array = np.resize(values, self._shape)  # a last, short batch repeats its rows
        if self._lacks_batch:
            array = as_batch(array, TensorInfo("", array.dtype.name, self._info.shape))
        return conform(array, self._info)


class ArrayReader:
    kind: SampleKind = "arrays"
    samples_per_row = 1

    def __init__(self, top: Path, files: list[Path], interface: ModelInterface) -> None:
        self._top, self._files, self._inputs = top, files, interface.inputs
        self.notes: list[str] = []
        self.groups: list[Hashable] = []
        self._starts = [0]
        self._odd_labels: dict[str, None] = {}
        for path in files:
            count, labels = self._survey(path)
            if self._starts[-1] + count > MAX_SAMPLES:
                raise WorkbenchError(
                    f"These arrays hold more than the limit of {MAX_SAMPLES:,} samples.", "Save a part."
                )
            if labels is not None:
                self.groups += labels.tolist()
            elif count == 1:
                self.groups.append(path.parent)
            else:
                self.groups += [path] * count
            self._starts.append(len(self.groups))
        self.count = self._starts[-1]
        if self._odd_labels:
            names = some_of(list(self._odd_labels))
            self.notes.append(f"The labels of {names} were left out: they are not one whole number for each sample.")

    def read(self, rows: Sequence[int]) -> Iterator[Sample | Unreadable]:
        for at, group in itertools.groupby(rows, lambda row: bisect.bisect_right(self._starts, row) - 1):
            path, start = self._files[at], self._starts[at]
            file = name_in(self._top, path)
            try:
                with self._open(path) as (members, labels):
                    for row in group:
                        name = f"{file}[{row - start}]" if self._starts[at + 1] - start > 1 else file
                        yield _entry(name, members, labels, row - start)
            except _DAMAGE:
                yield Unreadable(file, _NOT_NPZ)
            except WorkbenchError as error:
                yield Unreadable(file, error.message.rstrip("."))

    def _survey(self, path: Path) -> tuple[int, Array | None]:
        """The number of its samples, and their labels."""
        try:
            with self._open(path) as (members, labels):
                return _common_count(members, path), labels
        except _DAMAGE:
            return 1, None  # reading names it
        except WorkbenchError:
            if len(self._files) == 1:
                raise
            return 1, None

    @contextlib.contextmanager
    def _open(self, path: Path) -> Iterator[tuple[dict[str, _Member], Array | None]]:
        log_input(path)
        with zipfile.ZipFile(path) as archive, contextlib.ExitStack() as stack:
            held = {name.removesuffix(".npy"): name for name in archive.namelist()}
            if missing := [info.name for info in self._inputs if info.name not in held]:
                raise WorkbenchError(
                    f"{path.name} lacks {', '.join(missing[:6])}; it holds {', '.join(list(held)[:6]) or 'nothing'}.",
                    f"Save it with numpy.savez and these names: {', '.join(info.name for info in self._inputs)}.",
                )
            members = {
                info.name: _Member(stack.enter_context(archive.open(held[info.name])), info) for info in self._inputs
            }
            count, labels = _common_count(members, path), None
            for name in held:
                if name.lower() in _LABELS and name not in members:
                    labels = _read_labels(stack.enter_context(archive.open(held[name])), count)
                    if labels is None:
                        self._odd_labels[name_in(self._top, path)] = None
            yield members, labels


def _entry(name: str, members: dict[str, _Member], labels: Array | None, index: int) -> Sample | Unreadable:
    try:
        feeds = {key: member.read(index) for key, member in members.items()}
    except WorkbenchError as error:
        return Unreadable(name, error.message.rstrip("."))
    return Sample(name, feeds, label=None if labels is None else int(labels[index]))


def _read_labels(stream: IO[bytes], count: int) -> Array | None:
    try:
        found: Array = np.lib.format.read_array(stream).ravel()
    except ValueError:  # pickled objects
        return None
    if len(found) != count or found.dtype.kind not in "iubf" or not np.isfinite(found).all():
        return None
    return found if found.dtype.kind != "f" or (found == np.rint(found)).all() else None


def _common_count(members: dict[str, _Member], path: Path) -> int:
    counts = {member.count for member in members.values()} - {1}
    if len(counts) > 1:
        found = ", ".join(f"{member.count} of {name}" for name, member in members.items())
        raise WorkbenchError(f"{path.name} holds {found}.", "Give every input the same number of samples.")
    return next(iter(counts), 1)

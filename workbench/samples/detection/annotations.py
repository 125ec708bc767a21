"""True boxes, from COCO's JSON file or from YOLO's text files.

Reading them is not logged as an input: they may lie outside the samples' folder, and a report must not name them.
"""

import codecs
import itertools
import operator
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import msgspec
import numpy as np
from msgspec import Struct

from workbench.base.files import format_bytes
from workbench.base.limits import MAX_ANNOTATION_BYTES, MAX_TEXT_BYTES
from workbench.samples.detection.boxes import from_centres
from workbench.samples.labels import Labels, encoding_of
from workbench.samples.sample import Sample, TrueBoxes
from workbench.samples.truth import Truth

_MOST_FILES_TRIED = 16


class _Picture(Struct):
    id: int | str
    file_name: str
    width: float = 0
    height: float = 0


class _Object(Struct):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    iscrowd: int | bool = 0


class _Category(Struct):
    id: int
    name: str = ""


class _CocoFile(Struct):
    images: list[_Picture]
    annotations: list[_Object]
    categories: list[_Category]


def find_annotations(
    top: Path, pictures: Sequence[Path], others: Sequence[Path], labels: Labels, class_count: int
) -> Truth:
    """`top` is the samples' folder, and `others` are its files that are no pictures."""
    coco = Coco(top, pictures, others, labels, class_count)
    if coco.files:
        return coco
    yolo = Yolo(pictures)
    yolo.notes += coco.notes
    return yolo


class Coco(Truth):
    """A file lies among the pictures; or is named for their folder, and lies beside it or in `annotations` there."""

    def __init__(
        self, top: Path, pictures: Sequence[Path], others: Sequence[Path], labels: Labels, class_count: int
    ) -> None:
        super().__init__()
        self._labels, self._class_count = labels, class_count
        self._known: dict[Path, tuple[_Picture, list[_Object], dict[int, int]]] = {}
        by_name = defaultdict(list)
        for picture in pictures:
            by_name[picture.name].append(picture)
        for path in _json_files(top, others):
            if len(self._known) < len(pictures) and (content := self._read(path)):
                self._take(path, content, by_name)
        if self.files and len(self._known) < len(pictures):
            missing = len(pictures) - len(self._known)
            self.notes.append(f"COCO's file does not list {missing:,} of the pictures, so mAP leaves them out.")

    def attach(self, sample: Sample) -> Sample:
        if sample.file not in self._known or sample.placement is None:
            return sample
        picture, objects, classes = self._known[sample.file]
        corners = np.array([each.bbox for each in objects], np.float64).reshape(-1, 4)
        corners[:, 2:] += corners[:, :2]
        height, width = sample.placement[:2]
        if picture.width and picture.height and (picture.height, picture.width) != (width, height):
            corners *= [width / picture.width, height / picture.height] * 2  # the picture may have been shrunk since
        indices = np.array([classes.get(each.category_id, each.category_id) for each in objects], np.int64)
        is_crowd = np.array([each.iscrowd for each in objects], bool)
        return replace(sample, true_boxes=TrueBoxes(corners, indices, is_crowd))

    def _read(self, path: Path) -> _CocoFile | None:
        try:
            if path.stat().st_size > MAX_ANNOTATION_BYTES:
                self.notes.append(f"{path.name} was not read: it is larger than {format_bytes(MAX_ANNOTATION_BYTES)}.")
                return None
            data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        except OSError as error:
            self.notes.append(f"{path.name} was not read: {error.strerror}.")
            return None
        if encoding_of(data) == "utf-16":
            data = data.decode("utf-16", errors="replace").encode()
        try:
            return msgspec.json.decode(data, type=_CocoFile)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            if b'"bbox"' in data:
                self.notes.append(f"{path.name} was not read as COCO's labels: {error}.")
            return None

    def _take(self, path: Path, content: _CocoFile, by_name: dict[str, list[Path]]) -> None:
        objects = defaultdict(list)
        for each in content.annotations:
            objects[each.image_id].append(each)
        classes = _classes(content.categories, self._labels, self._class_count)
        for picture in content.images:
            file = _file_named(picture.file_name, by_name, path.parent)
            if file:
                self._known.setdefault(file, (picture, objects[picture.id], classes))
                self.files.add(path)


def _file_named(name: str, by_name: dict[str, list[Path]], home: Path) -> Path | None:
    """Of several with that name, the one whose folders it names too, and else one in the labels' own folder."""
    parts = PureWindowsPath(name).parts[::-1]

    def fit(file: Path) -> tuple[int, bool]:
        shared = itertools.takewhile(bool, map(operator.eq, parts, file.parts[::-1]))
        return sum(shared), file.is_relative_to(home)

    return max(by_name.get(parts[0], []), key=fit, default=None) if parts else None


def _json_files(top: Path, others: Sequence[Path]) -> list[Path]:
    homes = (top.parent, top.parent / "annotations", top.parent.parent / "annotations")
    outside = [file for home in homes for file in sorted(home.glob("*.json")) if top.name and top.name in file.stem]
    if top.name == "images":
        outside += [file for home in homes[:2] for file in sorted(home.glob("*.json"))]
    inside = [file for file in others if file.suffix.lower() == ".json"]
    files = sorted(dict.fromkeys([*inside, *outside]), key=lambda file: not file.name.startswith("instances"))
    return files[:_MOST_FILES_TRIED]


def _classes(categories: Sequence[_Category], labels: Labels, class_count: int) -> dict[int, int]:
    """The model's class for each category: by name, else by order if there are as many, else the category's id."""
    named = {each.id: labels.named(each.name) for each in categories}
    if 2 * sum(index is not None for index in named.values()) >= max(len(named), 1):
        # A category that the model lacks gets a class that nothing detects.
        return {id_: -1 - at if index is None else index for at, (id_, index) in enumerate(named.items())}
    if len(categories) == class_count:
        return {id_: at for at, id_ in enumerate(sorted(named))}
    return {}


class Yolo(Truth):
    """A file has the picture's name, and lies beside it or under `labels` in place of `images`."""

    def __init__(self, pictures: Sequence[Path]) -> None:
        super().__init__()
        found = {picture: next(filter(os.path.isfile, _label_files(picture)), None) for picture in pictures}
        self._of = {picture: file for picture, file in found.items() if file}
        first = next(filter(None, map(_lines, self._of.values())), [""])[0]
        if not first.strip()[:1].isdecimal():  # captions have such names too
            self._of = {}
        self.files = set(self._of.values())

    def attach(self, sample: Sample) -> Sample:
        """Among labelled pictures, one without a file shows nothing, as in Ultralytics' data sets."""
        if not self._of or sample.placement is None:
            return sample
        file = self._of.get(sample.file) if sample.file else None
        try:
            rows = [_yolo_row(line) for line in _lines(file)] if file else []
        except ValueError:
            return replace(sample, assumed="a label is no class with a box in YOLO's form, so mAP leaves that out")
        table = np.array(rows, np.float64).reshape(-1, 5)
        height, width = sample.placement[:2]
        corners = table[:, 1:] * [width, height, width, height]
        return replace(sample, true_boxes=TrueBoxes(corners, table[:, 0].astype(np.int64), np.zeros(len(rows), bool)))


def _label_files(picture: Path) -> list[Path]:
    parts, beside = list(picture.parts), picture.with_suffix(".txt")
    if "images" not in parts[:-1]:
        return [beside]
    parts[len(parts) - 2 - parts[-2::-1].index("images")] = "labels"
    return [Path(*parts).with_suffix(".txt"), beside]


def _lines(path: Path) -> list[str]:
    """A file that cannot be read gives a line that is no label."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES)
    except OSError:
        return ["unreadable"]
    return [line for line in data.decode(encoding_of(data), errors="replace").splitlines() if line.strip()]


def _yolo_row(line: str) -> list[float]:
    """The class and the corners, from a centre and a size or from the points of an outline. Raises ValueError."""
    index, *numbers = map(float, line.split())
    if len(numbers) < 4 or not (index.is_integer() and 0 <= index < 2**31):
        raise ValueError(line)
    is_outline = len(numbers) % 2 == 0 and len(numbers) > 4 and max(numbers) < 2  # key points have a visibility of 2
    if is_outline:
        corners = [min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])]
    else:
        corners = from_centres(np.array([numbers[:4]]))[0].tolist()
    if not all(-1 < each < 2 for each in corners):
        raise ValueError(line)
    return [index, *corners]

"""The names of a classifier's classes, from `id2label` in its config or from its labels.txt."""

import codecs
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.base.files import read_small
from workbench.graph.model.description import TensorInfo
from workbench.graph.model.sidecar_configs import find_config, read_config

LABELS = "labels.txt"

_NAMES_CLASSES = re.compile("class|label", re.IGNORECASE)
_SAMPLE_FILE = re.compile(r"\w\.(png|jpe?g|bmp|webp|tiff?|wav|flac|mp3|np[yz])\b", re.IGNORECASE)
_NUMBER_AT_AN_END = re.compile(r"^(\d{1,9})[\s,;:|]|[\s,;:|](\d{1,9})$")
_MOST_WORDS_IN_A_NAME = 4


class Labels:
    def __init__(self, names: Mapping[int, str]) -> None:
        self._names = names
        self._indices: dict[str, set[int]] = {}
        for index, name in names.items():
            for synonym in (name, *name.split(",")):
                self._indices.setdefault(_key(synonym), set()).add(index)

    @classmethod
    def read(cls, folder: Path | None) -> "Labels":
        found = read_config(folder, "config.json").get("id2label")
        items = found.items() if isinstance(found, dict) else ()
        return cls({int(index): str(name) for index, name in items if index.isdecimal()})

    @classmethod
    def of_output(cls, folder: Path) -> "Labels":
        """Its labels.txt comes first, since that is what its programs read."""
        path = find_config(folder, LABELS)
        lines = read_lines(path) if path else []
        return cls(dict(enumerate(lines))) or cls.read(folder)

    def __len__(self) -> int:
        return len(self._names)

    @property
    def has_names(self) -> bool:
        """transformers writes LABEL_0, LABEL_1 and so on for classes that were given none."""
        return any(name != f"LABEL_{index}" for index, name in self._names.items())

    def in_order(self) -> list[str]:
        """Each class's whole name on one line, or nothing if the classes are not numbered from 0 without a gap."""
        if max(self._names, default=0) >= len(self):
            return []
        return [" ".join(self._names[index].splitlines()) for index in range(len(self))]

    def name(self, index: int) -> str:
        """ImageNet's names list synonyms, of which the first is enough."""
        return self._names[index].split(",")[0] if index in self._names else f"class {index}"

    def index(self, text: str) -> int | None:
        """The class that a name or a number stands for."""
        named = self.named(text)
        if named is not None:
            return named
        number = re.fullmatch(r"(\d{1,9})(\.0*)?", text.strip())
        return int(number[1]) if number and (not self or int(number[1]) in self._names) else None

    def named(self, text: str) -> int | None:
        """The class of a name such as `goldfish` or `001_goldfish`. A number alone may just count the files."""
        found = self._indices.get(_key(text), set())
        if len(found) == 1:
            return next(iter(found))
        numbered = re.fullmatch(r"(\d{1,9})[\W_]+(.+)", text)
        if numbered and int(numbered[1]) in self._indices.get(_key(numbered[2]), ()):
            return int(numbered[1])
        return None


def read_lines(path: Path) -> list[str]:
    """Of a labels.txt. Empty if it cannot be read."""
    try:
        data = read_small(path)
    except WorkbenchError:
        return []
    return data.decode(encoding_of(data), errors="replace").rstrip().splitlines()


def encoding_of(data: bytes) -> str:
    """Windows PowerShell writes UTF-16."""
    return "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def names_classes(lines: Sequence[str], outputs: Sequence[TensorInfo], class_counts: Collection[int]) -> bool:
    """Whether a labels.txt is the model's and not a data set's. `class_counts` are those of ArgMax and TopK outputs."""
    if not lines or _lists_samples(lines):
        return False
    if class_counts:
        return len(lines) in class_counts
    if any(_has_scores(output, len(lines)) for output in outputs):
        return True
    # A detector gives class numbers and does not say how many there are. TensorFlow's gives them as floats.
    named = [output for output in outputs if _NAMES_CLASSES.search(output.name)]
    gives_numbers = any("int" in output.dtype or len(outputs) > 2 for output in named)
    return gives_numbers and all(len(line.split(",")[0].split()) <= _MOST_WORDS_IN_A_NAME for line in lines)


def _lists_samples(lines: Sequence[str]) -> bool:
    """A data set's lines name files, or pair a sample with a class. A list of classes may number its own lines."""
    if any(map(_SAMPLE_FILE.search, lines)):
        return True
    found = (_NUMBER_AT_AN_END.search(line.strip()) for line in lines)
    numbers = [int(each[1] or each[2]) for each in found if each]
    if numbers in (list(range(len(lines))), list(range(1, len(lines) + 1))):
        return False
    class_numbers = [number for number in numbers if number < len(lines)]
    rows = [line for line in lines if "\t" in line.strip()]
    return 2 * max(len(class_numbers), len(rows)) > len(lines)


def _has_scores(output: TensorInfo, count: int) -> bool:
    """Whether it may hold a score for each of that many classes."""
    shape = output.shape or ()
    if count < 2 or output.dtype in ("int32", "int64"):
        return False
    if len(shape) <= 2:
        return shape[-1:] == (count,)
    # One side may have a class for the background. A detector's scores follow its box, and perhaps a confidence.
    return not {count - 1, count, count + 1, count + 4, count + 5}.isdisjoint(shape[1:])


def _key(name: str) -> str:
    name = unicodedata.normalize("NFC", name)  # macOS stores a file name's accents apart from their letters
    return re.sub(r"[\s_'’.-]+", "", name).casefold() or name

"""The names of a classifier's classes, from `id2label` in its config."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from workbench.graph.model.sidecar_configs import read_config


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

    def __len__(self) -> int:
        return len(self._names)

    def in_order(self) -> list[str]:
        """Each class's whole name, or nothing if the classes are not numbered from 0 without a gap."""
        return [self._names[index] for index in range(len(self))] if max(self._names, default=0) < len(self) else []

    def name(self, index: int) -> str:
        """ImageNet's names list synonyms, of which the first is enough."""
        return self._names[index].split(",")[0] if index in self._names else f"class {index}"

    def index(self, text: str) -> int | None:
        """The class that a name or a number stands for."""
        if (named := self.named(text)) is not None:
            return named
        number = re.fullmatch(r"(\d{1,9})(\.0*)?", text.strip())
        return int(number[1]) if number and (not self or int(number[1]) in self._names) else None

    def named(self, text: str) -> int | None:
        """The class of a name such as `goldfish` or `001_goldfish`. A number alone may just count the files."""
        if len(found := self._indices.get(_key(text), set())) == 1:
            return next(iter(found))
        numbered = re.fullmatch(r"(\d{1,9})[\W_]+(.+)", text)
        if numbered and int(numbered[1]) in self._indices.get(_key(numbered[2]), ()):
            return int(numbered[1])
        return None


def _key(name: str) -> str:
    name = unicodedata.normalize("NFC", name)  # macOS stores a file name's accents apart from their letters
    return re.sub(r"[\s_'’.-]+", "", name).casefold() or name

"""Samples that are a file each: pictures and recordings."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from workbench.base.input_log import log_input
from workbench.samples.folders import name_in
from workbench.samples.labels import Labels
from workbench.samples.sample import Sample, SampleKind, Unreadable
from workbench.samples.tally import some_of
from workbench.samples.truth import Truth


class MediaReader:
    samples_per_row = 1

    def __init__(
        self,
        kind: SampleKind,
        top: Path,
        files: list[Path],
        encode: Callable[[str, Path], Sample],
        labels: Labels | None,
        truth: Truth | None = None,
    ) -> None:
        self.kind = kind
        self.count = len(files)
        self.notes = list(truth.notes) if truth else []
        self._top, self._files, self._encode, self._truth = top, files, encode, truth
        self._labels = [None if labels is None else _label(path.relative_to(top), labels) for path in files]
        pairs = list(zip(files, self._labels, strict=True))
        self.groups: list[Hashable] = [path.parent if label is None else label for path, label in pairs]
        unlabelled = [name_in(top, path) for path, label in pairs if label is None]
        if 0 < len(unlabelled) < len(files):
            self.notes.append(f"No class is named by the path of {some_of(unlabelled)}, so accuracy leaves them out.")

    def read(self, rows: Sequence[int]) -> Iterator[Sample | Unreadable]:
        for row in rows:
            path = self._files[row]
            name = name_in(self._top, path)
            log_input(path)
            try:
                sample = self._encode(name, path)
            except (OSError, ValueError, EOFError) as error:
                yield Unreadable(name, getattr(error, "strerror", None) or str(error))
            else:
                sample = replace(sample, label=self._labels[row])
                yield self._truth.attach(sample) if self._truth else sample


def _label(path: Path, labels: Labels) -> int | None:
    """From the nearest folder that names a class, else its own folder's number, else the file's name."""
    folders = path.parts[-2::-1] if len(path.parts) > 1 else ()
    found = (*map(labels.named, folders), *map(labels.index, folders[:1]), labels.named(path.stem))
    return next((label for label in found if label is not None), None)

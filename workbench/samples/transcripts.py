"""What is really said in recordings: a .txt file of the same name, or a line of LibriSpeech's .trans.txt."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from workbench.samples.labels import read_lines
from workbench.samples.sample import Sample
from workbench.samples.truth import Truth


class Transcripts(Truth):
    def __init__(self, recordings: Sequence[Path], others: Sequence[Path]) -> None:
        """`others` are the folder's other files."""
        super().__init__()
        self._own = {file.with_suffix(".txt") for file in recordings} & set(others)
        lists = [file for file in others if file.name.endswith(".trans.txt")]
        entries = ((file, *line.partition(" ")) for file in lists for line in read_lines(file))
        self._listed = {(file.parent, stem): text for file, stem, _, text in entries}
        self.files = {*self._own, *lists}

    def attach(self, sample: Sample) -> Sample:
        assert sample.file
        own = sample.file.with_suffix(".txt")
        if own in self._own:
            return replace(sample, transcript=" ".join(read_lines(own)))
        return replace(sample, transcript=self._listed.get((sample.file.parent, sample.file.stem)))

"""Open a file or a folder of samples for a model."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from workbench.base.errors import WorkbenchError, file_error
from workbench.base.files import StrPath, absolute, shown
from workbench.samples.arrays import ArrayReader
from workbench.samples.audio import AUDIO_SUFFIXES
from workbench.samples.audio_features import AudioEncoder
from workbench.samples.clues import Clues
from workbench.samples.detection.annotations import find_annotations
from workbench.samples.folders import list_files, name_in
from workbench.samples.images import IMAGE_SUFFIXES, ImageEncoder, takes_images
from workbench.samples.interface import ModelInterface
from workbench.samples.kinds.catalogue import decoded_kind
from workbench.samples.kinds.detections import Detections
from workbench.samples.kinds.speech import Speech
from workbench.samples.media_reader import MediaReader
from workbench.samples.mixing import in_rounds, mixed, split
from workbench.samples.options import SampleOptions
from workbench.samples.outputs import main_output
from workbench.samples.sample import Reader, Sample, SampleKind, Unreadable
from workbench.samples.tables import TABLE_SUFFIXES
from workbench.samples.tally import Tally, skip_notes, some_of
from workbench.samples.text import takes_text
from workbench.samples.text_reader import TextReader
from workbench.samples.transcripts import Transcripts
from workbench.samples.truth import Truth

SUFFIXES: dict[SampleKind, tuple[str, ...]] = {
    "images": IMAGE_SUFFIXES,
    "audio": AUDIO_SUFFIXES,
    "arrays": (".npz",),
    "text": TABLE_SUFFIXES,
}
_FORMATS = "Give a .txt, .csv, .tsv or .jsonl file; pictures; WAV, FLAC or MP3 recordings; or .npz files."
_ROWS_FOR_A_PROPOSAL = 2000
_ELEMENTS_FOR_A_PROPOSAL = 2**26


class SampleSet:
    """Rows of a table, files, or entries of an array. Each pass over it reads them again, one at a time."""

    def __init__(
        self, path: Path, interface: ModelInterface, reader: Reader, rounds: Sequence[Sequence[int]], tally: Tally
    ) -> None:
        """The rows of each of the `rounds` ascend."""
        self.path = path
        self.interface = interface
        """With the options applied."""
        self.kind = reader.kind
        self._reader, self._rounds, self._tally = reader, rounds, tally
        self._rows = [row for rows in rounds for row in rows]

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def runs(self) -> int:
        """How many samples a pass gives at most. An embedding model takes the texts of a pair one by one."""
        return len(self) * self._reader.samples_per_row

    def __iter__(self) -> Iterator[Sample]:
        failure: Unreadable | None = None
        any_read = False
        for item in itertools.chain.from_iterable(map(self._reader.read, self._rounds)):
            self._tally.add(item)
            if isinstance(item, Sample):
                any_read = True
                yield item
            else:
                failure = failure or item
        if failure and not any_read:
            raise WorkbenchError(
                f"No sample of {self.path.name} can be read. {failure.name}: {failure.reason}.", _FORMATS
            )

    def first(self, count: int) -> "SampleSet":
        """The start of a seeded order that mixes the classes. Wherever one stops, those so far stand for all."""
        return self._with(in_rounds(mixed(self._rows, self._reader.groups)[:count]))

    def spread(self, count: int) -> "SampleSet":
        """The same samples as `first`, in the files' own order, which is quicker to read."""
        return self._with([sorted(mixed(self._rows, self._reader.groups)[:count])])

    def split(self, held_out: int) -> tuple["SampleSet", "SampleSet"]:
        """The rest, and `held_out` rows in a mixed order. Each class has its share of both."""
        rest, held = split(self._rows, self._reader.groups, held_out)
        return self._with([sorted(rest)]), self._with(in_rounds(held))

    @property
    def counted(self) -> str:
        noun = {"text": "text", "images": "picture", "audio": "recording", "arrays": "sample"}[self.kind]
        if self._reader.samples_per_row > 1:
            noun = "pair"
        return f"1 {noun}" if len(self) == 1 else f"{len(self):,} {noun}s"

    def survey(self) -> int | None:
        """Read enough text for the notes to tell of cuts. Returns the number of tokens that holds nearly all of it."""
        if self.kind != "text":
            return None
        affordable = max(1, _ELEMENTS_FOR_A_PROPOSAL // max(1, self.interface.input_elements))
        for _ in self.spread(min(_ROWS_FOR_A_PROPOSAL, affordable)):
            pass  # reading fills the tally
        return self._tally.proposed_length()

    def length_advice(self) -> list[str]:
        """Where the model's fixed length is far more than the text needs."""
        shapes = (info.shape for info in self.interface.inputs if info.shape and len(info.shape) == 2)
        fixed = next((shape[1] for shape in shapes), None)
        length = self.survey()
        if not (isinstance(fixed, int) and length and 2 * length <= fixed):
            return []
        return [f"A length of {length:,} tokens would hold 99% of the samples, and run faster than {fixed:,}."]

    @property
    def cut(self) -> int:
        """How many of the samples read so far were too long for the model."""
        return self._tally.cut

    def notes(self) -> list[str]:
        """About what was read so far, from this set and from those taken out of it."""
        return [*self.reading_notes(), *self._tally.cut_notes()]

    def reading_notes(self) -> list[str]:
        """What was skipped or assumed."""
        return [*self._reader.notes, *self._tally.reading_notes()]

    def _with(self, rounds: Iterable[Sequence[int]]) -> "SampleSet":
        return SampleSet(self.path, self.interface, self._reader, list(rounds), self._tally)


def kind_of_file(path: Path) -> SampleKind | None:
    return next((kind for kind, suffixes in SUFFIXES.items() if path.suffix.lower() in suffixes), None)


def open_samples(path: StrPath, interface: ModelInterface, options: SampleOptions | None = None) -> SampleSet:
    path, options = absolute(path), options or SampleOptions()
    interface = interface.with_options(options)
    interface.require_memory()
    skipped: list[Unreadable] = []

    def skip(entry: Path, reason: str) -> None:
        skipped.append(Unreadable(name_in(path, entry), reason))

    try:
        path.stat()
        files = list_files(path, skip) if path.is_dir() else [path]
    except OSError as error:
        raise file_error(error, f"read the samples {shown(path)}") from error
    if skipped and not files:
        raise WorkbenchError(f"{path.name} holds no samples. {skip_notes(skipped)[0]}", _FORMATS)
    kind = _choose_kind(path, files, interface)
    chosen = [file for file in files if kind_of_file(file) == kind]
    others = [file for file in files if kind_of_file(file) != kind]
    truth = _truth(kind, path, chosen, others, interface) if path.is_dir() and options.uses_truth else None
    reader = _reader(kind, path, chosen, interface, options, truth)
    if not reader.count:
        raise WorkbenchError(f"{path.name} holds no samples.", _FORMATS)
    if unused := [name_in(file.parent, file) for file in others if not (truth and file in truth.files)]:
        reader.notes.append(f"Skipped {some_of(unused)}: of another type than the samples.")
    reader.notes += skip_notes(skipped)
    tally = Tally(kind, reader.longest if isinstance(reader, TextReader) else None)
    return SampleSet(path, interface, reader, [range(reader.count)], tally)


def _choose_kind(path: Path, files: list[Path], interface: ModelInterface) -> SampleKind:
    counts = Counter(kind for kind in map(kind_of_file, files) if kind)
    if not counts:
        raise WorkbenchError(f"{path.name} {'holds no' if path.is_dir() else 'is not a file of'} samples.", _FORMATS)
    suits = {"text": takes_text(interface), "images": takes_images(interface), "arrays": True}
    suits["audio"] = not (suits["text"] or suits["images"])
    return max(counts, key=lambda kind: (suits[kind], counts[kind]))


def _truth(
    kind: SampleKind, top: Path, files: list[Path], others: list[Path], interface: ModelInterface
) -> Truth | None:
    answer = decoded_kind(Clues(interface)) if kind in ("images", "audio") else None
    if isinstance(answer, Detections):
        return find_annotations(top, files, others, interface.labels, answer.class_count)
    return Transcripts(files, others) if isinstance(answer, Speech) else None


def _reader(
    kind: SampleKind,
    path: Path,
    files: list[Path],
    interface: ModelInterface,
    options: SampleOptions,
    truth: Truth | None,
) -> Reader:
    top = path if path.is_dir() else path.parent
    if kind == "arrays":
        return ArrayReader(top, files, interface)
    if kind == "text":
        if len(files) > 1 and takes_text(interface):
            raise WorkbenchError(
                f"{path.name} holds {len(files):,} files of text, such as {files[0].name} and {files[1].name}.",
                "Give one of them, with a sample on each line.",
            )
        return TextReader(files[0], interface, options)
    encoder = ImageEncoder(interface) if kind == "images" else AudioEncoder(interface)
    has_labels = main_output(interface).kind in ("classes", "labels") and options.uses_truth and truth is None
    reader = MediaReader(kind, top, files, encoder.encode, interface.labels if has_labels else None, truth)
    if isinstance(encoder, ImageEncoder):
        reader.notes += encoder.notes
    return reader

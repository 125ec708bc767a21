"""What samples need to know of a model."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, format_bytes, shown
from workbench.graph.model.description import TensorInfo
from workbench.graph.model.pictures.preprocessor import Preprocessor
from workbench.graph.model.pictures.reading import read_preprocessor
from workbench.graph.model.sidecar_configs import find_config, read_processor
from workbench.graph.model.ultralytics import read_ultralytics
from workbench.graph.steps.image_record import ImageRecord, read_image_record
from workbench.samples.folders import is_sample
from workbench.samples.labels import LABELS, Labels, names_classes, read_lines
from workbench.samples.meaning import Meaning
from workbench.samples.options import OutputKind, PixelOrder, SampleOptions
from workbench.samples.scaling import Scaling

if TYPE_CHECKING:
    import onnx_ir as ir

_WAVEFORM = re.compile("audio|wav|pcm|signal|speech", re.IGNORECASE)
_BYTES_PER_ELEMENT = 64
"""Verification holds four samples in up to 8 bytes an element, and making or sending one takes several copies."""


def _elements(info: TensorInfo) -> int:
    return math.prod(size for size in info.shape or () if isinstance(size, int))


def _class_counts(model: "ir.Model") -> tuple[int, ...]:
    """How many scores each output of ArgMax or TopK chooses among, where that is known."""
    from workbench.graph.transforms.shapes import infer_shapes

    if any(scores.shape is None for scores, _ in _ranked_scores(model)):
        model = model.clone()
        infer_shapes(model)
    sizes = (scores.shape[axis] for scores, axis in _ranked_scores(model) if scores.shape is not None)
    return tuple(size for size in sizes if isinstance(size, int))


def _ranked_scores(model: "ir.Model") -> Iterator[tuple["ir.Value", int]]:
    """The input and the axis of each ArgMax or TopK that gives an output."""
    from workbench.samples.output_graph import chosen_axis, ranking_node

    for node in map(ranking_node, model.graph.outputs):
        if node and node.inputs[0] is not None:
            yield node.inputs[0], chosen_axis(node)


def _score_threshold(suppression: "ir.Node") -> float:
    from workbench.graph.transforms.values import operand, small_constant

    threshold = small_constant(operand(suppression, 4))
    return 0.0 if threshold is None else float(threshold.max(initial=0))


@dataclass(frozen=True)
class ModelInterface:
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    folder: Path | None
    """Where the model's configs and tokenizer are."""
    preprocessor: Path | None = None
    output_kind: OutputKind | None = None
    pixel_order: PixelOrder | None = None
    class_counts: tuple[int, ...] = ()
    """For the outputs that hold the best classes in place of a score for each."""
    samples: str | None = None
    graph_meanings: Mapping[str, Meaning] = field(default_factory=dict, compare=False)
    """What the graph says of each output. `output_meanings` adds the labels and the options."""
    prompt_name: str | None = None
    skipped_prompt: str | None = None
    """The name of the prompt whose tokens the model's pooling leaves out."""
    metadata: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The model's `metadata_props`."""
    scaling: Scaling = field(default_factory=Scaling)
    image_record: ImageRecord | None = None
    """What the model's image step does, if it has one."""
    suppresses_overlaps: bool = False
    """Whether the graph holds a NonMaxSuppression."""
    least_listed_score: float = 0.0
    """The score under which that drops a box."""

    @classmethod
    def of(cls, model: "ir.Model", folder: Path | None) -> "ModelInterface":
        from workbench.graph.model.signature import input_infos, tensor_info
        from workbench.graph.steps.catalogue import read_step
        from workbench.graph.steps.kinds.image import Image
        from workbench.graph.steps.run import values_in_effect
        from workbench.graph.steps.sentence_advice import skipped_prompt
        from workbench.samples.output_graph import meaning_of

        applied = values_in_effect(model)
        steps = (read_step(step) for step in applied if not step.is_file)
        order = next((step.order for step in steps if isinstance(step, Image)), None)
        outputs = tuple(map(tensor_info, model.graph.outputs))
        counts = _class_counts(model) if find_config(folder, LABELS) else ()
        meanings = {value.name or "": meaning_of(value) for value in model.graph.outputs}
        suppressions = [node for node in model.graph.all_nodes() if node.op_type == "NonMaxSuppression"]
        return cls(
            input_infos(model),
            outputs,
            folder,
            pixel_order=order,
            class_counts=counts,
            graph_meanings=meanings,
            skipped_prompt=skipped_prompt(applied, folder),
            image_record=read_image_record(model.metadata_props),
            suppresses_overlaps=bool(suppressions),
            least_listed_score=min(map(_score_threshold, suppressions), default=0.0),
            metadata=dict(model.metadata_props),
        )

    def with_options(self, options: SampleOptions) -> "ModelInterface":
        preprocessor = absolute(options.preprocessor) if options.preprocessor else self.preprocessor
        if preprocessor and not preprocessor.exists():
            raise WorkbenchError(f"There is no {shown(preprocessor)}.", "Check the path given to --preprocessor.")
        return replace(
            self,
            preprocessor=preprocessor,
            output_kind=options.output_kind or self.output_kind,
            pixel_order=options.pixel_order or self.pixel_order,
            scaling=options.scaling if any(options.scaling) else self.scaling,
            samples=options.samples or self.samples,
            prompt_name=options.prompt_name or self.prompt_name,
        )

    def find_preprocessor(self, name: str) -> Path | None:
        """A file such as tokenizer.json: the user's choice, else the one beside the model."""
        if self.preprocessor and self.preprocessor.is_file():
            return self.preprocessor
        return find_config(self.preprocessor or self.folder, name)

    def picture_config(self) -> Preprocessor:
        """The user's choice, else the model's own."""
        if self.preprocessor:
            chosen = read_preprocessor(self.preprocessor, {})
            return chosen if chosen.source else read_preprocessor(None, self.metadata)
        return read_preprocessor(self.folder, self.metadata)

    def audio_settings(self) -> tuple[str, dict[str, Any]]:
        """The name of the config that has them, and the settings. Both are empty if there is none."""
        name, settings = read_processor(self.preprocessor or self.folder, "audio")
        rate = self.metadata.get("sample_rate") or self.metadata.get("sampling_rate") or ""
        # A model that takes features, or that makes sound, states a rate too.
        takes_waveform = any(len(each.shape or ()) in (1, 2) and _WAVEFORM.search(each.name) for each in self.inputs)
        if not name and takes_waveform and re.fullmatch("[0-9]{1,9}", rate):
            return "The model's metadata", {"sampling_rate": int(rate)}
        return name, settings

    @cached_property
    def labels(self) -> Labels:
        """From Ultralytics' metadata or id2label, or from labels.txt where those name no class."""
        ultralytics = read_ultralytics(self.metadata)
        if ultralytics and ultralytics.names:
            return Labels(ultralytics.names)
        labels = Labels.read(self.folder)
        if not labels and self.preprocessor:
            labels = Labels.read(self.preprocessor if self.preprocessor.is_dir() else self.preprocessor.parent)
        if labels.has_names:
            return labels
        return self.listed_labels or labels

    @cached_property
    def listed_labels(self) -> Labels:
        """The lines of labels.txt, if they name this model's classes."""
        path = find_config(self.folder, LABELS)
        if path is None or is_sample(path, self.samples):
            return Labels({})
        lines = read_lines(path)
        if not names_classes(lines, self.outputs, self.class_counts):
            return Labels({})
        return Labels(dict(enumerate(lines)))

    def label_notes(self) -> list[str]:
        if self.listed_labels and self.listed_labels.in_order() != self.labels.in_order():
            ultralytics = read_ultralytics(self.metadata)
            if ultralytics and ultralytics.names:
                return [f"The source's {LABELS} and its metadata name the classes differently. The metadata is used."]
            return [
                f"The source's {LABELS} and id2label in config.json name the classes differently. id2label is used."
            ]
        return []

    @property
    def input_elements(self) -> int:
        """In one sample, with 1 for an open size."""
        return sum(map(_elements, self.inputs))

    def require_memory(self) -> None:
        """Making a sample that is too large ends the process, or brings the machine to a halt."""
        needed, free = _BYTES_PER_ELEMENT * self.input_elements, psutil.virtual_memory().available
        if needed > free:
            largest = max(self.inputs, key=_elements)
            raise WorkbenchError(
                f"With {largest.name} of {largest.shape_text}, samples need about {format_bytes(needed)} of memory, "
                f"and {format_bytes(free)} is free.",
                "Set smaller dimensions with --dim.",
            )

    def unsuited(self, what: str) -> WorkbenchError:
        inputs = "; ".join(f"{info.name} ({info.dtype}, {info.shape_text})" for info in self.inputs[:6])
        if len(self.inputs) > 6:
            inputs += "; …"
        return WorkbenchError(
            f"{what} cannot fill this model's inputs: {inputs}.",
            "Give samples of the kind that it takes, or an .npz file with an array for each input.",
        )

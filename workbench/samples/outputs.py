"""Tell the kind of each output, and which is the model's answer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from workbench.graph.model.description import TensorInfo
from workbench.samples.interface import ModelInterface
from workbench.samples.meaning import Meaning
from workbench.samples.options import OutputKind
from workbench.samples.sample import Array

_EMBEDDING = re.compile(r"embed|hidden|pool|feature|encod")
_CLASSES = re.compile(r"logit|prob|score|class|label|softmax")
_INDICES = re.compile(r"ind(ex|ices)|logit|prob|score|class|label|pred|argmax|top")
_BEST_FIRST: tuple[OutputKind, ...] = ("labels", "classes", "embedding", "score", "values")
_USUAL_EMBEDDING_STEP = 64


def main_output(interface: ModelInterface, arrays: Mapping[str, Array] | None = None) -> Meaning:
    return next(iter(output_meanings(interface, arrays).values()))


def output_meanings(interface: ModelInterface, arrays: Mapping[str, Array] | None = None) -> dict[str, Meaning]:
    """The main output comes first. `arrays` are one run's outputs, whose shapes are surer than the declared ones."""
    outputs: Sequence[TensorInfo] = interface.outputs
    if arrays:
        names = [info.name for info in outputs if info.name in arrays] or list(arrays)
        outputs = [TensorInfo(name, arrays[name].dtype.name, arrays[name].shape) for name in names]
    meanings = {
        info.name: with_kind(interface.graph_meanings.get(info.name, Meaning()), info, outputs, len(interface.labels))
        for info in outputs
    }

    def preference(info: TensorInfo) -> tuple[int, bool, bool]:
        """Of token vectors and the vector pooled from them, apps use the pooled one."""
        meaning = meanings[info.name]
        return _BEST_FIRST.index(meaning.kind), meaning.is_guess, len(info.shape or ()) > 2

    main = meanings.pop(min(outputs, key=preference).name)
    if interface.output_kind in _BEST_FIRST and main.kind != "labels":
        kind = "classes" if interface.output_kind == "labels" else interface.output_kind
        main = replace(main, kind=kind, is_guess=False)
    ranked_scores = {each.scores for each in (main, *meanings.values())} & meanings.keys()
    for name in filter(None, ranked_scores):  # their order says nothing of a class
        meanings[name] = replace(meanings[name], kind="values")
    return {main.name: main, **meanings}


def with_kind(meaning: Meaning, info: TensorInfo, outputs: Sequence[TensorInfo], label_count: int = 0) -> Meaning:
    """Add what the output's name, type and shape say to what the graph says."""
    kind, is_guess = _kind(meaning, info, len(outputs), label_count)
    scores = None
    if kind == "labels" and len(info.shape or ()) > 1:
        alike = (each for each in outputs if each.shape == info.shape and each.name != info.name)
        scores = next((each.name for each in alike if "float" in each.dtype), None)
    return replace(meaning, name=info.name, kind=kind, is_guess=is_guess, scores=scores)


def _kind(meaning: Meaning, info: TensorInfo, output_count: int, label_count: int) -> tuple[OutputKind, bool]:
    """With whether it is a guess."""
    name, shape = info.name.lower(), info.shape or ()
    if meaning.choice or (info.dtype in ("int32", "int64") and (_INDICES.search(name) or output_count == 1)):
        return "labels", False
    if "float" not in info.dtype:
        return "values", True
    width = shape[-1] if shape else None
    if info.shape is not None and all(size == 1 for size in shape[1:]) and (len(shape) != 1 or width == 1):
        return "score", False
    if _EMBEDDING.search(name):
        return "embedding", False
    if len(shape) <= 3 and width != 1 and (_CLASSES.search(name) or width == label_count):
        return "classes", False
    if len(shape) == 2 and [part.quantity for part in meaning.parts] == ["distribution"]:
        return "classes", False
    if len(shape) == 2 and isinstance(width, int):
        return "classes" if width % _USUAL_EMBEDDING_STEP else "embedding", True
    return "values", False

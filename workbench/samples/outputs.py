"""Tell which output is a model's answer, and what kind of answer it is."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from workbench.graph.model.description import TensorInfo
from workbench.samples.interface import ModelInterface
from workbench.samples.options import OutputKind
from workbench.samples.sample import Array, Feeds

_EMBEDDING = re.compile(r"embed|hidden|pool|feature|encod")
_CLASSES = re.compile(r"logit|prob|score|class|label|softmax")
_INDICES = re.compile(r"ind(ex|ices)|logit|prob|score|class|label|pred|argmax|top")
_BEST_FIRST: tuple[OutputKind, ...] = ("labels", "classes", "embedding", "score", "values")
_USUAL_EMBEDDING_STEP = 64


@dataclass(frozen=True)
class MainOutput:
    name: str
    kind: OutputKind
    is_guess: bool = False
    scores: str | None = None
    """For the indices of a top-k, the output that holds their scores."""


def main_output(interface: ModelInterface, arrays: Mapping[str, Array] | None = None) -> MainOutput:
    """`arrays` are one run's outputs, whose shapes are surer than the declared ones."""
    outputs: Sequence[TensorInfo] = interface.outputs
    if arrays:
        names = [info.name for info in outputs if info.name in arrays] or list(arrays)
        outputs = [TensorInfo(name, arrays[name].dtype.name, arrays[name].shape) for name in names]
    found = [(_classify(info, interface, outputs), len(info.shape or ())) for info in outputs]
    # Of token vectors and the vector pooled from them, apps use the pooled one.
    best, _ = min(found, key=lambda each: (_BEST_FIRST.index(each[0].kind), each[0].is_guess, each[1] > 2))
    if interface.output_kind and best.kind != "labels":
        return MainOutput(best.name, "classes" if interface.output_kind == "labels" else interface.output_kind)
    return best


def _classify(info: TensorInfo, interface: ModelInterface, outputs: Sequence[TensorInfo]) -> MainOutput:
    name, shape = info.name.lower(), info.shape or ()
    if info.dtype in ("int32", "int64") and (_INDICES.search(name) or len(outputs) == 1):
        scores = [each.name for each in outputs if "float" in each.dtype and each.shape == shape and len(shape) > 1]
        return MainOutput(info.name, "labels", scores=next(iter(scores), None))
    if "float" not in info.dtype:
        return MainOutput(info.name, "values", is_guess=True)
    width = shape[-1] if shape else None
    if info.shape is not None and all(size == 1 for size in shape[1:]) and (len(shape) != 1 or width == 1):
        return MainOutput(info.name, "score")
    if _EMBEDDING.search(name):
        return MainOutput(info.name, "embedding")
    if len(shape) <= 3 and width != 1 and (_CLASSES.search(name) or width == len(interface.labels)):
        return MainOutput(info.name, "classes")
    if len(shape) == 2 and isinstance(width, int):
        return MainOutput(info.name, "classes" if width % _USUAL_EMBEDDING_STEP else "embedding", is_guess=True)
    return MainOutput(info.name, "values")


def without_padding(output: Array, feeds: Feeds) -> Array:
    """An output for each token as 1 × real tokens × the rest; any other output as it is."""
    for name, mask in feeds.items():
        is_per_token = output.ndim > 2 or output.dtype.kind != "f"
        if "mask" in name.lower() and mask.ndim == 2 and is_per_token and output.shape[:2] == mask.shape and mask.any():
            real: Array = output[mask != 0][None]
            return real
    return output


def pooled(output: Array) -> Array:
    """One vector for a sample: that of the batch's first item, averaged over tokens or patches."""
    item = output[0] if output.ndim > 1 else output
    vector: Array = item.mean(axis=0, dtype=np.float32) if item.ndim == 2 else item.ravel().astype(np.float32)
    return vector


def ranked(output: Array, main: MainOutput, count: int) -> Array:
    """The best `count` classes for each position, as positions × classes."""
    if main.kind == "labels":
        is_top_k = main.scores is not None or (output.ndim > 1 and "indices" in main.name.lower())
        return output.reshape(-1, output.shape[-1] if is_top_k else 1)[:, :count]
    scores = output.reshape(math.prod(output.shape[:-1]), -1).astype(np.float32)
    return np.argsort(-scores, axis=-1, kind="stable")[:, :count]

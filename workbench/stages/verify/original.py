"""The model that a result is held to, and its answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import onnx_ir as ir

from workbench.graph.kv_cache.reference import first_pass_feeds
from workbench.graph.transforms.apply import apply_steps
from workbench.graph.transforms.shapes import infer_shapes
from workbench.records.report.report import OutputCheck
from workbench.records.request.verification import VerifyOptions
from workbench.samples.outputs import without_padding
from workbench.stages.prepare import Prepared
from workbench.stages.session import Arrays
from workbench.stages.verify.compare import compare, where_defined
from workbench.stages.verify.outputs import Meaning


@dataclass(frozen=True)
class Original:
    """The user's model with its cache and nothing rewritten; only the user's steps are added."""

    model: ir.Model
    edited: ir.Model
    """With the inputs and outputs that the compiled model has."""
    past: Arrays = field(default_factory=dict)
    """The empty cache, which only `model` takes."""


@dataclass(frozen=True)
class Case:
    feeds: Arrays
    expected: Arrays


def original_of(prepared: Prepared) -> Original:
    edited, model = prepared.unfitted(), prepared.source.open()
    infer_shapes(edited)
    past = first_pass_feeds(model, prepared.dims) if prepared.edits.exclude_kv_cache else {}
    apply_steps(model, prepared.edits, prepared.source.folder)
    taken = {value.name for value in model.graph.inputs}
    return Original(model, edited, {name: past[name] for name in past if name in taken})


def judge(meanings: Mapping[str, Meaning], case: Case, actual: Arrays, limits: VerifyOptions) -> list[OutputCheck]:
    checks = []
    for name, meaning in meanings.items():
        pair = case.expected[name], actual[name]
        if pair[0].shape == pair[1].shape and len(meaning.parts) == 1:  # no app reads what padding gives
            pair = without_padding(pair[0], dict(case.feeds)), without_padding(pair[1], dict(case.feeds))
        checks.append(compare(name, *(pair if limits.verify == "full" else where_defined(*pair)), limits, meaning))
    return checks

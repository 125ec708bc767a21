"""Check and repair a decoder's graphs on a real prompt. It comes before the compile, which a repair would repeat."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import onnx_ir as ir

from workbench.base.errors import FileError, WorkbenchError
from workbench.base.files import format_bytes
from workbench.graph.model.signature import fed_inputs
from workbench.graph.model.tokenizer import load_tokenizer
from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.rounding import drop_dynamic_rounding
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.values import Array, made_by, operator, size_of
from workbench.plans.chat.decoder import ATTENTION
from workbench.plans.chat.decoder_plan import DecoderPlan
from workbench.plans.chat.windowing import PAST_LENGTH, TOTAL_LENGTH, fixed_body
from workbench.records.report.report import FormCounts, Repair, Verification
from workbench.samples.interface import ModelInterface
from workbench.samples.sample import Sample
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.compile.repairs import Pins
from workbench.stages.compile.unit import CompileUnit
from workbench.stages.context import Context
from workbench.stages.session import run_on_cpu
from workbench.stages.verify.input_roles import table_rows
from workbench.stages.verify.memory import memory_free, memory_needed
from workbench.stages.verify.model import Checked, check, weakest
from workbench.stages.verify.original import Original
from workbench.stages.verify.probe import Probe
from workbench.stages.verify.realistic import long_text
from workbench.stages.verify.reference import Given, Reference, make_reference
from workbench.stages.verify.repair_loop import repair_until_right
from workbench.stages.verify.subject import Subject
from workbench.stages.verify.usual_ranges import with_extreme_rows
from workbench.worker.process import TaskFailed, WorkerDied


@dataclass(frozen=True)
class BodyCheck:
    verification: Verification | None
    pins: Pins
    repairs: Sequence[Repair] = ()


def check_bodies(context: Context, plan: DecoderPlan) -> BodyCheck:
    """The prompt graph, and then the token graph with the same repairs."""
    pins = dict(plan.request.compiler.pinned_repairs)
    if plan.request.verification.verify not in ("auto", "full"):
        return BodyCheck(None, pins)
    checks, repairs = list[Verification](), list[Repair]()
    for body, length in zip(plan.bodies, (plan.request.package.window, 1), strict=True):
        try:
            reference = _reference(context, plan, length)
        except FileError:
            raise
        except WorkbenchError as error:
            unchecked = Verification("load", "passed", method="load")
            unchecked.leave(f"The decoder's layers were not checked. {error.message}")
            return BodyCheck(weakest([*checks, unchecked]), pins, repairs)
        unit = replace(body, options=msgspec.structs.replace(body.options, pinned_repairs=dict(pins)))
        found = _check_body(context, plan, unit, reference)
        assert found.verification
        if found.verification.status == "failed":
            return BodyCheck(found.verification, plan.request.compiler.pinned_repairs)
        checks.append(found.verification)
        pins |= found.pins
        repairs += found.repairs
    counts = [each.forms for each in checks if each.forms]
    forms = FormCounts(sum(each.run for each in counts), skipped=sum(each.skipped for each in counts))
    return BodyCheck(msgspec.structs.replace(weakest(checks), forms=forms if counts else None), pins, repairs)


def _check_body(context: Context, plan: DecoderPlan, unit: CompileUnit, reference: Reference) -> BodyCheck:
    options, runs_on = plan.request.verification, context.survey(plan.choice, required=True).runs_on

    def attempt(repaired: CompileUnit, earlier: Checked | None) -> tuple[None, Checked]:
        model = context.compute(repaired.model.clone)
        context.compute(lambda: infer_shapes(model))
        subject = Subject(context, replace(repaired, model=model), is_on_cpu, runs_on, reference, options)
        return None, check(subject, None, earlier)

    _, checked, repairer = repair_until_right(context, unit, attempt)
    return BodyCheck(checked.verification, repairer.pins, repairer.repairs)


def is_on_cpu(node: ir.Node) -> bool:
    return bool(kept(node)) or operator(node) == ATTENTION


def _reference(context: Context, plan: DecoderPlan, length: int) -> Reference:
    """The first pass of a prompt through the graph as it was before any rewrite. Raises WorkbenchError."""
    context.progress("verify", "running the original")
    model = context.compute(lambda: _logits_only(fixed_body(plan.windowed.decoder, length)))
    needed = memory_needed(model)
    if needed > memory_free():
        raise WorkbenchError(f"That needs about {format_bytes(needed)} of memory, which is not free.")
    try:
        probes = [_as_pass(context, plan, model, probe) for probe in _prompts(plan, model, length)]
    except (TaskFailed, WorkerDied) as error:
        raise WorkbenchError(f"The look-up does not run on the CPU: {runtime_words(error.message)}") from error
    given, limits = Given(probes, len(probes), is_users=False), plan.request.verification
    return make_reference(context, Original(model, model), given, ModelInterface.of(model, None), limits)


def _logits_only(model: ir.Model) -> ir.Model:
    model.graph.outputs[:] = [value for value in model.graph.outputs if not made_by(value, ATTENTION[1])]
    for node in model.graph:
        drop_dynamic_rounding(node)
    infer_shapes(model)
    return model


def _prompts(plan: DecoderPlan, body: ir.Model, length: int) -> list[Probe]:
    """Token ids alone. A window also gets the tokens whose embeddings are the most extreme."""
    reader, name = plan.windowed.look_up or body, plan.windowed.decoder.tokens.name or ""
    tokens = next(value for value in reader.graph.inputs if value.name == name)
    assert tokens.dtype
    rows = table_rows(tokens) or 2
    try:
        ids = np.resize(load_tokenizer(plan.folder).encode(long_text(length)).ids, length)
    except WorkbenchError:
        ids = np.full(length, rows)
    probe = Probe(Sample("a built-in prompt", {name: ids[None].astype(tokens.dtype.numpy())}), "real")
    if ids.max() >= rows:  # the folder has no tokenizer that suits
        ids = np.random.default_rng(0).integers(0, rows, (1, length), tokens.dtype.numpy())
        probe = Probe(Sample("random tokens", {name: ids}), "likely")
    extreme = with_extreme_rows(reader, probe) if length > 1 else None
    return [probe, extreme] if extreme else [probe]


def _as_pass(context: Context, plan: DecoderPlan, body: ir.Model, probe: Probe) -> Probe:
    """With the looked-up rows, the lengths and an empty cache."""
    known: dict[str, Array] = dict(probe.sample.feeds)
    length = next(iter(known.values())).shape[-1]
    if look_up := plan.windowed.look_up:
        known |= run_on_cpu(context, look_up, known, [value.name or "" for value in look_up.graph.outputs])
    known |= {PAST_LENGTH: np.array([[length - 1]], np.int32), TOTAL_LENGTH: np.array([length], np.int32)}
    inputs, head_size = {value.name or "": value for value in fed_inputs(body.graph)}, plan.windowed.decoder.head_size
    feeds = {name: known[name] if name in known else _empty_cache(each, head_size) for name, each in inputs.items()}
    return replace(probe, sample=replace(probe.sample, feeds=feeds))


def _empty_cache(value: ir.Value, head_size: int) -> Array:
    attention = next((node for node in value.consumers() if operator(node) == ATTENTION), None)
    if attention is None or value.dtype is None:
        raise WorkbenchError(f"No values can be made for its input {value.name}.")
    return np.zeros(
        (1, attention.attributes.get_int("kv_num_heads", 1), 0, size_of(value, -1) or head_size), value.dtype.numpy()
    )

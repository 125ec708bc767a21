"""Simulate the device's number format on a prompt, and repair what it makes wrong."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from workbench.base.errors import FileError, WorkbenchError
from workbench.base.files import format_bytes
from workbench.graph.model.signature import fed_inputs
from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.values import Array
from workbench.plans.chat.body_check import BodyCheck
from workbench.plans.chat.stateful.graph import MASK, POSITIONS, TOKENS, StatefulDecoder
from workbench.records.report.report import Verification
from workbench.records.request.request import Request
from workbench.samples.interface import ModelInterface
from workbench.samples.sample import Sample
from workbench.stages.compile.unit import CompileUnit
from workbench.stages.context import Context
from workbench.stages.verify.memory import memory_free, memory_needed
from workbench.stages.verify.model import Checked, check
from workbench.stages.verify.original import Original
from workbench.stages.verify.probe import Probe
from workbench.stages.verify.reference import Given, Reference, make_reference
from workbench.stages.verify.repair_loop import repair_until_right
from workbench.stages.verify.subject import Subject
from workbench.targets.choice import TargetChoice


def simulate_prompt(
    context: Context, request: Request, choice: TargetChoice, decoder: StatefulDecoder, prompt: Sequence[int]
) -> BodyCheck:
    """A repair that needs the CPU is not made, since the provider must take the decoder whole."""
    pinned = request.compiler.pinned_repairs
    model = context.compute(lambda: decoder.fixed(len(prompt), len(prompt) + 1))
    del model.graph.outputs[1:]
    try:
        reference = _reference(context, request, model, prompt)
    except FileError:
        raise
    except WorkbenchError as error:
        return BodyCheck(Verification(unchecked=[f"Nothing was simulated. {error.message}"]), pinned)
    attempts: list[Checked] = []

    def attempt(repaired: CompileUnit, earlier: Checked | None) -> tuple[None, Checked]:
        copy = context.compute(repaired.model.clone)
        context.compute(lambda: infer_shapes(copy))
        subject = Subject(context, replace(repaired, model=copy), _is_kept, None, reference, request.verification)
        attempts.append(check(subject, None, earlier))
        return None, attempts[-1]

    unit = CompileUnit("", model, decoder.fitting, choice, request.compiler)
    _, checked, repairer = repair_until_right(context, unit, attempt)
    if checked.verification.status == "failed" or "cpu" in repairer.pins.values():
        return BodyCheck(attempts[0].verification, pinned)
    return BodyCheck(checked.verification, repairer.pins, repairer.repairs)


def _is_kept(node: ir.Node) -> bool:
    return bool(kept(node))


def _reference(context: Context, request: Request, model: ir.Model, prompt: Sequence[int]) -> Reference:
    needed = memory_needed(model)
    if needed > memory_free():
        raise WorkbenchError(f"That needs about {format_bytes(needed)} of memory, which is not free.")
    feeds: dict[str, Array] = {
        value.name or "": np.zeros(value.shape.numpy(), value.dtype.numpy())
        for value in fed_inputs(model.graph)
        if value.shape and value.dtype
    }
    feeds[TOKENS][0] = prompt
    feeds[POSITIONS][0] = range(len(prompt))
    feeds[MASK][0, 1:] = 1  # the cache's one slot is empty
    given = Given([Probe(Sample("a built-in prompt", feeds), "real")], 1, is_users=False)
    return make_reference(context, Original(model, model), given, ModelInterface.of(model, None), request.verification)

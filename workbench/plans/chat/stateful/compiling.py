"""Have the vendor's compiler take the decoder in fixed shapes. The builds are evidence only, and are not shipped."""

from dataclasses import replace

import onnx_ir as ir

from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.sink_constants import foldable_values
from workbench.plans.chat.decoder import NotPackageable
from workbench.plans.chat.stateful.graph import StatefulDecoder
from workbench.records.report.report import Placement
from workbench.records.request.request import Request
from workbench.stages.compile.compiling import compile_unit
from workbench.stages.compile.unit import Artifact, CompileUnit
from workbench.stages.context import Context
from workbench.targets.choice import TargetChoice

_PROMPT_TOKENS = 64


def compile_fixed(
    context: Context, request: Request, choice: TargetChoice, decoder: StatefulDecoder, length: int
) -> Artifact:
    """Returns the token graph's artifact, with the whole graph as its unit and the whole decoder's placement."""
    token = context.compute(lambda: decoder.fixed(1, length))
    unit = CompileUnit("token_ctx.onnx", token, decoder.fitting, choice, request.compiler, "the token graph")
    if choice.deferred:
        return compile_unit(context, unit, context.new_folder())

    def compiled(model: ir.Model, label: str) -> Artifact:
        part = model if request.verification.verify == "full" else decoder.without_repeats(model)
        if part is not model:
            context.note(
                f"Here the compiler took {decoder.distinct_layers} of the {len(decoder.attention)} layers and the "
                "head, since the others repeat those. --verify full compiles them all."
            )
        artifact = compile_unit(context, replace(unit, model=part, label=label), context.new_folder())
        _require_whole(artifact.placement)
        return artifact

    artifact = compiled(token, unit.label)
    if not artifact.placement.partitions:  # the provider did not start
        return artifact
    new = min(_PROMPT_TOKENS, length // 2)
    if new > 1:
        compiled(context.compute(lambda: decoder.fixed(new, length)), "the prompt graph")
    return replace(artifact, unit=unit, placement=_whole_placement(unit, artifact.placement.device))


def _require_whole(placement: Placement) -> None:
    if placement.partitions and placement.fallbacks:
        first = placement.fallbacks[0]
        raise NotPackageable(
            f"the provider holds the cache only of a decoder that it takes whole, and {first.node} ({first.op}) "
            f"would stay on the CPU. {first.reason.rstrip('.')}"
        )


def _whole_placement(unit: CompileUnit, device: str) -> Placement:
    constants = foldable_values(unit.model)
    computed = {origin_of(node) for node in unit.model.graph if node.outputs[0] not in constants}
    placement = Placement(partitions=1, device=device, npu_share=1.0)
    placement.nodes = {name: "npu" if name in computed else "removed" for name in unit.fitting.user_ops}
    placement.npu_nodes = len(computed & unit.fitting.user_ops.keys())
    placement.count_operators(unit.fitting.user_ops)
    return placement

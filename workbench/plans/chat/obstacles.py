"""Find what stops the job of a GenAI folder: in its config, in its decoder, or in the choice of its parts."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from workbench.base.errors import UsageError
from workbench.genai.config.checks.failure import BadConfig
from workbench.genai.config.checks.finding import Finding
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.sections import DECODER, find_sections, provider_nodes
from workbench.plans.chat.decoder import decoder_file
from workbench.plans.chat.overview import Overview, context_for, packages_decoder
from workbench.records.request.obstacle import Obstacles
from workbench.records.request.request import Request
from workbench.records.request.unused import part_targets, quantizes_chat
from workbench.targets.backend import Target
from workbench.targets.catalogue import provider_id


def folder_obstacles(request: Request, folder: Overview) -> Obstacles:
    found, targets = Obstacles(), part_targets(request)
    with found.about("model"):
        if request.edits.in_effect().steps:
            raise UsageError(
                "Steps cannot be added to a GenAI folder: the runtime feeds and reads its models itself.",
                "Remove the steps, or add --exclude-kv-cache to get a plain ONNX model that has them.",
            )
    with found.about("target"):
        if not request.package.parts:
            decoder_file(folder.path, folder.config)
        if unknown := [name for name in targets if name not in folder.parts]:
            known = ", ".join(folder.parts) or "none"
            raise UsageError(f"The folder has no part {unknown[0]!r}.", f"Its parts are: {known}.")
    if DECODER not in folder.parts:
        return found
    if DECODER in targets and packages_decoder(targets[DECODER].id):
        found += _decoder_obstacles(request, folder, targets)
    found.add("config", folder.cannot_run)
    return found


def _decoder_obstacles(request: Request, folder: Overview, targets: Mapping[str, Target]) -> Obstacles:
    found, target, compiler = Obstacles(), targets[DECODER], request.compiler
    is_whole = target.backend.stateful_layout is not None
    found.add("target", folder.refusal, DECODER)
    with found.about("target", DECODER):
        if is_whole and len(targets) > 1:
            raise UsageError(
                f"A decoder for the {target.label} is compiled without other parts.", "Choose the decoder alone."
            )
    with found.about("advanced"):
        if is_whole and (compiler.keep_on_cpu or "cpu" in compiler.pinned_repairs.values()):
            raise UsageError(
                f"No node can stay on the CPU: the {target.label} holds the cache only of a decoder that it takes "
                "whole.",
                "Remove --keep-on-cpu, and any repair that is pinned to cpu.",
            )
    with found.about("lengths"):
        if folder.lengths:
            context_for(target, folder.lengths, request.package)
    if request.quantization.quantize and quantizes_chat(target):
        found.add("quantize", folder.not_quantizable)
    return found


def checks_config(request: Request) -> bool:
    """A config for a newer or a vendor's runtime can still be packaged, unverified."""
    return request.verification.verify != "none"


def config_obstacles(request: Request, folder: Path, config: ConfigText, findings: Sequence[Finding]) -> Obstacles:
    """`findings` are those of the checks. A provider that the job replaces cannot fail it."""
    sections, replaced = find_sections(config), []
    for name, target in part_targets(request).items():
        nodes = provider_nodes(config, sections[name].place) if name in sections else []
        replaced += [
            node.place for node in nodes if provider_id(node.key) != provider_id(target.backend.genai_name or "")
        ]
    errors = [
        each
        for each in findings
        if each.severity == "error" and not any(each.place[: len(place)] == place for place in replaced)
    ]
    found = Obstacles()
    if errors:
        found.add("config", BadConfig(folder, errors))
    return found

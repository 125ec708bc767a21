"""Propose a target for each part of a folder whose decoder other parts feed, such that the folder compiles."""

import contextlib
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.genai.config.parts import list_parts
from workbench.genai.config.sections import DECODER, find_sections
from workbench.graph.model.dimensions import list_dimensions, require_settled, settle
from workbench.plans.chat.overview import overview
from workbench.targets.backend import Target
from workbench.targets.catalogue import provider_id
from workbench.targets.registry import TARGETS

_CPU = "cpu"
EVERY_LENGTH = (DECODER, "embedding")
"""The runtime feeds these a whole prompt and then single tokens, so no fixed shape suits them."""


def propose_parts(folder: Path, target: Target) -> dict[str, str]:
    """Empty where the decoder alone is the right choice, or nothing is."""
    with contextlib.suppress(WorkbenchError):  # the job's obstacles say what is wrong
        parts = list_parts(folder)
        if len(parts) > 1 and any(part.section == DECODER for part in parts):
            found = overview(folder)
            if found.refusal:
                sections, chip = find_sections(found.config), _one_vendors(target)
                targets = {
                    part.section: _target_for(part.section, part.path, list(sections[part.section].providers), chip)
                    for part in parts
                }
                return {name: each for name, each in targets.items() if each}
    return {}


def _one_vendors(target: Target) -> Target:
    """A target for any PC stands for that of its own chips."""
    if not target.others:
        return target
    return next(each for each in TARGETS.values() if each.chips == target.chips and not each.others)


def _target_for(name: str, path: Path, providers: list[str], target: Target) -> str | None:
    """None keeps the part as it is."""
    # These load ONNX, which the window must not wait for.
    from workbench.graph.model.loading import load_model
    from workbench.graph.model.signature import input_infos
    from workbench.targets.compiled import compiled_for

    model = load_model(path)
    if compiled_for(model):
        return None
    if name in EVERY_LENGTH:  # kept, it would ask the user's laptop for the device that it was exported for
        at_hand = (_CPU, provider_id(target.backend.genai_name or _CPU))
        return _CPU if any(provider_id(each) not in at_hand for each in providers) else None
    dimensions = list_dimensions(input_infos(model), path.parent, model.metadata_props)
    try:
        if target.backend.needs_fixed_shapes:
            require_settled(dimensions, settle(dimensions, {}, propose=True))
    except WorkbenchError:
        return _CPU
    return target.id

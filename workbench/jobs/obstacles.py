"""Find what stops a job, before any of its work. A job refuses the first obstacle, and the window shows them all."""

import os
from pathlib import Path

from workbench.base.errors import FileError, UsageError
from workbench.base.files import absolute, require_allowed_names, shown
from workbench.genai.config.sections import DECODER
from workbench.jobs.availability import WHOLE_MODEL, target_choices
from workbench.plans.chat.overview import require_decoder_target
from workbench.records.request.obstacle import Obstacles
from workbench.records.request.request import Request
from workbench.records.request.unused import makes_package, part_targets, quantizes_chat
from workbench.targets.choice import check_options


def setting_obstacles(request: Request) -> Obstacles:
    """Those of the request alone. They are found before any job starts."""
    found, is_package = Obstacles(), makes_package(request)
    with found.about("output"):
        if not request.output:
            raise UsageError("No output folder is given.", "Choose one with -o DIR.")
    with found.about("samples"):
        request.data.scaling()
    with found.about("samples"):
        if not (is_package or request.package.pipeline):
            request.quantization.require_samples(request.data.samples)
    with found.about("target"):
        if is_package and request.package.parts and not part_targets(request):
            raise UsageError("Every part is kept as it is.", "Choose a target for at least one.")
    return found


def job_obstacles(request: Request) -> Obstacles:
    """For a request with one target. No model is opened, and no provider is asked."""
    found = Obstacles()
    with found.about("target"):
        choices = target_choices(request)
        with found.about("advanced"):
            for choice in choices.values():
                check_options(choice, request.compiler.session_options)
        for part, choice in choices.items():
            with found.about("target", part):
                if part == DECODER:
                    require_decoder_target(choice.target.id)
                if choice.target.others and choices.keys() - {WHOLE_MODEL, DECODER}:
                    raise UsageError(
                        "A part of a GenAI folder is compiled for one vendor.", "Choose that vendor's target, or cpu."
                    )
        with found.about("quantize"):
            if WHOLE_MODEL in choices:
                request.quantization.require_scheme(is_chat=False)
            elif DECODER in choices and quantizes_chat(choices[DECODER].target):
                request.quantization.require_scheme(is_chat=True)
        with found.about("dims"):
            if request.edits.more_sizes and (request.package.pipeline or WHOLE_MODEL not in choices):
                raise UsageError(
                    "A model that generates text holds each part in one shape.", "Give each dimension one size."
                )
        if len({choice.backend for choice in choices.values() if choice.target.is_npu}) > 1:
            raise UsageError(
                "The parts are meant for different vendors' chips, and one machine has to load them all.",
                "Choose one vendor's targets, or cpu.",
            )
    with found.about("output"):
        _require_writable(absolute(request.output))
    return found


def _require_writable(folder: Path) -> None:
    """Nothing is created, since the window asks while the path is being typed."""
    require_allowed_names(folder)
    existing = next((each for each in (folder, *folder.parents) if os.path.lexists(each)), None)
    if existing is None:
        cause, advice = "its drive is not there", "Connect it, or choose another folder."
    elif not os.path.isdir(existing):
        cause, advice = f"{existing.name} is a file", "Choose a folder."
    elif not os.access(existing, os.W_OK | os.X_OK):
        cause, advice = "Permission denied", "Check your permissions, or choose another folder."
    else:
        return
    raise FileError(f"Cannot write to {shown(folder)}: {cause}.", advice)

"""What a folder offers for packaging, for whoever chooses the settings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.base.errors import UsageError, WorkbenchError
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.parts import list_parts
from workbench.genai.config.storage import config_file, read_config
from workbench.plans.chat.lengths import Lengths
from workbench.records.request.package import PackageOptions
from workbench.targets.backend import Target
from workbench.targets.registry import TARGETS, find_target


@dataclass(frozen=True)
class Overview:
    path: Path
    config: ConfigText
    parts: list[str]
    lengths: Lengths | None = None
    """None if the decoder cannot be packaged, and `refusal` then says why."""
    refusal: WorkbenchError | None = None
    not_quantizable: WorkbenchError | None = None
    cannot_run: WorkbenchError | None = None


def overview(folder: Path) -> Overview:
    """Opens the decoder's graph, but none of its weights."""
    # These load ONNX, which the window must not wait for.
    from workbench.plans.chat.decoder import open_decoder, require_quantizable
    from workbench.plans.chat.runnable import require_runnable
    from workbench.plans.chat.windowing import lengths_of

    config = read_config(config_file(folder))
    found = Overview(folder, config, [part.section for part in list_parts(folder)])
    found = replace(found, cannot_run=_raised(lambda: require_runnable(folder, config)))
    try:
        decoder = open_decoder(folder, config)
        lengths = lengths_of(decoder)
    except WorkbenchError as error:
        return replace(found, refusal=_detached(error))
    return replace(found, lengths=lengths, not_quantizable=_raised(lambda: require_quantizable(decoder)))


def _raised(rule: Callable[[], None]) -> WorkbenchError | None:
    try:
        rule()
    except WorkbenchError as error:
        return _detached(error)
    return None


def _detached(error: WorkbenchError) -> WorkbenchError:
    """Its traceback would keep the decoder's graph alive."""
    return error.with_traceback(None)


def packages_decoder(target_id: str) -> bool:
    """Whether a decoder becomes a chat package for this target."""
    backend = TARGETS[target_id].backend if target_id in TARGETS else None
    return bool(backend and (backend.chat_layout or backend.stateful_layout))


def proposed_context(target: Target, lengths: Lengths, window: int) -> int:
    layout = target.backend.stateful_layout
    return min(lengths.proposed(0), layout.usual_context) if layout else lengths.proposed(window)


def context_for(target: Target, lengths: Lengths, options: PackageOptions) -> int:
    """Raises UsageError if the model, or the target's window, does not allow it."""
    length = options.context_length or proposed_context(target, lengths, options.window)
    return lengths.allowed(length) if target.backend.stateful_layout else lengths.context(options.window, length)


def require_decoder_target(target_id: str | None) -> None:
    """None stands for a decoder that is kept as it is."""
    if not target_id:
        return
    target = find_target(target_id)
    if target.is_npu and not packages_decoder(target.id):
        able = ", ".join(each.id for each in TARGETS.values() if packages_decoder(each.id) and not each.generation_of)
        raise UsageError(
            f"A GenAI decoder cannot be packaged for {target.label}: a chat package is for {able}.",
            "Use the vendor's own GenAI export, or add --exclude-kv-cache to get a plain model for single passes.",
        )

"""Work out from what was compiled how an app opens it."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from workbench.stages.compile.unit import Artifact
from workbench.stages.handoff.loading import Loading
from workbench.targets.backend import Build
from workbench.targets.choice import TargetChoice
from workbench.targets.versions import highest
from workbench.worker.messages.providers import Origin


def loading_of(artifacts: Sequence[Artifact], build: Build = Build()) -> Loading:  # noqa: B008 (immutable)
    unit = max((artifact.unit for artifact in artifacts), key=lambda unit: unit.choice.target.is_npu)
    loading = loading_for(unit.choice, unit.options.session_options, highest(each.requires for each in artifacts))
    emulator = unit.choice.backend.emulator
    if emulator is None:
        return loading
    return replace(loading, emulator_refusal=emulator.refusal(build), emulated_chips=emulator.chips)


def loading_for(choice: TargetChoice, session_options: Mapping[str, str], requires: Mapping[str, str]) -> Loading:
    """With the provider from where the job found it."""
    if not choice.target.is_npu:
        return Loading(session_options=dict(session_options), requires=dict(requires))
    backend, provider = choice.backend, choice.provider()
    usual_origin = Origin("package", backend.module) if backend.module else Origin("built_in")
    origin = choice.origin or usual_origin
    options = backend.shipped_options(choice.options_in_effect)
    if origin.kind != "built_in":
        options.pop(provider.device_option or "", None)
    return Loading(
        provider=backend.provider,
        origin=origin,
        kind=provider.kind,
        options=options,
        session_options=dict(session_options),
        library=backend.library,
        nuget=dict(backend.nuget),
        preloads_runtime=origin.kind != "built_in" and not (backend.bundled and origin.kind == "package"),
        vendor=backend.program_parts(origin, requires),
        requires=dict(requires),
        has_fitted=backend.ships_fitted,
    )

"""Work out from what was compiled how an app opens it."""

from collections.abc import Mapping, Sequence

from workbench.compiler.unit import Artifact
from workbench.handoff.loading import Loading
from workbench.targets.choice import TargetChoice
from workbench.targets.versions import highest
from workbench.worker.messages.providers import Origin


def loading_of(artifacts: Sequence[Artifact]) -> Loading:
    unit = max((artifact.unit for artifact in artifacts), key=lambda unit: unit.choice.target.is_npu)
    return loading_for(unit.choice, unit.options.session_options, highest(each.requires for each in artifacts))


def loading_for(choice: TargetChoice, session_options: Mapping[str, str], requires: Mapping[str, str]) -> Loading:
    """With the provider from where the job found it."""
    if not choice.target.is_npu:
        return Loading(session_options=dict(session_options), requires=dict(requires))
    backend, provider = choice.backend, choice.provider()
    origin = choice.origin or (Origin("package", backend.module) if backend.module else Origin("built_in"))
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
        nuget=backend.nuget,
        requires=dict(requires),
    )

"""Describe a compiled model, or one that a device will compile, as a variant in a manifest."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Literal

from workbench.graph.model.loading import load_model
from workbench.stages.compile.unit import Artifact, CompileUnit
from workbench.stages.handoff.loading import fitted_name
from workbench.stages.handoff.manifest import (
    Component,
    Executors,
    ForLoader,
    ForRuntime,
    PackageVariant,
    Plugin,
    write_manifest,
)
from workbench.stages.session import REFERENCE, loading_options
from workbench.targets.backend import Backend, Build
from workbench.targets.choice import TargetChoice
from workbench.targets.registry import BACKENDS


@dataclass
class Variants:
    """Those of an output, in the order in which a loader is to try them."""

    folder: Path
    components: dict[str, dict[str, PackageVariant]] = field(default_factory=dict)

    def add_build(self, artifact: Artifact, path: Path, build: Build = Build(), *, for_emulator: bool = False) -> None:  # noqa: B008
        """`path` is where the compiled model lies now."""
        choice, emulator = artifact.unit.choice, artifact.unit.choice.backend.emulator
        emulation: Literal["never", "may", "only"] = "may" if emulator and not emulator.refusal(build) else "never"
        loader = ForLoader(choice.target.id, "ahead", choice.device_kind, "only" if for_emulator else emulation)
        compatibility = load_model(path).metadata_props.get(f"ep_compatibility_info.{choice.backend.provider}", "")
        name = "emulator" if for_emulator else choice.target.id
        self._add(name, artifact.unit, path, _shipped_options(choice), loader, compatibility)

    def add_fitted(self, name: str, unit: CompileUnit, path: Path, digest: str) -> None:
        """For the unit's provider to compile on the device."""
        choice, backend = unit.choice, unit.choice.backend
        every = _shipped_options(choice)
        options = {key: value for key, value in every.items() if key not in backend.chip_options}
        chip = {key: value for key, value in every.items() if key not in options} if backend.emulator else {}
        emulation: Literal["never", "may"] = "may" if backend.emulator else "never"
        loader = ForLoader(
            choice.target.id, "on_device", choice.device_kind, emulation, chip, unit.options.optimize, digest
        )
        self._add(name, unit, path, options, loader)

    def add_fallbacks(self, artifacts: Iterable[Artifact], digests: Mapping[str, str]) -> None:
        """The fitted models that lie beside their builds: for the same provider, and then for the CPU."""
        for unit in (each.unit for each in artifacts if each.unit.filename in digests):
            path, digest = self.folder / fitted_name(unit.filename), digests[unit.filename]
            self.add_fitted("on-device", unit, path, digest)
            self.add_fitted("cpu", replace(unit, choice=REFERENCE.choice), path, digest)

    def write(self) -> None:
        plugins = {
            each.provider: Plugin(each.module or "", each.library) for each in self.backends if each.kind != "CPU"
        }
        write_manifest(self.folder, {name: Component(each) for name, each in self.components.items()}, plugins)

    @property
    def backends(self) -> list[Backend]:
        providers: Iterable[str] = (each.ep for variants in self.components.values() for each in variants.values())
        return [BACKENDS[provider] for provider in dict.fromkeys(providers)]

    def _add(
        self,
        name: str,
        unit: CompileUnit,
        path: Path,
        options: Mapping[str, str],
        loader: ForLoader,
        compatibility: str = "",
    ) -> None:
        place = PurePosixPath(path.relative_to(self.folder).as_posix())
        runtime = ForRuntime(place.name, dict(options), loading_options(unit.options.session_options))
        self.components.setdefault(unit.component, {})[name] = PackageVariant(
            variant_directory=str(place.parent),
            ep=unit.choice.backend.provider,
            compatibility_string=compatibility,
            executor_info=Executors(runtime),
            additional_metadata=loader,
        )


def _shipped_options(choice: TargetChoice) -> dict[str, str]:
    options = choice.backend.shipped_options(choice.options_in_effect)
    options.pop(choice.provider().device_option or "", None)
    return options

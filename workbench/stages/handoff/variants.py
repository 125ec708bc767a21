"""Describe a compiled model, or one that a device will compile, as a variant in a manifest."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Literal

import onnx_ir as ir
from msgspec import structs

from workbench.graph.model.loading import DATA_FILES, load_model
from workbench.stages.compile.unit import Artifact, CompileUnit
from workbench.stages.handoff.loading import fitted_name
from workbench.stages.handoff.manifest import (
    Component,
    Executors,
    ForLoader,
    ForRuntime,
    PackageVariant,
    Plugin,
    checksum,
    write_manifest,
)
from workbench.stages.session import REFERENCE, loading_options
from workbench.targets.backend import Build
from workbench.targets.choice import TargetChoice
from workbench.targets.compiled import context_binaries
from workbench.targets.registry import titled


@dataclass
class Variants:
    """Those of an output, in the order in which a loader is to try them."""

    folder: Path
    components: dict[str, dict[str, PackageVariant]] = field(default_factory=dict)
    plugins: dict[str, Plugin] = field(default_factory=dict)

    def add_build(self, artifact: Artifact, path: Path, build: Build = Build(), *, for_emulator: bool = False) -> None:  # noqa: B008
        """`path` is where the compiled model lies now."""
        choice, emulator = artifact.unit.choice, artifact.unit.choice.backend.emulator
        refusal = emulator.refusal(build) if emulator else ""
        emulation: Literal["never", "may", "only"] = "may" if emulator and not refusal else "never"
        loader = ForLoader(
            choice.target.id,
            "ahead",
            choice.device_kind,
            "only" if for_emulator else emulation,
            emulator_refusal=f"{refusal} Run this on {emulator.chips}." if emulator and refusal else "",
            needs=dict(titled(artifact.requires)),
        )
        name = "emulator" if for_emulator else choice.target.id
        self._add(name, artifact.unit, path, _shipped_options(choice), loader)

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
        """The files must be complete by now, since their checksums are taken."""
        checksum_of = functools.cache(checksum)

        def with_checksums(variant: PackageVariant) -> PackageVariant:
            folder, loader = self.folder / variant.variant_directory, variant.additional_metadata
            files = {name: checksum_of(folder / name) for name in loader.files}
            return structs.replace(variant, additional_metadata=structs.replace(loader, files=files))

        components = {
            component: Component({name: with_checksums(each) for name, each in variants.items()})
            for component, variants in self.components.items()
        }
        write_manifest(self.folder, components, self.plugins)

    def _add(self, name: str, unit: CompileUnit, path: Path, options: Mapping[str, str], loader: ForLoader) -> None:
        backend, model = unit.choice.backend, load_model(path)
        if unit.choice.target.is_npu:
            device_option = unit.choice.provider().device_option
            self.plugins[backend.provider] = Plugin(backend.module or "", backend.library, device_option or "")
        place = PurePosixPath(path.relative_to(self.folder).as_posix())
        compatibility = model.metadata_props.get(f"ep_compatibility_info.{backend.provider}", "")
        runtime = ForRuntime(place.name, dict(options), loading_options(unit.options.session_options))
        self.components.setdefault(unit.component, {})[name] = PackageVariant(
            variant_directory=str(place.parent),
            ep=backend.provider,
            device=_device_type(loader) if compatibility else "",
            compatibility_string="" if loader.emulator == "only" else compatibility,
            executor_info=Executors(runtime),
            additional_metadata=structs.replace(loader, files=dict.fromkeys([place.name, *_named_files(model)], "")),
        )


def _device_type(loader: ForLoader) -> str:
    """As the runtime lists it. An emulator is a CPU there."""
    if loader.emulator == "only":
        return "cpu"
    return "npu" if loader.device == "NPU" else ""


def _named_files(model: ir.Model) -> list[str]:
    return [*filter(None, context_binaries(model)), *model.meta.get(DATA_FILES, {}).values()]


def _shipped_options(choice: TargetChoice) -> dict[str, str]:
    options = choice.backend.shipped_options(choice.options_in_effect)
    options.pop(choice.provider().device_option or "", None)
    return options

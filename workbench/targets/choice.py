"""A target with the user's options for it, and the place where its provider is."""

import os
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.base.files import shown
from workbench.base.settings import load_settings
from workbench.graph.number_formats import NumberFormat
from workbench.targets import catalogue
from workbench.targets.backend import Backend, Target
from workbench.targets.option_effects import names_a_file
from workbench.targets.registry import TARGETS
from workbench.worker.messages.providers import Origin, Provider


@dataclass(frozen=True)
class Setup:
    """With neither, the provider is looked for in this Python."""

    python: str | None = None
    library: str | None = None


@dataclass(frozen=True)
class TargetChoice:
    target: Target
    options: Mapping[str, str] = field(default_factory=dict)
    setup: Setup = Setup()
    origin: Origin | None = None
    """Where the provider was found, if that was looked into."""
    simulated: bool = False
    """Compile for the back end's simulator, to learn the speed."""
    in_package: bool = False
    """It is a member of a package for any PC, which stores the fitted model itself."""
    deferred: bool = False
    """This machine lacks the compiler, so the graph is only fitted and simulated, for the device to compile."""

    @property
    def backend(self) -> Backend:
        return self.target.backend

    @property
    def places_nodes(self) -> bool:
        """Whether a compile here shows what the provider takes from the CPU."""
        return self.target.is_npu and not self.deferred

    @property
    def options_in_effect(self) -> dict[str, str]:
        return self.backend.options_in_effect(self.target, self.options)

    @property
    def device_kind(self) -> str:
        return self.provider().kind

    @property
    def number_format(self) -> NumberFormat | None:
        return self.backend.number_format(self.device_kind)

    def identity(self, session_options: Mapping[str, str]) -> object:
        """All of it that decides a build or its numbers. None if an option names a file, whose content could change."""
        known, backend = catalogue.provider_options(self.backend.provider), self.backend
        options = {key: value for key, value in self.options_in_effect.items() if key not in backend.run_time_options}
        for key, value in (*self.options.items(), *session_options.items()):
            if names_a_file(key, value) or (key in known and known[key].names):
                return None
        return self.target.id, options, dict(session_options), self.simulated

    def for_chips(self) -> list["TargetChoice"]:
        """One for each chip that the target stands for, oldest first."""
        return [replace(self, target=chip) for chip in self.target.chips]

    def provider(self, scratch: Path | None = None) -> Provider:
        """For the worker. Each gets its own cache in `scratch`, so that a reload cannot use the compile's."""
        backend, cache = self.backend, None
        options = _with_absolute_paths(backend.provider, self.options_in_effect)
        if scratch and backend.cache_keys and not backend.names_a_cache(options):
            cache = shown(scratch / f"cache-{secrets.token_hex(4)}")
            options[backend.cache_keys[0]] = cache
        simulator = backend.simulator if self.simulated else None
        if simulator:
            options = simulator.options(options)
        library = self.setup.library if self.target.is_npu else None
        return replace(backend.worker_provider(options), library=library, cache=cache, profiled=bool(simulator))


def _with_absolute_paths(provider: str, options: dict[str, str]) -> dict[str, str]:
    """The worker has another working folder than the user."""
    known = catalogue.provider_options(provider)
    for key, value in options.items():
        names = known[key].names if key in known else None
        if (names == "file" and value) or (names == "library" and os.path.dirname(value)):
            options[key] = os.path.abspath(value)
    return options


def remembered(target_id: str) -> Setup:
    settings, _ = load_settings(set_aside=False)
    setup = Setup(settings.pythons.get(target_id) or None, settings.provider_libraries.get(target_id) or None)
    general = TARGETS[target_id].generation_of if target_id in TARGETS else ""
    return remembered(general) if general and setup == Setup() else setup


def options_for(target: Target, among: Iterable[Target], options: Mapping[str, str]) -> dict[str, str]:
    """A target's share of the options that were given for several: each goes to the providers that know it."""
    takers = [each for each in among if each.is_npu] or [target]

    def owners(key: str) -> list[Target]:
        return [each for each in takers if key in catalogue.provider_options(each.provider)] or takers

    return {key: value for key, value in options.items() if target in owners(key)}


def check_options(choice: TargetChoice, session_options: Mapping[str, str]) -> list[str]:
    """Refuse values that the runtime would silently ignore. Returns a note for each key that is not in a catalogue."""
    choice.backend.check(choice.options)
    notes = []
    for kind, values, known in (
        ("provider", choice.options, catalogue.provider_options(choice.target.provider)),
        ("session", session_options, catalogue.runtime_session_options()),
    ):
        for key, value in values.items():
            if key not in known:
                notes.append(f"The {kind} option {key} is not in the catalogue. A misspelt option does nothing.")
            elif problem := known[key].problem(value):
                raise WorkbenchError(f"The {kind} option {key} cannot be {value!r}.", problem)
    if choice.backend.names_a_cache(choice.options):
        notes.append("A cache folder of your own replaces the job's fresh one. A stale cache can hide a failure.")
    return notes

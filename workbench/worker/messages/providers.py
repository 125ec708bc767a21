"""Finding and setting up execution providers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from workbench.worker.messages.task import Task

RunsOn = Literal["device", "emulator", "cpu"]
OriginKind = Literal["built_in", "package", "library", "windows_ml"]
Lack = Literal["provider", "device", "options", "python"]


@dataclass(frozen=True)
class Provider:
    """All that the worker knows of a vendor. A back end fills it in; the defaults are the runtime's own CPU."""

    name: str = "CPUExecutionProvider"
    options: dict[str, str] = field(default_factory=dict)
    kind: str = "CPU"
    """The runtime's name for the type of device."""
    library: str | None = None
    module: str | None = None
    pci_id: int | None = None
    cache: str | None = None
    """A folder to make before the provider starts."""
    device_option: str | None = None
    """An option that chooses the device. A plugin goes by the device that it is given, and refuses the option."""
    vendor: str = "workbench.worker.vendors.plain"
    """The module whose VENDOR holds what is specific to the provider."""
    placement_record: Literal["none", "vendor", "session"] = "none"
    """What tells which nodes it took: a trace of the vendor's own, or the session."""
    profiled: bool = False
    """Whether a compile writes the compiler's figures into a file beside the output."""
    generation: str = ""
    """The vendor's name for the kind of device to compile for. Empty for this machine's own."""


@dataclass(frozen=True)
class Origin:
    """Where a provider was found. `name` is the package's module, the library's path, or Windows ML's name for it."""

    kind: OriginKind
    name: str = ""

    @property
    def text(self) -> str:
        return {
            "built_in": "built into the runtime",
            "package": f"from the package {self.name.replace('_', '-')}",
            "library": f"from {self.name}",
            "windows_ml": "from Windows ML",
        }[self.kind]


@dataclass
class Survey:
    """All that can be learnt of a provider. `problem` and `lacks` are set if it cannot be used."""

    versions: dict[str, str]
    devices: list[str] = field(default_factory=list)
    origin: Origin | None = None
    runs_on: RunsOn | None = None
    """What would run a compiled model here."""
    problem: str = ""
    lacks: Lack = "provider"


@dataclass(frozen=True)
class Preload(Task[None]):
    """Load the runtime and its bundled plugin ahead of need."""

    handler = "providers.preload"


@dataclass(frozen=True)
class SurveyProvider(Task[Survey]):
    """With `required`, a provider that cannot be used is an error."""

    handler = "providers.survey"
    provider: Provider
    required: bool = False


@dataclass(frozen=True)
class DownloadProvider(Task[None]):
    """Through Windows ML. Tells the fraction that is done."""

    handler = "windows_ml.download"
    name: str
    needs: str


@dataclass(frozen=True)
class CreateEnvironment(Task[None]):
    """`python` is the executable that the environment will have."""

    handler = "environment.create"
    folder: Path
    python: Path
    requirement: str


@dataclass(frozen=True)
class RunModule(Task[None]):
    handler = "environment.run_module"
    python: str
    module: str
    arguments: tuple[str, ...]
    variables: dict[str, str]

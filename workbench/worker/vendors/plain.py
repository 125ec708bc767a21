"""A provider that needs its own device, and nothing else. Other vendors override what they do differently."""

import importlib
import pkgutil
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from workbench.worker.messages.compiling import Trace
from workbench.worker.messages.providers import OriginKind, Provider, RunsOn


class Plugin(NamedTuple):
    kind: OriginKind
    name: str = ""
    path: str = ""
    version: str = ""


class Bundled(NamedTuple):
    """A plugin that is installed with the app."""

    provider: str
    module: str
    genai_name: str


class Vendor:
    """`devices` are the runtime's OrtEpDevice objects for the provider."""

    schedules: ClassVar[str] = ""
    """A pattern for the files that a simulating compile leaves in the working folder."""
    bundled: ClassVar[Bundled | None] = None

    def versions(self, plugin: Plugin) -> dict[str, str]:
        """Those of the plugin's parts."""
        return {}

    def added_options(self, plugin: Plugin, options: dict[str, str]) -> dict[str, str]:
        """Provider options that depend on where the plugin is."""
        return {}

    def own_devices(self, devices: list[Any]) -> list[Any]:
        return devices

    def registrations(self, provider: Provider) -> list[str]:
        """The names under which to register the plugin, one after another until it offers the wanted device."""
        return [provider.name]

    def choose_device(self, provider: Provider, devices: list[Any]) -> Any:
        """None if the wanted one is not here."""
        own = (each for each in devices if each.device.vendor_id == provider.pci_id)
        return next((each for each in own if each.device.type.name == provider.kind), None)

    def runs_on(self, provider: Provider, devices: list[Any]) -> RunsOn | None:
        return "cpu" if provider.kind == "CPU" else "device"

    def trace_options(self, folder: str) -> dict[str, str]:
        """Provider options that make a compile write its own record of the nodes into the folder."""
        return {}

    def profiling(self, provider: Provider, file: str) -> AbstractContextManager[object]:
        """Around a compile, to make it write the compiler's figures into the file."""
        return nullcontext()

    def read_trace(self, folder: Path) -> Trace:
        return Trace()


VENDOR = Vendor()


def vendor_of(provider: Provider) -> Vendor:
    vendor: Vendor = importlib.import_module(provider.vendor).VENDOR
    return vendor


def bundled_plugins() -> list[Bundled]:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)], f"{__package__}.")
    vendors = (importlib.import_module(module.name).VENDOR for module in modules)
    return [vendor.bundled for vendor in vendors if vendor.bundled]


def metadata(owner: Any, table: str) -> dict[str, str]:
    """On Windows the runtime stores a plugin's path in the ANSI code page, and then cannot read the table back."""
    try:
        return dict(getattr(owner, table))
    except UnicodeDecodeError:
        return {}

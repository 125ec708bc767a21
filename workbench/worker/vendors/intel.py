"""Intel's plugin. Registered under a name with the suffix `.virtual`, it offers NPUs that only compile."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from workbench.worker.messages.providers import Provider, RunsOn
from workbench.worker.vendors.plain import Vendor, metadata

PLATFORMS = {0x643E: "4000", 0xB03E: "5010", 0xFD3E: "5020", 0xD71D: "6010"}
"""Those that have a virtual device, by their PCI device id."""
_OLDEST = "4000"


class Intel(Vendor):
    schedules = "compileTimeScheduleTrace.json"

    def registrations(self, provider: Provider) -> list[str]:
        """One registration offers either the real devices or the virtual ones."""
        has_compiler = provider.kind == "NPU" and os.name == "nt"
        return [provider.name, f"{provider.name}.virtual"] if has_compiler else [provider.name]

    def own_devices(self, devices: list[Any]) -> list[Any]:
        return [each for each in devices if not _is_virtual(each)]

    def choose_device(self, provider: Provider, devices: list[Any]) -> Any:
        return min((each for each in devices if _is_wanted(provider, each)), key=_is_virtual, default=None)

    def runs_on(self, provider: Provider, devices: list[Any]) -> RunsOn | None:
        chosen = self.choose_device(provider, devices)
        return None if chosen and _is_virtual(chosen) else super().runs_on(provider, devices)

    @contextlib.contextmanager
    def profiling(self, provider: Provider, file: str) -> Iterator[None]:
        """The compiler only prints its figures, among hundreds of other lines."""
        log = os.dup(1)
        try:
            with open(file, "wb") as profile:
                os.dup2(profile.fileno(), 1)
            yield
        finally:
            os.dup2(log, 1)
            os.close(log)


def _is_virtual(device: Any) -> bool:
    return metadata(device.device, "metadata").get("is_virtual") == "1"


def _is_wanted(provider: Provider, device: Any) -> bool:
    # OpenVINO numbers its GPUs, and lists its AUTO mode as further devices.
    table = metadata(device, "ep_metadata")
    name = table.get("ov_device", device.device.type.name)
    if provider.kind not in (name, name.split(".")[0]) or "ov_meta_device" in table:
        return False
    if provider.kind != "NPU" or not (provider.generation or _is_virtual(device)):
        return bool(device.device.vendor_id == provider.pci_id)
    return PLATFORMS.get(device.device.device_id) == (provider.generation or _OLDEST)


VENDOR = Intel()

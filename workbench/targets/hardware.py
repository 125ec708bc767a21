"""Find this machine's accelerators in the system's own lists, which takes no process and no runtime."""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from workbench.targets.registry import BACKENDS


class Chip(Struct, frozen=True):
    target: str
    name: str
    driver: str = ""


def windows_npu(driver: Mapping[str, str], processor: str) -> Chip | None:
    """`driver` holds the registry's values for one device in the class of neural processors."""
    target = _target_of(driver.get("MatchingDeviceId", ""), processor)
    return Chip(target, driver.get("DriverDesc", "NPU"), driver.get("DriverVersion", "")) if target else None


def linux_npus(accelerators: Path) -> Iterator[Chip]:
    for device in sorted(accelerators.glob("accel*/device")):
        with contextlib.suppress(OSError):
            vendor, model = ((device / name).read_text().strip().removeprefix("0x") for name in ("vendor", "device"))
            target = _target_of(f"VEN_{vendor}&DEV_{model}", "")
            if target:
                yield Chip(target, f"NPU {vendor}:{model}")


def _target_of(hardware_id: str, processor: str) -> str | None:
    found = (backend.find_chip(hardware_id, processor) for backend in BACKENDS.values())
    return next((target.id for target in found if target), None)


if sys.platform == "win32":
    import winreg

    _CLASSES = r"SYSTEM\CurrentControlSet\Control\Class"
    _NEURAL_PROCESSORS = _CLASSES + r"\{f01a9d53-3ff6-48d2-9f97-c8a7004be10c}"
    _DISPLAY_ADAPTERS = _CLASSES + r"\{4d36e968-e325-11ce-bfc1-08002be10318}"
    _PROCESSOR = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"

    def _values(path: str, *names: str) -> dict[str, str]:
        values = {}
        for name in names:
            with contextlib.suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
                values[name] = str(winreg.QueryValueEx(key, name)[0])
        return values

    def _drivers(path: str) -> list[dict[str, str]]:
        names = []
        with contextlib.suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
            names = [winreg.EnumKey(key, index) for index in range(winreg.QueryInfoKey(key)[0])]
        return [_values(f"{path}\\{name}", "MatchingDeviceId", "DriverDesc", "DriverVersion") for name in names]

    def find_chips() -> list[Chip]:
        processor = _values(_PROCESSOR, "ProcessorNameString").get("ProcessorNameString", "")
        npus = [chip for driver in _drivers(_NEURAL_PROCESSORS) if (chip := windows_npu(driver, processor))]
        return npus + [
            Chip("nvidia-rtx", driver["DriverDesc"], driver.get("DriverVersion", ""))
            for driver in _drivers(_DISPLAY_ADAPTERS)
            if "RTX" in driver.get("DriverDesc", "")
        ]

else:

    def find_chips() -> list[Chip]:
        return list(linux_npus(Path("/sys/class/accel")))

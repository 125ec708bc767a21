"""Arena shrinkage, which is easily asked for in a way that does nothing or stops the first run."""

import re
from collections.abc import Iterator
from functools import partial

from workbench.genai.config.checks.finding import Fault, Fix, removing, writing
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.memory import BARE_SHRINKAGE, SHRINKAGE, arena_devices
from workbench.genai.config.sections import Section, find_sections
from workbench.genai.config.syntax import JsonNode
from workbench.genai.config.values import PROVIDERS, as_text
from workbench.targets.catalogue import provider_id

_DEVICE = re.compile(r"(cpu|gpu)(?::([0-9]{1,5}))?")
_WITHOUT_GPU_ARENA = {provider_id(name) for name, each in PROVIDERS.items() if not each.may_have_gpu_arena}


def check_shrinkage(source: ConfigText, section: Section) -> Iterator[Fault]:
    for home in ("run_options", "session_options"):
        if node := source.find((*section.place, home, BARE_SHRINKAGE)):
            message = f"{BARE_SHRINKAGE} does nothing: the runtime reads only the run option {SHRINKAGE}."
            yield Fault("warning", node.place, message, _real_key(source, section, node))
    place = (*section.place, "run_options", SHRINKAGE)
    value = source.get(*place)
    if not isinstance(value, str):
        return
    if problems := _problems(section, value):
        devices = _usable(section, value)
        fix = writing(source, place, devices) if devices else removing(source, place)
        yield Fault("error", place, f"The first run of {section.name} will fail: {'; '.join(problems)}.", fix)


def with_usable_shrinkage(source: ConfigText) -> ConfigText:
    """For a config whose providers were replaced: an arena that went with them would fail the first run."""
    for section in find_sections(source).values():
        place = (*section.place, "run_options", SHRINKAGE)
        devices = source.get(*place)
        if isinstance(devices, str) and _problems(section, devices):
            usable = _usable(section, devices)
            source = source.put(place, usable) if usable else source.remove(place)
    return source


def _problems(section: Section, devices: str) -> list[str]:
    problems = (_problem(section, entry) for entry in devices.split(";") if entry)
    return [problem for problem in problems if problem]


def _problem(section: Section, entry: str) -> str | None:
    match = _DEVICE.fullmatch(entry)
    if not match:
        return f'"{entry}" is no device, and the shrinkage list takes devices such as cpu:0;gpu:0'
    device = f"{match[1]}:{int(match[2] or 0)}"
    if device in arena_devices(section):
        return None
    if device == "cpu:0":
        return "cpu:0 cannot shrink, because enable_cpu_mem_arena is off"
    # Whether other providers keep a GPU arena depends on their build.
    might_exist = any(provider_id(name) not in {*_WITHOUT_GPU_ARENA, "cuda"} for name in section.providers)
    return None if match[1] == "gpu" and might_exist else f"it has no memory arena on {device} to shrink"


def _usable(section: Section, devices: str) -> str:
    """Those of the devices that can shrink; failing that, all that the section has."""
    kept = [entry for entry in devices.split(";") if entry and not _problem(section, entry)]
    return ";".join(kept or arena_devices(section))


def _real_key(source: ConfigText, section: Section, node: JsonNode) -> Fix:
    asked = as_text(node.scalar)
    devices = _usable(section, asked)
    is_off = asked in ("", "0", "false", "null")
    if is_off or not devices or SHRINKAGE in section.run or not section.takes_run_options:
        return removing(source, node.place)
    return Fix(f'Write {SHRINKAGE} with "{devices}"', partial(_respelt, source, section, node, devices))


def _respelt(source: ConfigText, section: Section, node: JsonNode, devices: str) -> ConfigText:
    run = (*section.place, "run_options")
    source = source.rename(node.place, SHRINKAGE) if node.place[:-1] == run else source.remove(node.place)
    return source.put((*run, SHRINKAGE), devices)

"""The low-memory preset."""

from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.edits import set_option, unset_option
from workbench.genai.config.sections import Section, find_sections
from workbench.genai.config.values import RUN, as_text

SHRINKAGE = "memory.enable_memory_arena_shrinkage"
BARE_SHRINKAGE = "enable_memory_arena_shrinkage"

_CUDA, _STRATEGY = "provider:cuda", "arena_extend_strategy"
# The strategy with which GenAI's authors measured shrinkage on a GPU.
_DOUBLING = "0"


def arena_devices(section: Section) -> list[str]:
    """The devices on which a section is known to have an arena. Naming any other fails its first run."""
    is_shared = section.session.get("session.use_env_allocators") == "1"
    devices = ["cpu:0"] if section.session.get("enable_cpu_mem_arena") is not False or is_shared else []
    cuda = section.provider("cuda")
    if cuda is not None:
        devices.append(f"gpu:{as_text(cuda.get('device_id', 0))}")
    return devices


def with_low_memory(source: ConfigText) -> ConfigText:
    for name, section in find_sections(source).items():
        cuda = section.provider("cuda")
        # A section that inherits gets the strategy from the decoder.
        if cuda is not None and _STRATEGY not in cuda and not section.inherits_from:
            source = set_option(source, name, _CUDA, _STRATEGY, _DOUBLING)
        if section.filename and section.takes_run_options:
            if devices := arena_devices(section):
                source = set_option(source, name, RUN, SHRINKAGE, ";".join(devices))
            else:
                source = unset_option(source, name, RUN, SHRINKAGE)
        source = unset_option(source, name, RUN, BARE_SHRINKAGE)
    return source


def without_low_memory(source: ConfigText) -> ConfigText:
    for name in find_sections(source):
        source = unset_option(source, name, RUN, SHRINKAGE)
    return source

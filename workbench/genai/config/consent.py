"""The options that make the runtime load native code or write files, and what is done about them before a run."""

from workbench.base.errors import WorkbenchError
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.syntax import JsonNode
from workbench.genai.config.values import as_text
from workbench.targets.option_effects import loads_code, writes_files
from workbench.targets.registry import BACKENDS

_OPTION_GROUPS = {"session_options", "run_options"}


class NeedsConsent(WorkbenchError):
    """Going on would run native code that the config names."""


def native_libraries(source: ConfigText) -> list[JsonNode]:
    """Every value that makes the runtime load a library of the config's choosing."""
    return [node for node in source.root.walk() if loads_code(node.key) and node.scalar and not _is_providers_own(node)]


def _is_providers_own(node: JsonNode) -> bool:
    name = as_text(node.scalar)
    return node.key.endswith("_path") and any(backend.is_own_library(name) for backend in BACKENDS.values())


def require_consent(source: ConfigText) -> None:
    if libraries := dict.fromkeys(f"{node.scalar} ({node.key})" for node in native_libraries(source)):
        raise NeedsConsent(
            f"Loading this model runs the native code in {', '.join(libraries)}.",
            "That code can do whatever you can. Allow it only if you trust where the model came from.",
        )


def without_file_writers(source: ConfigText) -> ConfigText:
    """The config as the runtime can read it, less the options that would write files."""
    source = source.readable()
    while writers := [node for node in source.root.walk() if _is_file_writer(node)]:
        source = source.cut(writers[0])
    return source


def _is_file_writer(node: JsonNode) -> bool:
    return not _OPTION_GROUPS.isdisjoint(node.place[:-1]) and writes_files(node.key, as_text(node.scalar))

"""The providers that a config lists, and the native code that it would load."""

import re
from collections.abc import Iterator
from functools import partial

from workbench.genai.config.checks.finding import Fault, Fix, renaming
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.consent import native_libraries
from workbench.genai.config.sections import Section, provider_nodes
from workbench.genai.config.syntax import JsonNode
from workbench.genai.config.values import PROVIDER_NAMES, as_text, nearest, provider_spelling
from workbench.targets.catalogue import provider_id
from workbench.targets.registry import TARGETS

# GenAI hands other names to ONNX Runtime, which knows these in some builds.
_PASSED_ON = ("azure", "coreml", "js", "migraphx", "rocm", "snpe", "webnn", "xnnpack")
_NICKNAMES = {"directml": "DML", "trtrtx": "NvTensorRtRtx", "tensorrtrtx": "NvTensorRtRtx", "vitis": "VitisAI"}


def check_libraries(source: ConfigText) -> Iterator[Fault]:
    for node in native_libraries(source):
        message = f"{node.key} runs the native code in {node.scalar} when the model loads. Use it only if you trust it."
        yield Fault("warning", node.place, message)


def check_providers(source: ConfigText, section: Section) -> Iterator[Fault]:
    yield from _shape(source, source.find((*section.place, "session_options", "provider_options")))
    for node in provider_nodes(source, section.place):
        name = provider_id(node.key)
        if name == "cpu" and node.children:
            fix = Fix("Remove its options", partial(source.replace, node, {}))
            yield Fault("error", node.place, "The cpu provider takes no options, so the model will not load.", fix)
        elif not provider_spelling(name) and name not in _PASSED_ON:
            meant = _NICKNAMES.get(re.sub(r"[-_ ]", "", name)) or nearest(name, PROVIDER_NAMES, 0.7)
            advice = f"Did you mean {meant}?" if meant else f"It knows {', '.join(PROVIDER_NAMES)}."
            message = (
                f'The runtime has no provider "{node.key}", so the model loads only if the application registers one '
                f"of that name. {advice}"
            )
            is_plugin = node.key.endswith("ExecutionProvider") and not meant
            fix_name = renaming(source, node.place, meant) if meant else None
            yield Fault("warning" if is_plugin else "error", node.place, message, fix_name)
        else:
            yield from _missing_options(source, section, node)


def check_devices(sections: list[Section]) -> Iterator[Fault]:
    """A section that falls to the CPU beside a decoder that does not is sometimes meant, so it is only noted."""
    decoder = next((section for section in sections if section.name == "decoder"), None)
    devices = [name for name in decoder.providers if provider_id(name) != "cpu"] if decoder else []
    for section in sections:
        if devices and section.can_inherit and not section.providers:
            message = (
                f"{section.name} has its own session options and no provider: it runs on the CPU, not {devices[0]}."
            )
            yield Fault("note", (*section.place, "session_options"), message)


def _missing_options(source: ConfigText, section: Section, node: JsonNode) -> Iterator[Fault]:
    """What a back end adds to every program that it ships, since its provider cannot always do without."""
    backends = {provider_id(each.backend.genai_name or ""): each.backend for each in TARGETS.values()}
    backend, given = backends.get(provider_id(node.key)), section.provider(node.key) or {}
    needed = backend.shipped_options({key: as_text(value) for key, value in given.items()}) if backend else {}
    for key in needed.keys() - given.keys():
        message = f"{node.key} has no {key}, so the model does not load on a PC without that NPU."
        fix = Fix(f'Add {key} "{needed[key]}"', partial(source.put, (*node.place, key), needed[key]))
        yield Fault("warning", node.place, message, fix)


def _shape(source: ConfigText, node: JsonNode | None) -> Iterator[Fault]:
    if not node or (node.kind == "list" and all(entry.kind == "object" for entry in node.children)):
        return
    value = source.get(*node.place)
    if value is None:
        value = []
    entries = value if isinstance(value, list) else [value]
    listed: list[object] = [{entry: {}} if isinstance(entry, str) else entry for entry in entries]
    fix = None
    if all(isinstance(entry, dict) for entry in listed):
        fix = Fix("Write it as such a list", partial(source.put, node.place, listed))
    message = 'Wrong type: provider_options must be a list of objects, as in [{"cuda": {}}].'
    yield Fault("error", node.place, message, fix)

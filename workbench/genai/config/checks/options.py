"""Session, provider, run and search options: their types, values, spelling and place."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from workbench.base.errors import UsageError
from workbench.genai.config.checks.finding import Fault, Fix, Severity, removing, writing
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.memory import BARE_SHRINKAGE
from workbench.genai.config.sections import Section, provider_nodes
from workbench.genai.config.syntax import JsonNode, Place
from workbench.genai.config.values import (
    DEVICE_FILTER,
    PROVIDER,
    RUN,
    SEARCH,
    SESSION,
    as_text,
    known_options,
    nearest,
    typed,
)
from workbench.targets.catalogue import Option, provider_id

KIND_NAMES = {
    "string": "a string",
    "number": "a number",
    "boolean": "true or false",
    "null": "null",
    "list": "a list",
    "object": "an object",
}

_HOMES = {SESSION: "session_options", RUN: "run_options"}
# With the values that exporters write when sampling is off.
_SAMPLING = {"temperature": (0, 1), "top_p": (0, 1), "top_k": (0, 1, 50)}
_FORMER_NAMES = {
    "intra_op_threads": "intra_op_num_threads",
    "inter_op_threads": "inter_op_num_threads",
    "ep_context_enable": "ep.context_enable",
    "ep_context_embed_mode": "ep.context_embed_mode",
    "ep_context_file_path": "ep.context_file_path",
}


def check_options(source: ConfigText, section: Section) -> Iterator[Fault]:
    for group, home in _HOMES.items():
        for node in source.members((*section.place, home)):
            if node.key == "config_entries" and node.kind == "object":
                message = (
                    "config_entries is from GenAI releases of 2025 and vendors' builds of them. This runtime refuses "
                    "it, and takes the same entries directly. Leave it if you use such a build."
                )
                yield Fault("error", node.place, message, Fix("Move its entries up", partial(_flattened, source, node)))
            elif (group, node.key) != (SESSION, "provider_options"):
                yield from _check_option(source, group, node, section)
    for provider in provider_nodes(source, section.place):
        if provider_id(provider.key) != "cpu":
            for node in source.members(provider.place):
                if node.key != DEVICE_FILTER:
                    yield from _check_option(source, PROVIDER + provider.key, node, None)
    compiling = (*section.place, "session_options", "ep.context_enable")
    if source.get(*compiling) == "1":
        message = (
            "ep.context_enable compiles the model while it loads, and the next load fails because the output exists. "
            "Compile the folder once instead."
        )
        yield Fault("warning", compiling, message, removing(source, compiling))


def check_search(source: ConfigText) -> Iterator[Fault]:
    for node in source.members((SEARCH,)):
        if node.key in known_options(SEARCH):  # the runtime itself judges the others
            yield from _check_option(source, SEARCH, node, None)
    yield from _unused_sampling(source)
    context = source.get("model", "context_length")
    limits = [
        ("max_length", "context_length", context),
        ("min_length", "max_length", source.get(SEARCH, "max_length") or context),
        ("num_return_sequences", "num_beams", source.get(SEARCH, "num_beams") or 1),
    ]
    if source.get(SEARCH, "do_sample") is True:
        limits.append(("top_k", "vocab_size", source.get("model", "vocab_size")))
    for key, name, limit in limits:
        value = source.get(SEARCH, key)
        if type(value) in (int, float) and type(limit) is int and value > limit > 0:
            fails = key != "min_length"
            outcome = "generating fails unless the application lowers it" if fails else "a reply can never end early"
            message = f"{key} is {value}, above {name} ({limit}), so {outcome}."
            yield Fault("error" if fails else "warning", (SEARCH, key), message, writing(source, (SEARCH, key), limit))


def _unused_sampling(source: ConfigText) -> Iterator[Fault]:
    if source.get(SEARCH, "do_sample") is True:
        return
    for key, neutral in _SAMPLING.items():
        value = source.get(SEARCH, key)
        if type(value) in (int, float) and value not in neutral:
            message = f"{key} has no effect while do_sample is false. Set do_sample to true to sample with it."
            yield Fault("note", (SEARCH, key), message)


def _check_option(source: ConfigText, group: str, node: JsonNode, section: Section | None) -> Iterator[Fault]:
    known = known_options(group)
    option = known.get(node.key) or Option(node.key)
    wanted = _json_kind(option)
    is_known = node.key in known or node.key == BARE_SHRINKAGE
    misnamed = None if is_known else _misnamed(source, group, node, section)
    if node.kind != wanted:
        seen = KIND_NAMES[node.kind] if node.kind in ("list", "object") else source.spelling(node)
        message = f"Wrong type: {node.key} must be {KIND_NAMES[wanted]}, not {seen}. The runtime refuses the config."
        fix = misnamed.fix if misnamed and misnamed.fix else _retyping(source, group, node)
        yield Fault("error", node.place, f"{message} {misnamed.message}" if misnamed else message, fix)
    elif misnamed:
        yield misnamed
    elif problem := option.problem(_scalar_text(node.scalar)):
        # Providers gain values faster than a catalogue does, and often pass over those that they do not know.
        severity: Severity = "warning" if option.quoted else "error"
        yield Fault(severity, node.place, problem, _correcting(source, group, node, option))


def _json_kind(option: Option) -> str:
    if option.quoted or option.type == "text":
        return "string"
    return "boolean" if option.type == "boolean" else "number"


def _misnamed(source: ConfigText, group: str, node: JsonNode, section: Section | None) -> Fault | None:
    key = node.key
    if section:
        other = RUN if group == SESSION else SESSION
        if key in known_options(other):
            home = (*section.place, _HOMES[other], key)
            # A section's first session option would end its inheritance.
            can_move = section.takes_run_options if other == RUN else not section.inherits_from
            can_move = can_move and _typed_or_none(other, key, node.scalar) is not None
            fix = Fix(f"Move it to {_HOMES[other]}", partial(_moved, source, other, node, home)) if can_move else None
            if source.find(home):
                fix = removing(source, node.place)
            message = f"{key} is a {other} option, and does nothing among the {group} options."
            return Fault("warning", node.place, message, fix)
    known = known_options(group)
    endings = {name.rpartition(".")[2]: name for name in known}
    certain = _FORMER_NAMES.get(key) or endings.get(key.rpartition(".")[2])
    meant = certain if certain in known else nearest(key, known)
    if not meant:
        return None
    # The real key may want another type than the unknown one did, or refuse this value.
    value = _typed_or_none(group, meant, node.scalar)
    is_safe = (certain or _is_typo(key, meant)) and value is not None and not source.find((*node.place[:-1], meant))
    fix = Fix(f"Rename it to {meant}", partial(_renamed, source, node, meant, value)) if is_safe else None
    return Fault("warning", node.place, f"{key} is not a known {group} option. Did you mean {meant}?", fix)


def _is_typo(key: str, meant: str) -> bool:
    """A word more or less, or its opposite, may be a real option that the catalogue lacks."""
    return key.startswith("dis") == meant.startswith("dis") and nearest(key, [meant], 0.9) is not None


def _scalar_text(value: Any) -> str:
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _typed_or_none(group: str, key: str, value: Any) -> Any:
    try:
        return typed(group, key, value)
    except UsageError:
        return None


def _retyping(source: ConfigText, group: str, node: JsonNode) -> Fix | None:
    if node.kind == "null" or (node.key == "enable_profiling" and node.scalar is False):
        return removing(source, node.place)
    if node.key == "enable_profiling" and group == SESSION:
        return writing(source, node.place, "profile")
    is_json_text = node.key == "load_config"
    value = source.get(*node.place) if is_json_text else node.scalar
    value = _typed_or_none(group, node.key, value)
    return None if value is None else writing(source, node.place, value)


def _correcting(source: ConfigText, group: str, node: JsonNode, option: Option) -> Fix | None:
    value = node.scalar
    if group == SEARCH:
        if option.minimum is not None:
            value = max(value, option.minimum)
        if option.maximum is not None:
            value = min(value, option.maximum)
    value = _typed_or_none(group, node.key, value)
    return None if value is None else writing(source, node.place, value)


def _renamed(source: ConfigText, node: JsonNode, key: str, value: Any) -> ConfigText:
    return source.rename(node.place, key).put((*node.place[:-1], key), value)


def _moved(source: ConfigText, group: str, node: JsonNode, home: Place) -> ConfigText:
    return source.put(home, typed(group, node.key, node.scalar)).remove(node.place)


def _flattened(source: ConfigText, node: JsonNode) -> ConfigText:
    entries = source.get(*node.place)
    for key, value in entries.items():
        source = source.put((*node.place[:-1], key), value)
    return source.remove(node.place)

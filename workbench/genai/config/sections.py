"""The sections of a config that can hold options, and the options in effect for each."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from workbench.base.errors import UsageError
from workbench.genai.config.config_text import ConfigText, in_effect
from workbench.genai.config.syntax import JsonNode, Place
from workbench.targets.catalogue import provider_id

DECODER = "decoder"

_MARKS = {"filename", "session_options", "run_options", "pipeline"}
_NOT_SECTIONS = {"session_options", "run_options", "inputs", "outputs"}
# The runtime builds a draft model as a model of its own.
_INDEPENDENT = (DECODER, "draft")


class Section(Struct, frozen=True):
    """A section with the options in effect. `providers` is in order of preference, and empty for the CPU alone.

    `inherits_from` names the section that supplies session and provider options; run options are never inherited.
    `own` holds the (group, key) of each option that the section states itself.
    """

    name: str
    place: Place
    filename: str | None
    session: dict[str, Any]
    providers: dict[str, dict[str, Any]]
    run: dict[str, Any]
    inherits_from: str | None
    own: frozenset[tuple[str, str]]

    @property
    def takes_run_options(self) -> bool:
        return len(self.place) == 2 or "pipeline" in self.place or bool(self.run)

    @property
    def can_inherit(self) -> bool:
        return self.name not in _INDEPENDENT

    def options(self, group: str) -> dict[str, Any]:
        """The options in effect for `session`, `run` or `provider:NAME`."""
        if group.startswith("provider:"):
            return self.provider(group.removeprefix("provider:")) or {}
        return self.run if group == "run" else self.session

    def provider(self, name: str) -> dict[str, Any] | None:
        """A provider's options, under any spelling of its name."""
        return next((each for key, each in self.providers.items() if provider_id(key) == provider_id(name)), None)

    def origin(self, group: str, key: str) -> str:
        """The name of the section that an option in effect comes from."""
        is_own = (_group_id(group), key) in self.own
        return self.inherits_from if self.inherits_from and not is_own else self.name


def find_sections(source: ConfigText) -> dict[str, Section]:
    places: dict[str, Place] = {}
    for name, place in _places(source, ("model",), ""):
        # GenAI's `pipeline` may use one name for two stages.
        places[name if name not in places else f"{name}#{len(places)}"] = place
    decoder = _section(source, DECODER, places[DECODER], None) if DECODER in places else None
    return {name: _section(source, name, place, decoder) for name, place in places.items()}


def find_section(source: ConfigText, name: str) -> Section:
    sections = find_sections(source)
    if name not in sections:
        raise UsageError(f'The config has no section "{name}".', f"It has: {', '.join([*sections, 'search'])}.")
    return sections[name]


def provider_nodes(source: ConfigText, section: Place) -> list[JsonNode]:
    """The providers that a section lists itself."""
    lists = in_effect(source.find_all((*section, "session_options", "provider_options")))
    entries = [entry for node in lists if node.kind == "list" for entry in node.children if entry.kind == "object"]
    return [provider for entry in entries for provider in entry.children if provider.kind == "object"]


def _places(source: ConfigText, place: Place, prefix: str) -> Iterator[tuple[str, Place]]:
    """Sections are known by their shape, not their name, so that new kinds are found too."""
    for node in source.members(place):
        if node.key == "pipeline" and prefix:
            holders = node.children if node.kind == "list" else [node]
            for holder in holders:
                stages = source.members(holder.place)
                yield from ((prefix + stage.key, stage.place) for stage in stages if stage.kind == "object")
        elif node.kind == "object" and node.key not in _NOT_SECTIONS:
            name = prefix + node.key
            if name == DECODER or any(member.key in _MARKS for member in source.members(node.place)):
                yield name, node.place
            yield from _places(source, node.place, f"{name}/")


def _section(source: ConfigText, name: str, place: Place, decoder: Section | None) -> Section:
    stated = source.get(*place, "session_options")
    session = {key: value for key, value in _as_dict(stated).items() if key != "provider_options"}
    run = _as_dict(source.get(*place, "run_options"))
    providers = _merged([(node.key, source.get(*node.place)) for node in provider_nodes(source, place)])
    groups = {"session": session, "run": run, **{f"provider:{key}": each for key, each in providers.items()}}
    own = frozenset((_group_id(group), key) for group, options in groups.items() for key in options)
    inherits = stated is None or source.get(*place, "inherit_session_options") is True
    parent = decoder if inherits and name not in _INDEPENDENT else None
    if parent:
        session = parent.session | session
        providers = _merged([*parent.providers.items(), *providers.items()])
    filename = source.get(*place, "filename")
    filename = filename if filename and isinstance(filename, str) else None
    return Section(name, place, filename, session, providers, run, parent.name if parent else None, own)


def _merged(providers: list[tuple[str, Any]]) -> dict[str, dict[str, Any]]:
    spellings: dict[str, str] = {}
    merged: dict[str, dict[str, Any]] = {}
    for name, options in providers:
        merged.setdefault(spellings.setdefault(provider_id(name), name), {}).update(_as_dict(options))
    return merged


def _group_id(group: str) -> str:
    return provider_id(group) if group.startswith("provider:") else group


def _as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}

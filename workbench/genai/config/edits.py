"""Changes to a config's options. Each takes a ConfigText and gives a new one."""

from collections.abc import Sequence
from typing import Any

from workbench.base.errors import UsageError
from workbench.genai.config.config_text import ConfigText, is_writable
from workbench.genai.config.sections import DECODER, Section, find_section, find_sections, provider_nodes
from workbench.genai.config.syntax import JsonNode, Place
from workbench.genai.config.values import PROVIDER, RUN, SEARCH, SESSION, known_options, nearest, typed
from workbench.targets.catalogue import provider_id

PROVIDERS = "providers"
COPYABLE = (SESSION, PROVIDERS, RUN)

_INHERIT = "inherit_session_options"


def set_option(source: ConfigText, name: str, group: str, key: str, value: Any) -> ConfigText:
    group = _group_of(name, group)
    if group == SEARCH:
        if key not in known_options(SEARCH):
            near = nearest(key, known_options(SEARCH), 0.6)
            raise UsageError(f'The runtime has no search option "{key}".', f"Did you mean {near}?" if near else "")
        return source.put((SEARCH, key), typed(group, key, value))
    section = find_section(source, name)
    value = typed(group, key, value)
    if group == RUN:
        if not section.takes_run_options:
            raise UsageError(f"The runtime takes no run options for {name}.")
        return source.put((*section.place, "run_options", key), value)
    if group == SESSION:
        if key == "provider_options":
            raise UsageError("provider_options is a list, not an option.", "Use the group provider:NAME.")
        return _with_options(source, section).put((*section.place, "session_options", key), value)
    provider = group.removeprefix(PROVIDER)
    if provider_id(provider) == "cpu":
        raise UsageError("The cpu provider takes no options.", "Threads and the arena are session options.")
    source = _listed(_with_options(source, section), section, provider)
    nodes = _nodes_of(source, section, provider)
    holder = next((node for node in reversed(nodes) if source.find((*node.place, key))), nodes[-1])
    return source.put((*holder.place, key), value)


def unset_option(source: ConfigText, name: str, group: str, key: str) -> ConfigText:
    group = _group_of(name, group)
    if group == SEARCH:
        return source.remove((SEARCH, key))
    section = find_section(source, name)
    if key not in section.options(group):
        return source
    if group == RUN:
        run = (*section.place, "run_options")
        return source.remove(run if len(section.run) == 1 else (*run, key))
    if section.inherits_from and key in find_section(source, section.inherits_from).options(group):
        source = _detached(source, section)
    if group == SESSION:
        return source.remove((*section.place, "session_options", key))
    for node in _nodes_of(source, section, group.removeprefix(PROVIDER)):
        source = source.remove((*node.place, key))
    return source


def set_providers(source: ConfigText, name: str, providers: Sequence[str]) -> ConfigText:
    """Make these the section's providers, in this order. Those that it has already keep their options."""
    section = find_section(source, name)
    wanted = [provider_id(each) for each in providers]
    if len(set(wanted)) < len(wanted):
        raise UsageError("A provider can be listed only once.")
    if wanted == [provider_id(each) for each in section.providers]:
        return source
    source = _detached(source, section)
    while spare := [node for node in provider_nodes(source, section.place) if provider_id(node.key) not in wanted]:
        entry = spare[0].parent
        source = source.cut(entry if entry and len(entry.children) == 1 else spare[0])
    for provider in providers:
        source = _listed(source, section, provider)
    # Each provider's text moves whole into another's slot, so that its layout survives.
    slots = provider_nodes(source, section.place)
    ordered = sorted(slots, key=lambda node: wanted.index(provider_id(node.key)))
    text = source.text
    for slot, node in reversed(list(zip(slots, ordered, strict=True))):
        text = text[: slot.lead] + source.text[node.lead : node.end] + text[slot.end :]
    return ConfigText(text)


def copy_options(source: ConfigText, name: str, targets: Sequence[str], groups: Sequence[str] = COPYABLE) -> ConfigText:
    """Give other sections the options in effect for one, in place of their own."""
    if unknown := [group for group in groups if group not in COPYABLE]:
        raise UsageError(f'"{unknown[0]}" cannot be copied.', f"Choose from: {', '.join(COPYABLE)}.")
    origin = find_section(source, name)
    for target in targets:
        section = find_section(source, target)
        if SESSION in groups and section.session != origin.session:
            source = _matched(_detached(source, section), (*section.place, "session_options"), origin.session)
        section = find_section(source, target)
        if PROVIDERS in groups and list(section.providers.items()) != list(origin.providers.items()):
            source = _put_providers(_detached(source, section), section.place, origin)
        if RUN in groups and section.takes_run_options:
            run = (*section.place, "run_options")
            source = _matched(source, run, origin.run) if origin.run else source.remove(run)
    return source


def inherit_again(source: ConfigText, name: str) -> ConfigText:
    section = find_section(source, name)
    if not section.can_inherit:
        raise UsageError(f"{name} has no section to inherit from.")
    return source.remove((*section.place, "session_options")).remove((*section.place, _INHERIT))


def inheritance_notices(before: ConfigText, after: ConfigText) -> list[str]:
    """A sentence for each section that an edit took out of inheritance."""
    now = find_sections(after)
    return [
        f"{name} inherited its session options and providers from {DECODER}. They were copied into it, so that it "
        f"stays on the same device; it no longer follows {DECODER}."
        for name, section in find_sections(before).items()
        if section.inherits_from and name in now and not now[name].inherits_from
    ]


def _group_of(name: str, group: str) -> str:
    if name == SEARCH:
        if group != "-":
            raise UsageError("search has no groups.", "Give - as the group.")
        return SEARCH
    if group not in (SESSION, RUN) and (not group.startswith(PROVIDER) or group == PROVIDER):
        raise UsageError(f'There is no group "{group}".', "Give session, run or provider:NAME.")
    return group


def _with_options(source: ConfigText, section: Section) -> ConfigText:
    """Ready for one more option. A stage that asks to inherit can simply lay it over the decoder's."""
    return source if source.get(*section.place, _INHERIT) is True else _detached(source, section)


def _detached(source: ConfigText, section: Section) -> ConfigText:
    """With the inherited options written out, since a section that states any option inherits none."""
    if not section.inherits_from:
        return source
    source = _put_providers(source.remove((*section.place, _INHERIT)), section.place, section)
    return _matched(source, (*section.place, "session_options"), section.session)


def _put_providers(source: ConfigText, place: Place, like: Section) -> ConfigText:
    place = (*place, "session_options", "provider_options")
    if len(source.find_all(place)) > 1:
        source = source.remove(place)
    return source.put(place, [{name: options} for name, options in like.providers.items()])


def _matched(source: ConfigText, place: Place, options: dict[str, Any]) -> ConfigText:
    for key, value in options.items():
        source = source.put((*place, key), value)
    for node in source.members(place):
        if node.key not in options and node.key != "provider_options":
            source = source.remove(node.place)
    return source


def _nodes_of(source: ConfigText, section: Section, provider: str) -> list[JsonNode]:
    return [node for node in provider_nodes(source, section.place) if provider_id(node.key) == provider_id(provider)]


def _listed(source: ConfigText, section: Section, provider: str) -> ConfigText:
    if _nodes_of(source, section, provider):
        return source
    if not provider.strip() or not is_writable(provider):
        raise UsageError("A provider needs a name, without control characters.")
    place = (*section.place, "session_options", "provider_options")
    node = source.find(place)
    if node and node.kind not in ("list", "null"):
        raise UsageError(f"provider_options of {section.name} is not a list.", "Check the config, and fix that first.")
    return source.append(place, {provider: {}})

"""The Python API for a genai_config.json."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from workbench.base.errors import UsageError
from workbench.base.files import StrPath, shown
from workbench.genai.config import edits
from workbench.genai.config.checks.finding import Finding
from workbench.genai.config.checks.run import check, fix_all
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.draft import Draft
from workbench.genai.config.measure import PROMPT_TOKENS, Measurement, measure
from workbench.genai.config.memory import with_low_memory
from workbench.genai.config.sections import find_sections
from workbench.genai.config.storage import config_file, parse_config

PRESETS = {"low-memory": with_low_memory}


class GenAIConfig:
    """A genai_config.json, given as the file or its folder. Nothing is written before `save`.

    A section is a part such as "decoder", "vision" or "decoder/STAGE", and a group is "session", "run" or
    "provider:NAME"; the section "search" has the one group "-". Each edit is one step for `undo`, and returns notices
    of what else it had to change.
    """

    def __init__(self, path: StrPath) -> None:
        self._draft = Draft(config_file(path))
        _ = self._draft.source  # refuse a broken file now

    @property
    def path(self) -> Path:
        return Path(shown(self._draft.file))

    @property
    def text(self) -> str:
        """The JSON as edited so far. It can be assigned to."""
        return self._draft.text

    @text.setter
    def text(self, text: str) -> None:
        self._draft.change(parse_config(text, "The text").text)

    def show(self) -> dict[str, Any]:
        """The options in effect, as `workbench config show --json` prints them."""
        source = self._draft.source
        sections = {
            name: {
                "filename": section.filename,
                "session": section.session,
                "run": section.run,
                "providers": [{provider: options} for provider, options in section.providers.items()],
                "inherits_from": section.inherits_from,
            }
            for name, section in find_sections(source).items()
        }
        return {"sections": sections, "search": source.get("search") or {}}

    def set(self, section: str, group: str, key: str, value: str | float | bool) -> list[str]:
        """The value is written with the type that the runtime wants. A provider is added if it is not listed."""
        return self._edit(edits.set_option(self._draft.source, section, group, key, value))

    def unset(self, section: str, group: str, key: str) -> list[str]:
        return self._edit(edits.unset_option(self._draft.source, section, group, key))

    def set_providers(self, section: str, providers: Sequence[str]) -> list[str]:
        """Add, remove and order providers. Those that stay keep their options; none means the CPU."""
        return self._edit(edits.set_providers(self._draft.source, section, _names(providers)))

    def copy(self, section: str, to: Sequence[str], groups: Sequence[str] = edits.COPYABLE) -> list[str]:
        """Replace other sections' "session", "providers" and "run" options by those in effect for `section`."""
        return self._edit(edits.copy_options(self._draft.source, section, _names(to), _names(groups)))

    def inherit(self, section: str) -> list[str]:
        """Drop a section's own session options and providers, so that it follows the decoder."""
        return self._edit(edits.inherit_again(self._draft.source, section))

    def preset(self, name: str) -> list[str]:
        if name not in PRESETS:
            raise UsageError(f'There is no preset "{name}".', f"Choose from: {', '.join(PRESETS)}.")
        return self._edit(PRESETS[name](self._draft.source))

    def undo(self) -> bool:
        """False if there was nothing to undo."""
        return self._draft.history.undo()

    def redo(self) -> bool:
        return self._draft.history.redo()

    def check(self) -> list[Finding]:
        """Every finding, errors first, with the installed runtime's verdict among them."""
        return check(self._draft.source, self._draft.file.parent)

    def fix(self, finding: Finding | None = None) -> list[Finding]:
        """Apply one finding's fix, or every fix. Returns the findings that were fixed."""
        if finding is None:
            source, fixed = fix_all(self._draft.source, self._draft.file.parent)
        elif finding.repair:
            source, fixed = finding.repair(self._draft.source), [finding]
        else:
            raise UsageError("That finding has no fix.", finding.message)
        self._draft.change(source.text)
        return fixed

    def measure(self, *, prompt_tokens: int = PROMPT_TOKENS, allow_native_code: bool = False) -> Measurement:
        """Generate with and without the low-memory preset. A library that the config names needs your consent."""
        source, folder = self._draft.source, self._draft.file.parent
        return measure(source, folder, prompt_tokens=prompt_tokens, allow_native_code=allow_native_code)

    def diff(self) -> str:
        """What `save` would change; empty if nothing."""
        return self._draft.diff()

    def save(self, *, overwrite: bool = False) -> bool:
        """Replace the file and keep the old one as .bak. False if there was nothing to write.

        A file that changed on disk since it was opened is refused, unless `overwrite` is given.
        """
        return self._draft.save(overwrite=overwrite)

    def _edit(self, source: ConfigText) -> list[str]:
        before = self._draft.source
        self._draft.change(source.text)
        return edits.inheritance_notices(before, source)


def _names(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names

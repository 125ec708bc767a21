"""Explain a failure of the runtime by a finding of the checks."""

import re
import threading
from collections.abc import Sequence
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.base.files import shown
from workbench.base.shell import quote
from workbench.genai.config.checks.finding import Finding
from workbench.genai.config.checks.run import check
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.sections import find_sections, provider_nodes

_ABOUT_A_PROVIDER = re.compile("provider|interface not available", re.IGNORECASE)


class BadConfig(WorkbenchError):
    def __init__(self, folder: Path, errors: Sequence[Finding]) -> None:
        first, path = errors[0], quote(shown(folder))
        count = "an error" if len(errors) == 1 else f"{len(errors)} errors, the first"
        if all(each.fixable for each in errors):
            advice = f"To correct it, run: workbench config fix {path}"
        else:
            advice = (
                "If it is meant for another release of the runtime, use --verify none. "
                f"To see all that is wrong, run: workbench config check {path}"
            )
        super().__init__(f"The config has {count} at {first.path or f'line {first.line}'}. {first.message}", advice)
        self.errors = errors


def known_cause(config: ConfigText, folder: Path, words: str, cancel: threading.Event | None) -> WorkbenchError | None:
    """`words` are the runtime's. A provider's finding may hold for other PCs only, so they must point to a provider."""
    findings = check(config, folder, cancel)
    providers = {node.place for each in find_sections(config).values() for node in provider_nodes(config, each.place)}
    of_providers = [each for each in findings if each.place in providers and _ABOUT_A_PROVIDER.search(words)]
    causes = of_providers or [each for each in findings if each.severity == "error"]
    if not causes:
        return None
    if causes[0].fixable:
        advice = f"To correct it, run: workbench config fix {quote(shown(folder))}"
    elif of_providers:
        advice = "To run it on this PC's CPU, remove the provider from its config."
    else:
        advice = f"To see all that is wrong, run: workbench config check {quote(shown(folder))}"
    return WorkbenchError(f"{folder.name} cannot run here. {causes[0].message}", advice)

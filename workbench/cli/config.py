"""`workbench config`."""

from typing import Any

import click

from workbench.base.errors import WorkbenchError
from workbench.base.files import format_bytes
from workbench.cli.terminal import say, say_json, say_table
from workbench.genai.config.checks.finding import Finding
from workbench.genai.config.checks.run import check_text_and_options, syntax_finding, tally
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.consent import NeedsConsent
from workbench.genai.config.document import PRESETS, GenAIConfig
from workbench.genai.config.edits import COPYABLE
from workbench.genai.config.measure import PROMPT_TOKENS, STEPS
from workbench.genai.config.sections import find_sections
from workbench.genai.config.storage import backup_file
from workbench.genai.config.syntax import BadSyntax
from workbench.genai.config.values import as_text

_COLOURS = {"error": "red", "warning": "yellow", "note": None}
_BAR_WIDTH = 40

_path = click.argument("path")
_json = click.option("--json", "as_json", is_flag=True, help="Print the result as one line of JSON.")
_dry_run = click.option("--dry-run", is_flag=True, help="Show the change without saving it.")


@click.group("config")
def config_command() -> None:
    """Show, check and edit a genai_config.json.

    PATH is the file or its folder. SECTION is a part (decoder, vision, decoder/STAGE), and GROUP is session, run or
    provider:NAME. For search options, the section is search and the group is -.
    """


@config_command.command()
@_path
@_json
def show(path: str, as_json: bool) -> None:
    """Show the options in effect for each section."""
    config = GenAIConfig(path)
    if as_json:
        say_json(config.show())
        return
    source = ConfigText(config.text)
    for name, section in find_sections(source).items():
        say(f"{name}  {section.filename or ''}".rstrip(), bold=True)
        inherited = f"from {section.inherits_from}" if section.inherits_from else ""
        rows = [("providers", "", ", ".join(section.providers) or "cpu", inherited)]
        for group in ("session", *(f"provider:{each}" for each in section.providers), "run"):
            for key, value in section.options(group).items():
                rows.append((group, key, as_text(value), inherited if section.origin(group, key) != name else ""))
        say_table(rows)
    if options := source.members(("search",)):
        say("search", bold=True)
        say_table((node.key, source.spelling(node)) for node in options)


@config_command.command()
@_path
@_json
def check(path: str, as_json: bool) -> int:
    """List everything that is wrong. Exits with 1 if there is an error."""
    try:
        findings = GenAIConfig(path).check()
    except BadSyntax as error:
        findings = [syntax_finding(error)]
    if as_json:
        say_json({"findings": [_record(finding) for finding in findings]})
    else:
        _say_findings(findings)
        fixable = sum(finding.fixable for finding in findings)
        say(f"{tally(findings)}." + (f" `workbench config fix` repairs {fixable}." if fixable else ""))
    return _exit_code(findings)


@config_command.command()
@_path
@_dry_run
def fix(path: str, dry_run: bool) -> int:
    """Apply every fix that check offers. Exits with 1 if an error remains."""
    config = GenAIConfig(path)
    _save(config, [f"{finding.path or 'The file'}: {finding.fix}." for finding in config.fix()], dry_run)
    remaining = config.check()
    _say_findings(remaining)
    say(f"{tally(remaining)} left.")
    return _exit_code(remaining)


# A value may be a negative number.
@config_command.command("set", context_settings={"ignore_unknown_options": True})
@_path
@click.argument("section")
@click.argument("group")
@click.argument("key")
@click.argument("value")
@_dry_run
def set_option(path: str, section: str, group: str, key: str, value: str, dry_run: bool) -> None:
    """Set an option, with the type that the runtime wants."""
    config = GenAIConfig(path)
    known = {finding.message for finding in check_text_and_options(ConfigText(config.text))}
    _save(config, config.set(section, group, key, value), dry_run)
    _say_findings([each for each in check_text_and_options(ConfigText(config.text)) if each.message not in known])


@config_command.command()
@_path
@click.argument("section")
@click.argument("group")
@click.argument("key")
@_dry_run
def unset(path: str, section: str, group: str, key: str, dry_run: bool) -> None:
    """Remove an option."""
    config = GenAIConfig(path)
    _save(config, config.unset(section, group, key), dry_run)


@config_command.command()
@_path
@click.argument("section")
@click.argument("names", nargs=-1)
@_dry_run
def providers(path: str, section: str, names: tuple[str, ...], dry_run: bool) -> None:
    """Set a section's providers, in order. No names means the CPU."""
    config = GenAIConfig(path)
    _save(config, config.set_providers(section, names), dry_run)


@config_command.command()
@_path
@click.argument("section")
@click.argument("targets", nargs=-1, required=True)
@click.option("--only", type=click.Choice(COPYABLE), multiple=True, help="Copy just this group.")
@_dry_run
def copy(path: str, section: str, targets: tuple[str, ...], only: tuple[str, ...], dry_run: bool) -> None:
    """Give other sections the options of SECTION, in place of their own."""
    config = GenAIConfig(path)
    _save(config, config.copy(section, targets, only or COPYABLE), dry_run)


@config_command.command()
@_path
@click.argument("section")
@_dry_run
def inherit(path: str, section: str, dry_run: bool) -> None:
    """Drop a section's session options, so that it follows the decoder."""
    config = GenAIConfig(path)
    _save(config, config.inherit(section), dry_run)


@config_command.command()
@_path
@click.argument("name", type=click.Choice(list(PRESETS)))
@_dry_run
def preset(path: str, name: str, dry_run: bool) -> None:
    """Apply a set of options to every part."""
    config = GenAIConfig(path)
    _save(config, config.preset(name), dry_run)
    say("`workbench config measure` shows whether it saves memory for this model.")


@config_command.command()
@_path
@_json
@click.option("--prompt-tokens", type=click.IntRange(1), default=PROMPT_TOKENS, show_default=True)
@click.option("--allow-native-code", is_flag=True, help="Load libraries that the config names, as custom_ops_library.")
def measure(path: str, as_json: bool, prompt_tokens: int, allow_native_code: bool) -> None:
    """Generate with and without the low-memory preset, and compare resident memory."""
    config = GenAIConfig(path)
    say("Generating twice without the preset, then twice with it.", err=True)
    try:
        result = config.measure(prompt_tokens=prompt_tokens, allow_native_code=allow_native_code)
    except NeedsConsent as error:
        raise WorkbenchError(error.message, f"{error.advice} To allow it, add --allow-native-code.") from error
    if as_json:
        say_json(result)
        return
    rows = result.rows()
    largest = max(sizes[-1] for _, sizes in rows)
    table = [(name, *map(format_bytes, sizes), "#" * round(_BAR_WIDTH * sizes[-1] / largest)) for name, sizes in rows]
    say_table([("Resident memory", *STEPS, ""), *table], indent="")
    say(result.summary)


def _save(config: GenAIConfig, notices: list[str], dry_run: bool) -> None:
    diff = config.diff()
    if not dry_run:
        config.save()
    for line in diff.split("\n")[2:]:
        say(line, colour={"+": "green", "-": "red"}.get(line[:1]))
    for notice in notices:
        say(notice)
    if not diff:
        say("Nothing to change.")
    else:
        say("Not saved." if dry_run else f"Saved. The earlier version is {backup_file(config.path).name}.")


def _say_findings(findings: list[Finding]) -> None:
    for finding in findings:
        place = f"{finding.path} (line {finding.line})" if finding.path else f"line {finding.line}"
        say(f"{finding.severity}: {place}", colour=_COLOURS[finding.severity], bold=True)
        say(f"  {finding.message}")
        if finding.fix:
            say(f"  Fix: {finding.fix}.")


def _record(finding: Finding) -> dict[str, Any]:
    return {name: getattr(finding, name) for name in ("severity", "path", "message", "fixable", "line", "fix")}


def _exit_code(findings: list[Finding]) -> int:
    return int(any(finding.severity == "error" for finding in findings))

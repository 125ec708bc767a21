"""`workbench targets`: what this machine can compile for, and how to add to that."""

import click

from workbench.base.errors import UsageError
from workbench.cli.options import declared_options
from workbench.cli.terminal import complain, say, say_json, say_table
from workbench.jobs.readiness import download_provider, list_targets, self_test, set_up_target
from workbench.records.report.verdict import verdict
from workbench.records.request.request import OPTIONS
from workbench.targets.registry import find_target
from workbench.targets.status import TargetStatus, check_target


@click.group(invoke_without_command=True)
@click.option("--json", "as_json", is_flag=True, help="Print the list as one line.")
@click.pass_context
def targets(context: click.Context, as_json: bool) -> None:
    """Show which targets are ready, and what the others need."""
    if context.invoked_subcommand:
        return
    statuses = list_targets()
    if as_json:
        say_json({"format": 1, "targets": statuses})
        return
    for index, status in enumerate(statuses):
        if index:
            say()
        _say_status(status)


@targets.command("test")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@declared_options([OPTIONS["options"]])
@click.option("--json", "as_json", is_flag=True, help="Print each report as one line.")
def test_targets(ids: tuple[str, ...], options: dict[str, str], as_json: bool) -> int:
    """Compile the sample for these targets, or for all that are ready."""
    if options and not ids:
        raise UsageError("An option belongs to one provider.", "Name the target to test.")
    failed = False
    for target in [find_target(each).id for each in ids] or [each.id for each in list_targets() if each.ready]:
        report = self_test(target, options=options)
        failed |= report.status != "done"
        for note in report.notes:
            say(f"Note: {note}", colour="yellow", err=True)
        if as_json:
            say_json(report)
        elif not report.error:
            say(f"{target}: {verdict(report)}", colour="green")
        if report.error:
            complain(f"{target}: {report.error.message}", report.error.advice)
    return int(failed)


@targets.command()
@click.argument("target", metavar="ID")
@click.option("--qnn", metavar="VERSION", help="Get an older QNN, for `compile --qnn`.")
def download(target: str, qnn: str | None) -> None:
    """Get a target's provider through Windows ML, or an older QNN. This uses the network."""
    last = ""

    def show(line: str) -> None:
        nonlocal last
        if line != last:
            last = line
            say(line, err=True)

    _say_status(download_provider(target, qnn=qnn, on_progress=show))


@targets.command()
@click.argument("target", metavar="ID")
@declared_options([OPTIONS["python"], OPTIONS["provider_library"]])
def use(target: str, python: str | None, provider_library: str | None) -> None:
    """Remember where a target's provider is, for every job."""
    if not (python or provider_library):
        raise UsageError("There is nothing to remember.", "Add --python EXE or --provider-library FILE.")
    set_up_target(target, python=python, provider_library=provider_library)
    _say_status(check_target(find_target(target)))


@targets.command()
@click.argument("target", metavar="ID")
def forget(target: str) -> None:
    """Forget a target's Python and plugin library."""
    set_up_target(target)
    _say_status(check_target(find_target(target)))


def _say_status(status: TargetStatus) -> None:
    say(f"{status.id} ({status.label}): {status.state}", colour="green" if status.ready else "yellow", bold=True)
    for line in (status.reason, *status.advice.splitlines()):
        say(f"  {line}")
    say_table(status.facts(), indent="    ")

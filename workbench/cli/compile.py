"""`workbench compile`."""

import functools
from typing import Any

import click

from workbench.base.errors import UsageError
from workbench.base.files import absolute, shown
from workbench.cli.jobs import run_jobs
from workbench.cli.options import argument_notes, declared_options, given
from workbench.cli.terminal import say
from workbench.graph.model.finding import unreadable_subfolders
from workbench.jobs.job import require_source
from workbench.jobs.planning import check_requests, plan, read_jobs
from workbench.records.request.command import COMPILE_OPTIONS
from workbench.records.request.edits import take_edits
from workbench.records.request.recipe import write_recipe
from workbench.records.request.request import OPTIONS, TARGET, Request
from workbench.records.request.unused import unused_notes
from workbench.targets.default import default_target
from workbench.worker.pool import WorkerPool


@click.command("compile")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@declared_options(COMPILE_OPTIONS)
@click.option("--save-recipe", metavar="FILE", help="Save the job as a recipe, and do not run it.")
@click.option("--json", "as_json", is_flag=True, help="Print each job's report as one line.")
def compile_command(paths: tuple[str, ...], save_recipe: str | None, as_json: bool, **values: Any) -> int:
    """Compile models, GenAI folders or recipes for a target."""
    targets, edits = values.pop(TARGET.name), take_edits(values)
    settings = {**given(values), "edits": edits}
    with WorkerPool() as pool:
        pool.warm()

        @functools.cache
        def own_target() -> str:
            target, notice = default_target(pool)
            if notice:
                say(notice, colour="yellow", err=True)
            return target

        read = plan if save_recipe is None else read_jobs
        requests = read(paths, settings, targets, own_target)
        check_requests(requests, edits)
        sources = {request.source for request in requests}
        for path in map(absolute, paths):
            if shown(path) not in sources:  # else its own job says what is wrong
                for error in unreadable_subfolders(path):
                    say(f"Note: {error.message} It is left out.", colour="yellow", err=True)
        if save_recipe is None:
            return run_jobs(requests, pool, as_json=as_json, notes=argument_notes())
    _save(requests, save_recipe)
    return 0


def _save(requests: list[Request], path: str) -> None:
    request, *others = requests
    if others:
        raise UsageError("A recipe holds one model.", "Give one, with any number of targets.")
    require_source(absolute(request.source))
    write_recipe(request, path)
    left_out = [each.flag for each in OPTIONS.values() if not each.in_recipe and request.is_set(each)]
    for note in (*argument_notes(), *unused_notes(request), *(f"A recipe does not hold {flag}." for flag in left_out)):
        say(f"Note: {note}", colour="yellow", err=True)
    say(f"Wrote {shown(absolute(path))}")

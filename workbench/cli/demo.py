"""`workbench demo`."""

import tempfile
from pathlib import Path

import click

from workbench.cli.jobs import run_jobs
from workbench.cli.terminal import say
from workbench.jobs.planning import plan
from workbench.targets.default import default_target
from workbench.worker.pool import WorkerPool


@click.command("demo")
@click.option("-o", "--output", metavar="DIR", help="Keep the result here; by default it is removed again.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as one line.")
def demo_command(output: str | None, as_json: bool) -> int:
    """Compile a small sample model and print its verdict."""
    with WorkerPool() as pool, tempfile.TemporaryDirectory(prefix="workbench-") as folder:
        pool.warm()
        from workbench.graph.model.sample import write_sample

        target, notice = default_target(pool)
        if notice:
            say(notice, colour="yellow", err=True)
        settings = {"output": output or folder, "verify": "full"}
        code = run_jobs(plan([write_sample(Path(folder))], settings, [], lambda: target), pool, as_json=as_json)
    if output is None:
        say("That was a temporary folder; add -o DIR to keep the result.", err=True)
    return code

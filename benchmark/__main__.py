"""python -m benchmark MODELS [SECTION...]"""

import compileall
import os
import platform
import tempfile
from pathlib import Path

import click
import psutil

from benchmark import (
    chat,
    checking,
    compiling,
    intel,
    latency,
    packaging,
    placement,
    quantizing,
    reusing,
    scaling,
    tuning,
    window,
)
from benchmark.measuring import Setting

SECTIONS = {
    "compile": compiling.against_the_plain_call,
    "olive": compiling.against_olive,
    "checking": checking.measure,
    "quantizing": quantizing.measure,
    "reusing": reusing.measure,
    "latency": latency.measure,
    "tuning": tuning.measure,
    "window": window.measure,
    "scaling": scaling.measure,
    "packages": packaging.measure,
    "large": packaging.measure_large,
    "chat": chat.measure,
    "chat-large": chat.measure_large,
    "preset": packaging.measure_preset,
    "placement": placement.measure,
    "intel": intel.measure,
    "intel-operators": intel.measure_operators,
}


@click.command()
@click.argument("models", type=click.Path(path_type=Path, file_okay=False, resolve_path=True))
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--runs", default=5, show_default=True, help="Measured runs of each side; slow rows take fewer.")
@click.option("--data", type=click.Path(path_type=Path, file_okay=False, resolve_path=True), help="The samples.")
def main(models: Path, sections: tuple[str, ...], runs: int, data: Path | None) -> None:
    """Print tables in Markdown. Real models that the folder MODELS lacks are downloaded or exported into it."""
    compileall.compile_dir(
        Path(__file__).parents[1] / "workbench", quiet=1
    )  # as installing does, for the baselines too
    memory = psutil.virtual_memory().total / 2**30
    click.echo(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, {runs} runs")
    for name in sections or SECTIONS:
        with tempfile.TemporaryDirectory(prefix="workbench-benchmark-") as scratch:
            os.environ.update(WORKBENCH_HOME=scratch, ORT_DISABLE_TELEMETRY="1")
            click.echo(f"\n### {name}\n")
            for line in SECTIONS[name](Setting(models, Path(scratch), runs, data)):
                click.echo(line)


main()

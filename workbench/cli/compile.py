"""`workbench compile`."""

import functools
from collections.abc import Callable
from typing import Any, get_args

import click
from click.core import ParameterSource

from workbench.cli.jobs import run_jobs
from workbench.cli.options import F, edit_options, pairs, take_edits
from workbench.cli.terminal import say
from workbench.compile.job import require_source
from workbench.compile.planning import check_requests, plan
from workbench.compile.recipe import write_recipe
from workbench.compile.request import Optimize, Request, Verify, Weights
from workbench.errors import UsageError
from workbench.files import absolute, shown
from workbench.targets.default import default_target
from workbench.targets.registry import TARGETS
from workbench.worker.pool import WorkerPool

_DEFAULTS = Request()


def _setting(flag: str, kind: Any, text: str, metavar: str | None = None) -> Callable[[F], F]:
    """An option whose default is the Request field's."""
    default = getattr(_DEFAULTS, flag[2:].replace("-", "_"))
    return click.option(flag, type=kind, default=default, show_default=True, metavar=metavar, help=text)


def _choice(literal: Any) -> click.Choice[str]:
    return click.Choice(get_args(literal), case_sensitive=False)


@click.command("compile")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("-o", "--output", metavar="DIR", help="Each job writes DIR/<name>-<target>/.")
@click.option("--name", help="The output's name; by default the model's.")
@click.option("--target", "targets", multiple=True, metavar="ID", help=f"Repeatable: {', '.join(TARGETS)}.")
@edit_options
@click.option("--no-fit", "fit", flag_value=False, default=True, help="Do not rewrite operators that the NPU refuses.")
@click.option("--embed", is_flag=True, help="Put the context binary inside the model.")
@_setting("--optimize", _choice(Optimize), "ONNX Runtime's optimisation level.")
@_setting("--weights", _choice(Weights), "Where the weights go that stay on the CPU.")
@_setting("--weights-threshold", int, "Smaller tensors stay inside the model.  [default: 1024]", "BYTES")
@click.option("--option", "options", multiple=True, callback=pairs, metavar="KEY=VALUE", help="For the provider.")
@click.option(
    "--session-option", "session_options", multiple=True, callback=pairs, metavar="KEY=VALUE", help="For the runtime."
)
@_setting("--python", str, "A vendor's Python, which holds its own ONNX Runtime.", "EXE")
@_setting("--provider-library", str, "A provider's plugin library.", "FILE")
@_setting("--window", int, "GenAI: prompt tokens for each pass.", "N")
@_setting("--context-length", int, "GenAI: the most tokens that a conversation holds.", "N")
@click.option(
    "--no-share-weights", "share_weights", flag_value=False, default=True, help="GenAI: a binary for each graph."
)
@_setting("--memory-budget", int, "GenAI: memory for compiling one chunk of layers.", "MIB")
@click.option(
    "--part", "parts", multiple=True, callback=pairs, metavar="SECTION=TARGET", help="GenAI: a part to compile."
)
@_setting("--verify", _choice(Verify), "Load the result in a fresh process; full compares its numbers too.")
@_setting("--inputs", str, "Inputs for --verify full; by default they are generated.", "FILE.npz")
@_setting("--min-cosine", float, "Least cosine that passes.", "X")
@_setting("--max-error", float, "Largest difference that passes, as a share of the largest value.", "X")
@_setting("--min-agreement", float, "Least share of equal values in an integer output.", "X")
@click.option("--require-full-npu", is_flag=True, help="Fail if any node falls back to the CPU.")
@click.option("--overwrite", is_flag=True, help="Replace an existing output, unless it is up to date.")
@click.option("--force", is_flag=True, help="With --overwrite, compile even if the output is up to date.")
@click.option("--save-recipe", metavar="FILE", help="Save the job as a recipe, and do not run it.")
@click.option("--json", "as_json", is_flag=True, help="Print each job's report as one line.")
@click.pass_context
def compile_command(
    context: click.Context,
    /,
    paths: tuple[str, ...],
    targets: tuple[str, ...],
    save_recipe: str | None,
    as_json: bool,
    **values: Any,
) -> int:
    """Compile models, GenAI folders or recipes for a target."""
    edits = take_edits(values)
    given = {k: v for k, v in values.items() if context.get_parameter_source(k) != ParameterSource.DEFAULT}
    with WorkerPool() as pool:
        pool.warm()

        @functools.cache
        def own_target() -> str:
            target, notice = default_target(pool)
            if notice:
                say(notice, colour="yellow", err=True)
            return target

        requests = plan(paths, {**given, "edits": edits}, targets, own_target)
        check_requests(requests, edits)
        if save_recipe is None:
            return run_jobs(requests, pool, as_json=as_json)
    if len(requests) > 1:
        raise UsageError("A recipe holds one job.", "Give one model and one target.")
    require_source(absolute(requests[0].source))
    write_recipe(requests[0], save_recipe)
    say(f"Wrote {shown(absolute(save_recipe))}")
    return 0

"""Run a model on the CPU apart from the steps after it, so that the cache holds its answers whatever steps follow."""

import contextlib
from collections.abc import Callable, Collection, Iterator

import onnx_ir as ir

from workbench.graph.model.summary import weight_bytes
from workbench.graph.steps.tail import part_tail
from workbench.graph.transforms.values import Array
from workbench.stages.context import Context
from workbench.stages.session import REFERENCE, Arrays, open_session, taken_by

RunModel = Callable[[Arrays, Collection[str]], dict[str, Array]]
"""Takes the feeds, and the names of the outputs. Raises TaskFailed or WorkerDied."""

_LEAST_WEIGHT_BYTES = 2**20
"""A smaller model runs in less time than a second worker takes to start."""


@contextlib.contextmanager
def open_parted(context: Context, model: ir.Model, *, brief: bool = False, optimise: bool = True) -> Iterator[RunModel]:
    """It is parted with the cache off too, so that the numbers never depend on that."""
    parted = context.compute(lambda: part_tail(model)) if weight_bytes(model) >= _LEAST_WEIGHT_BYTES else None
    with open_session(context, REFERENCE, parted.trunk if parted else model, brief=brief, optimise=optimise) as trunk:
        if parted is None:
            yield lambda feeds, outputs: trunk.run(taken_by(model, feeds), outputs)
            return
        made, ending = ([value.name or "" for value in each.graph.outputs] for each in parted)
        with open_session(context, REFERENCE, parted.tail, brief=True, optimise=optimise) as tail:

            def run(feeds: Arrays, outputs: Collection[str]) -> dict[str, Array]:
                found = trunk.run(taken_by(parted.trunk, feeds), made)
                found |= tail.run(taken_by(parted.tail, {**feeds, **found}), ending)
                return {name: found[name] for name in outputs}

            yield run

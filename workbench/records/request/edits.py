"""The edits as the user writes them, in flags and keywords. A request holds them as `Edits`."""

import numbers
from collections.abc import Iterable
from typing import Annotated, Any

from workbench.graph.model.dimensions import parse_dimension
from workbench.graph.transforms.edits import Edits, steps_of
from workbench.records.request.option import Option, Options, options_of
from workbench.records.request.request import Request


class _WrittenEdits(Options, frozen=True):
    dims: Annotated[
        dict[str, int | list[int]],
        Option(
            "Dimensions",
            "Fix a dimension. Several sizes give a model each.",
            "NAME=N[,N...]",
            flag="--dim",
            parse_entry=parse_dimension,
        ),
    ] = {}
    exclude_kv_cache: Annotated[
        bool, Option("Exclude KV cache", "Remove the cache, for use in a single pass.", scope="editing")
    ] = False
    pre: Annotated[
        tuple[str, ...],
        Option(
            "Edit > Add step, before the model",
            "Add a step before the model; see `workbench steps`.",
            "STEP",
            scope="editing",
        ),
    ] = ()
    post: Annotated[
        tuple[str, ...],
        Option("Edit > Add step, after the model", "Add a step after the model.", "STEP", scope="editing"),
    ] = ()
    steps: Annotated[
        tuple[str, ...],
        Option(
            "Steps",
            "Add a pre: or post: step, in the order given.",
            "SIDE:STEP",
            flag="--step",
            scope="editing",
            in_title="bare",
        ),
    ] = ()


EDITS = {option.name: option for option in options_of(_WrittenEdits)}


def take_edits(values: dict[str, Any]) -> Edits:
    """Remove the edits from flags or keywords, and check them. None stands for the default."""
    taken = {name: values.pop(name, None) for name in EDITS}
    written = _WrittenEdits(**{name: value for name, value in taken.items() if value is not None})
    dims = {name: _plain_size(size) for name, size in written.dims.items()}
    steps = steps_of(written.pre, written.post, written.steps)
    return Request.of(edits=Edits(dims, written.exclude_kv_cache, steps)).edits


def written_edits(edits: Edits) -> dict[str, Any]:
    """The reverse of `take_edits`, in the order of the repeated command."""
    values: dict[str, Any] = {"exclude_kv_cache": edits.exclude_kv_cache}
    steps = edits.in_effect().steps
    sides = [step.side for step in steps]
    if sides == sorted(sides, reverse=True):  # --pre and --post can give only this order
        for step in steps:
            values.setdefault(step.side, []).append(step.spec)
    else:
        values["steps"] = [f"{step.side}:{step.spec}" for step in steps]
    return values | {"dims": edits.sizes}


def _plain_size(size: Any) -> Any:
    """Without numpy's types."""
    if isinstance(size, Iterable) and not isinstance(size, str):
        return list(map(_plain_size, size))
    return int(size) if isinstance(size, numbers.Integral) else size

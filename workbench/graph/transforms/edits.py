"""What the user asked to change in a model. These records need no ONNX library."""

import itertools
import math
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from workbench.base.errors import UsageError, WorkbenchError
from workbench.base.limits import MAX_SHAPES
from workbench.graph.steps.spec import Step as Step

Sizes = Mapping[str, int | Sequence[int]]


class Edits(Struct, frozen=True, forbid_unknown_fields=True):
    dims: dict[str, int] = {}
    exclude_kv_cache: bool = False
    steps: tuple[Step, ...] = ()
    more_sizes: dict[str, tuple[int, ...]] = {}
    """For a dimension with several: those after the one in `dims`."""

    @property
    def sizes(self) -> dict[str, int | list[int]]:
        """As users write them."""
        more = self.more_sizes
        return {name: [size, *more[name]] if name in more else size for name, size in self.dims.items()}

    def with_sizes(self, sizes: Sizes) -> "Edits":
        lists = {name: [*dict.fromkeys(each)] if isinstance(each, Sequence) else [each] for name, each in sizes.items()}
        if empty := [name for name, each in lists.items() if not each]:
            raise UsageError(f"The dimension {empty[0]} has no size.", "Give one or more.")
        count = math.prod(map(len, lists.values()))
        if count > MAX_SHAPES:
            raise UsageError(f"These sizes make {count:,} shapes, and the limit is {MAX_SHAPES}.", "Give fewer.")
        more = {name: tuple(each[1:]) for name, each in lists.items() if each[1:]}
        return replace(self, dims={name: each[0] for name, each in lists.items()}, more_sizes=more)

    def each_shape(self) -> list["Edits"]:
        """One for every combination of sizes."""
        choices = ((size, *self.more_sizes.get(name, ())) for name, size in self.dims.items())
        return [self.with_sizes(dict(zip(self.dims, each, strict=True))) for each in itertools.product(*choices)]

    def plus(self, more: "Edits") -> "Edits":
        joined = Edits({}, self.exclude_kv_cache or more.exclude_kv_cache, self.steps + more.steps)
        return joined.with_sizes(self.sizes | more.sizes)

    def in_effect(self) -> "Edits":
        """Without the steps that are switched off."""
        return replace(self, steps=tuple(step for step in self.steps if step.enabled))

    def only_dims(self, names: Collection[str]) -> "Edits":
        return self.with_sizes({name: size for name, size in self.sizes.items() if name in names})

    def with_paths(self, convert: Callable[[str], str]) -> "Edits":
        steps = (replace(step, spec=convert(step.spec)) if step.is_file else step for step in self.steps)
        return replace(self, steps=tuple(steps))


Specs = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def steps_of(pre: Specs = (), post: Specs = (), ordered: Specs = ()) -> tuple[Step, ...]:
    """The steps that a user wrote, `ordered` ones as `SIDE:STEP`. Raises UsageError for one that is malformed."""
    steps = (
        *(Step("pre", spec) for spec in _texts(pre)),
        *(Step("post", spec) for spec in _texts(post)),
        *map(_read_ordered_step, _texts(ordered)),
    )
    for step in steps:
        if not step.is_file:
            from workbench.graph.steps.catalogue import read_step  # a job without steps does not load them

            read_step(step)
    return steps


def _texts(specs: Specs) -> list[str]:
    return [os.fspath(specs)] if isinstance(specs, str | os.PathLike) else [os.fspath(spec) for spec in specs]


def _read_ordered_step(text: str) -> Step:
    side, _, spec = text.partition(":")
    if side.lower() not in ("pre", "post") or not spec:
        raise UsageError(f"{text[:80]!r} does not say on which side the step goes.", "Write pre:STEP or post:STEP.")
    return Step("pre" if side.lower() == "pre" else "post", spec)


class StepError(WorkbenchError):
    """The step at `index` of the edit list is malformed or does not fit the model."""

    def __init__(self, index: int, cause: WorkbenchError) -> None:
        super().__init__(cause.message, cause.advice)
        self.index = index

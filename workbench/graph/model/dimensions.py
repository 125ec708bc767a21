"""List the sizes that a model's inputs leave open, and settle their values."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from workbench.base.errors import UsageError, WorkbenchError
from workbench.base.limits import MAX_DIMENSION
from workbench.base.shell import quote
from workbench.graph.model.description import Dimension, TensorInfo
from workbench.graph.model.formulas import evaluate, parts_of
from workbench.graph.model.proposals import Proposals

# The GenAI model builder names this sum and does not spell it out.
_KNOWN_SUMS = {"total_sequence_length": "past_sequence_length + sequence_length"}


def list_dimensions(
    inputs: Iterable[TensorInfo], folder: Path | None, metadata: Mapping[str, str] | None = None
) -> tuple[Dimension, ...]:
    """Every open dimension. `folder` is the model's, where config files may suggest values, as its metadata may."""
    users: dict[str, list[str]] = {}
    first_axes, inner_axes = set(), set()
    for tensor in inputs:
        for axis, dim in enumerate(tensor.shape or ()):
            if isinstance(dim, str):
                users.setdefault(dim, []).append(tensor.name)
                if axis == 0 and len(tensor.shape or ()) > 1:
                    first_axes.add(dim)
                elif axis < len(tensor.shape or ()) - 1:
                    inner_axes.add(dim)
    candidates = {name: _formula(name, users) for name in users}
    formulas = {name: formula for name, formula in candidates.items() if formula}
    for name, formula in formulas.items():
        for part in parts_of(formula):
            users.setdefault(part, users[name])
    proposals = Proposals(folder, metadata or {}, has_past=any("past" in name for name in users))
    dimensions = []
    for name, used_by in users.items():
        if name in formulas:
            dimensions.append(Dimension(name, tuple(used_by), formula=formulas[name]))
        else:
            value, basis = proposals.propose(name, is_first_axis=name in first_axes, is_inner_axis=name in inner_axes)
            dimensions.append(Dimension(name, tuple(used_by), value, basis))
    return tuple(dimensions)


def _formula(name: str, names: Mapping[str, object]) -> str | None:
    if name in _KNOWN_SUMS:
        return _KNOWN_SUMS[name] if all(part in names for part in parts_of(_KNOWN_SUMS[name])) else None
    parts = parts_of(name)
    is_hyphenated_name = name.replace("-", "_").isidentifier() and not all(part in names for part in parts)
    return name if parts and not is_hyphenated_name else None


def settle(dimensions: Iterable[Dimension], given: Mapping[str, int], *, propose: bool) -> dict[str, int]:
    """The values that are given, proposed (if asked for) or follow from those. Others are left out."""
    dimensions = list(dimensions)
    values = {}
    for dimension in dimensions:
        value = given.get(dimension.name, dimension.proposal if propose else None)
        if value is not None:
            values[dimension.name] = value
    for dimension in dimensions:
        if dimension.formula is None:
            continue
        derived = evaluate(dimension.formula, _without(values, dimension))
        if derived is None:
            continue
        value = values.setdefault(dimension.name, derived)
        if value != derived and all(part in given for part in parts_of(dimension.formula)):
            raise UsageError(
                f"{dimension.name} is given as {value}, but its parts make it {derived}.",
                "Leave it out: it follows from its parts.",
            )
    for name, value in values.items():
        if not 0 <= value <= MAX_DIMENSION:
            raise _out_of_range(name, str(value))
    return values


def _out_of_range(name: str, value: str) -> UsageError:
    return UsageError(f"The dimension {name} cannot be {value}.", f"A size has a limit of {MAX_DIMENSION:,}.")


def _without(values: Mapping[str, int], dimension: Dimension) -> dict[str, int]:
    return {name: value for name, value in values.items() if name != dimension.name}


def require_settled(dimensions: Iterable[Dimension], values: Mapping[str, int]) -> None:
    if missing := [d for d in dimensions if d.name not in values and d.formula is None]:
        places = ", ".join(f"{d.name} (input {d.inputs[0]})" for d in missing)
        flags = " ".join("--dim " + quote(f"{d.name}=N") for d in missing)
        because = next((f" {d.basis}" for d in missing if d.basis), "")
        raise WorkbenchError(
            f"NPUs need fixed shapes, and no value can be proposed for {places}.{because}", f"Give the size: {flags}"
        )


def parse_dimension(text: str) -> tuple[str, list[int]]:
    name, _, sizes = (part.strip() for part in text.rpartition("="))
    numbers = [number.strip() for number in sizes.split(",")]
    if not (name and all(number.isascii() and number.isdigit() for number in numbers)):
        raise UsageError(f"{text!r} is not a dimension.", "Write NAME=N with a whole number, such as batch_size=1.")
    for number in numbers:
        if len(number) > len(str(MAX_DIMENSION)) or int(number) > MAX_DIMENSION:
            raise _out_of_range(name, number[:40])
        if len(numbers) > 1 and number.startswith("0") and len(number) > 1:
            raise UsageError(
                f"{text!r} has a comma within a number.", "Write 1024, not 1,024. A comma separates sizes."
            )
    return name, list(map(int, numbers))

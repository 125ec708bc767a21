"""Where each part of an output runs, in words."""

from collections.abc import Sequence

from workbench.base.wording import counted, share_text
from workbench.records.report.report import Part, Placement
from workbench.records.report.sections import Table
from workbench.records.report.wording import NO_VALUE
from workbench.targets.registry import target_label


def is_partly_compiled(parts: Sequence[Part]) -> bool:
    """Whether some parts are on the NPU and others are not, or were not looked into. No one share then fits."""
    return any(part.partitions for part in parts) and not all(part.partitions and part.target for part in parts)


def parts_on_npu(parts: Sequence[Part]) -> str:
    """As in "1 of 4 parts"."""
    return f"{sum(part.partitions > 0 for part in parts)} of {counted(len(parts), 'part')}"


def parts_by_place(parts: Sequence[Part]) -> str:
    """As in "NPU: vision (100%). CPU: decoder, embedding"."""
    places: dict[str, list[str]] = {}
    for part in sorted(parts, key=lambda part: not part.partitions):
        name = part.name
        if part.partitions and part.npu_share is not None:
            name += f" ({share_text(part.npu_share)})"
        places.setdefault(part.runs_on, []).append(name)
    return ". ".join(f"{place}: {', '.join(names)}" for place, names in places.items())


def parts_sentence(parts: Sequence[Part], placement: Placement) -> str:
    sentence = f"{parts_by_place(parts)}."
    if placement.partitions:
        sentence = f"{parts_on_npu(parts)} on the {placement.device}. {sentence}"
    if placement.unplanned:
        sentence += f" {counted(len(placement.unplanned), 'unplanned fallback')}."
    return sentence


def part_line(part: Part) -> str:
    if not part.partitions:
        return f"{part.name}: {counted(part.cpu_nodes, 'node')} on {_place(part)}. {_origin(part)}."
    line = f"{part.name}: {counted(part.partitions, 'partition')} on {_place(part)}"
    if part.npu_share is not None:
        line += f", with {share_text(part.npu_share)} of its computation"
    if part.cpu_nodes:
        line += f"; {counted(part.cpu_nodes, 'node')} on the CPU"
    return f"{line}. {_origin(part)}."


def parts_table(parts: Sequence[Part]) -> Table:
    rows = [
        (
            part.name,
            _origin(part),
            part.runs_on,
            share_text(part.npu_share) if part.partitions and part.npu_share is not None else NO_VALUE,
            f"{part.partitions:,}",
            f"{part.cpu_nodes:,}",
        )
        for part in parts
    ]
    return Table(("Part", "What was done", "Runs on", "Computation", "Partitions", "Other nodes"), rows, {3, 4, 5})


def _place(part: Part) -> str:
    return f"the {part.runs_on}" if part.partitions or part.runs_on == "CPU" else f"the provider {part.runs_on}"


def _origin(part: Part) -> str:
    return f"Compiled for {target_label(part.target)}" if part.target else "Left as it is"

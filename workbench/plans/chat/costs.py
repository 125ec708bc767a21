"""Estimate what compiling takes, and group a decoder's units into chunks under a memory budget."""

from collections.abc import Sequence

from workbench.targets.chat_layout import ChatLayout, Weights

LEAST_PROPOSED_MIB = 768
HELD_AFTER_QUANTIZING = 128 * 2**20
"""Memory that the job's own process does not give back."""
_STEP_MIB = 64
_SHARE_OF_FREE = 0.7
_SMALLEST_HEAD_SLICE = 16 * 2**20


def head_slices(layout: ChatLayout, head: Weights, layers: Sequence[Weights], budget: int) -> int:
    """A layer cannot be cut, so the largest sets a floor under the budget."""
    room = max(budget - layout.job_bytes, _SMALLEST_HEAD_SLICE, *map(layout.memory, layers))
    return -(-(layout.memory(head) - layout.unit_bytes) // (room - layout.unit_bytes))


def pack(layout: ChatLayout, units: Sequence[Weights], budget: int, first: int = 0) -> list[range]:
    """As few runs of the units from `first` on as the budget allows. A unit that is over it stands alone."""
    chunks, start, memory, disk = [], first, 0, 0
    for index in range(first, len(units)):
        more_memory, more_disk = layout.memory(units[index]), layout.disk(units[index])
        is_over = layout.job_bytes + memory + more_memory > budget or disk + more_disk > layout.largest_binary
        if memory and more_memory and is_over:
            chunks.append(range(start, index))
            start, memory, disk = index, 0, 0
        memory, disk = memory + more_memory, disk + more_disk
    return [*chunks, range(start, len(units))] if start < len(units) else chunks


def propose_budget(layout: ChatLayout, layers: Sequence[Weights], head: Weights, free: int, cores: int) -> int:
    """In MiB: few chunks of equal size, of which two fit into the free memory at once if there are two cores."""
    lanes = min(cores, 2)
    most = int(_SHARE_OF_FREE * free / lanes) // 2**20
    if most <= LEAST_PROPOSED_MIB:
        return max(min(LEAST_PROPOSED_MIB, int(_SHARE_OF_FREE * free) // 2**20), _STEP_MIB)
    count = len(pack(layout, layers, most * 2**20))
    if count > 1:
        count += -count % lanes
    budgets = range(LEAST_PROPOSED_MIB, most + 1, _STEP_MIB)
    even = next((each for each in budgets if len(pack(layout, layers, each * 2**20)) <= count), most)
    # A step more, since fitting adds a few constants.
    return min(max(even, (layout.job_bytes + layout.memory(head)) // 2**20) + _STEP_MIB, most)


def lanes_for(chunk_memory: int, budget: int | None, free: int, cores: int) -> int:
    """How many chunks may compile side by side. A budget of the user's holds for all together."""
    return max(min(cores, (budget or int(_SHARE_OF_FREE * free)) // chunk_memory), 1)


def quantizing_disk(units: Sequence[Weights]) -> int:
    """Two candidates, the kept 4-bit weights and the binaries, and the largest unit in float32."""
    return 4 * sum(each.number for each in units) + 4 * max(each.number for each in units)


def peak_memory(layout: ChatLayout, units: Sequence[Weights], chunks: Sequence[range]) -> int:
    return layout.job_bytes + max(sum(layout.memory(units[index]) for index in chunk) for chunk in chunks)
